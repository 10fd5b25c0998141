//! Reading, writing, copying, filling and mapping images: each is a rectangle of a buffer.

use std::ffi::c_void;
use std::ptr;

use ochre_abi::ImageType;
use ochre_runtime::{Area, ChannelOrder, ImageLayout, Offset, Operation, Pitches, Rect, Side};
use opencl_sys::*;

use crate::abi::{Out, Triple};
use crate::command::Order;
use crate::error::{Result, creating, entry, reject, require};
use crate::event::Event;
use crate::map;
use crate::memory::Memory;
use crate::object::{Handle, Ref};
use crate::queue::Queue;
use crate::transfer::{between, reading, writing};

/// A region that must lie within the image.
fn area(layout: &ImageLayout, origin: Triple<'_>, region: Triple<'_>) -> Result<Area> {
    let (Some(&origin), Some(&region)) = (origin, region) else {
        reject!(CL_INVALID_VALUE, "an origin or the region is null")
    };
    let extent = layout.extent();
    let inside = (0..3).all(|axis| (1..=extent[axis].saturating_sub(origin[axis])).contains(&region[axis]));
    require!(inside, CL_INVALID_VALUE, "a region of {region:?} at {origin:?} is not part of {extent:?}");
    Ok(layout.area(origin, region))
}

pub fn copying(
    queue: &Queue,
    source: Handle<Memory>,
    destination: Handle<Memory>,
    from_origin: Triple<'_>,
    to_origin: Triple<'_>,
    region: Triple<'_>,
) -> Result<Operation> {
    let (source, destination) = (source.any_on(queue)?, destination.any_on(queue)?);
    let (from, to) = (source.layout()?, destination.layout()?);
    require!(from.format() == to.format(), CL_IMAGE_FORMAT_MISMATCH, "the images have different formats");
    let Area { size, side } = area(from, from_origin, region)?;
    between(&source, &destination, Rect { size, from: side, to: area(to, to_origin, region)?.side })
}

pub fn copying_to_buffer(
    queue: &Queue,
    image: Handle<Memory>,
    buffer: Handle<Memory>,
    origin: Triple<'_>,
    region: Triple<'_>,
    offset: usize,
) -> Result<Operation> {
    let (image, buffer) = (image.any_on(queue)?, buffer.on(queue)?);
    between(&image, &buffer, to_buffer((&image, origin), (&buffer, offset), region)?)
}

pub fn copying_from_buffer(
    queue: &Queue,
    buffer: Handle<Memory>,
    image: Handle<Memory>,
    offset: usize,
    origin: Triple<'_>,
    region: Triple<'_>,
) -> Result<Operation> {
    let (buffer, image) = (buffer.on(queue)?, image.any_on(queue)?);
    between(&buffer, &image, to_buffer((&image, origin), (&buffer, offset), region)?.reversed())
}

/// Checks a copy from an image to a buffer, where the pixels have no gaps. [`Rect::reversed`] gives
/// the copy back.
fn to_buffer(
    (image, origin): (&Memory, Triple<'_>),
    (buffer, offset): (&Ref<Memory>, usize),
    region: Triple<'_>,
) -> Result<Rect> {
    let layout = image.layout()?;
    let own = layout.kind() == ImageType::OneDBuffer && image.parent_handle() == buffer.handle();
    require!(!own, CL_INVALID_MEM_OBJECT, "the image was made from the buffer");
    let Area { size, side } = area(layout, origin, region)?;
    buffer.range(offset, size.iter().product())?;
    Ok(Rect { size, from: side, to: Side::packed(Offset(offset), size) })
}

/// # Safety
/// Unless it is null, `colour` points to four values of 32 bits, or to one for a depth image.
pub unsafe fn filling(
    queue: &Queue,
    image: Handle<Memory>,
    colour: *const c_void,
    origin: Triple<'_>,
    region: Triple<'_>,
) -> Result<Operation> {
    let image = image.any_on(queue)?;
    let layout = image.layout()?;
    let (area, format) = (area(layout, origin, region)?, layout.format());
    require!(!colour.is_null(), CL_INVALID_VALUE, "fill_color is null");
    let (mut bits, len) = ([0_u32; 4], if format.order() == ChannelOrder::Depth { 4 } else { 16 });
    // SAFETY: the caller vouches for `len` bytes.
    unsafe { ptr::copy_nonoverlapping(colour.cast::<u8>(), bits.as_mut_ptr().cast(), len) };
    Ok(Operation::fill(&image.buffer, area, &format.pack(bits)[..format.pixel_size()]))
}

/// Checks a read. [`Rect::reversed`] gives the write.
fn to_host(image: &Memory, origin: Triple<'_>, region: Triple<'_>, row: usize, slice: usize) -> Result<Rect> {
    let layout = image.layout()?;
    let Area { size, side } = area(layout, origin, region)?;
    Ok(Rect {
        size,
        from: side,
        to: layout.area_on_host(*region.unwrap_or(&[1; 3]), Pitches { row, slice })?.side,
    })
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
        unsafe { order.perform(queue, CL_COMMAND_READ_IMAGE, &reading(&image, host, rect)?) }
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
        unsafe { order.perform(queue, CL_COMMAND_WRITE_IMAGE, &writing(&image, host, rect)?) }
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
    unsafe {
        Order::new(count, after, event).enqueue(
            "clEnqueueCopyImage",
            &queue,
            CL_COMMAND_COPY_IMAGE,
            |queue| copying(queue, from, to, from_origin, to_origin, region),
        )
    }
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
    unsafe {
        Order::new(count, after, event).enqueue(
            "clEnqueueCopyImageToBuffer",
            &queue,
            CL_COMMAND_COPY_IMAGE_TO_BUFFER,
            |queue| copying_to_buffer(queue, image, buffer, origin, region, offset),
        )
    }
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
    unsafe {
        Order::new(count, after, event).enqueue(
            "clEnqueueCopyBufferToImage",
            &queue,
            CL_COMMAND_COPY_BUFFER_TO_IMAGE,
            |queue| copying_from_buffer(queue, buffer, image, offset, origin, region),
        )
    }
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
        Order::new(count, after, event).enqueue(
            "clEnqueueFillImage",
            &queue,
            CL_COMMAND_FILL_IMAGE,
            |queue| filling(queue, image, colour, origin, region),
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
    let order = unsafe { Order::new(count, after, event) }.blocking(blocking);
    creating("clEnqueueMapImage", code, || {
        let queue = queue.get()?;
        let image = image.any_on(&queue)?;
        let layout = image.layout()?;
        let area = area(layout, origin, region)?;
        let placed = row_pitch.is_wanted() && (slice_pitch.is_wanted() || !layout.has_slices());
        require!(placed, CL_INVALID_VALUE, "there is nowhere to put a pitch");
        let address = map::open(&queue, &image, area, flags, CL_COMMAND_MAP_IMAGE, order)?;
        row_pitch.set(layout.pitches().row);
        slice_pitch.set(layout.pitches().slice);
        Ok(address)
    })
}
