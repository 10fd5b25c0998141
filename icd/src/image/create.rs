//! Making images, with memory of their own or over another object's.

use std::ffi::c_void;
use std::ptr;

use opencl_sys::*;

use super::{Format, Layout, layout};
use crate::abi::{Out, Properties};
use crate::context::Context;
use crate::error::{Result, creating, reject, require};
use crate::memory::{self, Memory};
use crate::object::{Handle, Object, Ref};

/// What all four calls ask for.
struct Request<'a> {
    properties: &'a [cl_mem_properties],
    flags: cl_mem_flags,
    format: Option<&'a cl_image_format>,
    description: Option<&'a cl_image_desc>,
    host: *mut c_void,
    /// The code for extents or pitches that make no sense, which the older calls name differently.
    invalid: cl_int,
}

impl Request<'_> {
    /// # Safety
    /// The description's memory object is null or alive. If the flags name it, `host` points to the
    /// pixels, which last as long as the specification asks.
    unsafe fn publish(self, context: &Ref<Context>) -> Result<cl_mem> {
        // Only the list of formats heeds this flag, but programs pass the same flags to both calls.
        let flags = self.flags & !CL_MEM_KERNEL_READ_AND_WRITE;
        memory::check_new_flags(flags)?;
        let Some(given) = self.description else { reject!(self.invalid, "image_desc is null") };
        let kind = given.image_type;
        require!(layout::argument_type(kind).is_some(), self.invalid, "{kind:#x} is not an image type");
        require!(
            given.num_mip_levels | given.num_samples == 0,
            self.invalid,
            "images have one level and sample"
        );
        // SAFETY: the caller vouches for the handle.
        let parent = unsafe { Handle::<Memory>::from_raw(given.buffer) };
        let mut image = if parent.is_null() && kind != CL_MEM_OBJECT_IMAGE1D_BUFFER {
            let layout = Layout::new(given, Format::new(self.format, kind, flags)?, self.invalid)?;
            memory::check_host(flags, self.host)?;
            let pitched = given.image_row_pitch != 0 || layout.has_slices() && given.image_slice_pitch != 0;
            require!(!pitched || !self.host.is_null(), self.invalid, "a pitch comes without host_ptr");
            // The padding after the last row is not touched: the pixels may be a corner of a larger picture.
            let (len, most) = (layout.whole().byte_range().end, memory::max_allocation(context));
            require!(
                len as u64 <= most,
                CL_MEM_OBJECT_ALLOCATION_FAILURE,
                "{len} bytes are more than {most}"
            );
            // SAFETY: the caller vouches for `host`.
            unsafe { Memory::new(context, flags, len, self.host) }?.into_image(layout)
        } else {
            let parent = parent.get_or(self.invalid)?;
            require!(Ref::ptr_eq(&parent.context, context), self.invalid, "mem_object has another context");
            let flags = parent.inherited(flags)?;
            require!(self.host.is_null(), CL_INVALID_HOST_PTR, "host_ptr comes with a mem_object");
            let format = Format::new(self.format, kind, flags)?;
            let layout = match &parent.image {
                None => over_buffer(&parent, given, format)?,
                Some(layout) => over_image(layout, given, format)?,
            };
            Memory::view(&parent, 0..layout.whole().byte_range().end, flags).into_image(layout)
        };
        image.properties = self.properties.into();
        Ok(Object::publish(image))
    }
}

fn over_buffer(buffer: &Memory, given: &cl_image_desc, format: Format) -> Result<Layout> {
    let flat = given.image_type == CL_MEM_OBJECT_IMAGE2D;
    require!(
        flat || given.image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER,
        CL_INVALID_IMAGE_DESCRIPTOR,
        "an image of type {:#x} cannot be made from a buffer",
        given.image_type
    );
    let (pixel, host) = (format.size(), buffer.host_pointer()?);
    require!(
        !flat || (given.image_row_pitch | host.addr()).is_multiple_of(pixel),
        CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        "the row pitch or the buffer's host_ptr is not a multiple of the pixel's {pixel} bytes"
    );
    let layout = Layout::new(given, format, CL_INVALID_IMAGE_DESCRIPTOR)?;
    let (size, len) = (layout.size(), buffer.buffer.len());
    require!(size <= len, CL_INVALID_IMAGE_SIZE, "the image has {size} bytes, and the buffer only {len}");
    Ok(layout)
}

