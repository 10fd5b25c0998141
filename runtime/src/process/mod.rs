//! The state of the process that Ochre lives in, from the first call through forks to its exit.

mod discovery;
mod free_lists;
pub mod heap;
mod log;
mod platform;

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::{mem, panic, ptr};

use ochre_compiler::{Compiler, Config};
use ochre_events::Hooks;

use self::platform::Platform;
use crate::code::{Toolchain, exit};
use crate::device::Device;
use crate::error::{Result, reject};
use crate::settings::{AgentKind, Settings};

/// The tools that watch this process's calls and commands.
pub static HOOKS: Hooks = Hooks::new();

/// The number of forks between the process that loaded the library and this one.
static GENERATION: AtomicU32 = AtomicU32::new(0);

/// This process's platform, which is never freed. It is null until the devices are first used, and again
/// in a forked child.
static PLATFORM: AtomicPtr<Platform> = AtomicPtr::new(ptr::null_mut());

static GLOBALS: LazyLock<Globals> = LazyLock::new(|| {
    heap::map_reserve();
    let settings = Settings::from_env();
    log::start(&settings);
    crate::check::start(&settings);
    if settings.perf_map {
        ochre_host::write_perf_map();
    }
    // SAFETY: the handler only touches atomics, and the library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(after_fork_in_child)) };
    let config = Config { cache_dir: settings.cache_dir(), search_dir: library_folder().unwrap_or_default() };
    Globals {
        compiler: Compiler::new(config)
            .with_deferred_code()
            .with_limits(settings.limits)
            .with_overrides(settings.overrides.clone()),
        settings,
    }
});

/// What is set up by the first call, and inherited by forked children.
struct Globals {
    settings: Settings,
    compiler: Compiler,
}

/// A device in the platform's list. A forked child inherits the list, but cannot use its parent's devices.
pub struct ListedDevice {
    device: Arc<Device>,
    /// The [`generation`] of the process that discovered the device.
    generation: u32,
}

impl ListedDevice {
    /// The device as it was discovered. This answers queries in any process.
    #[inline]
    pub fn discovered(&self) -> &Device {
        &self.device
    }

    /// The device that this process can run commands on. A forked child gets a new CPU device with threads
    /// of its own, and no GPU, because GPU drivers do not survive a fork.
    pub fn usable(&self) -> Result<&Arc<Device>> {
        if self.generation == generation() {
            return Ok(&self.device);
        }
        let properties = self.device.properties();
        match platform().devices().iter().find(|device| device.properties().kind == properties.kind) {
            Some(device) => Ok(device),
            None => reject!(Unavailable, "{} was opened before a fork", properties.name),
        }
    }
}

/// Reads the settings and starts the log, unless that has been done.
pub fn start() {
    LazyLock::force(&GLOBALS);
}

/// The settings, as they were at the first call.
pub fn settings() -> &'static Settings {
    &GLOBALS.settings
}

/// The client of `ochre-cc` that all builds share.
pub fn compiler() -> &'static Compiler {
    &GLOBALS.compiler
}

/// That client, with this process's threads for it. The devices must have been discovered.
pub fn toolchain() -> &'static Toolchain {
    exit::install_thread_hook();
    &platform().toolchain
}

/// The number of forks since the library was loaded. An object that was made in an earlier generation
/// belongs to an ancestor of this process.
#[inline]
pub fn generation() -> u32 {
    GENERATION.load(Ordering::Relaxed)
}

/// The platform's devices. The first call discovers them, which loads the GPU drivers.
pub fn devices() -> &'static [ListedDevice] {
    static DEVICES: OnceLock<Vec<ListedDevice>> = OnceLock::new();
    DEVICES.get_or_init(|| {
        exit::install_thread_hook();
        let platform = create_platform(settings());
        // Exit handlers run in reverse order. The GPU drivers have registered theirs by now, so this one
        // runs while the drivers still work.
        // SAFETY: the library is never unloaded.
        unsafe { libc::atexit(at_exit) };
        let listed = |device: &Arc<Device>| ListedDevice { device: device.clone(), generation: generation() };
        platform.devices().iter().map(listed).collect()
    })
}

/// This process's platform, once the devices have been discovered here or in an ancestor.
fn platform() -> &'static Platform {
    current_platform()
        .unwrap_or_else(|| create_platform(&Settings { devices: vec![AgentKind::Cpu], ..settings().clone() }))
}

fn current_platform() -> Option<&'static Platform> {
    // SAFETY: the pointer is null, or `create_platform` has leaked it.
    unsafe { PLATFORM.load(Ordering::Acquire).as_ref() }
}

/// Makes this process's platform. It takes no lock, because a fork may have copied one that was held. If
/// two threads race, both return the platform of the one that stored its pointer first.
fn create_platform(settings: &Settings) -> &'static Platform {
    let ours =
        Box::leak(Box::new(Platform::new(discovery::discover(settings), settings, compiler(), &HOOKS)));
    let _ = PLATFORM.compare_exchange(ptr::null_mut(), ours, Ordering::AcqRel, Ordering::Acquire);
    current_platform().unwrap_or(ours)
}

extern "C" fn after_fork_in_child() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
    PLATFORM.store(ptr::null_mut(), Ordering::Relaxed);
}

extern "C" fn at_exit() {
    // A panic must not unwind into the C library. The panic hook has already logged it.
    let _ = panic::catch_unwind(|| {
        if let Some(platform) = current_platform() {
            platform.shut_down();
        }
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
