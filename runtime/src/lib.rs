//! OpenCL's objects, in plain Rust types.
//!
//! No safe function here can be made to read or write out of bounds. A part of a buffer or an image is a
//! [`BufferArea`] or an [`ImageRegion`], which only a checking constructor can make, and a kernel's
//! arguments are checked when they are set. Three things cannot be checked, and are `unsafe`: the
//! application's memory in a new buffer ([`Context::create_buffer`]), its own or another API's in a transfer
//! ([`HostArea::new`], [`AddressSpace::find`]), and what a kernel does with its pointers ([`Operation::set_launch`]).
//!
//! Each folder imports only those above it in this list:
//!
//! | Folder | Holds |
//! |---|---|
//! | `device` | Devices, the code that is loaded on them, and the buffers that kernels print and enqueue into |
//! | `memory` | Buffers, images, samplers, mappings and the address space |
//! | `context` | Contexts, their allocations, imports and exports, and their error callbacks |
//! | `semaphore` | Semaphores, and the threads that wait for other processes' signals |
//! | `code` | Each kernel's variants on a device, and the threads that compile them |
//! | `program` | Programs, kernels, their arguments, and the limits of a launch |
//! | `queue` | Command queues, and the work that each command becomes |
//! | `command_buffer` | Recording commands, and replaying them |
//! | `process` | The platform, the compiler, the log, the heap, fork and exit |

mod check;
mod code;
mod command_buffer;
mod context;
mod device;
mod error;
mod memory;
pub mod process;
mod program;
mod queue;
mod semaphore;
mod settings;

pub use check::{Finding, FindingKind, Party};
pub use code::{KernelCode, Toolchain};
pub use command_buffer::{CommandBuffer, CommandBufferState, MutableLaunch};
pub use context::{Context, ErrorCallback, GlMemory};
pub use device::{Device, DeviceQueue, Module, PRINTF_BUFFER};
pub use error::{Error, ErrorKind, Result};
pub use memory::{
    AddressSpace, AddressingMode, Allocation, AllocationKind, AllocationRequest, BASE_ALIGN, Buffer,
    BufferArea, ChannelOrder, ChannelType, DeviceAddresses, FilterMode, Format, HostArea, Image, ImageLayout,
    ImageRegion, MAX_IMAGE_BUFFER_PIXELS, MAX_IMAGE_DEPTH, MAX_IMAGE_LAYERS, MAX_IMAGE_SIDE, MapFlags,
    Mapping, Pitches, Placement, Sampler,
};
pub use ochre_agent::{
    Address, AffinityDomain, AmdProperties, DeviceKind, DeviceProperties, DevicePtr, HostPtr, Maker,
    NvidiaProperties, Offset, Partition, PciAddress, Priority,
};
pub use ochre_blit::{Area, Backing, Rect, Side};
pub use ochre_events::{
    Call, Event, Failure, Hooks, Interests, QueueOptions, Record, Stage, Status, StopError, Times, Unit, When,
};
pub use program::{
    Build, BuildStatus, Kernel, KernelAccess, Parameter, Program, RangeRequest, require_memory_for_build,
};
pub use queue::{HostFunction, Operand, Operation, Pattern, Queue};
pub use semaphore::Semaphore;
pub use settings::{AgentKind, Replay, Settings, Specialisation, VendorNames};
