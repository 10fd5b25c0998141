//! Reading, writing, copying and filling buffers.

use std::ffi::c_void;
use std::slice;
use std::sync::Arc;

use ochre_runtime::{Area, HostArea, HostPtr, Operand, Operation, Pattern, Placement};
use opencl_sys::*;

use crate::abi::{Out, Triple};
use crate::command::EnqueueArgs;
use crate::error::{Result, entry, reject, require};
use crate::event::Event;
use crate::memory::Memory;
use crate::object::Handle;
use crate::queue::Queue;

/// Checks a read from part of `memory` into an area of host memory.
///
/// # Safety
/// Unless `host` is null, the area at `host` meets the contract of [`HostArea::new`].
#[inline(always)]
pub unsafe fn check_read(
    memory: &Memory,
    from: impl Into<Operand>,
    host: *mut c_void,
    area: Area,
) -> Result<Operation> {
    require!(!host.is_null(), CL_INVALID_VALUE, "ptr is null");
    memory.flags.require_host_read()?;
    // SAFETY: `host` is not null, so the caller guarantees the area.
    Ok(Operation::copy(from, unsafe { HostArea::new(HostPtr::new(host), area) })?)
}

/// Checks a write to part of `memory` from an area of host memory.
///
/// # Safety
/// As for [`check_read`].
#[inline(always)]
pub unsafe fn check_write(
    memory: &Memory,
    to: impl Into<Operand>,
    host: *const c_void,
    area: Area,
) -> Result<Operation> {
    require!(!host.is_null(), CL_INVALID_VALUE, "ptr is null");
    memory.flags.require_host_write()?;
    // SAFETY: `host` is not null, so the caller guarantees the area.
    Ok(Operation::copy(unsafe { HostArea::new(HostPtr::new(host), area) }, to)?)
}

pub fn check_copy(
    queue: &Queue,
    from: Handle<Memory>,
    to: Handle<Memory>,
    from_offset: usize,
    to_offset: usize,
    size: usize,
) -> Result<Operation> {
    let (from, to) = (from.buffer_for(queue)?, to.buffer_for(queue)?);
    Ok(Operation::copy(from.buffer.range(from_offset, size)?, to.buffer.range(to_offset, size)?)?)
}

pub fn check_copy_rect(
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
    let (source, destination) = (source.buffer_for(queue)?, destination.buffer_for(queue)?);
    let size = rectangle_size(region)?;
    let from = source.buffer.rectangle(size, placement(from_origin, from_row, from_slice)?)?;
    let to = destination.buffer.rectangle(size, placement(to_origin, to_row, to_slice)?)?;
    if Arc::ptr_eq(&source, &destination) {
        let (read, written) = (from.area().side, to.area().side);
        let shares_a_pitch = read.row_pitch == written.row_pitch || read.slice_pitch == written.slice_pitch;
        require!(shares_a_pitch, CL_INVALID_VALUE, "both pitches differ within one buffer");
    }
    Ok(Operation::copy(from, to)?)
}

/// # Safety
/// Unless it is null, `pattern` points to `len` bytes.
pub unsafe fn check_fill(
    queue: &Queue,
    memory: Handle<Memory>,
    pattern: *const c_void,
    len: usize,
    offset: usize,
    size: usize,
) -> Result<Operation> {
    let to = memory.buffer_for(queue)?.buffer.range(offset, size)?;
    // SAFETY: `read_pattern` has the same contract as this function.
    Ok(Operation::fill(to, unsafe { read_pattern(pattern, len, offset, size) }?)?)
}

/// Copies the pattern for a fill of `size` bytes from `start` on. OpenCL wants both to be multiples of
/// its size.
///
/// # Safety
/// Unless it is null, `first` points to `len` bytes.
pub unsafe fn read_pattern(first: *const c_void, len: usize, start: usize, size: usize) -> Result<Pattern> {
    require!(!first.is_null(), CL_INVALID_VALUE, "pattern is null");
    let mut pattern = Pattern::zeros(len)?;
    let is_whole = start.is_multiple_of(len) && size.is_multiple_of(len);
    require!(
        is_whole,
        CL_INVALID_VALUE,
        "the start {start:#x} or the size {size} is not a multiple of {len}"
    );
    // SAFETY: `first` is not null, so the caller guarantees the bytes.
    pattern.bytes_mut().copy_from_slice(unsafe { slice::from_raw_parts(first.cast(), len) });
    Ok(pattern)
}

fn rectangle_size(region: Triple<'_>) -> Result<[usize; 3]> {
    match region {
        Some(&size) if !size.contains(&0) => Ok(size),
        _ => reject!(CL_INVALID_VALUE, "region is null or empty"),
    }
}

