//! `cl_khr_command_buffer`, with its extensions for mutable dispatches and several devices.

mod mutable;
mod record;
mod remap;

use std::ffi::c_void;
use std::ops::RangeInclusive;

use ochre_compiler::support::Version;
use ochre_os::{Mutex, rank};
use ochre_runtime::process;
use ochre_runtime::{self as runtime, CommandBufferState, Operation};
use opencl_sys::*;
use smallvec::SmallVec;

use self::mutable::MutableCommand;
use crate::abi::{List, Out, Properties};
use crate::command::EnqueueArgs;
use crate::context::{self, Context};
use crate::device::Device;
use crate::error::{Result, creating, entry, reject, require};
use crate::event::Event;
use crate::flags::{CommandBufferFlags, QueueFlags, UpdatableFields, UpdateAsserts};
use crate::info::{self, InfoOut, Query, get_info};
use crate::object::{Counted, Handle, Kind, Object, Ref, release, retain};
use crate::queue::Queue;

pub const EXTENSIONS: [(&str, Version); 3] = [
    ("cl_khr_command_buffer", (0, 9, 8)),
    ("cl_khr_command_buffer_multi_device", (0, 9, 2)),
    ("cl_khr_command_buffer_mutable_dispatch", (0, 9, 5)),
];

pub const PLATFORM_CAPABILITIES: cl_bitfield = CL_COMMAND_BUFFER_PLATFORM_UNIVERSAL_SYNC_KHR
    | CL_COMMAND_BUFFER_PLATFORM_REMAP_QUEUES_KHR
    | CL_COMMAND_BUFFER_PLATFORM_AUTOMATIC_REMAP_KHR;

/// `CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR`, which `opencl-sys` has wrong.
const ASSERTS: cl_properties = 0x12b7;

pub struct CommandBuffer {
    queues: Vec<Ref<Queue>>,
    properties: Vec<cl_properties>,
    flags: CommandBufferFlags,
    asserts: UpdateAsserts,
    contents: Mutex<Contents, rank::CommandBuffer>,
}

struct Contents {
    runtime: runtime::CommandBuffer,
    /// What the API knows of each command, by its number in `runtime`.
    commands: Vec<Command>,
}

enum Command {
    Barrier,
    Transfer,
    Launch(Ref<MutableCommand>),
}

impl Kind for CommandBuffer {
    const NAME: &str = "cl_command_buffer_khr";
    const INVALID: cl_int = CL_INVALID_COMMAND_BUFFER_KHR;
}

impl Counted for CommandBuffer {
    const RETAIN: &str = "clRetainCommandBufferKHR";
    const RELEASE: &str = "clReleaseCommandBufferKHR";
}

impl CommandBuffer {
    fn new(handles: &[Handle<Queue>], properties: &[cl_properties]) -> Result<Ref<Self>> {
        let queues: Vec<_> = handles.iter().map(|queue| Ok(queue.get()?.clone())).collect::<Result<_>>()?;
        for queue in &queues {
            context::require_same(&queues[0].context, &queue.context, "a queue")?;
        }
        let (mut flags, mut asserts) = (CommandBufferFlags::empty(), UpdateAsserts::empty());
        for &[name, value] in properties.as_chunks().0 {
            if name == CL_COMMAND_BUFFER_FLAGS_KHR
                && let Some(given) = CommandBufferFlags::from_bits(value)
            {
                flags = given;
            } else if name == ASSERTS
                && let Some(given) = UpdateAsserts::from_bits(value)
            {
                asserts = given;
            } else {
                reject!(CL_INVALID_VALUE, "{name:#x} with {value:#x} is not a command buffer's property");
            }
        }
        let one_device = queues.iter().all(|queue| Ref::ptr_eq(&queue.device, &queues[0].device));
        let possible = one_device || !flags.contains(CommandBufferFlags::DEVICE_SIDE_SYNC);
        require!(possible, CL_INCOMPATIBLE_COMMAND_QUEUE_KHR, "devices wait for each other through the host");
        let runtime_queues = queues.iter().map(|queue| queue.runtime.clone()).collect();
        let runtime = runtime::CommandBuffer::new(runtime_queues, process::settings().replay);
        let contents = Mutex::new(Contents { runtime, commands: Vec::new() });
        Ok(Object::new(Self { queues, properties: properties.into(), flags, asserts, contents }))
    }

    fn context(&self) -> &Ref<Context> {
        &self.queues[0].context
    }
}

impl Contents {
    fn is_recording(&self) -> bool {
        self.runtime.state() == CommandBufferState::Recording
    }

    /// Adds a command, and returns its number. A launch that still lacks an argument has no operation.
    fn add(
        &mut self,
        queue_index: usize,
        after: &[usize],
        command: Command,
        operation: Option<Operation>,
    ) -> usize {
        let number = match command {
            Command::Barrier => self.runtime.add_barrier(queue_index, after),
            Command::Transfer | Command::Launch(_) => self.runtime.add(queue_index, after, operation),
        };
        self.commands.push(command);
        number
    }
}

unsafe extern "C" fn create(
    count: cl_uint,
    queues: *const Handle<Queue>,
    properties: Properties<cl_properties>,
    code: Out<cl_int>,
) -> cl_command_buffer_khr {
    // SAFETY: the application gives `count` queues.
    let queues = unsafe { List::new("queues", count, queues) };
    creating("clCreateCommandBufferKHR", code, || {
        properties.pairs(CL_INVALID_VALUE)?;
        Ok(CommandBuffer::new(queues.required()?, properties.as_slice())?.retain())
    })
}

