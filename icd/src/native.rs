//! Native kernels: functions of the application that are enqueued like kernels.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use opencl_sys::*;

use crate::abi::{List, Out};
use crate::command::EnqueueArgs;
use crate::error::{entry, reject, require};
use crate::event::Event;
use crate::memory::Memory;
use crate::object::Handle;
use crate::queue::Queue;

/// A host function with its own copy of its arguments.
struct NativeCall {
    function: unsafe extern "C" fn(*mut c_void),
    /// Aligned for any C type.
    block: Vec<MaybeUninit<u128>>,
    /// The offset in the block at which each buffer's host address is stored.
    offsets: Vec<usize>,
}

impl NativeCall {
    fn run(mut self, addresses: &[*mut u8]) {
        let block =
            if self.block.is_empty() { ptr::null_mut() } else { self.block.as_mut_ptr().cast::<c_void>() };
        // SAFETY: each offset was checked to lie in the block, and the application asked for the call.
        unsafe {
            for (&offset, &address) in self.offsets.iter().zip(addresses) {
                block.byte_add(offset).cast::<*mut u8>().write_unaligned(address);
            }
            (self.function)(block);
        }
    }
}

pub unsafe extern "C" fn enqueue(
    queue: Handle<Queue>,
    function: Option<unsafe extern "C" fn(*mut c_void)>,
    arguments: *mut c_void,
    size: usize,
    memory_count: cl_uint,
    memories: *const Handle<Memory>,
    locations: *mut *const c_void,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: each list has as many items as its count says.
    let (memories, locations, args) = unsafe {
        (
            List::new("mem_list", memory_count, memories),
            List::new("args_mem_loc", memory_count, locations),
            EnqueueArgs::new(count, after, event),
        )
    };
    entry("clEnqueueNativeKernel", || {
        let queue = queue.get()?;
        let Some(function) = function else { reject!(CL_INVALID_VALUE, "user_func is null") };
        require!(
            arguments.is_null() == (size == 0),
            CL_INVALID_VALUE,
            "just one of args and cb_args is zero"
        );
        let mut call = NativeCall { function, block: Vec::new(), offsets: Vec::new() };
        let mut buffers = Vec::new();
        for (memory, location) in
            memories.optional(CL_INVALID_VALUE)?.iter().zip(locations.optional(CL_INVALID_VALUE)?)
        {
            let offset = location.addr().wrapping_sub(arguments.addr());
            let inside = offset.saturating_add(size_of::<cl_mem>()) <= size;
            require!(inside, CL_INVALID_VALUE, "a pointer in args_mem_loc is outside args");
            // A null buffer stays the null pointer that the block already holds.
            if !memory.is_null() {
                buffers.push(memory.buffer_for(&queue)?.buffer.clone());
                call.offsets.push(offset);
            }
        }
        let words = size.div_ceil(size_of::<u128>());
        require!(
            call.block.try_reserve_exact(words).is_ok(),
            CL_OUT_OF_HOST_MEMORY,
            "no memory for {size} bytes"
        );
        call.block.resize(words, MaybeUninit::uninit());
        // SAFETY: the application gives `size` bytes, and the block has room for them.
        unsafe { ptr::copy_nonoverlapping(arguments.cast::<u8>(), call.block.as_mut_ptr().cast(), size) };
        args.enqueue_with(&queue, CL_COMMAND_NATIVE_KERNEL, |when| {
            queue.runtime.call(when, &buffers, Box::new(|addresses| call.run(addresses)))
        })
    })
}
