//! Reading, writing, copying and filling buffers.

use std::ffi::c_void;
use std::sync::Arc;
use std::{ptr, slice};

use ochre_runtime::{End, HostPtr, Offset, Operation, Rect};
use opencl_sys::*;

use crate::abi::{Out, Triple};
use crate::command::Order;
use crate::error::{Result, entry, require};
use crate::event::Event;
use crate::memory::Memory;
use crate::object::Handle;
use crate::queue::Queue;
use crate::rect::{self, ANY_LEN, Placement};

/// Checks a read into the application's memory.
#[inline]
pub fn reading(memory: &Memory, host: *mut c_void, rect: Rect) -> Result<Operation> {
    require!(!host.is_null(), CL_INVALID_VALUE, "ptr is null");
    memory.flags.require_host_read()?;
    Ok(Operation::copy(&memory.buffer, End::Host(HostPtr::new(host)), rect))
}

/// Checks a write from the application's memory.
#[inline]
pub fn writing(memory: &Memory, host: *const c_void, rect: Rect) -> Result<Operation> {
    require!(!host.is_null(), CL_INVALID_VALUE, "ptr is null");
    memory.flags.require_host_write()?;
    Ok(Operation::copy(End::Host(HostPtr::new(host)), &memory.buffer, rect))
}

