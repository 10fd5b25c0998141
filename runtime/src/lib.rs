//! OpenCL's objects in safe Rust. Arguments have been checked by the time they arrive here.

mod buffer;
mod context;
mod destructors;
mod device;
mod discovery;
mod error;
mod exposure;
mod graph;
mod host_call;
mod kernel;
mod launch;
mod operation;
mod platform;
mod printing;
mod program;
mod queue;
mod range;
mod reports;
mod settings;
mod shared;

pub use buffer::Buffer;
pub use context::Context;
pub use device::{Device, Module};
pub use discovery::{Discovered, discover};
pub use error::{Error, ErrorKind, Result};
pub use graph::Graph;
pub use host_call::HostFunction;
pub use kernel::{Arguments, Entry, Kernel};
pub use launch::{Argument, local_memory};
pub use ochre_agent::{Address, DeviceKind, Facts, HostPtr, Offset, os, os::now};
pub use ochre_blit::{Area, Backing, Rect, Side};
pub use ochre_events::{
    Call, Event, Failure, Hooks, Interests, QueueOptions, Record, Stage, Status, StopError, Times, Unit, When,
};
pub use operation::{End, Operation};
pub use platform::Platform;
pub use printing::PRINTF_BUFFER;
pub use program::{Build, BuildStatus, Program, need_room};
pub use queue::Queue;
pub use range::NdRange;
pub use reports::Listener;
pub use settings::{Family, Replay, Settings};
pub use shared::{MAX_SHARED_ALIGN, SharedMemory};
