//! Creating and destroying a CUDA context, with the objects that last as long as it does.

use ochre_agent::Result;

use crate::chain::ChainPool;
use crate::clock::Clock;
use crate::context::Current;
use crate::device::Device;
use crate::device_memory::Allocator;
use crate::driver::{CU_CTX_MAP_HOST, CU_STREAM_NON_BLOCKING, Handle, call};
use crate::signal::SignalPool;
use crate::stack_limit::StackLimit;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ContextKind {
    /// It was created for Ochre alone.
    Private,
    /// The application may use it too, so it may outlive Ochre's objects. It must never be
    /// synchronised as a whole, since that invalidates a stream capture in any capture mode.
    Primary,
}

pub(crate) struct Resources {
    pub context: Handle,
    kind: ContextKind,
    /// A stream for allocations and the clock. It never holds the application's work.
    pub idle_stream: Handle,
    pub allocator: Allocator,
    pub chains: ChainPool,
    pub clock: Clock,
    pub signals: SignalPool,
    pub stack_limit: StackLimit,
}

impl Resources {
    /// Creates or retains a context. If that fails, nothing is left behind.
    pub fn new(device: &Device, kind: ContextKind) -> Result<Self> {
        let (_access, driver) = (device.access()?, device.driver);
        // SAFETY: each call gets valid pointers. Both kinds of context are current until the pop.
        unsafe {
            let context = match kind {
                ContextKind::Private => call!(driver, cuCtxCreate_v2(out, CU_CTX_MAP_HOST, device.handle))?,
                ContextKind::Primary => {
                    let context = call!(driver, cuDevicePrimaryCtxRetain(out, device.handle))?;
                    if let Err(error) = call!(driver, cuCtxPushCurrent_v2(context)) {
                        release_context(device, kind, context);
                        return Err(error);
                    }
                    context
                }
            };
            let resources = Self::in_current(device, kind, context);
            (driver.cuCtxPopCurrent_v2)(&mut Handle::default());
            if resources.is_err() {
                release_context(device, kind, context);
            }
            resources
        }
    }

    /// # Safety
    /// `context` is current.
    unsafe fn in_current(device: &Device, kind: ContextKind, context: Handle) -> Result<Self> {
        // SAFETY: the caller's promise, and the stream is new.
        unsafe {
            let idle_stream = call!(device.driver, cuStreamCreate(out, CU_STREAM_NON_BLOCKING))?;
            Ok(Self {
                context,
                kind,
                idle_stream,
                allocator: Allocator::new(device),
                chains: ChainPool::new(device.driver, idle_stream),
                clock: Clock::default(),
                signals: SignalPool::default(),
                stack_limit: StackLimit::new(kind == ContextKind::Primary),
            })
        }
    }

    /// Destroys the objects, and then destroys or releases the context. It waits for the device.
    ///
    /// # Safety
    /// Nothing else that the agent made in the context is left, and this is the resources' last use.
    pub unsafe fn destroy(&self, device: &Device) {
        let Ok(_access) = device.access() else { return };
        // SAFETY: the caller's promise.
        unsafe {
            if let Ok(cuda) = device.access().and_then(|access| Current::new(access, self)) {
                (cuda.cuStreamSynchronize)(self.idle_stream);
                self.allocator.destroy(&cuda);
                self.chains.destroy(&cuda);
                self.clock.destroy(&cuda);
                self.signals.destroy(&cuda);
                (cuda.cuStreamDestroy_v2)(self.idle_stream);
                self.stack_limit.restore(&cuda);
            }
            release_context(device, self.kind, self.context);
        }
    }
}

/// # Safety
/// The agent has no further use for the context, and the thread has access to the driver.
unsafe fn release_context(device: &Device, kind: ContextKind, context: Handle) {
    // SAFETY: the caller's promise.
    unsafe {
        match kind {
            ContextKind::Private => (device.driver.cuCtxDestroy_v2)(context),
            ContextKind::Primary => (device.driver.cuDevicePrimaryCtxRelease_v2)(device.handle),
        };
    }
}