fn over_image(other: &Layout, given: &cl_image_desc, format: Format) -> Result<Layout> {
    let alike = [given.image_type, other.kind] == [CL_MEM_OBJECT_IMAGE2D; 2]
        && [given.image_width, given.image_height, 1] == other.extent
        && [0, other.row_pitch].contains(&given.image_row_pitch);
    require!(alike, CL_INVALID_IMAGE_DESCRIPTOR, "an image from an image must be 2D, and of the same shape");
    require!(
        format.can_view(other.format),
        CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        "the format does not fit that of the other image"
    );
    Ok(Layout { format, ..*other })
}

pub unsafe extern "C" fn create(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: Option<&cl_image_format>,
    description: Option<&cl_image_desc>,
    host: *mut c_void,
    code: Out<cl_int>,
) -> cl_mem {
    let invalid = CL_INVALID_IMAGE_DESCRIPTOR;
    let request = Request { properties: &[], flags, format, description, host, invalid };
    // SAFETY: the application vouches for the description and `host`.
    creating("clCreateImage", code, || unsafe { request.publish(&*context.get()?) })
}

pub unsafe extern "C" fn create_with_properties(
    context: Handle<Context>,
    properties: Properties<cl_mem_properties>,
    flags: cl_mem_flags,
    format: Option<&cl_image_format>,
    description: Option<&cl_image_desc>,
    host: *mut c_void,
    code: Out<cl_int>,
) -> cl_mem {
    creating("clCreateImageWithProperties", code, || {
        let context = context.get()?;
        memory::check_properties(&properties, "an image")?;
        let (properties, invalid) = (properties.as_slice(), CL_INVALID_IMAGE_DESCRIPTOR);
        // SAFETY: the application vouches for the description and `host`.
        unsafe { Request { properties, flags, format, description, host, invalid }.publish(&context) }
    })
}

pub unsafe extern "C" fn create_2d(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: Option<&cl_image_format>,
    width: usize,
    height: usize,
    row_pitch: usize,
    host: *mut c_void,
    code: Out<cl_int>,
) -> cl_mem {
    let description = Some(&describe(CL_MEM_OBJECT_IMAGE2D, [width, height, 1], row_pitch, 0));
    let request =
        Request { properties: &[], flags, format, description, host, invalid: CL_INVALID_IMAGE_SIZE };
    // SAFETY: the application vouches for `host`.
    creating("clCreateImage2D", code, || unsafe { request.publish(&*context.get()?) })
}

pub unsafe extern "C" fn create_3d(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: Option<&cl_image_format>,
    width: usize,
    height: usize,
    depth: usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: *mut c_void,
    code: Out<cl_int>,
) -> cl_mem {
    let description = Some(&describe(CL_MEM_OBJECT_IMAGE3D, [width, height, depth], row_pitch, slice_pitch));
    let request =
        Request { properties: &[], flags, format, description, host, invalid: CL_INVALID_IMAGE_SIZE };
    creating("clCreateImage3D", code, || {
        let context = context.get()?;
        require!(depth > 1, CL_INVALID_IMAGE_SIZE, "this call needs a depth above 1");
        // SAFETY: the application vouches for `host`.
        unsafe { request.publish(&context) }
    })
}

fn describe(kind: cl_mem_object_type, extent: [usize; 3], row: usize, slice: usize) -> cl_image_desc {
    cl_image_desc {
        image_type: kind,
        image_width: extent[0],
        image_height: extent[1],
        image_depth: extent[2],
        image_array_size: 0,
        image_row_pitch: row,
        image_slice_pitch: slice,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: ptr::null_mut(),
    }
}
