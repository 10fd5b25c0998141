//! The entry points for images.

pub mod create;
pub mod format;
pub mod transfer;

use std::ffi::c_void;

use ochre_abi::ImageType;
use opencl_sys::*;

use crate::abi::Out;
use crate::context::Context;
use crate::error::{Result, entry, reject, require};
use crate::flags::MemFlags;
use crate::info::{self, InfoOut};
use crate::memory::Memory;
use crate::object::Handle;

pub unsafe extern "C" fn supported_formats(
    context: Handle<Context>,
    flags: cl_mem_flags,
    kind: cl_mem_object_type,
    capacity: cl_uint,
    formats: *mut cl_image_format,
    count: Out<cl_uint>,
) -> cl_int {
    entry("clGetSupportedImageFormats", || {
        context.get()?;
        let flags = MemFlags::from_bits_retain(flags);
        (flags - MemFlags::KERNEL_READ_AND_WRITE).check_for_new_object()?;
        let Some(kind) = format::image_type(kind) else {
            reject!(CL_INVALID_VALUE, "{kind:#x} is not an image type")
        };
        if !formats.is_null() {
            require!(capacity > 0, CL_INVALID_VALUE, "num_entries is 0");
            for (index, format) in format::supported(kind, flags).take(capacity as usize).enumerate() {
                // SAFETY: the application gives an array of `capacity` items.
                unsafe { formats.add(index).write(format::raw_format(format)) };
            }
        }
        count.set(format::supported(kind, flags).count() as cl_uint);
        Ok(())
    })
}

pub unsafe extern "C" fn get_info(
    memory: Handle<Memory>,
    name: cl_image_info,
    capacity: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application gives `capacity` bytes at `value`.
    let out = unsafe { InfoOut::new(capacity, value, size) };
    entry("clGetImageInfo", || image_info(&*memory.get()?, name, out))
}

fn image_info(memory: &Memory, name: cl_image_info, out: InfoOut) -> Result<()> {
    let layout = memory.require_image()?.layout();
    let [x, y, z] = layout.extent();
    let (height, depth, layers) = match layout.kind() {
        ImageType::OneD | ImageType::OneDBuffer => (0, 0, 0),
        ImageType::OneDArray => (0, 0, y),
        ImageType::TwoD => (y, 0, 0),
        ImageType::TwoDArray => (y, 0, z),
        ImageType::ThreeD => (y, z, 0),
    };
    match name {
        CL_IMAGE_FORMAT => out.put::<cl_image_format>(format::raw_format(layout.format())),
        CL_IMAGE_ELEMENT_SIZE => out.put::<usize>(layout.format().pixel_size()),
        CL_IMAGE_ROW_PITCH => out.put::<usize>(layout.pitches().row),
        CL_IMAGE_SLICE_PITCH => out.put::<usize>(layout.pitches().slice),
        CL_IMAGE_WIDTH => out.put::<usize>(x),
        CL_IMAGE_HEIGHT => out.put::<usize>(height),
        CL_IMAGE_DEPTH => out.put::<usize>(depth),
        CL_IMAGE_ARRAY_SIZE => out.put::<usize>(layers),
        CL_IMAGE_BUFFER => out.put::<cl_mem>(memory.parent_handle()),
        CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES => out.put::<cl_uint>(0),
        _ => info::unknown(name),
    }
}
