//! Images. Each is a memory object with a [`Layout`], in linear memory on every device.

pub mod create;
mod format;
mod layout;
pub mod transfer;

use std::ffi::c_void;

use ochre_abi::{Access, ArgInfo, ArgKind};
use opencl_sys::*;

pub use self::format::Format;
pub use self::layout::{Layout, MAX_BUFFER_PIXELS, MAX_DEPTH, MAX_SIDE};
use crate::abi::Out;
use crate::context::Context;
use crate::error::{Result, entry, require};
use crate::info::{self, Answer};
use crate::memory::{self, Memory};
use crate::object::Handle;

/// Checks that a kernel's parameter can take this image.
pub fn check_argument(memory: &Memory, parameter: &ArgInfo) -> Result<()> {
    let (layout, ArgInfo { name, type_name, .. }) = (memory.layout()?, parameter);
    let fits = layout::argument_type(layout.kind).map(ArgKind::Image) == Some(parameter.kind)
        && (layout.format.order == CL_DEPTH || !type_name.ends_with("depth_t"));
    require!(fits, CL_INVALID_MEM_OBJECT, "the image for {name} is not an {type_name}");
    let allowed = match parameter.access {
        Access::None | Access::ReadOnly => memory.kernels_may_read(),
        Access::WriteOnly => memory.kernels_may_write(),
        Access::ReadWrite => true,
    };
    require!(allowed, CL_INVALID_ARG_VALUE, "the image's flags contradict the qualifier of {name}");
    Ok(())
}

pub unsafe extern "C" fn supported_formats(
    context: Handle<Context>,
    flags: cl_mem_flags,
    kind: cl_mem_object_type,
    room: cl_uint,
    formats: *mut cl_image_format,
    count: Out<cl_uint>,
) -> cl_int {
    entry("clGetSupportedImageFormats", || {
        context.get()?;
        memory::check_new_flags(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
        require!(layout::argument_type(kind).is_some(), CL_INVALID_VALUE, "{kind:#x} is not an image type");
        if !formats.is_null() {
            require!(room > 0, CL_INVALID_VALUE, "num_entries is 0");
            for (index, format) in Format::all(kind, flags).take(room as usize).enumerate() {
                // SAFETY: the application gives `room` places.
                unsafe { formats.add(index).write(format.raw()) };
            }
        }
        count.set(Format::all(kind, flags).count() as cl_uint);
        Ok(())
    })
}

pub unsafe extern "C" fn get_info(
    memory: Handle<Memory>,
    name: cl_image_info,
    room: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application gives `room` bytes at `value`.
    let out = unsafe { Answer::new(room, value, size) };
    entry("clGetImageInfo", || image_info(&*memory.get()?, name, out))
}

fn image_info(memory: &Memory, name: cl_image_info, out: Answer) -> Result<()> {
    let &Layout { kind, format, extent: [x, y, z], row_pitch, slice_pitch } = memory.layout()?;
    let (height, depth, layers) = match kind {
        CL_MEM_OBJECT_IMAGE1D_ARRAY => (0, 0, y),
        CL_MEM_OBJECT_IMAGE2D => (y, 0, 0),
        CL_MEM_OBJECT_IMAGE2D_ARRAY => (y, 0, z),
        CL_MEM_OBJECT_IMAGE3D => (y, z, 0),
        _ => (0, 0, 0),
    };
    match name {
        CL_IMAGE_FORMAT => out.put::<cl_image_format>(format.raw()),
        CL_IMAGE_ELEMENT_SIZE => out.put::<usize>(format.size()),
        CL_IMAGE_ROW_PITCH => out.put::<usize>(row_pitch),
        CL_IMAGE_SLICE_PITCH => out.put::<usize>(slice_pitch),
        CL_IMAGE_WIDTH => out.put::<usize>(x),
        CL_IMAGE_HEIGHT => out.put::<usize>(height),
        CL_IMAGE_DEPTH => out.put::<usize>(depth),
        CL_IMAGE_ARRAY_SIZE => out.put::<usize>(layers),
        CL_IMAGE_BUFFER => out.put::<cl_mem>(memory.parent_handle()),
        CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES => out.put::<cl_uint>(0),
        _ => info::unknown(name),
    }
}
