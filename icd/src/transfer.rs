//! Reading, writing, copying and filling buffers.

use std::ffi::c_void;
use std::sync::Arc;
use std::{ptr, slice};

use ochre_runtime::{self as runtime, Rect, When};
use opencl_sys::*;

use crate::abi::Out;
use crate::command::{Enqueued, Order};
use crate::error::{Result, entry, require};
use crate::event::Event;
use crate::memory::Memory;
use crate::object::{Handle, Ref};
use crate::queue::Queue;
use crate::rect::{self, ANY_LEN, Placement};

/// The checked parts of a read, write or copy.
pub struct Transfer<'a> {
    pub queue: &'a Ref<Queue>,
    pub command: cl_command_type,
    pub rect: Rect,
    pub order: Order<'a>,
}

impl Transfer<'_> {
    /// # Safety
    /// Unless `host` is null, the rectangle's side there stays writable until the command ends.
    #[inline]
    pub unsafe fn read(self, memory: &Memory, host: *mut c_void) -> Result<()> {
        require!(!host.is_null(), CL_INVALID_VALUE, "ptr is null");
        memory.allow_host_read()?;
        // SAFETY: the caller vouches for the host's side, and the buffer's has been checked.
        self.submit(|queue, when, rect| unsafe { queue.read(when, &memory.buffer, rect, host.cast()) })
    }

    /// # Safety
    /// Unless `host` is null, the rectangle's side there stays readable until the command ends.
    #[inline]
    pub unsafe fn write(self, memory: &Memory, host: *const c_void) -> Result<()> {
        require!(!host.is_null(), CL_INVALID_VALUE, "ptr is null");
        memory.allow_host_write()?;
        // SAFETY: the caller vouches for the host's side, and the buffer's has been checked.
        self.submit(|queue, when, rect| unsafe { queue.write(when, &memory.buffer, rect, host.cast()) })
    }

    pub fn copy(self, from: &Memory, to: &Memory) -> Result<()> {
        let [read, written] = self.rect.areas();
        let overlaps =
            ptr::eq(from.root(), to.root()) && read.after(from.offset).overlaps(written.after(to.offset));
        require!(!overlaps, CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
        self.submit(|queue, when, rect| queue.copy(when, &from.buffer, &to.buffer, rect))
    }

    #[inline]
    fn submit(self, make: impl FnOnce(&Arc<runtime::Queue>, When<'_>, Rect) -> Enqueued) -> Result<()> {
        let Self { queue, command, rect, order } = self;
        if rect.size[0] == 0 {
            return order.marker(queue, command);
        }
        order.submit(queue, command, |when| make(&queue.runtime, when, rect))
    }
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
        let rect = Rect::linear(memory.range(offset, size)?.start, 0, size);
        // SAFETY: the application lends `size` bytes at `host`.
        unsafe { Transfer { queue, command: CL_COMMAND_READ_BUFFER, rect, order }.read(&memory, host) }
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
        let rect = Rect::linear(0, memory.range(offset, size)?.start, size);
        // SAFETY: the application lends `size` bytes at `host`.
        unsafe { Transfer { queue, command: CL_COMMAND_WRITE_BUFFER, rect, order }.write(&memory, host) }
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
    let order = unsafe { Order::new(count, after, event) };
    entry("clEnqueueCopyBuffer", || {
        let queue = &*queue.get()?;
        let (from, to) = (from.on(queue)?, to.on(queue)?);
        let rect = Rect::linear(from.range(from_offset, size)?.start, to.range(to_offset, size)?.start, size);
        Transfer { queue, command: CL_COMMAND_COPY_BUFFER, rect, order }.copy(&from, &to)
    })
}

pub unsafe extern "C" fn read_rect(
    queue: Handle<Queue>,
    memory: Handle<Memory>,
    blocking: cl_bool,
    origin: Option<&[usize; 3]>,
    host_origin: Option<&[usize; 3]>,
    region: Option<&[usize; 3]>,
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
        unsafe { Transfer { queue, command: CL_COMMAND_READ_BUFFER_RECT, rect, order }.read(&memory, host) }
    })
}

pub unsafe extern "C" fn write_rect(
    queue: Handle<Queue>,
    memory: Handle<Memory>,
    blocking: cl_bool,
    origin: Option<&[usize; 3]>,
    host_origin: Option<&[usize; 3]>,
    region: Option<&[usize; 3]>,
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
        unsafe { Transfer { queue, command: CL_COMMAND_WRITE_BUFFER_RECT, rect, order }.write(&memory, host) }
    })
}

pub unsafe extern "C" fn copy_rect(
    queue: Handle<Queue>,
    source: Handle<Memory>,
    destination: Handle<Memory>,
    from_origin: Option<&[usize; 3]>,
    to_origin: Option<&[usize; 3]>,
    region: Option<&[usize; 3]>,
    from_row_pitch: usize,
    from_slice_pitch: usize,
    to_row_pitch: usize,
    to_slice_pitch: usize,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    let from = Placement { origin: from_origin, row_pitch: from_row_pitch, slice_pitch: from_slice_pitch };
    let to = Placement { origin: to_origin, row_pitch: to_row_pitch, slice_pitch: to_slice_pitch };
    // SAFETY: the application gives `count` events.
    let order = unsafe { Order::new(count, after, event) };
    entry("clEnqueueCopyBufferRect", || {
        let queue = &*queue.get()?;
        let (source, destination) = (source.on(queue)?, destination.on(queue)?);
        let rect = rect::between(region, (from, source.buffer.len()), (to, destination.buffer.len()))?;
        let shares_a_pitch =
            rect.from.row_pitch == rect.to.row_pitch || rect.from.slice_pitch == rect.to.slice_pitch;
        let valid = shares_a_pitch || !Arc::ptr_eq(&source, &destination);
        require!(valid, CL_INVALID_VALUE, "both pitches differ within one buffer");
        Transfer { queue, command: CL_COMMAND_COPY_BUFFER_RECT, rect, order }.copy(&source, &destination)
    })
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
    // SAFETY: the application gives `count` events.
    let order = unsafe { Order::new(count, after, event) };
    entry("clEnqueueFillBuffer", || {
        let queue = queue.get()?;
        let memory = memory.on(&queue)?;
        let range = memory.range(offset, size)?;
        // SAFETY: the application gives `pattern_size` bytes.
        let pattern = unsafe { self::pattern(pattern, pattern_size, offset, size) }?;
        if range.is_empty() {
            return order.marker(&queue, CL_COMMAND_FILL_BUFFER);
        }
        order.submit(&queue, CL_COMMAND_FILL_BUFFER, |when| {
            queue.runtime.fill(when, &memory.buffer, range, pattern)
        })
    })
}
