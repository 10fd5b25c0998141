//! Compilers to break.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use ochre_abi::Target;
use ochre_compiler::{Compiler, Config, Error, Output, Result};
use tempfile::TempDir;

pub use crate::children::*;
pub use ochre_cc_support::client::*;

pub const OCHRE_CC: &str = env!("CARGO_BIN_EXE_ochre-cc");

pub fn build(compiler: &Compiler, source: impl AsRef<[u8]>, options: &str) -> Result<Output> {
    compiler.build(source.as_ref(), options, &Target::Host)
}

/// Builds and runs a program that is this `number`'s own.
#[track_caller]
pub fn works(compiler: &Compiler, number: i32) {
    assert_eq!(stored(build(compiler, STORE, &format!("-DVALUE={number}"))), number);
}

/// Requires an error of this `kind`, whose log has `cause`.
#[track_caller]
pub fn refused<T>(outcome: Result<T>, kind: fn(String) -> Error, cause: &str) {
    let error = outcome.err().expect("it succeeded");
    assert!(error == kind(error.log().into()) && error.log().contains(cause), "{error:.2000}");
}

/// A few lines that expand to 2⁶⁰ times `seed`.
pub fn macro_bomb(seed: &str) -> String {
    let levels: String = (1..=60).map(|n| format!("#define M{n} M{0} M{0}\n", n - 1)).collect();
    format!("#define M0 {seed}\n{levels}kernel void k(global int *p) {{ M60 }}")
}

/// A folder with an `ochre-cc` that a test controls.
pub struct Installation {
    pub folder: TempDir,
}

impl Installation {
    pub fn empty() -> Self {
        Self { folder: tempfile::tempdir().unwrap() }
    }

    /// A script that runs `commands`, notes its process ID and becomes the real compiler.
    pub fn after(commands: &str) -> Self {
        let this = Self::empty();
        this.put_script(commands);
        this
    }

    pub fn put_script(&self, commands: &str) {
        self.put(format!("#!/bin/sh\n{commands}\necho $$ >\"$0.id\"\nexec '{OCHRE_CC}' \"$@\"").as_bytes());
    }

    /// Another process writes the file: a child of another test could inherit it open, and it would not run.
    pub fn put(&self, program: &[u8]) {
        let mut writer = Command::new("sh");
        writer.args(["-c", "cat >new && chmod 700 new && mv new ochre-cc"]).current_dir(&self.folder);
        let mut writer = writer.stdin(Stdio::piped()).spawn().unwrap();
        writer.stdin.take().unwrap().write_all(program).unwrap();
        assert!(writer.wait().unwrap().success());
    }

    pub fn compiler(&self) -> Compiler {
        self.compiler_with(None)
    }

    pub fn compiler_with(&self, cache: Option<&Path>) -> Compiler {
        Compiler::new(Config { cache_dir: cache.map(Into::into), search_dir: self.folder.path().into() })
    }

    pub fn has_run(&self) -> bool {
        self.folder.path().join("ochre-cc.id").exists()
    }

    /// The compiler that the script started last.
    pub fn process(&self) -> Process {
        Process(fs::read_to_string(self.folder.path().join("ochre-cc.id")).unwrap().trim().parse().unwrap())
    }
}

#[derive(Debug, PartialEq)]
pub struct Process(libc::pid_t);

impl Process {
    pub fn signal(&self, signal: libc::c_int) {
        // SAFETY: no pointer is passed, and the process is one that the test started.
        assert_eq!(unsafe { libc::kill(self.0, signal) }, 0);
    }

    fn status(&self, key: &str) -> Option<String> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0)).ok()?;
        status.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()).map(Into::into)
    }

    pub fn kibibytes(&self) -> u64 {
        self.status("VmRSS:").unwrap().parse().unwrap()
    }

    pub fn await_end(&self) {
        eventually(|| {
            self.status("Threads:").is_none_or(|count| count == "1") && self.status("VmRSS:").is_none()
        });
    }
}

#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never came to hold");
        thread::sleep(Duration::from_millis(5));
    }
}