/// Checks a copy of a rectangle that lies inside both objects.
pub fn between(from: &Memory, to: &Memory, rect: Rect) -> Result<Operation> {
    let (read, written) = rect.areas();
    let overlaps = ptr::eq(from.root(), to.root())
        && read.rebase(Offset(from.offset)).overlaps(written.rebase(Offset(to.offset)));
    require!(!overlaps, CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
    Ok(Operation::copy(&from.buffer, &to.buffer, rect))
}

pub fn copying(
    queue: &Queue,
    from: Handle<Memory>,
    to: Handle<Memory>,
    from_offset: usize,
    to_offset: usize,
    size: usize,
) -> Result<Operation> {
    let (from, to) = (from.on(queue)?, to.on(queue)?);
    between(
        &from,
        &to,
        Rect::linear(
            Offset(from.range(from_offset, size)?.start),
            Offset(to.range(to_offset, size)?.start),
            size,
        ),
    )
}

pub fn copying_rect(
    queue: &Queue,
    source: Handle<Memory>,
    destination: Handle<Memory>,
    from_origin: Triple<'_>,
    to_origin: Triple<'_>,
    region: Triple<'_>,
    from_row: usize,
    from_slice: usize,
    to_row: usize,
    to_slice: usize,
) -> Result<Operation> {
    let from = Placement { origin: from_origin, row_pitch: from_row, slice_pitch: from_slice };
    let to = Placement { origin: to_origin, row_pitch: to_row, slice_pitch: to_slice };
    let (source, destination) = (source.on(queue)?, destination.on(queue)?);
    let rect = rect::between(region, (from, source.buffer.len()), (to, destination.buffer.len()))?;
    let shares_a_pitch =
        rect.from.row_pitch == rect.to.row_pitch || rect.from.slice_pitch == rect.to.slice_pitch;
    let valid = shares_a_pitch || !Arc::ptr_eq(&source, &destination);
    require!(valid, CL_INVALID_VALUE, "both pitches differ within one buffer");
    between(&source, &destination, rect)
}

/// # Safety
/// Unless it is null, `pattern` points to `len` bytes.
pub unsafe fn filling(
    queue: &Queue,
    memory: Handle<Memory>,
    pattern: *const c_void,
    len: usize,
    offset: usize,
    size: usize,
) -> Result<Operation> {
    let memory = memory.on(queue)?;
    let range = memory.range(offset, size)?;
    // SAFETY: the caller's promise.
    Ok(Operation::fill(&memory.buffer, range, unsafe { self::pattern(pattern, len, offset, size) }?))
}

pub unsafe extern "C" fn read(
    queue: Handle<Queue>,
    memory: Handle<Memory>,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    host: *mut c_void,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let order = unsafe { Order::new(count, after, event) }.blocking(blocking);
    entry("clEnqueueReadBuffer", || {
        let queue = &*queue.get()?;
        let memory = memory.on(queue)?;
        let rect = Rect::linear(Offset(memory.range(offset, size)?.start), Offset(0), size);
        // SAFETY: the application lends `size` bytes at `host`.
        unsafe { order.perform(queue, CL_COMMAND_READ_BUFFER, &reading(&memory, host, rect)?) }
    })
}

pub unsafe extern "C" fn write(
    queue: Handle<Queue>,
    memory: Handle<Memory>,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    host: *const c_void,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let order = unsafe { Order::new(count, after, event) }.blocking(blocking);
    entry("clEnqueueWriteBuffer", || {
        let queue = &*queue.get()?;
        let memory = memory.on(queue)?;
        let rect = Rect::linear(Offset(0), Offset(memory.range(offset, size)?.start), size);
        // SAFETY: the application lends `size` bytes at `host`.
        unsafe { order.perform(queue, CL_COMMAND_WRITE_BUFFER, &writing(&memory, host, rect)?) }
    })
}

pub unsafe extern "C" fn copy(
    queue: Handle<Queue>,
    from: Handle<Memory>,
    to: Handle<Memory>,
    from_offset: usize,
    to_offset: usize,
    size: usize,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    unsafe {
        Order::new(count, after, event).enqueue(
            "clEnqueueCopyBuffer",
            &queue,
            CL_COMMAND_COPY_BUFFER,
            |queue| copying(queue, from, to, from_offset, to_offset, size),
        )
    }
}

pub unsafe extern "C" fn read_rect(
    queue: Handle<Queue>,
    memory: Handle<Memory>,
    blocking: cl_bool,
    origin: Triple<'_>,
    host_origin: Triple<'_>,
    region: Triple<'_>,
    row_pitch: usize,
    slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    host: *mut c_void,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    let from = Placement { origin, row_pitch, slice_pitch };
    let to = Placement { origin: host_origin, row_pitch: host_row_pitch, slice_pitch: host_slice_pitch };
    // SAFETY: the application gives `count` events.
    let order = unsafe { Order::new(count, after, event) }.blocking(blocking);
    entry("clEnqueueReadBufferRect", || {
        let queue = &*queue.get()?;
        let memory = memory.on(queue)?;
        let rect = rect::between(region, (from, memory.buffer.len()), (to, ANY_LEN))?;
        // SAFETY: the application lends the rectangle at `host`.
        unsafe { order.perform(queue, CL_COMMAND_READ_BUFFER_RECT, &reading(&memory, host, rect)?) }
    })
}

pub unsafe extern "C" fn write_rect(
    queue: Handle<Queue>,
    memory: Handle<Memory>,
    blocking: cl_bool,
    origin: Triple<'_>,
    host_origin: Triple<'_>,
    region: Triple<'_>,
    row_pitch: usize,
    slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    host: *const c_void,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    let from = Placement { origin: host_origin, row_pitch: host_row_pitch, slice_pitch: host_slice_pitch };
    let to = Placement { origin, row_pitch, slice_pitch };
    // SAFETY: the application gives `count` events.
    let order = unsafe { Order::new(count, after, event) }.blocking(blocking);
    entry("clEnqueueWriteBufferRect", || {
        let queue = &*queue.get()?;
        let memory = memory.on(queue)?;
        let rect = rect::between(region, (from, ANY_LEN), (to, memory.buffer.len()))?;
        // SAFETY: the application lends the rectangle at `host`.
        unsafe { order.perform(queue, CL_COMMAND_WRITE_BUFFER_RECT, &writing(&memory, host, rect)?) }
    })
}

pub unsafe extern "C" fn copy_rect(
    queue: Handle<Queue>,
    source: Handle<Memory>,
    destination: Handle<Memory>,
    from_origin: Triple<'_>,
    to_origin: Triple<'_>,
    region: Triple<'_>,
    from_row: usize,
    from_slice: usize,
    to_row: usize,
    to_slice: usize,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    unsafe {
        Order::new(count, after, event).enqueue(
            "clEnqueueCopyBufferRect",
            &queue,
            CL_COMMAND_COPY_BUFFER_RECT,
            |queue| {
                copying_rect(
                    queue,
                    source,
                    destination,
                    from_origin,
                    to_origin,
                    region,
                    from_row,
                    from_slice,
                    to_row,
                    to_slice,
                )
            },
        )
    }
}

/// Checks a pattern that is to fill `size` bytes from `start` on.
///
/// # Safety
/// Unless it is null, `pattern` points to `len` bytes that last for `'a`.
pub unsafe fn pattern<'a>(pattern: *const c_void, len: usize, start: usize, size: usize) -> Result<&'a [u8]> {
    require!(!pattern.is_null(), CL_INVALID_VALUE, "pattern is null");
    let is_a_type = len.is_power_of_two() && len <= 128;
    require!(is_a_type, CL_INVALID_VALUE, "pattern_size {len} is not a power of two up to 128");
    let whole = (start | size).is_multiple_of(len);
    require!(whole, CL_INVALID_VALUE, "the start {start:#x} or the size {size} is not a multiple of {len}");
    // SAFETY: the caller's promise.
    Ok(unsafe { slice::from_raw_parts(pattern.cast(), len) })
}

pub unsafe extern "C" fn fill(
    queue: Handle<Queue>,
    memory: Handle<Memory>,
    pattern: *const c_void,
    pattern_size: usize,
    offset: usize,
    size: usize,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events, and `pattern_size` bytes.
    unsafe {
        Order::new(count, after, event).enqueue(
            "clEnqueueFillBuffer",
            &queue,
            CL_COMMAND_FILL_BUFFER,
            |queue| filling(queue, memory, pattern, pattern_size, offset, size),
        )
    }
}
