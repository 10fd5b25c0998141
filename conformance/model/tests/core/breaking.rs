//! Each rule's tests must fail without the rule.

use std::env;
use std::io::{self, Write};
use std::process::Command;

#[test]
fn each_broken_rule_is_caught() {
    if !cfg!(debug_assertions) {
        // The harness would hide what `eprintln!` writes.
        let why = "SKIPPED each_broken_rule_is_caught: a release build has no switch to break a rule";
        return writeln!(io::stderr(), "{why}").unwrap();
    }
    for rule in 1..=26 {
        let mut tests = Command::new(env::current_exe().unwrap());
        let output =
            tests.arg(format!("::r{rule}_")).env("OCHRE_BREAK_RULE", rule.to_string()).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        let failed =
            report.lines().filter_map(|line| line.strip_prefix("test ")?.strip_suffix(" ... FAILED"));
        let catchers: Vec<_> = failed.collect();
        assert!(!catchers.is_empty(), "no test notices that R{rule} is broken:\n{report}");
        println!("R{rule} broken: caught by {}", catchers.join(", "));
    }
}
