//! Applications that do things to their own process.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{env, ptr, thread};

use ochre_compiler::Error;

use crate::support::*;

/// Waits for any child, as an application's loop does. It hangs if one never ends.
fn finds_no_child() -> bool {
    // SAFETY: the status may be null.
    unsafe {
        libc::wait(ptr::null_mut()) == -1 && io::Error::last_os_error().raw_os_error() == Some(libc::ECHILD)
    }
}

#[test]
fn sigchld_can_be_ignored() {
    alone(&[], |_| {
        // SAFETY: no handler is involved.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        let compiler = compiler(None);
        refused(build(&compiler, "#pragma clang __debug crash", ""), Error::Failed, "crashed");
        works(&compiler, 1);
        assert!(finds_no_child());
    });
}

#[test]
fn the_application_sees_no_child_and_no_sigchld() {
    static SIGNALLED: AtomicBool = AtomicBool::new(false);
    extern "C" fn note(_: libc::c_int) {
        SIGNALLED.store(true, SeqCst);
    }
    alone(&[], |_| {
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::signal(libc::SIGCHLD, note as *const () as usize) };
        let builder = thread::spawn(|| {
            for number in 0..3 {
                works(&compiler(None), number);
            }
        });
        while !builder.is_finished() {
            assert!(finds_no_child());
            thread::yield_now();
        }
        builder.join().unwrap();
        assert!(!SIGNALLED.load(SeqCst));
    });
}

/// The first process of a container is in the same position.
#[test]
fn an_application_that_adopts_orphans_is_left_with_none() {
    alone(&[], |_| {
        // SAFETY: no pointer is passed.
        assert_eq!(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) }, 0);
        let compiler = compiler(None);
        refused(build(&compiler, "#pragma clang __debug crash", ""), Error::Failed, "crashed");
        works(&compiler, 1);
        assert!(finds_no_child());
    });
}

#[test]
fn relative_paths_follow_the_working_directory() {
    alone(&[], |folder| {
        env::set_current_dir(folder).unwrap();
        let compiler = compiler(Some("cache".as_ref()));
        let source = format!("#include <value.h>\n{STORE}");
        for number in [1, 2, 1] {
            let here = folder.join(number.to_string());
            fs::create_dir_all(here.join("include")).unwrap();
            fs::write(here.join("include/value.h"), format!("#define VALUE {number}")).unwrap();
            env::set_current_dir(&here).unwrap();
            assert_eq!(stored(build(&compiler, &source, "-I include")), number);
            assert!(folder.join("cache").is_dir() && !here.join("cache").exists());
        }
        fs::remove_dir_all(folder.join("1")).unwrap();
        let absolute = format!("{}/2/include", folder.display());
        assert_eq!(stored(build(&compiler, &source, &format!("-I '{absolute}'"))), 2);
        refused(build(&compiler, &source, &format!("-I '{}'", &absolute[1..])), Error::Failed, "not found");
    });
}

#[test]
fn a_daemon_can_close_every_descriptor_and_reuse_the_numbers() {
    alone(&[], |folder| {
        let compiler = compiler(None);
        works(&compiler, 1);
        for descriptor in 3..64 {
            // SAFETY: the test breaks the rules of ownership on purpose, as such a program does.
            unsafe { libc::close(descriptor) };
        }
        let paths: Vec<_> = (0..16).map(|number| folder.join(number.to_string())).collect();
        let mut files: Vec<_> = paths.iter().map(|path| File::create(path).unwrap()).collect();
        works(&compiler, 2);
        for (file, path) in files.iter_mut().zip(paths) {
            file.write_all(b"mine").unwrap();
            assert_eq!(fs::read(path).unwrap(), b"mine");
        }
    });
}

#[test]
fn closed_standard_streams_stay_free() {
    alone(&[], |folder| {
        // SAFETY: nothing in this process reads its input or writes its output again.
        unsafe { [libc::close(0), libc::close(1)] };
        let compiler = compiler(None);
        works(&compiler, 1);
        let files = [File::open(folder).unwrap(), File::open(folder).unwrap()];
        assert_eq!(files.each_ref().map(File::as_raw_fd), [0, 1]);
        works(&compiler, 2);
    });
}
