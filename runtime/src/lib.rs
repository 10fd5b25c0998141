//! OpenCL's objects in safe Rust. Arguments have been checked by the time they arrive here.

mod buffer;
mod context;
mod destructors;
mod device;
mod discovery;
mod error;
mod host_call;
mod kernel;
mod launch;
mod operation;
mod platform;
mod printing;
mod program;
mod queue;
mod range;
mod settings;
mod shared;

pub use buffer::Buffer;
pub use context::Context;
pub use device::{Device, Module};
pub use discovery::discover;
pub use error::{Error, ErrorKind, Result};
pub use host_call::HostFunction;
pub use kernel::{Arguments, Entry, Kernel};
pub use launch::{Argument, local_memory};
pub use ochre_agent::{DeviceKind, Facts, os::now};
pub use ochre_blit::{Area, Backing, Rect, Side};
pub use ochre_events::{Event, Failure, QueueOptions, Stage, Status, Times, When};
pub use operation::{End, Operation};
pub use platform::Platform;
pub use printing::PRINTF_BUFFER;
pub use program::{Build, BuildStatus, Program};
pub use queue::Queue;
pub use range::NdRange;
pub use settings::{Family, Settings};
pub use shared::{MAX_SHARED_ALIGN, SharedMemory};
