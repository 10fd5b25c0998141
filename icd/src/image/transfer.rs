//! Reading, writing, copying, filling and mapping images: each is a rectangle of a buffer.

use std::ffi::c_void;
use std::ptr;

use ochre_runtime::{Area, Rect, Side};
use opencl_sys::*;

use super::Format;
use crate::abi::Out;
use crate::command::Order;
use crate::error::{Result, creating, entry, require};
use crate::event::Event;
use crate::map;
use crate::memory::Memory;
use crate::object::{Handle, Ref};
use crate::queue::Queue;
use crate::transfer::Transfer;

/// An origin or a region, in pixels.
type Triple<'a> = Option<&'a [usize; 3]>;

/// Checks a copy between two images.
pub fn between_images(
    (from, from_origin): (&Memory, Triple<'_>),
    (to, to_origin): (&Memory, Triple<'_>),
    region: Triple<'_>,
) -> Result<Rect> {
    let (from, to) = (from.layout()?, to.layout()?);
    require!(from.format == to.format, CL_IMAGE_FORMAT_MISMATCH, "the images have different formats");
    let Area { size, side } = from.area(from_origin, region)?;
    Ok(Rect { size, from: side, to: to.area(to_origin, region)?.side })
}

/// Checks a copy from an image to a buffer, where the pixels have no gaps. [`Rect::reversed`] gives
/// the copy back.
pub fn to_buffer(
    (image, origin): (&Memory, Triple<'_>),
    (buffer, offset): (&Ref<Memory>, usize),
    region: Triple<'_>,
) -> Result<Rect> {
    let layout = image.layout()?;
    let own = layout.kind == CL_MEM_OBJECT_IMAGE1D_BUFFER && image.parent_handle() == buffer.handle();
    require!(!own, CL_INVALID_MEM_OBJECT, "the image was made from the buffer");
    let Area { size, side } = layout.area(origin, region)?;
    buffer.range(offset, size.iter().product())?;
    Ok(Rect { size, from: side, to: Side::packed(offset, size) })
}

/// Checks a fill's colour, and makes its pixel.
///
/// # Safety
/// Unless it is null, `colour` points to four values of 32 bits, or to one for a depth image.
pub unsafe fn pixel(format: Format, colour: *const c_void) -> Result<Vec<u8>> {
    require!(!colour.is_null(), CL_INVALID_VALUE, "fill_color is null");
    let (mut bits, len) = ([0_u32; 4], if format.order == CL_DEPTH { 4 } else { 16 });
    // SAFETY: the caller vouches for `len` bytes.
    unsafe { ptr::copy_nonoverlapping(colour.cast::<u8>(), bits.as_mut_ptr().cast(), len) };
    Ok(format.pack(bits)[..format.size()].into())
}

/// Checks a read. [`Rect::reversed`] gives the write.
fn to_host(image: &Memory, origin: Triple<'_>, region: Triple<'_>, row: usize, slice: usize) -> Result<Rect> {
    let layout = image.layout()?;
    let Area { size, side } = layout.area(origin, region)?;
    Ok(Rect { size, from: side, to: layout.on_host(size, row, slice)? })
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
    let order = unsafe { Order::new(count, after, event) }.blocking(blocking);
    entry("clEnqueueReadImage", || {
        let queue = &*queue.get()?;
        let image = image.any_on(queue)?;
        let rect = to_host(&image, origin, region, row_pitch, slice_pitch)?;
        // SAFETY: the application lends the rectangle at `host`.
        unsafe { Transfer { queue, command: CL_COMMAND_READ_IMAGE, rect, order }.read(&image, host) }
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
    let order = unsafe { Order::new(count, after, event) }.blocking(blocking);
    entry("clEnqueueWriteImage", || {
        let queue = &*queue.get()?;
        let image = image.any_on(queue)?;
        let rect = to_host(&image, origin, region, row_pitch, slice_pitch)?.reversed();
        // SAFETY: the application lends the rectangle at `host`.
        unsafe { Transfer { queue, command: CL_COMMAND_WRITE_IMAGE, rect, order }.write(&image, host) }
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
    let order = unsafe { Order::new(count, after, event) };
    entry("clEnqueueCopyImage", || {
        let queue = &*queue.get()?;
        let (from, to) = (from.any_on(queue)?, to.any_on(queue)?);
        let rect = between_images((&from, from_origin), (&to, to_origin), region)?;
        Transfer { queue, command: CL_COMMAND_COPY_IMAGE, rect, order }.copy(&from, &to)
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
    let order = unsafe { Order::new(count, after, event) };
    entry("clEnqueueCopyImageToBuffer", || {
        let queue = &*queue.get()?;
        let (image, buffer) = (image.any_on(queue)?, buffer.on(queue)?);
        let rect = to_buffer((&image, origin), (&buffer, offset), region)?;
        Transfer { queue, command: CL_COMMAND_COPY_IMAGE_TO_BUFFER, rect, order }.copy(&image, &buffer)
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
    let order = unsafe { Order::new(count, after, event) };
    entry("clEnqueueCopyBufferToImage", || {
        let queue = &*queue.get()?;
        let (buffer, image) = (buffer.on(queue)?, image.any_on(queue)?);
        let rect = to_buffer((&image, origin), (&buffer, offset), region)?.reversed();
        Transfer { queue, command: CL_COMMAND_COPY_BUFFER_TO_IMAGE, rect, order }.copy(&buffer, &image)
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
    // SAFETY: the application gives `count` events.
    let order = unsafe { Order::new(count, after, event) };
    entry("clEnqueueFillImage", || {
        let queue = queue.get()?;
        let image = image.any_on(&queue)?;
        let layout = image.layout()?;
        let area = layout.area(origin, region)?;
        // SAFETY: the application gives a colour for this format.
        let pixel = unsafe { pixel(layout.format, colour) }?;
        order.submit(&queue, CL_COMMAND_FILL_IMAGE, |when| {
            queue.runtime.fill(when, &image.buffer, area, &pixel)
        })
    })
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
    let order = unsafe { Order::new(count, after, event) }.blocking(blocking);
    creating("clEnqueueMapImage", code, || {
        let queue = queue.get()?;
        let image = image.any_on(&queue)?;
        let layout = image.layout()?;
        let area = layout.area(origin, region)?;
        let placed = row_pitch.is_wanted() && (slice_pitch.is_wanted() || !layout.has_slices());
        require!(placed, CL_INVALID_VALUE, "there is nowhere to put a pitch");
        let address = map::open(&queue, &image, area, flags, CL_COMMAND_MAP_IMAGE, order)?;
        row_pitch.set(layout.row_pitch);
        slice_pitch.set(layout.slice_pitch);
        Ok(address)
    })
}
