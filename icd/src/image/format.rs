//! OpenCL's constants for the types of images and the formats of pixels.

use ochre_abi::ImageType;
use ochre_runtime::{ChannelType, Format};
use opencl_sys::*;

use crate::error::{Result, reject, require};
use crate::flags::MemFlags;

/// The image type with this constant, if there is one.
pub fn image_type(raw: cl_mem_object_type) -> Option<ImageType> {
    use ImageType::*;
    [OneD, OneDBuffer, OneDArray, TwoD, TwoDArray, ThreeD].into_iter().find(|&kind| raw_type(kind) == raw)
}

pub fn raw_type(kind: ImageType) -> cl_mem_object_type {
    match kind {
        ImageType::OneD => CL_MEM_OBJECT_IMAGE1D,
        ImageType::OneDBuffer => CL_MEM_OBJECT_IMAGE1D_BUFFER,
        ImageType::OneDArray => CL_MEM_OBJECT_IMAGE1D_ARRAY,
        ImageType::TwoD => CL_MEM_OBJECT_IMAGE2D,
        ImageType::TwoDArray => CL_MEM_OBJECT_IMAGE2D_ARRAY,
        ImageType::ThreeD => CL_MEM_OBJECT_IMAGE3D,
    }
}

/// The runtime numbers orders and data types as OpenCL does, but from 0.
pub fn raw_format(format: Format) -> cl_image_format {
    cl_image_format {
        image_channel_order: CL_R + format.order() as cl_channel_order,
        image_channel_data_type: raw_data_type(format.data_type()),
    }
}

fn raw_data_type(data_type: ChannelType) -> cl_channel_type {
    CL_SNORM_INT8 + data_type as cl_channel_type
}

/// The formats of images of this type that kernels may use as `flags` say.
pub fn supported(kind: ImageType, flags: MemFlags) -> impl Iterator<Item = Format> {
    let read_only = flags.contains(MemFlags::READ_ONLY) && !flags.contains(MemFlags::KERNEL_READ_AND_WRITE);
    Format::supported(kind, read_only)
}

/// The application's format, if it is [`supported`].
pub fn check(given: Option<&cl_image_format>, kind: ImageType, flags: MemFlags) -> Result<Format> {
    let Some(&cl_image_format { image_channel_order: order, image_channel_data_type: data_type }) = given
    else {
        reject!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "image_format is null")
    };
    require!(
        is_specified(order, data_type),
        CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        "order {order:#x} with type {data_type:#x} is not a format"
    );
    for format in supported(kind, flags) {
        let raw = raw_format(format);
        if (raw.image_channel_order, raw.image_channel_data_type) == (order, data_type) {
            return Ok(format);
        }
    }
    reject!(
        CL_IMAGE_FORMAT_NOT_SUPPORTED,
        "no image of type {:#x} with flags {flags:#x} has order {order:#x} and type {data_type:#x}",
        raw_type(kind)
    )
}

/// Whether the specification has this format, supported or not.
#[allow(non_upper_case_globals, reason = "the specification names the sRGB orders")]
fn is_specified(order: cl_channel_order, data_type: cl_channel_type) -> bool {
    match order {
        CL_RGB | CL_RGBx => {
            matches!(data_type, CL_UNORM_SHORT_565 | CL_UNORM_SHORT_555 | CL_UNORM_INT_101010)
        }
        CL_RGBA if data_type == CL_UNORM_INT_101010_2 => true,
        CL_R..=CL_DEPTH | CL_sRGB..=CL_ABGR => {
            ChannelType::ALL.iter().any(|&known| raw_data_type(known) == data_type)
        }
        _ => false,
    }
}
