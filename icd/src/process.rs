//! The state of the process that Ochre lives in, from the first call through forks to its exit.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::{mem, ptr};

use ochre_compiler::{Compiler, Config};
use ochre_runtime::{Family, Platform, Settings, discover};

use crate::{heap, log};

/// How many forks lie between this process and the one that loaded the library.
static GENERATION: AtomicU32 = AtomicU32::new(0);

/// This process's devices, or null before their first use. They are never freed.
static RUNTIME: AtomicPtr<Platform> = AtomicPtr::new(ptr::null_mut());

static STARTED: LazyLock<Started> = LazyLock::new(|| {
    heap::set_aside();
    let settings = Settings::from_env();
    log::start(&settings);
    // SAFETY: the handler only touches atomics, and the library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(forked)) };
    let config = Config { cache_dir: settings.cache_dir(), search_dir: library_folder().unwrap_or_default() };
    Started { compiler: Compiler::new(config).with_limits(settings.limits), settings }
});

struct Started {
    settings: Settings,
    compiler: Compiler,
}

/// Reads the settings and starts the log, once.
pub fn start() {
    LazyLock::force(&STARTED);
}

pub fn settings() -> &'static Settings {
    &STARTED.settings
}

pub fn compiler() -> &'static Compiler {
    &STARTED.compiler
}

#[inline]
pub fn generation() -> u32 {
    GENERATION.load(Ordering::Relaxed)
}

/// Finds the devices for the first time in this process or its ancestors.
pub fn first_runtime() -> &'static Platform {
    let platform = adopt(&STARTED.settings);
    // Registered after the GPU drivers have loaded, this runs before their own handlers.
    // SAFETY: the library is never unloaded.
    unsafe { libc::atexit(exiting) };
    platform
}

/// The devices of a child forked after [`first_runtime`]: a CPU with threads of its own. GPU drivers
/// do not survive a fork.
pub fn forked_runtime() -> &'static Platform {
    current().unwrap_or_else(|| adopt(&Settings { devices: vec![Family::Cpu], ..STARTED.settings.clone() }))
}

fn current() -> Option<&'static Platform> {
    // SAFETY: the pointer is null or was leaked by `adopt`.
    unsafe { RUNTIME.load(Ordering::Acquire).as_ref() }
}

/// Makes this process's devices. It takes no lock, since a fork may have copied one that was held.
fn adopt(settings: &Settings) -> &'static Platform {
    let ours = Box::leak(Box::new(Platform::new(discover(settings), settings, &crate::tool::HOOKS)));
    let _ = RUNTIME.compare_exchange(ptr::null_mut(), ours, Ordering::AcqRel, Ordering::Acquire);
    current().unwrap_or(ours)
}

extern "C" fn forked() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
    RUNTIME.store(ptr::null_mut(), Ordering::Relaxed);
}

extern "C" fn exiting() {
    crate::error::unwatched("exit", || {
        current().inspect(|platform| platform.shut_down());
        Ok(())
    });
}

/// The folder of the file that this code was loaded from, with links followed.
fn library_folder() -> Option<PathBuf> {
    // SAFETY: all zeros is a valid `Dl_info`, and the name that `dladdr` gives lasts as long as the library.
    let name = unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        let found = libc::dladdr(library_folder as *const _, &mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| CStr::from_ptr(info.dli_fname))?
    };
    Some(Path::new(OsStr::from_bytes(name.to_bytes())).canonicalize().ok()?.parent()?.into())
}
