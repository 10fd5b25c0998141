//! An `ochre-cc` that is missing, wrong, killed or stuck.

use std::time::Duration;
use std::{fs, thread};

use ochre_compiler::{Error, Limits};

use crate::support::*;

#[test]
fn a_missing_compiler_is_named_and_is_used_once_it_is_there() {
    let installation = Installation::empty();
    let compiler = installation.compiler();
    assert!(!compiler.is_available());
    refused(build(&compiler, "", ""), Error::Unavailable, "/ochre-cc: No such file");
    fs::write(installation.folder.path().join("ochre-cc"), "").unwrap();
    refused(build(&compiler, "", ""), Error::Unavailable, "/ochre-cc: Permission denied");
    installation.put_script("");
    works(&compiler, 1);
}

#[test]
fn another_version_or_another_program_is_refused() {
    for (commands, cause) in [
        (r"printf '\17\0\0\0\16ochre-cc 9.8.7' >&0; exit", "it is ochre-cc 9.8.7, but the library needs"),
        ("echo 'unknown flag'; exit 2", "restart programs that use the old one\nunknown flag"),
        ("echo 'some other protocol' >&0; exec cat", "without a greeting"),
    ] {
        refused(build(&Installation::after(commands).compiler(), "", ""), Error::Unavailable, cause);
    }
}

#[test]
fn a_missing_library_is_named_with_its_package() {
    // The same program, but for one letter in the name of a library that it needs.
    let mut program = fs::read(OCHRE_CC).unwrap();
    let name = program.windows(11).position(|bytes| bytes == b"libLLVM.so.").unwrap();
    program[name + 9] = b'x';
    let installation = Installation::empty();
    installation.put(&program);
    for cause in ["libLLVM.sx.22", "apt-get install libllvm22 libclang-cpp22"] {
        refused(build(&installation.compiler(), "", ""), Error::Unavailable, cause);
        refused(installation.compiler().check(), Error::Unavailable, cause);
    }
}

#[test]
fn a_compiler_stays_warm_until_it_is_replaced_or_dropped() {
    let installation = Installation::after("");
    let compiler = installation.compiler();
    works(&compiler, 1);
    let first = installation.process();
    works(&compiler, 2);
    assert_eq!(installation.process(), first);
    installation.put_script("# upgraded");
    works(&compiler, 3);
    first.await_end();
    assert_ne!(installation.process(), first);
    drop(compiler);
    installation.process().await_end();
}

#[test]
fn a_kill_fails_only_the_build_that_it_interrupts() {
    let installation = Installation::after("");
    let compiler = installation.compiler();
    works(&compiler, 1);
    let process = installation.process();
    let idle = process.kibibytes();
    thread::scope(|scope| {
        let building = scope.spawn(|| build(&compiler, macro_bomb(""), ""));
        eventually(|| process.kibibytes() > idle + 10_000);
        process.signal(libc::SIGKILL);
        refused(building.join().unwrap(), Error::Failed, "ochre-cc was killed during the build");
    });
    works(&compiler, 2);
    installation.process().signal(libc::SIGKILL);
    installation.process().await_end();
    works(&compiler, 3);
}

#[test]
fn a_crash_fails_one_build() {
    let compiler = compiler(None);
    for (pragma, cause) in [("llvm_fatal_error", "LLVM ERROR"), ("crash", "the compiler crashed")] {
        refused(build(&compiler, format!("#pragma clang __debug {pragma}"), ""), Error::Failed, cause);
    }
    works(&compiler, 5);
}

#[test]
fn a_compiler_that_never_answers_is_given_up() {
    let installation = Installation::after("exec cat");
    let limits = Limits { build_time: Duration::from_millis(100), ..Limits::default() };
    refused(installation.compiler().with_limits(limits).check(), Error::Unavailable, "does not answer");
}
