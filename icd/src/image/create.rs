//! Making images, with memory of their own or over another object's.

use std::ffi::c_void;
use std::ptr;

use ochre_abi::ImageType;
use ochre_runtime::{ErrorKind, Format, ImageLayout, Pitches};
use opencl_sys::*;

use super::format;
use crate::abi::{Out, Properties};
use crate::context::Context;
use crate::error::{Error, Result, creating, reject, require};
use crate::flags::MemFlags;
use crate::memory::{self, Memory};
use crate::memory_properties::MemoryProperties;
use crate::object::{Handle, Object, Ref};

/// The arguments of any of the four `clCreateImage*` calls.
struct ImageRequest<'a> {
    properties: MemoryProperties,
    flags: cl_mem_flags,
    format: Option<&'a cl_image_format>,
    description: Option<&'a cl_image_desc>,
    host: *mut c_void,
    /// The error code for a description that makes no sense. `clCreateImage2D` and `3D` have their own.
    invalid: cl_int,
}

impl ImageRequest<'_> {
    /// # Safety
    /// The description's memory object is null or alive. If the flags name it, `host` points to the
    /// pixels, which last as long as the specification asks.
    unsafe fn publish(self, context: &Ref<Context>) -> Result<cl_mem> {
        // Only `clGetSupportedImageFormats` heeds this flag, but programs pass the same flags to both calls.
        let flags = MemFlags::from_bits_retain(self.flags) - MemFlags::KERNEL_READ_AND_WRITE;
        flags.check_for_new_object()?;
        let Some(given) = self.description else { reject!(self.invalid, "image_desc is null") };
        let Some(kind) = format::image_type(given.image_type) else {
            reject!(self.invalid, "{:#x} is not an image type", given.image_type)
        };
        let is_plain = given.num_mip_levels == 0 && given.num_samples == 0;
        require!(is_plain, self.invalid, "images have one level and sample");
        // SAFETY: the caller guarantees that the handle is null or alive.
        let parent = unsafe { Handle::<Memory>::from_raw(given.buffer) };
        let has_address = self.properties.has_device_address;
        require!(!has_address, CL_INVALID_PROPERTY, "an image has no device address");
        let image = if parent.is_null() && kind != ImageType::OneDBuffer {
            let layout = layout_of(given, kind, format::check(self.format, kind, flags)?, self.invalid)?;
            memory::check_host(flags, self.host)?;
            let pitched = given.image_row_pitch != 0 || (layout.has_slices() && given.image_slice_pitch != 0);
            let has_pixels = !self.host.is_null() || self.properties.external.is_import();
            require!(!pitched || has_pixels, self.invalid, "a pitch comes without host_ptr");
            let (len, max) = (layout.used_size(), context.runtime.max_allocation());
            require!(len as u64 <= max, CL_MEM_OBJECT_ALLOCATION_FAILURE, "{len} bytes are more than {max}");
            // SAFETY: the caller guarantees the pixels at `host`, which span `len` bytes.
            unsafe { Memory::new(context, self.properties, flags, len, self.host) }?.into_image(layout)?
        } else {
            let parent = parent.get_or(self.invalid)?;
            require!(Ref::ptr_eq(&parent.context, context), self.invalid, "mem_object has another context");
            require!(!parent.is_pipe(), self.invalid, "mem_object is a pipe");
            let flags = parent.flags.for_child(flags)?;
            require!(self.host.is_null(), CL_INVALID_HOST_PTR, "host_ptr comes with a mem_object");
            let format = format::check(self.format, kind, flags)?;
            let layout = match &parent.image {
                None => layout_over_buffer(&parent, given, kind, format)?,
                Some(other) => layout_over_image(other.layout(), given, kind, format)?,
            };
            let is_plain = self.properties.whole.len() <= 1;
            require!(is_plain, CL_INVALID_PROPERTY, "an image over another object has that one's memory");
            let mut view = Memory::view(&parent, &parent.buffer.range(0, layout.used_size())?, flags);
            view.properties = self.properties;
            view.into_image(layout)?
        };
        Ok(Object::publish(image))
    }
}

