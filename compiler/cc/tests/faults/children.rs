//! Running a test in processes of its own.

use std::io::{self, Write};
use std::path::Path;
use std::process::{self, Child, Command, Stdio};
use std::{env, thread};

const FOLDER: &str = "OCHRE_TEST_FOLDER";

/// If this is a process from [`start_again`], runs `body` on its folder and exits.
pub fn as_child(body: impl FnOnce(&Path)) {
    if let Some(folder) = env::var_os(FOLDER) {
        // SAFETY: no pointer is passed. The signal ends a child that hangs.
        unsafe { libc::alarm(240) };
        body(folder.as_ref());
        process::exit(PASSED);
    }
}

/// The harness itself exits with 0 when no test has the name.
const PASSED: i32 = 42;

/// Starts the calling test in a new process, as the last arguments of `wrapper`.
pub fn start_again(wrapper: &[&str], folder: &Path) -> Child {
    let mut command = Command::new("env");
    command.args(wrapper).arg(env::current_exe().unwrap()).args(["--exact", &test_name(), "--nocapture"]);
    command.env(FOLDER, folder).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

#[track_caller]
pub fn passes(child: Child) {
    let output = child.wait_with_output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(PASSED), "{}: {errors}", output.status);
}

/// Runs `body` in a process of its own, on an empty folder.
#[track_caller]
pub fn alone(wrapper: &[&str], body: impl FnOnce(&Path)) {
    as_child(body);
    let folder = tempfile::tempdir().unwrap();
    passes(start_again(wrapper, folder.path()));
}

fn test_name() -> String {
    thread::current().name().unwrap().into()
}

/// Says that the calling test could not run, past the harness's capture.
pub fn skip(why: &str) {
    io::stderr().write_all(format!("SKIPPED {}: {why}\n", test_name()).as_bytes()).unwrap();
}
