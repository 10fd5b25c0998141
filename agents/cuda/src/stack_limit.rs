//! Undoing what Ochre's kernels do to the stack size of a context that it shares.
//!
//! A launch raises the context's stack size to the kernel's need, and the driver then keeps that much
//! device memory for every thread that the GPU can hold: 8 GiB on an H100 for 32 KiB. It never lowers
//! the size by itself.

use ochre_os::Mutex;

use crate::driver::{CU_LIMIT_STACK_SIZE, Driver, call};

/// It is `None` in a private context, whose memory all goes when it is destroyed.
pub(crate) struct StackLimit(Option<Mutex<Option<Raise>>>);

/// The stack size that the application had, and what Ochre's launches have made of it.
#[derive(Clone, Copy)]
struct Raise {
    from: usize,
    to: usize,
}

impl StackLimit {
    pub fn new(is_shared: bool) -> Self {
        Self(is_shared.then(Mutex::default))
    }

    /// Runs `launch` in the current context, and notes whether it raised the stack size.
    #[inline]
    pub fn watch<T>(&self, cuda: &Driver, launch: impl FnOnce() -> T) -> T {
        let Some(raise) = &self.0 else { return launch() };
        let before = stack_size(cuda);
        let outcome = launch();
        if let (Some(before), Some(after)) = (before, stack_size(cuda))
            && after > before
        {
            let mut raise = raise.lock();
            let from = match *raise {
                Some(earlier) if earlier.to == before => earlier.from,
                _ => before,
            };
            *raise = Some(Raise { from, to: after });
        }
        outcome
    }

    /// Gives the current context its stack size back, unless the application has set another since.
    pub fn restore(&self, cuda: &Driver) {
        let Some(raise) = self.0.as_ref().and_then(|raise| *raise.lock()) else { return };
        if stack_size(cuda) == Some(raise.to) {
            // SAFETY: the driver checks the size, and raises it again for any kernel that needs more.
            unsafe { (cuda.cuCtxSetLimit)(CU_LIMIT_STACK_SIZE, raise.from) };
        }
    }
}

fn stack_size(cuda: &Driver) -> Option<usize> {
    // SAFETY: the call needs nothing but a valid pointer.
    unsafe { call!(cuda, cuCtxGetLimit(out, CU_LIMIT_STACK_SIZE)) }.ok()
}
