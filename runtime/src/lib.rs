//! OpenCL's objects in safe Rust. Arguments have been checked by the time they arrive here.

mod buffer;
mod context;
mod destructors;
mod device;
mod error;
mod exposure;
mod format;
mod graph;
mod host_call;
mod image_layout;
mod kernel;
mod launch;
mod operation;
mod printing;
pub mod process;
mod program;
mod queue;
mod range;
mod reports;
mod sampler;
mod settings;
mod shared;

pub use buffer::Buffer;
pub use context::Context;
pub use device::{Device, Module};
pub use error::{Error, ErrorKind, Result};
pub use format::{ChannelOrder, ChannelType, Format};
pub use graph::Graph;
pub use host_call::HostFunction;
pub use image_layout::{ImageLayout, MAX_IMAGE_BUFFER_PIXELS, MAX_IMAGE_DEPTH, MAX_IMAGE_SIDE, Pitches};
pub use kernel::{Arguments, Entry, Kernel};
pub use launch::{Argument, local_memory};
pub use ochre_agent::{Address, DeviceKind, Facts, HostPtr, Offset, os, os::now};
pub use ochre_blit::{Area, Backing, Rect, Side};
pub use ochre_events::{
    Call, Event, Failure, Hooks, Interests, QueueOptions, Record, Stage, Status, StopError, Times, Unit, When,
};
pub use operation::{End, Operation};
pub use printing::PRINTF_BUFFER;
pub use program::{Build, BuildStatus, Program, need_room};
pub use queue::Queue;
pub use range::NdRange;
pub use reports::Listener;
pub use sampler::{AddressingMode, FilterMode, Sampler};
pub use settings::{Family, Replay, Settings};
pub use shared::{MAX_SHARED_ALIGN, SharedMemory};
