//! The test process: its library, its children and its callbacks.

use std::ffi::c_void;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{self, Command};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Condvar, LazyLock, Mutex};
use std::time::Duration;
use std::{env, thread};

/// The library under test.
pub static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(path) = env::var_os("OCHRE_TEST_LIBRARY") {
        return std::fs::canonicalize(path).expect("OCHRE_TEST_LIBRARY names no file");
    }
    let binary = env::current_exe().unwrap();
    let folder = binary.ancestors().skip(1).find(|folder| !folder.ends_with("deps")).unwrap();
    // `cargo test` builds no shared library by itself.
    if let Some(cargo) = env::var_os("CARGO") {
        let profile = if folder.ends_with("debug") { "dev".as_ref() } else { folder.file_name().unwrap() };
        let built =
            Command::new(cargo).args(["build", "--quiet", "--workspace", "--profile"]).arg(profile).status();
        assert!(built.unwrap().success(), "the library does not build");
    }
    let library = folder.join("libochre.so");
    assert!(library.is_file(), "{} is missing, and OCHRE_TEST_LIBRARY is not set", library.display());
    library
});

pub fn number(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().expect(variable))
}

fn test_name() -> String {
    thread::current().name().unwrap_or_default().into()
}

/// Writes a line that the test harness does not capture.
fn announce(line: String) {
    io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}

/// Says that the calling test could not run.
pub fn skip(why: &str) {
    announce(format!("SKIPPED {}: {why}", test_name()));
}

/// Ends the process, naming the calling test, unless the result is dropped in time.
pub fn watchdog() -> Sender<()> {
    let (alive, ended) = mpsc::channel();
    let (name, limit) = (test_name(), number("OCHRE_TEST_TIMEOUT").unwrap_or(300));
    thread::spawn(move || {
        if ended.recv_timeout(Duration::from_secs(limit)) == Err(RecvTimeoutError::Timeout) {
            announce(format!("HUNG {name}: no end after {limit} seconds"));
            process::abort();
        }
    });
    alive
}

/// Variables with which a new process tests the CPU, whatever device was chosen.
pub const ON_THE_CPU: &[(&str, &str)] = &[("OCHRE_DEVICES", "cpu"), ("OCHRE_TEST_DEVICE", "0")];

/// What a child process printed.
pub struct Printed {
    pub out: String,
    pub err: String,
}

/// Runs `body` in a new process with these variables, which must exit cleanly. That process runs
/// the calling test up to here, so a test calls this first and with one body.
pub fn in_new_process(variables: &[(&str, &str)], body: impl FnOnce()) -> Printed {
    const CHILD: &str = "OCHRE_TEST_CHILD";
    const START: &str = "<the child starts>\n";
    if env::var_os(CHILD).is_some() {
        let _alive = watchdog();
        print!("{START}");
        eprint!("{START}");
        body();
        process::exit(0);
    }
    // The child exits without dropping anything, so its temporary files are removed here.
    let temporary = tempfile::tempdir().unwrap();
    let output = Command::new(env::current_exe().unwrap())
        // With more threads, the harness prints a line of its own after a minute.
        .args(["--exact", &test_name(), "--nocapture", "--test-threads=1"])
        .env(CHILD, "1")
        .env("TMPDIR", temporary.path())
        .env("OCHRE_TEST_LIBRARY", &*LIBRARY)
        .env_remove("OCHRE_LOG")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "the child ended with {}:\n{out}\n{err}", output.status);
    let [out, err] = [out, err].map(|text| text.split_once(START).expect("the child ran no test").1.into());
    Printed { out, err }
}

/// Values that callbacks have reported. It is leaked, since a callback may outlast its test.
#[derive(Default)]
pub struct Calls {
    values: Mutex<Vec<i64>>,
    changed: Condvar,
}

impl Calls {
    pub fn new() -> &'static Self {
        Box::leak(Box::default())
    }

    pub fn data(&'static self) -> *mut c_void {
        super::input(self)
    }

    /// Adds a value, given the pointer that [`Self::data`] returned.
    pub fn record(data: *mut c_void, value: impl TryInto<i64>) {
        // SAFETY: the pointer came from a leaked `Calls`.
        let calls = unsafe { &*data.cast::<Self>() };
        calls.values.lock().unwrap().push(value.try_into().ok().unwrap());
        calls.changed.notify_all();
    }

    /// The values, once there are at least `count`.
    pub fn awaited(&self, count: usize) -> Vec<i64> {
        self.changed.wait_while(self.values.lock().unwrap(), |values| values.len() < count).unwrap().clone()
    }
}

/// A callback that records the handle that it gets.
pub extern "C" fn record_handle(handle: *mut c_void, calls: *mut c_void) {
    Calls::record(calls, handle.addr());
}

/// A callback that records an event's status.
pub extern "C" fn record_status(_: *mut c_void, status: i32, calls: *mut c_void) {
    Calls::record(calls, status);
}

/// Bytes with no short period, different for each seed.
pub fn noise(len: usize, seed: u64) -> Vec<u8> {
    let mix = |index: u64| (index + (seed << 32) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..len as u64)
        .map(|index| ((mix(index) ^ mix(index) >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 56) as u8)
        .collect()
}

/// Compares long lists, and names only their first difference.
#[track_caller]
pub fn same<T: PartialEq + std::fmt::Debug>(got: &[T], expected: &[T]) {
    assert_eq!(got.len(), expected.len());
    if let Some(at) = got.iter().zip(expected).position(|(got, expected)| got != expected) {
        panic!("item {at} of {} is {:?}, not {:?}", got.len(), got[at], expected[at]);
    }
}
