//! Texture objects over linear memory.
//!
//! The driver refuses a view that the hardware cannot take: an address that is no multiple of 512 bytes, a row pitch
//! that is none of 32, or too many pixels. So those limits are not repeated here.

use std::ptr::null;
use std::sync::Arc;

use ochre_agent::{Encoding, Error, ErrorKind, Result, Texture, TextureShape, TextureView};

use crate::context::Context;
use crate::driver::*;

pub(crate) struct TextureObject {
    context: Arc<Context>,
    handle: u64,
}

impl TextureObject {
    pub fn new(context: &Arc<Context>, view: &TextureView) -> Result<Self> {
        let (resource, sampling) = describe(view);
        let cuda = context.enter()?;
        // SAFETY: both descriptions are whole, and the driver checks their values.
        let handle = unsafe { call!(cuda, cuTexObjectCreate(out, &resource, &sampling, null())) }?;
        let texture = Self { context: context.clone(), handle };
        // A handle is an index into the context's table of textures, and so is small.
        if !(1..=u32::MAX.into()).contains(&handle) {
            return Err(Error::new(
                ErrorKind::Refused,
                "the texture's handle does not fit an image argument",
            ));
        }
        Ok(texture)
    }
}

fn describe(view: &TextureView) -> (ResourceDesc, TextureDesc) {
    let format = match (view.encoding, view.channel_size) {
        (Encoding::Float, 2) => CU_AD_FORMAT_HALF,
        (Encoding::Float, _) => CU_AD_FORMAT_FLOAT,
        (Encoding::Integer { is_signed } | Encoding::Normalized { is_signed }, size) => {
            match (is_signed, size) {
                (false, 1) => CU_AD_FORMAT_UNSIGNED_INT8,
                (false, 2) => CU_AD_FORMAT_UNSIGNED_INT16,
                (false, _) => CU_AD_FORMAT_UNSIGNED_INT32,
                (true, 1) => CU_AD_FORMAT_SIGNED_INT8,
                (true, 2) => CU_AD_FORMAT_SIGNED_INT16,
                (true, _) => CU_AD_FORMAT_SIGNED_INT32,
            }
        }
    };
    let mut resource = ResourceDesc {
        address: view.address.0,
        format,
        channels: view.channels as u32,
        ..ResourceDesc::default()
    };
    let mut sampling = TextureDesc { address_modes: [CU_TR_ADDRESS_MODE_CLAMP; 3], ..TextureDesc::default() };
    if let Encoding::Integer { .. } = view.encoding {
        sampling.flags = CU_TRSF_READ_AS_INTEGER;
    }
    match view.shape {
        TextureShape::Indexed(pixels) => {
            resource.kind = CU_RESOURCE_TYPE_LINEAR;
            resource.size_or_width = pixels * view.channels * view.channel_size;
            sampling.address_modes = [CU_TR_ADDRESS_MODE_BORDER; 3];
        }
        TextureShape::Filtered { width, height, row_pitch } => {
            resource = ResourceDesc {
                kind: CU_RESOURCE_TYPE_PITCH2D,
                size_or_width: width,
                height,
                row_pitch,
                ..resource
            };
            sampling.filter_mode = CU_TR_FILTER_MODE_LINEAR;
        }
    }
    (resource, sampling)
}

impl Texture for TextureObject {
    fn handle(&self) -> u32 {
        self.handle as u32
    }
}

impl Drop for TextureObject {
    fn drop(&mut self) {
        let handle = self.handle;
        self.context.defer(move |cuda| {
            // SAFETY: the core keeps a texture until the kernels that read it have completed.
            unsafe { (cuda.cuTexObjectDestroy)(handle) };
        });
    }
}
