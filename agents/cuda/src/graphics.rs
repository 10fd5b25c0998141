//! OpenGL's objects, through the driver's graphics interoperation. An object is mapped for as long as it is acquired.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ochre_agent::{DevicePtr, Error, ErrorKind, GlImage, GlResource, GlStorage, Result};

use crate::context::{Context, Current};
use crate::driver::*;

const GL_TEXTURE_2D_ARRAY: u32 = 0x8C1A;
const GL_TEXTURE_CUBE_MAP: u32 = 0x8513;
const GL_CUBE_FACES: std::ops::Range<u32> = 0x8515..0x851B;

pub(crate) struct Resource {
    context: Arc<Context>,
    handle: Handle,
    /// Its maps and copies are ordered with nothing else.
    stream: Handle,
    storage: GlStorage,
    address: Option<DevicePtr>,
    is_mapped: AtomicBool,
}

impl Resource {
    pub fn new(context: &Arc<Context>, storage: GlStorage) -> Result<Self> {
        let cuda = context.enter()?;
        // SAFETY: the context is current, and the driver checks the name.
        let handle = unsafe {
            match storage {
                GlStorage::Buffer(name) => call!(cuda, cuGraphicsGLRegisterBuffer(out, name, 0)),
                GlStorage::Image(GlImage { name, target, .. }) => {
                    let target = if GL_CUBE_FACES.contains(&target) { GL_TEXTURE_CUBE_MAP } else { target };
                    call!(cuda, cuGraphicsGLRegisterImage(out, name, target, 0))
                }
            }
        }?;
        let (stream, is_mapped) = (Handle::default(), AtomicBool::new(false));
        let mut resource =
            Self { context: context.clone(), handle, stream, storage, address: None, is_mapped };
        // SAFETY: the context is current.
        resource.stream = unsafe { call!(cuda, cuStreamCreate(out, CU_STREAM_NON_BLOCKING)) }?;
        // This also shows whether the driver can map it at all.
        resource.set_mapped(&cuda, true)?;
        match storage {
            GlStorage::Buffer(_) => resource.address = Some(resource.mapped_address(&cuda)?),
            GlStorage::Image(image) => _ = resource.array(&cuda, image, 0)?,
        }
        resource.set_mapped(&cuda, false)?;
        Ok(resource)
    }

    /// Maps or unmaps it, unless that has been done.
    fn set_mapped(&self, cuda: &Current<'_>, is_mapped: bool) -> Result<()> {
        if self.is_mapped.load(Relaxed) != is_mapped {
            let change = if is_mapped { cuda.cuGraphicsMapResources } else { cuda.cuGraphicsUnmapResources };
            // SAFETY: the resource and the stream are live.
            cuda.check("a map or an unmap of an OpenGL object", unsafe {
                change(1, &self.handle, self.stream)
            })?;
            self.is_mapped.store(is_mapped, Relaxed);
        }
        Ok(())
    }

    fn mapped_address(&self, cuda: &Current<'_>) -> Result<DevicePtr> {
        // SAFETY: the resource is live, and both results have a place.
        unsafe { call!(cuda, cuGraphicsResourceGetMappedPointer_v2(out, &mut 0, self.handle)) }.map(DevicePtr)
    }

    fn array(&self, cuda: &Current<'_>, image: GlImage, layer: u32) -> Result<Handle> {
        let index =
            if GL_CUBE_FACES.contains(&image.target) { image.target - GL_CUBE_FACES.start } else { layer };
        // SAFETY: the resource is live.
        unsafe { call!(cuda, cuGraphicsSubResourceGetMappedArray(out, self.handle, index, image.level)) }
    }

    /// # Safety
    /// As for [`GlResource::acquire`].
    unsafe fn copy(
        &self,
        cuda: &Current<'_>,
        image: GlImage,
        pixels: DevicePtr,
        to_array: bool,
    ) -> Result<()> {
        // The driver gives each layer an array of its own.
        let [width, rows, slices] = image.size;
        let (layers, depth) = if image.target == GL_TEXTURE_2D_ARRAY { (slices, 1) } else { (1, slices) };
        for layer in 0..layers {
            let (array, linear) = (self.array(cuda, image, layer as u32)?, pixels + layer * width * rows);
            let copy = Memcpy3d::with_array(array, linear.0, [width, rows, depth], to_array);
            // SAFETY: the caller's promise, and the driver checks the size against the array's.
            unsafe { call!(cuda, cuMemcpy3DAsync_v2(&copy, self.stream)) }?;
        }
        Ok(())
    }

    fn wait(&self, cuda: &Current<'_>) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call!(cuda, cuStreamSynchronize(self.stream)) }
    }
}

impl GlResource for Resource {
    fn address(&self) -> Option<DevicePtr> {
        self.address
    }

    unsafe fn acquire(&self, pixels: DevicePtr) -> Result<()> {
        let cuda = self.context.enter()?;
        self.set_mapped(&cuda, true)?;
        let outcome = match self.storage {
            // SAFETY: the caller's promise.
            GlStorage::Image(image) => unsafe { self.copy(&cuda, image, pixels, false) },
            // Commands that are enqueued already have the old address.
            GlStorage::Buffer(name) if self.address != Some(self.mapped_address(&cuda)?) => Err(Error::new(
                ErrorKind::Refused,
                format!("OpenGL has moved the buffer {name} since it was shared"),
            )),
            GlStorage::Buffer(_) => Ok(()),
        };
        self.wait(&cuda).and(outcome)
    }

    unsafe fn release(&self, pixels: Option<DevicePtr>) -> Result<()> {
        let (cuda, mut copied) = (self.context.enter()?, Ok(()));
        if let (GlStorage::Image(image), Some(pixels)) = (self.storage, pixels) {
            self.set_mapped(&cuda, true)?;
            // SAFETY: the caller's promise.
            copied = unsafe { self.copy(&cuda, image, pixels, true) };
        }
        let unmapped = self.set_mapped(&cuda, false);
        self.wait(&cuda).and(copied).and(unmapped)
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        let Ok(cuda) = self.context.enter() else { return };
        _ = self.set_mapped(&cuda, false);
        // SAFETY: the core keeps the resource for as long as commands use its memory.
        unsafe {
            (cuda.cuGraphicsUnregisterResource)(self.handle);
            if self.stream != Handle::default() {
                (cuda.cuStreamDestroy_v2)(self.stream);
            }
        }
    }
}
