//! OpenGL's objects, where a GPU's driver can reach them without the host.

use crate::{DevicePtr, Result};

/// What holds the bytes of an OpenGL object.
#[derive(Clone, Copy, Debug)]
pub enum GlStorage {
    /// The buffer with this name.
    Buffer(u32),
    /// A level of a texture, or a renderbuffer.
    Image(GlImage),
}

/// See [`GlStorage`].
#[derive(Clone, Copy, Debug)]
pub struct GlImage {
    /// OpenGL's name.
    pub name: u32,
    /// OpenGL's target. That of a cube map names one face.
    pub target: u32,
    /// The mipmap level.
    pub level: u32,
    /// The bytes in a row, the rows, and the slices or layers.
    pub size: [usize; 3],
}

/// An object that the driver has registered. It is used and dropped where an OpenGL context of its share group is current.
pub trait GlResource: Send + Sync {
    /// Where kernels find a buffer while it is acquired. An image has no address, since OpenGL's are tiled.
    fn address(&self) -> Option<DevicePtr>;

    /// Takes the object from OpenGL, and copies an image's pixels to `pixels`. It waits for all that.
    ///
    /// # Safety
    /// For an image, `pixels` is device memory of its size, which nothing else uses meanwhile.
    unsafe fn acquire(&self, pixels: DevicePtr) -> Result<()>;

    /// Gives the object back, after copying any `pixels` to an image. It waits for all that.
    ///
    /// # Safety
    /// As for [`Self::acquire`].
    unsafe fn release(&self, pixels: Option<DevicePtr>) -> Result<()>;
}
