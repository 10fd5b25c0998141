//! Images. Each is a buffer with a layout, in linear memory on every device.

use std::sync::Arc;

use ochre_abi::ImageArgument;
use ochre_blit::{Area, Side};

use super::textures::Textures;
use super::{Buffer, BufferArea, ImageLayout, Pitches};
use crate::error::{Result, require};

/// An image, all of whose pixels lie within its buffer.
pub struct Image {
    /// By device index. They are dropped before the memory that they read.
    textures: Vec<Textures>,
    buffer: Arc<Buffer>,
    layout: ImageLayout,
}

/// A box of pixels that lies within its image and is not empty.
#[derive(Clone)]
pub struct ImageRegion {
    image: Arc<Image>,
    origin: [usize; 3],
    size: [usize; 3],
}

impl Image {
    /// An image whose first pixel is at the start of `buffer`.
    pub fn new(buffer: Arc<Buffer>, layout: ImageLayout) -> Result<Arc<Self>> {
        let (size, len) = (layout.used_size(), buffer.len());
        require!(size <= len, InvalidImageSize, "the image has {size} bytes, and the buffer only {len}");
        let textures = buffer.devices().open.iter().map(|_| Textures::default()).collect();
        Ok(Arc::new(Self { textures, buffer, layout }))
    }

    /// Lets a kernel that only reads the image do so through a device's texture units, if those can take it.
    pub(crate) fn add_textures(&self, argument: &mut ImageArgument, device_index: usize, may_filter: bool) {
        let agent = self.buffer.devices().open[device_index].agent();
        self.textures[device_index].add_to(argument, &**agent, &self.layout, may_filter);
    }

    /// The buffer that holds the pixels.
    pub fn buffer(&self) -> &Arc<Buffer> {
        &self.buffer
    }

    /// The type, format, extent and pitches.
    pub fn layout(&self) -> &ImageLayout {
        &self.layout
    }

    /// The pixels from `origin` on. Both arrays have the axes of [`ImageLayout::extent`].
    pub fn region(self: &Arc<Self>, origin: [usize; 3], size: [usize; 3]) -> Result<ImageRegion> {
        let extent = self.layout.extent();
        let fits = |axis: usize| size[axis] > 0 && size[axis] <= extent[axis].saturating_sub(origin[axis]);
        require!(
            (0..3).all(fits),
            InvalidValue,
            "a region of {size:?} at {origin:?} is not part of {extent:?}"
        );
        Ok(ImageRegion { image: self.clone(), origin, size })
    }
}

impl ImageRegion {
    /// The image.
    pub fn image(&self) -> &Arc<Image> {
        &self.image
    }

    /// The region's bytes in the image's buffer.
    pub fn bytes(&self) -> BufferArea {
        BufferArea::already_checked(&self.image.buffer, self.area())
    }

    /// Where the region's pixels lie in host memory that has these pitches.
    pub fn area_on_host(&self, pitches: Pitches) -> Result<Area> {
        self.image.layout.area_on_host(self.size, pitches)
    }

    /// Where the region's pixels lie in a buffer that holds them from `offset` on, with no padding.
    pub fn area_in_buffer(&self, buffer: &Arc<Buffer>, offset: usize) -> Result<BufferArea> {
        let size = self.area().size;
        let start = buffer.range(offset, size.iter().product())?.area().side.start;
        Ok(BufferArea::already_checked(buffer, Area { size, side: Side::packed(start, size) }))
    }

    pub(crate) fn area(&self) -> Area {
        self.image.layout.area(self.origin, self.size)
    }
}