/// The layout that a description asks for. If it makes no sense, the call gets the code `invalid`.
fn layout_of(given: &cl_image_desc, kind: ImageType, format: Format, invalid: cl_int) -> Result<ImageLayout> {
    let (width, height, layers) = (given.image_width, given.image_height, given.image_array_size);
    let extent = match kind {
        ImageType::OneD | ImageType::OneDBuffer => [width, 1, 1],
        ImageType::OneDArray => [width, layers, 1],
        ImageType::TwoD => [width, height, 1],
        ImageType::TwoDArray => [width, height, layers],
        ImageType::ThreeD => [width, height, given.image_depth],
    };
    let pitches = Pitches { row: given.image_row_pitch, slice: given.image_slice_pitch };
    ImageLayout::new(kind, format, extent, pitches).map_err(|error| match error.kind {
        ErrorKind::InvalidImageDescriptor => Error::new(invalid, error),
        _ => error.into(),
    })
}

fn layout_over_buffer(
    buffer: &Memory,
    given: &cl_image_desc,
    kind: ImageType,
    format: Format,
) -> Result<ImageLayout> {
    require!(
        matches!(kind, ImageType::TwoD | ImageType::OneDBuffer),
        CL_INVALID_IMAGE_DESCRIPTOR,
        "an image of type {:#x} cannot be made from a buffer",
        given.image_type
    );
    let (pixel, host) = (format.pixel_size(), buffer.host_pointer()?);
    let is_aligned = given.image_row_pitch.is_multiple_of(pixel) && host.addr().is_multiple_of(pixel);
    require!(
        is_aligned || kind != ImageType::TwoD,
        CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        "the row pitch or the buffer's host_ptr is not a multiple of the pixel's {pixel} bytes"
    );
    let layout = layout_of(given, kind, format, CL_INVALID_IMAGE_DESCRIPTOR)?;
    // The specification counts the padding after the last row here, although it is never touched.
    let (size, len) = (layout.padded_size(), buffer.buffer.len());
    require!(size <= len, CL_INVALID_IMAGE_SIZE, "the image has {size} bytes, and the buffer only {len}");
    Ok(layout)
}

fn layout_over_image(
    other: &ImageLayout,
    given: &cl_image_desc,
    kind: ImageType,
    format: Format,
) -> Result<ImageLayout> {
    let alike = kind == ImageType::TwoD
        && other.kind() == ImageType::TwoD
        && [given.image_width, given.image_height, 1] == other.extent()
        && (given.image_row_pitch == 0 || given.image_row_pitch == other.pitches().row);
    require!(alike, CL_INVALID_IMAGE_DESCRIPTOR, "an image from an image must be 2D, and of the same shape");
    Ok(other.reinterpreted(format)?)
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
    let request =
        ImageRequest { properties: MemoryProperties::default(), flags, format, description, host, invalid };
    // SAFETY: the application gives a live or null `mem_object`, and the pixels if the flags name `host`.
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
        // SAFETY: the application gives live devices.
        let properties = unsafe { MemoryProperties::read(&context, &properties) }?;
        let invalid = CL_INVALID_IMAGE_DESCRIPTOR;
        // SAFETY: the application gives a live or null `mem_object`, and the pixels if the flags name `host`.
        unsafe { ImageRequest { properties, flags, format, description, host, invalid }.publish(&context) }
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
    let request = ImageRequest {
        properties: MemoryProperties::default(),
        flags,
        format,
        description,
        host,
        invalid: CL_INVALID_IMAGE_SIZE,
    };
    // SAFETY: if the flags name `host`, the application gives the whole object's bytes there.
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
    let request = ImageRequest {
        properties: MemoryProperties::default(),
        flags,
        format,
        description,
        host,
        invalid: CL_INVALID_IMAGE_SIZE,
    };
    creating("clCreateImage3D", code, || {
        let context = context.get()?;
        require!(depth > 1, CL_INVALID_IMAGE_SIZE, "this call needs a depth above 1");
        // SAFETY: if the flags name `host`, the application gives the whole object's bytes there.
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