extern "C" fn finalize(buffer: Handle<CommandBuffer>) -> cl_int {
    entry("clFinalizeCommandBufferKHR", || {
        let buffer = buffer.get()?;
        let mut contents = buffer.contents.lock();
        require!(contents.is_recording(), CL_INVALID_OPERATION, "the command buffer is already finalized");
        contents.runtime.finalize();
        Ok(())
    })
}

unsafe extern "C" fn enqueue(
    queue_count: cl_uint,
    queues: *const Handle<Queue>,
    buffer: Handle<CommandBuffer>,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives as many queues and events as it says.
    let (given, args) =
        unsafe { (List::new("queues", queue_count, queues), EnqueueArgs::new(count, after, event)) };
    entry("clEnqueueCommandBufferKHR", || {
        let buffer = buffer.get()?;
        let given = given.optional(CL_INVALID_VALUE)?;
        let fits = given.is_empty() || given.len() == buffer.queues.len();
        require!(fits, CL_INVALID_VALUE, "the command buffer has {} queues", buffer.queues.len());
        let mut queues: SmallVec<[_; 2]> = buffer.queues.iter().cloned().collect();
        for (recorded, other) in queues.iter_mut().zip(given) {
            let other = other.get()?;
            context::require_same(&recorded.context, &other.context, "a queue")?;
            require!(
                Ref::ptr_eq(&recorded.device, &other.device),
                CL_INVALID_DEVICE,
                "a queue has another device"
            );
            *recorded = other.clone();
        }
        let mut contents = buffer.contents.lock();
        let ready = contents.runtime.state() == CommandBufferState::Executable;
        require!(
            ready,
            CL_INVALID_OPERATION,
            "the command buffer is not finalized, or lacks a kernel argument"
        );
        let runtime: SmallVec<[_; 2]> = queues.iter().map(|queue| &*queue.runtime).collect();
        // The closure owns the guard, so the lock is released before `pfn_notify` is told of an error.
        args.enqueue_with(&queues[0], CL_COMMAND_COMMAND_BUFFER_KHR, move |when| {
            contents.runtime.enqueue(&runtime, when)
        })
    })
}

impl Query for CommandBuffer {
    const QUERY: &str = "clGetCommandBufferInfoKHR";

    fn query(buffer: &Ref<Self>, name: cl_command_buffer_info_khr, out: InfoOut) -> Result<()> {
        match name {
            CL_COMMAND_BUFFER_QUEUES_KHR => out.handles(&buffer.queues),
            CL_COMMAND_BUFFER_NUM_QUEUES_KHR => out.put::<cl_uint>(buffer.queues.len() as cl_uint),
            CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR => out.put::<cl_uint>(buffer.references()),
            CL_COMMAND_BUFFER_STATE_KHR => {
                out.put::<cl_command_buffer_state_khr>(match buffer.contents.lock().runtime.state() {
                    CommandBufferState::Recording => CL_COMMAND_BUFFER_STATE_RECORDING_KHR,
                    CommandBufferState::Finalized => CL_COMMAND_BUFFER_STATE_FINALIZED_KHR,
                    CommandBufferState::Executable => CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR,
                })
            }
            CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR => out.list::<cl_properties>(&buffer.properties),
            CL_COMMAND_BUFFER_CONTEXT_KHR => out.put::<cl_context>(buffer.context().handle()),
            _ => info::unknown(name),
        }
    }
}

/// The device queries that these extensions add lie in this range.
pub const DEVICE_QUERIES: RangeInclusive<cl_device_info> =
    CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR..=CL_DEVICE_MUTABLE_DISPATCH_CAPABILITIES_KHR;

pub fn device_info(device: &Ref<Device>, name: cl_device_info, out: InfoOut) -> Result<()> {
    match name {
        CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR => out.put::<cl_bitfield>(
            CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR
                | CL_COMMAND_BUFFER_CAPABILITY_DEVICE_SIDE_ENQUEUE_KHR
                | CL_COMMAND_BUFFER_CAPABILITY_SIMULTANEOUS_USE_KHR
                | CL_COMMAND_BUFFER_CAPABILITY_MULTIPLE_QUEUE_KHR,
        ),
        CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR => {
            out.put::<cl_bitfield>(QueueFlags::all().bits())
        }
        CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR => out.put::<cl_bitfield>(0),
        CL_DEVICE_MUTABLE_DISPATCH_CAPABILITIES_KHR => out.put::<cl_bitfield>(UpdatableFields::all().bits()),
        CL_DEVICE_COMMAND_BUFFER_NUM_SYNC_DEVICES_KHR => out.put::<cl_uint>(1),
        CL_DEVICE_COMMAND_BUFFER_SYNC_DEVICES_KHR => out.put::<cl_device_id>(device.handle()),
        _ => info::unknown(name),
    }
}

/// The entry point with this name, if it is one of these extensions'.
pub fn function(name: &[u8]) -> Option<*mut c_void> {
    Some(match name {
        b"clCreateCommandBufferKHR" => create as _,
        b"clRetainCommandBufferKHR" => retain::<CommandBuffer> as _,
        b"clReleaseCommandBufferKHR" => release::<CommandBuffer> as _,
        b"clFinalizeCommandBufferKHR" => finalize as _,
        b"clEnqueueCommandBufferKHR" => enqueue as _,
        b"clGetCommandBufferInfoKHR" => get_info::<CommandBuffer> as _,
        b"clRemapCommandBufferKHR" => remap::remap as _,
        b"clCommandBarrierWithWaitListKHR" => record::barrier as _,
        b"clCommandNDRangeKernelKHR" => mutable::record as _,
        b"clUpdateMutableCommandsKHR" => mutable::update as _,
        b"clGetMutableCommandInfoKHR" => get_info::<MutableCommand> as _,
        _ => return record::transfer_function(name),
    })
}
