//! Reading, writing, copying, filling and mapping images.

use std::ffi::c_void;
use std::ptr;

use ochre_abi::ImageType;
use ochre_runtime::{BufferArea, ChannelOrder, ImageRegion, Operation, Pitches};
use opencl_sys::*;

use crate::abi::{Out, Triple};
use crate::command::EnqueueArgs;
use crate::error::{Result, creating, entry, reject, require};
use crate::event::Event;
use crate::map;
use crate::memory::Memory;
use crate::object::{Handle, Ref};
use crate::queue::Queue;
use crate::transfer::{check_read, check_write};

fn check_region(memory: &Memory, origin: Triple<'_>, region: Triple<'_>) -> Result<ImageRegion> {
    let image = memory.require_image()?;
    let (Some(&origin), Some(&region)) = (origin, region) else {
        reject!(CL_INVALID_VALUE, "an origin or the region is null")
    };
    Ok(image.region(origin, region)?)
}

pub fn check_copy(
    queue: &Queue,
    source: Handle<Memory>,
    destination: Handle<Memory>,
    from_origin: Triple<'_>,
    to_origin: Triple<'_>,
    region: Triple<'_>,
) -> Result<Operation> {
    let (source, destination) = (source.any_for(queue)?, destination.any_for(queue)?);
    let same_format =
        source.require_image()?.layout().format() == destination.require_image()?.layout().format();
    require!(same_format, CL_IMAGE_FORMAT_MISMATCH, "the images have different formats");
    let from = check_region(&source, from_origin, region)?;
    let to = check_region(&destination, to_origin, region)?;
    Ok(Operation::copy(from, to)?)
}

pub fn check_copy_to_buffer(
    queue: &Queue,
    image: Handle<Memory>,
    buffer: Handle<Memory>,
    origin: Triple<'_>,
    region: Triple<'_>,
    offset: usize,
) -> Result<Operation> {
    let (image, buffer) = (image.any_for(queue)?, buffer.buffer_for(queue)?);
    let (pixels, bytes) = check_image_and_buffer(&image, origin, region, &buffer, offset)?;
    Ok(Operation::copy(pixels, bytes)?)
}

pub fn check_copy_from_buffer(
    queue: &Queue,
    buffer: Handle<Memory>,
    image: Handle<Memory>,
    offset: usize,
    origin: Triple<'_>,
    region: Triple<'_>,
) -> Result<Operation> {
    let (buffer, image) = (buffer.buffer_for(queue)?, image.any_for(queue)?);
    let (pixels, bytes) = check_image_and_buffer(&image, origin, region, &buffer, offset)?;
    Ok(Operation::copy(bytes, pixels)?)
}

/// Checks the two operands of a copy between an image and a buffer, in either direction.
fn check_image_and_buffer(
    image: &Memory,
    origin: Triple<'_>,
    region: Triple<'_>,
    buffer: &Ref<Memory>,
    offset: usize,
) -> Result<(ImageRegion, BufferArea)> {
    let kind = image.require_image()?.layout().kind();
    let is_over_buffer = kind == ImageType::OneDBuffer && image.parent_handle() == buffer.handle();
    require!(!is_over_buffer, CL_INVALID_MEM_OBJECT, "the image was made from the buffer");
    let pixels = check_region(image, origin, region)?;
    let bytes = pixels.area_in_buffer(&buffer.buffer, offset)?;
    Ok((pixels, bytes))
}

/// # Safety
/// Unless it is null, `colour` points to four values of 32 bits, or to one for a depth image.
pub unsafe fn check_fill(
    queue: &Queue,
    image: Handle<Memory>,
    colour: *const c_void,
    origin: Triple<'_>,
    region: Triple<'_>,
) -> Result<Operation> {
    let pixels = check_region(&*image.any_for(queue)?, origin, region)?;
    require!(!colour.is_null(), CL_INVALID_VALUE, "fill_color is null");
    let is_depth = pixels.image().layout().format().order() == ChannelOrder::Depth;
    let (mut bits, len) = ([0_u32; 4], if is_depth { 4 } else { 16 });
    // SAFETY: the caller guarantees `len` bytes at `colour`, and `bits` has 16.
    unsafe { ptr::copy_nonoverlapping(colour.cast::<u8>(), bits.as_mut_ptr().cast(), len) };
    Ok(Operation::fill_image(pixels, bits))
}

