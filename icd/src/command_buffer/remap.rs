//! Copying a command buffer for other queues.

use ochre_runtime::Operation;
use opencl_sys::*;

use super::mutable::MutableCommand;
use super::{Command, CommandBuffer};
use crate::abi::{List, Out};
use crate::context;
use crate::error::{Result, creating, require};
use crate::object::{Handle, Ref};
use crate::queue::Queue;

/// Records the commands again, each with all the dependencies that it had. If there are fewer queues than
/// before, the old ones are assigned to them round-robin.
fn copy(old: &CommandBuffer, new: &Ref<CommandBuffer>) -> Result<()> {
    let source = old.contents.lock();
    let mut copies = Vec::new();
    for (number, command) in source.commands.iter().enumerate() {
        let queue_index = source.runtime.queue_index(number) % new.queues.len();
        let (command, operation) = match command {
            Command::Barrier => (Command::Barrier, Some(Operation::NOTHING)),
            Command::Transfer => (Command::Transfer, Some(source.runtime.operation(number).clone())),
            Command::Launch(launch) => {
                let (copy, operation) = launch.copy_to(new, &new.queues[queue_index])?;
                (Command::Launch(copy), operation)
            }
        };
        copies.push((queue_index, source.runtime.dependencies(number).to_vec(), command, operation));
    }
    let is_finalized = !source.is_recording();
    drop(source);

    let mut contents = new.contents.lock();
    for (queue_index, after, command, operation) in copies {
        contents.add(queue_index, &after, command, operation);
    }
    if is_finalized {
        contents.runtime.finalize();
    }
    Ok(())
}

pub unsafe extern "C" fn remap(
    buffer: Handle<CommandBuffer>,
    automatic: cl_bool,
    queue_count: cl_uint,
    queues: *const Handle<Queue>,
    count: cl_uint,
    handles: *const Handle<MutableCommand>,
    moved: *mut cl_mutable_command_khr,
    code: Out<cl_int>,
) -> cl_command_buffer_khr {
    // SAFETY: the application gives as many queues and handles as it says.
    let (queues, handles) =
        unsafe { (List::new("queues", queue_count, queues), List::new("handles", count, handles)) };
    creating("clRemapCommandBufferKHR", code, || {
        let (old, queues, handles) = (buffer.get()?, queues.required()?, handles.optional(CL_INVALID_VALUE)?);
        let fits = automatic != CL_FALSE || queues.len() == old.queues.len();
        require!(fits, CL_INVALID_VALUE, "the command buffer has {} queues", old.queues.len());
        require!(
            moved.is_null() == handles.is_empty(),
            CL_INVALID_VALUE,
            "handles_ret does not fit num_handles"
        );
        let number = |handle: &Handle<MutableCommand>| {
            let command = handle.get_or(CL_INVALID_VALUE)?;
            require!(command.belongs_to(&old), CL_INVALID_VALUE, "a command is another buffer's");
            Ok(command.number)
        };
        let numbers = handles.iter().map(number).collect::<Result<Vec<_>>>()?;
        let new = CommandBuffer::new(queues, &old.properties)?;
        context::require_same(old.context(), new.context(), "a queue")?;
        copy(&old, &new)?;
        for (index, number) in numbers.into_iter().enumerate() {
            if let Command::Launch(command) = &new.contents.lock().commands[number] {
                // SAFETY: the application gives an array of `count` handles.
                unsafe { moved.add(index).write(command.handle()) };
            }
        }
        Ok(new.retain())
    })
}
