//! The limits of `docs/limits.md`. Past each comes a refusal, under caps on memory and processor time.

use std::fs::File;
use std::time::Duration;

use ochre_abi::Target;
use ochre_compiler::limits::{BINARY_SIZE, BRACKET_DEPTH, OPTIONS_SIZE, SOURCE_SIZE};
use ochre_compiler::options::quote;
use ochre_compiler::{Binary, Error, Header, Limits};

use crate::support::*;

fn capped() -> Installation {
    Installation::after("ulimit -v 1500000; ulimit -t 30")
}

#[test]
fn oversized_input_is_refused_unread() {
    let installation = capped();
    let compiler = installation.compiler();
    refused(
        build(&compiler, vec![0; SOURCE_SIZE + 1], ""),
        Error::Failed,
        "source is over the limit of 64 MiB",
    );
    let header = Header { name: "a.h".into(), source: vec![0; SOURCE_SIZE] };
    refused(
        compiler.compile(b" ", &[header], "", &Target::Host),
        Error::Failed,
        "source is over the limit of 64 MiB",
    );
    refused(build(&compiler, "", &" ".repeat(OPTIONS_SIZE + 1)), Error::InvalidOptions, "limit of 1 MiB");
    refused(Binary::from_bytes(&vec![0; BINARY_SIZE + 1]), Error::InvalidBinary, "limit of 512 MiB");
}

#[test]
fn a_header_that_is_huge_or_endless_is_refused() {
    let installation = capped();
    let (compiler, folder) = (installation.compiler(), installation.folder.path());
    File::create(folder.join("huge.h")).unwrap().set_len(1 << 40).unwrap();
    let options = format!("-I {}", quote(folder.to_str().unwrap()));
    refused(
        build(&compiler, "#include <huge.h>", &options),
        Error::Failed,
        "headers is over the limit of 64 MiB",
    );
    refused(build(&compiler, "#include \"/dev/zero\"", ""), Error::Failed, "file not found");
    refused(build(&compiler, "#include __FILE__", ""), Error::Failed, "#include nested too deeply");
}

#[test]
fn nesting_builds_up_to_the_limit_and_is_refused_past_it() {
    let installation = capped();
    let compiler = installation.compiler();
    let nested = |open: &str, depth, close: &str| {
        build(&compiler, format!("#define VALUE {}7{}\n{STORE}", open.repeat(depth), close.repeat(depth)), "")
    };
    assert_eq!(stored(nested("(", BRACKET_DEPTH, ")")), 7);
    assert_eq!(stored(nested("~", 10_000, "")), 7);
    refused(nested("(", BRACKET_DEPTH + 1, ")"), Error::Failed, "nesting level exceeded maximum of 2048");
    refused(nested("~", 1_000_000, ""), Error::Failed, "the program nests too deeply");
    works(&compiler, 1);
}

#[test]
fn a_build_is_ended_at_its_time_limit() {
    let installation = capped();
    let limits = Limits { build_time: Duration::from_millis(500), ..Limits::default() };
    let compiler = installation.compiler().with_limits(limits);
    eventually(|| compiler.check().is_ok());
    refused(build(&compiler, macro_bomb(""), ""), Error::Failed, "more than 0.5 s; OCHRE_BUILD_TIME");
    installation.process().await_end();
}

#[test]
fn a_build_is_ended_at_its_memory_limit() {
    let installation = capped();
    let compiler =
        installation.compiler().with_limits(Limits { build_memory: 200 << 20, ..Limits::default() });
    refused(
        build(&compiler, macro_bomb("++*p;"), ""),
        Error::Failed,
        "200 MiB of memory; OCHRE_BUILD_MEMORY",
    );
    works(&compiler, 1);
}

/// It needs about 160 MiB, and over 400 MiB if each inlined copy of `f` has a stack slot for each parameter.
#[test]
fn hundreds_of_inlined_calls_with_hundreds_of_arguments_need_little_memory() {
    let parameters: String = (1..=512).map(|n| format!(", int p{n}")).collect();
    let arguments = ", x".repeat(512);
    let calls: String = (0..256).map(|n| format!("*out += f({n} {arguments});")).collect();
    let source = format!(
        "int f(int p0 {parameters}) {{ return p0 + p512 + get_local_size(0); }}
        kernel void k(global int *out) {{ int x = 2; {calls} }}"
    );
    let installation = capped();
    let compiler =
        installation.compiler().with_limits(Limits { build_memory: 300 << 20, ..Limits::default() });
    assert_eq!(stored(build(&compiler, source, "")), (0..256).map(|n| n + 2 + 1).sum());
}

#[test]
fn memory_that_the_system_refuses_is_named() {
    let installation = capped();
    let compiler = installation.compiler();
    let source = "constant char a[1 << 30] = {[(1 << 30) - 1] = 1};";
    refused(build(&compiler, source, ""), Error::Failed, "the system has no more memory for the build");
    works(&compiler, 1);
}

#[test]
fn variables_beyond_the_reach_of_cpu_code_are_refused() {
    let installation = capped();
    let source = "global char a[3L << 30]; kernel void k(int i) { a[i] += a[1]; }";
    refused(
        build(&installation.compiler(), source, "-cl-std=CL3.0"),
        Error::Failed,
        "over the limit of 2 GiB",
    );
}