pub unsafe extern "C" fn read(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking: cl_bool,
    origin: Triple<'_>,
    region: Triple<'_>,
    row_pitch: usize,
    slice_pitch: usize,
    host: *mut c_void,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let args = unsafe { EnqueueArgs::new(count, after, event) }.blocking(blocking);
    entry("clEnqueueReadImage", || {
        let queue = &*queue.get()?;
        let image = image.any_for(queue)?;
        let pixels = check_region(&image, origin, region)?;
        let on_host = pixels.area_on_host(Pitches { row: row_pitch, slice: slice_pitch })?;
        // SAFETY: the application lends this area at `host` until the command is done.
        let operation = unsafe { check_read(&image, pixels, host, on_host) };
        args.enqueue(queue, CL_COMMAND_READ_IMAGE, operation)
    })
}

pub unsafe extern "C" fn write(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking: cl_bool,
    origin: Triple<'_>,
    region: Triple<'_>,
    row_pitch: usize,
    slice_pitch: usize,
    host: *const c_void,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let args = unsafe { EnqueueArgs::new(count, after, event) }.blocking(blocking);
    entry("clEnqueueWriteImage", || {
        let queue = &*queue.get()?;
        let image = image.any_for(queue)?;
        let pixels = check_region(&image, origin, region)?;
        let on_host = pixels.area_on_host(Pitches { row: row_pitch, slice: slice_pitch })?;
        // SAFETY: the application lends this area at `host` until the command is done.
        let operation = unsafe { check_write(&image, pixels, host, on_host) };
        args.enqueue(queue, CL_COMMAND_WRITE_IMAGE, operation)
    })
}

pub unsafe extern "C" fn copy(
    queue: Handle<Queue>,
    from: Handle<Memory>,
    to: Handle<Memory>,
    from_origin: Triple<'_>,
    to_origin: Triple<'_>,
    region: Triple<'_>,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let args = unsafe { EnqueueArgs::new(count, after, event) };
    args.entry_point("clEnqueueCopyImage", &queue, CL_COMMAND_COPY_IMAGE, |queue| {
        check_copy(queue, from, to, from_origin, to_origin, region)
    })
}

pub unsafe extern "C" fn copy_to_buffer(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    buffer: Handle<Memory>,
    origin: Triple<'_>,
    region: Triple<'_>,
    offset: usize,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let args = unsafe { EnqueueArgs::new(count, after, event) };
    args.entry_point("clEnqueueCopyImageToBuffer", &queue, CL_COMMAND_COPY_IMAGE_TO_BUFFER, |queue| {
        check_copy_to_buffer(queue, image, buffer, origin, region, offset)
    })
}

pub unsafe extern "C" fn copy_from_buffer(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    image: Handle<Memory>,
    offset: usize,
    origin: Triple<'_>,
    region: Triple<'_>,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let args = unsafe { EnqueueArgs::new(count, after, event) };
    args.entry_point("clEnqueueCopyBufferToImage", &queue, CL_COMMAND_COPY_BUFFER_TO_IMAGE, |queue| {
        check_copy_from_buffer(queue, buffer, image, offset, origin, region)
    })
}

pub unsafe extern "C" fn fill(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    colour: *const c_void,
    origin: Triple<'_>,
    region: Triple<'_>,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events, and a colour for the format.
    unsafe {
        EnqueueArgs::new(count, after, event).entry_point(
            "clEnqueueFillImage",
            &queue,
            CL_COMMAND_FILL_IMAGE,
            |queue| check_fill(queue, image, colour, origin, region),
        )
    }
}

pub unsafe extern "C" fn map(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking: cl_bool,
    flags: cl_map_flags,
    origin: Triple<'_>,
    region: Triple<'_>,
    row_pitch: Out<usize>,
    slice_pitch: Out<usize>,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
    code: Out<cl_int>,
) -> *mut c_void {
    // SAFETY: the application gives `count` events.
    let args = unsafe { EnqueueArgs::new(count, after, event) }.blocking(blocking);
    creating("clEnqueueMapImage", code, || {
        let queue = queue.get()?;
        let image = image.any_for(&queue)?;
        let pixels = check_region(&image, origin, region)?;
        let layout = pixels.image().layout();
        let is_wanted = row_pitch.is_wanted() && (slice_pitch.is_wanted() || !layout.has_slices());
        require!(is_wanted, CL_INVALID_VALUE, "there is nowhere to put a pitch");
        let address = map::open(&queue, &image, pixels.bytes(), flags, CL_COMMAND_MAP_IMAGE, args)?;
        row_pitch.set(layout.pitches().row);
        slice_pitch.set(layout.pitches().slice);
        Ok(address)
    })
}
