//! The CUDA context that an agent works in.

use std::ops::Deref;
use std::sync::Arc;

use ochre_agent::{Error, ErrorKind, Result};
use ochre_os::{Once, rank};

use crate::device::{Device, DriverAccess};
use crate::driver::{Driver, Handle, call, error_kind};
use crate::resources::{ContextKind, Resources};

/// A CUDA context, which may not have been created yet. Dropping it never waits.
pub(crate) struct Context {
    pub device: Arc<Device>,
    kind: ContextKind,
    resources: Once<Arc<Resources>, rank::DriverContext>,
}

/// A context that is current on this thread until this is dropped. It gives the driver's functions.
pub(crate) struct Current<'a> {
    pub resources: &'a Resources,
    access: DriverAccess<'a>,
}

impl Context {
    /// A context of Ochre's own, so that the application's CUDA work neither resets it nor waits for it.
    /// It is created on first use, because that takes over 100 ms and half a gigabyte.
    pub fn private(device: &Arc<Device>) -> Arc<Self> {
        Arc::new(Self { device: device.clone(), kind: ContextKind::Private, resources: Once::default() })
    }

    /// The primary context, which the CUDA runtime uses too. It is retained at once.
    pub fn primary(device: &Arc<Device>) -> Result<Arc<Self>> {
        let context = Self { device: device.clone(), kind: ContextKind::Primary, resources: Once::default() };
        context.resources()?;
        Ok(Arc::new(context))
    }

    pub fn is_created(&self) -> bool {
        self.resources.get().is_some()
    }

    /// Creates the context if this is its first use.
    #[inline]
    pub fn resources(&self) -> Result<&Resources> {
        Ok(self.resources.get_or_try(|| Resources::new(&self.device, self.kind).map(Arc::new))?)
    }

    /// Makes the context current on this thread.
    #[inline]
    pub fn enter(&self) -> Result<Current<'_>> {
        Current::new(self.device.access()?, self.resources()?)
    }

    /// Has the device's release thread run `job` in this context, which it keeps until then.
    pub fn defer(self: &Arc<Self>, job: impl FnOnce(&Current<'_>) + Send + 'static) {
        self.device.deferred.defer(self.job(job));
    }

    /// Wraps `body` as a job for the release thread. It does not run once the process is exiting.
    pub fn job<F: FnOnce(&Current<'_>) + Send>(self: &Arc<Self>, body: F) -> impl FnOnce() + Send + use<F> {
        let context = self.clone();
        move || {
            if let Ok(cuda) = context.enter() {
                body(&cuda);
            }
        }
    }

    /// The error that has stopped the context for good, as `stream` or else the idle stream reports it.
    /// Any other error is about the query itself, and says nothing of the work.
    pub fn sticky_error(&self, stream: Option<Handle>) -> Option<Error> {
        if !self.is_created() {
            return None;
        }
        let cuda = match self.enter() {
            Ok(cuda) => cuda,
            Err(error) => return (error.kind == ErrorKind::Lost).then_some(error),
        };
        // SAFETY: the caller keeps the stream.
        let code = unsafe { (cuda.cuStreamQuery)(stream.unwrap_or(cuda.resources.idle_stream)) };
        (error_kind(code) == ErrorKind::Lost).then(|| cuda.error("a kernel or copy", code))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Some(resources) = self.resources.get() {
            let (resources, device) = (resources.clone(), self.device.clone());
            // SAFETY: everything that was made in the context kept it alive, and so has gone.
            self.device.deferred.defer(move || unsafe { resources.destroy(&device) });
        }
    }
}

impl<'a> Current<'a> {
    #[inline]
    pub fn new(access: DriverAccess<'a>, resources: &'a Resources) -> Result<Self> {
        // SAFETY: the context lives as long as its resources are in use.
        unsafe { call!(access.device.driver, cuCtxPushCurrent_v2(resources.context)) }?;
        Ok(Self { resources, access })
    }

    pub fn device(&self) -> &Device {
        self.access.device
    }
}

impl Deref for Current<'_> {
    type Target = Driver;

    fn deref(&self) -> &Driver {
        self.access.device.driver
    }
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` pushed a context on this thread. This brings back the caller's own.
        unsafe { (self.cuCtxPopCurrent_v2)(&mut Handle::default()) };
    }
}