fn placement(origin: Triple<'_>, row_pitch: usize, slice_pitch: usize) -> Result<Placement> {
    let Some(&origin) = origin else { reject!(CL_INVALID_VALUE, "an origin is null") };
    Ok(Placement { origin, row_pitch, slice_pitch })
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
    let args = unsafe { EnqueueArgs::new(count, after, event) }.blocking(blocking);
    entry("clEnqueueReadBuffer", || {
        let queue = &*queue.get()?;
        let memory = memory.buffer_for(queue)?;
        let bytes = memory.buffer.range(offset, size)?;
        // SAFETY: the application lends `size` bytes at `host` until the command is done.
        let operation = unsafe { check_read(&memory, bytes, host, (0..size).into()) };
        args.enqueue(queue, CL_COMMAND_READ_BUFFER, operation)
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
    let args = unsafe { EnqueueArgs::new(count, after, event) }.blocking(blocking);
    entry("clEnqueueWriteBuffer", || {
        let queue = &*queue.get()?;
        let memory = memory.buffer_for(queue)?;
        let bytes = memory.buffer.range(offset, size)?;
        // SAFETY: the application lends `size` bytes at `host` until the command is done.
        let operation = unsafe { check_write(&memory, bytes, host, (0..size).into()) };
        args.enqueue(queue, CL_COMMAND_WRITE_BUFFER, operation)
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
    let args = unsafe { EnqueueArgs::new(count, after, event) };
    args.entry_point("clEnqueueCopyBuffer", &queue, CL_COMMAND_COPY_BUFFER, |queue| {
        check_copy(queue, from, to, from_offset, to_offset, size)
    })
}

/// `cl_amd_copy_buffer_p2p`: a copy whose buffers may belong to other contexts than the queue.
pub unsafe extern "C" fn copy_between_contexts(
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
    let args = unsafe { EnqueueArgs::new(count, after, event) };
    entry("clEnqueueCopyBufferP2PAMD", || {
        let queue = queue.get()?;
        let range = |memory: &Handle<Memory>, offset| -> Result<_> {
            let memory = memory.get()?;
            memory.require_buffer()?;
            Ok(memory.buffer.range(offset, size)?)
        };
        let (from, to) = (range(&from, from_offset)?, range(&to, to_offset)?);
        require!(size > 0, CL_INVALID_VALUE, "size is 0");
        args.enqueue_with(&queue, CL_COMMAND_COPY_BUFFER, |when| {
            queue.runtime.copy_between_contexts(when, &from, &to)
        })
    })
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
    // SAFETY: the application gives `count` events.
    let args = unsafe { EnqueueArgs::new(count, after, event) }.blocking(blocking);
    entry("clEnqueueReadBufferRect", || {
        let queue = &*queue.get()?;
        let memory = memory.buffer_for(queue)?;
        let size = rectangle_size(region)?;
        let bytes = memory.buffer.rectangle(size, placement(origin, row_pitch, slice_pitch)?)?;
        let on_host = placement(host_origin, host_row_pitch, host_slice_pitch)?.on_host(size)?;
        // SAFETY: the application lends this area at `host` until the command is done.
        let operation = unsafe { check_read(&memory, bytes, host, on_host) };
        args.enqueue(queue, CL_COMMAND_READ_BUFFER_RECT, operation)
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
    // SAFETY: the application gives `count` events.
    let args = unsafe { EnqueueArgs::new(count, after, event) }.blocking(blocking);
    entry("clEnqueueWriteBufferRect", || {
        let queue = &*queue.get()?;
        let memory = memory.buffer_for(queue)?;
        let size = rectangle_size(region)?;
        let on_host = placement(host_origin, host_row_pitch, host_slice_pitch)?.on_host(size)?;
        let bytes = memory.buffer.rectangle(size, placement(origin, row_pitch, slice_pitch)?)?;
        // SAFETY: the application lends this area at `host` until the command is done.
        let operation = unsafe { check_write(&memory, bytes, host, on_host) };
        args.enqueue(queue, CL_COMMAND_WRITE_BUFFER_RECT, operation)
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
    let args = unsafe { EnqueueArgs::new(count, after, event) };
    args.entry_point("clEnqueueCopyBufferRect", &queue, CL_COMMAND_COPY_BUFFER_RECT, |queue| {
        check_copy_rect(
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
    })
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
        EnqueueArgs::new(count, after, event).entry_point(
            "clEnqueueFillBuffer",
            &queue,
            CL_COMMAND_FILL_BUFFER,
            |queue| check_fill(queue, memory, pattern, pattern_size, offset, size),
        )
    }
}
