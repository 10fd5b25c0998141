//! Memory objects that stand for OpenGL's.
//!
//! A sole GPU's driver may reach such an object. Kernels then use a buffer in place, and an image is copied within
//! the GPU. Otherwise the bytes pass through host memory each time that they change hands.

use std::sync::Arc;

use ochre_agent::{DevicePtr, Error, ErrorKind, GlImage, GlResource, GlStorage};
use ochre_blit::Backing;
use ochre_opengl::{Name, Object, SharedContext, constants};

use super::Context;
use crate::error::Result;
use crate::memory::Buffer;

/// An OpenGL object, and the buffer that has its bytes while it is acquired.
pub struct GlMemory {
    buffer: Arc<Buffer>,
    object: Object,
    /// Whether kernels may write it.
    is_writable: bool,
    gl: Arc<SharedContext>,
    /// It is there if the driver reaches the object.
    registration: Option<Arc<Registration>>,
}

struct Registration {
    gl: Arc<SharedContext>,
    /// `None` only while this is dropped.
    resource: Option<Arc<dyn GlResource>>,
}

impl Context {
    /// Makes a buffer stand for an object. Kernels may write it only if it `is_writable`.
    ///
    /// # Safety
    /// `object` is as `gl` has described it.
    pub unsafe fn share_gl_object(
        &self,
        gl: &Arc<SharedContext>,
        object: Object,
        is_writable: bool,
    ) -> Result<Arc<GlMemory>> {
        let registration = self.register(gl, object);
        let in_place = registration
            .as_ref()
            .and_then(|found| Some((found.resource.as_ref()?.address()?, found.clone())));
        // SAFETY: an object that OpenGL has described is not empty. The driver has mapped all of it, and the registration keeps that.
        let buffer = unsafe {
            match in_place {
                Some((address, keeper)) => {
                    Buffer::borrowing(&self.device_set, 0, address, object.len, Box::new(keeper))
                }
                None => self.create_buffer(object.len, Backing::Device, None)?,
            }
        };
        Ok(Arc::new(GlMemory { buffer, object, is_writable, gl: gl.clone(), registration }))
    }

    fn register(&self, gl: &Arc<SharedContext>, object: Object) -> Option<Arc<Registration>> {
        let [device] = &self.device_set.open[..] else { return None };
        let image = |name, target, level| {
            let (_, [_, rows, slices]) = object.pixels?;
            Some(GlStorage::Image(GlImage {
                name,
                target,
                level,
                size: [object.len / rows / slices, rows, slices],
            }))
        };
        let storage = match object.storage {
            Name::Buffer(name) => GlStorage::Buffer(name),
            Name::Texture { name, target, level } => image(name, target, level as u32)?,
            Name::Renderbuffer(name) => image(name, constants::RENDERBUFFER, 0)?,
        };
        let agent = device.agent().clone();
        let registered = on_gl_thread(gl, move || agent.register_gl_object(storage));
        let resource = registered
            .inspect_err(|error| tracing::info!("{:?} is copied through the host: {error}", object.name));
        Some(Arc::new(Registration { gl: gl.clone(), resource: Some(resource.ok()?.into()) }))
    }
}

impl GlMemory {
    /// The buffer that commands use.
    pub fn buffer(&self) -> &Arc<Buffer> {
        &self.buffer
    }

    /// What the application has named.
    pub fn name(&self) -> Name {
        self.object.name
    }

    /// Whether a release must copy it back. `CL_MEM_READ_ONLY` restricts only kernels, so transfers count too.
    pub(crate) fn may_have_changed(&self) -> bool {
        self.is_writable || self.buffer.is_transfer_destination()
    }

    /// Gives the buffer the object's bytes. If the buffer's bytes migrate, they end up on the host.
    pub(crate) fn acquire(&self) -> ochre_agent::Result<()> {
        if let Some((resource, pixels)) = self.registered()? {
            // SAFETY: the buffer has the object's length, and the command has it to itself.
            return on_gl_thread(&self.gl, move || unsafe { resource.acquire(pixels) });
        }
        // SAFETY: as above.
        unsafe { self.gl.read(self.object, self.buffer.host_copy()?.as_ptr().expose_provenance()) }
            .map_err(refusal)?;
        self.mirror(false)
    }

    /// Gives the object the buffer's bytes. If those migrate, they are on the host.
    pub(crate) fn release(&self, may_have_changed: bool) -> ochre_agent::Result<()> {
        if let Some((resource, pixels)) = self.registered()? {
            let pixels = may_have_changed.then_some(pixels);
            // SAFETY: as in `acquire`.
            return on_gl_thread(&self.gl, move || unsafe { resource.release(pixels) });
        }
        if !may_have_changed {
            return Ok(());
        }
        self.mirror(true)?;
        // SAFETY: as in `acquire`.
        unsafe { self.gl.write(self.object, self.buffer.host_copy()?.as_ptr().expose_provenance()) }
            .map_err(refusal)
    }

    /// The driver's resource, and the buffer's address on its GPU.
    fn registered(&self) -> ochre_agent::Result<Option<(Arc<dyn GlResource>, DevicePtr)>> {
        let Some(resource) = self.registration.as_ref().and_then(|found| found.resource.clone()) else {
            return Ok(None);
        };
        Ok(Some((resource, self.buffer.addresses(0).map_err(|error| refusal(error.reason.into()))?.device)))
    }

    fn mirror(&self, to_host: bool) -> ochre_agent::Result<()> {
        if self.buffer.is_mirrored() { self.buffer.mirror(to_host) } else { Ok(()) }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let resource = self.resource.take();
        _ = self.gl.with_current(move || drop(resource));
    }
}

fn on_gl_thread<T: Send + 'static>(
    gl: &SharedContext,
    job: impl FnOnce() -> ochre_agent::Result<T> + Send + 'static,
) -> ochre_agent::Result<T> {
    gl.with_current(job).map_err(refusal)?
}

fn refusal(reason: String) -> Error {
    Error::new(ErrorKind::Refused, reason)
}
