//! Keeps the process from running its exit handlers while one of Ochre's threads is in NVIDIA's compiler.
//!
//! The driver loads that compiler at its first use, and the compiler registers destructors as it runs. Exit handlers
//! run in reverse order, so those destructors come before the handler that shuts the devices down, and a compilation
//! that is still running then crashes. Two things run earlier, and each waits for the compilations:
//!
//! - The thread-local destructors of the main thread, which `exit` runs before any handler.
//! - A handler that is registered after the first compilation, for a process whose main thread never calls OpenCL.

use std::process;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, Once};
use std::time::Duration;

use ochre_abi::Target;
use ochre_os::{ShutdownGuard, ShutdownLock};

/// The longest that an exit waits.
const GRACE: Duration = Duration::from_secs(60);

static COMPILATIONS: LazyLock<ShutdownLock> = LazyLock::new(ShutdownLock::default);
/// The process whose threads hold [`COMPILATIONS`]. A forked child has none of them to wait for.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// An exit waits until this is dropped.
pub(crate) struct ExitDelay {
    _guard: ShutdownGuard<'static>,
}

struct ThreadWatch;

thread_local! {
    static WATCH: ThreadWatch = const { ThreadWatch };
}

/// Has an exit wait before its first handler, if the caller is the main thread.
pub(crate) fn install_thread_hook() {
    _ = WATCH.try_with(|_| ());
}

/// Delays an exit if the target's driver compiles. It gives nothing once the exit has begun.
pub(super) fn delay(target: &Target) -> Option<ExitDelay> {
    if !matches!(target, Target::Nvidia { .. }) {
        return None;
    }
    OWNER.store(process::id(), Relaxed);
    COMPILATIONS.enter().map(|guard| ExitDelay { _guard: guard })
}

/// Whether an exit has begun. No code may then be made that nothing needs yet.
pub(super) fn has_begun() -> bool {
    OWNER.load(Relaxed) == process::id() && COMPILATIONS.enter().is_none()
}

extern "C" fn wait_for_compilations() {
    if OWNER.load(Relaxed) == process::id() {
        COMPILATIONS.close(GRACE);
    }
}

impl Drop for ExitDelay {
    fn drop(&mut self) {
        static REGISTERED: Once = Once::new();
        // SAFETY: the library is never unloaded.
        REGISTERED.call_once(|| _ = unsafe { libc::atexit(wait_for_compilations) });
    }
}

impl Drop for ThreadWatch {
    fn drop(&mut self) {
        // SAFETY: the call has no requirements.
        if unsafe { libc::syscall(libc::SYS_gettid) } == process::id().into() {
            wait_for_compilations();
        }
    }
}
