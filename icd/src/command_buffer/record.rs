//! Recording commands. Each is checked by the code that checks the matching `clEnqueue*` call.

use std::ffi::c_void;

use ochre_os::{MutexGuard, rank};
use ochre_runtime::Operation;
use ochre_runtime::process::heap;
use opencl_sys::*;

use super::{Command, CommandBuffer, Contents};
use crate::abi::{List, Out, Properties, Triple};
use crate::error::{Result, entry, reject, require};
use crate::image::transfer as image;
use crate::memory::Memory;
use crate::object::{Handle, Ref};
use crate::queue::Queue;
use crate::{svm, transfer};

/// A command buffer that is locked for one new command, with that command's queue and dependencies.
pub struct NewCommand<'a> {
    pub contents: MutexGuard<'a, Contents, rank::CommandBuffer>,
    pub queue: &'a Ref<Queue>,
    /// The queue's index in the command buffer.
    queue_index: usize,
    after: Vec<usize>,
}

impl CommandBuffer {
    pub(super) fn start_command(
        &self,
        queue: &Handle<Queue>,
        after: List<'_, cl_sync_point_khr>,
    ) -> Result<NewCommand<'_>> {
        heap::require_memory()?;
        let queue_index = if queue.is_null() && self.queues.len() == 1 {
            Some(0)
        } else {
            let queue = queue.get()?;
            self.queues.iter().position(|listed| Ref::ptr_eq(listed, &queue))
        };
        let Some(queue_index) = queue_index else {
            reject!(CL_INVALID_COMMAND_QUEUE, "the queue is not the command buffer's")
        };
        let contents = self.contents.lock();
        require!(contents.is_recording(), CL_INVALID_OPERATION, "the command buffer is finalized");
        let points = after.optional(CL_INVALID_SYNC_POINT_WAIT_LIST_KHR)?;
        // A sync point is a command's number plus 1, so that a variable which is still 0 is refused.
        let after: Vec<_> = points.iter().map(|&point| (point as usize).wrapping_sub(1)).collect();
        let known = after.iter().all(|&command| command < contents.commands.len());
        require!(known, CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, "{points:?} are not all the command buffer's");
        Ok(NewCommand { contents, queue: &self.queues[queue_index], queue_index, after })
    }
}

impl NewCommand<'_> {
    /// Adds a command, and returns its sync point.
    pub(super) fn add(mut self, command: Command, operation: Option<Operation>) -> cl_sync_point_khr {
        self.contents.add(self.queue_index, &self.after, command, operation) as cl_sync_point_khr + 1
    }
}

/// Makes the entry point for a command that has no properties and cannot be changed.
macro_rules! recorder {
    ($function:ident, $name:expr, $command:ident, $check:expr, $($parameter:ident: $kind:ty),*) => {
        pub unsafe extern "C" fn $function(
            buffer: Handle<CommandBuffer>,
            queue: Handle<Queue>,
            properties: Properties<cl_properties>,
            $($parameter: $kind,)*
            count: cl_uint,
            after: *const cl_sync_point_khr,
            point: Out<cl_sync_point_khr>,
            handle: Out<cl_mutable_command_khr>,
        ) -> cl_int {
            entry($name, || {
                let buffer = buffer.get()?;
                // SAFETY: the application gives `count` sync points.
                let new = buffer.start_command(&queue, unsafe { List::new("sync_point_wait_list", count, after) })?;
                require!(properties.as_slice().len() <= 1, CL_INVALID_VALUE, "the command has no properties");
                require!(!handle.is_wanted(), CL_INVALID_VALUE, "only a kernel's launch has a mutable_handle");
                // SAFETY: the parameters have the contract of the matching `clEnqueue*` call. The application
                // keeps any host memory that they name valid whenever it enqueues the command buffer.
                #[allow(unused_unsafe, reason = "only some checks read the application's memory")]
                let operation = unsafe { $check(new.queue, $($parameter),*) }?;
                point.set(new.add(Command::$command, Some(operation)));
                Ok(())
            })
        }
    };
}

/// Lists the recorded copies and fills, each with the function that checks it and its own parameters.
macro_rules! transfers {
    ($($name:ident = $check:path, ($($parameters:tt)*);)*) => {
        /// The entry point with this name, if it records a copy or a fill.
        pub fn transfer_function(name: &[u8]) -> Option<*mut c_void> {
            $(if name == stringify!($name).as_bytes() {
                recorder!(function, stringify!($name), Transfer, $check, $($parameters)*);
                return Some(function as _);
            })*
            None
        }
    };
}

fn nothing(_: &Queue) -> Result<Operation> {
    Ok(Operation::NOTHING)
}

recorder!(barrier, "clCommandBarrierWithWaitListKHR", Barrier, nothing,);

type Mem = Handle<Memory>;

transfers! {
    clCommandCopyBufferKHR = transfer::check_copy, (from: Mem, to: Mem, from_offset: usize, to_offset: usize, size: usize);
    clCommandCopyBufferRectKHR = transfer::check_copy_rect, (
        from: Mem, to: Mem, from_origin: Triple<'_>, to_origin: Triple<'_>, region: Triple<'_>,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize
    );
    clCommandFillBufferKHR = transfer::check_fill, (to: Mem, pattern: *const c_void, len: usize, offset: usize, size: usize);
    clCommandCopyImageKHR = image::check_copy, (
        from: Mem, to: Mem, from_origin: Triple<'_>, to_origin: Triple<'_>, region: Triple<'_>
    );
    clCommandCopyImageToBufferKHR = image::check_copy_to_buffer, (
        from: Mem, to: Mem, origin: Triple<'_>, region: Triple<'_>, offset: usize
    );
    clCommandCopyBufferToImageKHR = image::check_copy_from_buffer, (
        from: Mem, to: Mem, offset: usize, origin: Triple<'_>, region: Triple<'_>
    );
    clCommandFillImageKHR = image::check_fill, (to: Mem, colour: *const c_void, origin: Triple<'_>, region: Triple<'_>);
    clCommandSVMMemcpyKHR = svm::check_copy, (to: *mut c_void, from: *const c_void, size: usize);
    clCommandSVMMemFillKHR = svm::check_fill, (to: *mut c_void, pattern: *const c_void, len: usize, size: usize);
}
