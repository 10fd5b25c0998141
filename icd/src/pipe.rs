//! Pipes.

use std::ffi::c_void;

use opencl_sys::*;

use crate::abi::{Out, Properties};
use crate::context::Context;
use crate::error::{creating, entry, reject, require};
use crate::flags::MemFlags;
use crate::info::{self, InfoOut};
use crate::memory::{Memory, Role};
use crate::object::{Handle, Object};

/// `CL_DEVICE_PIPE_MAX_PACKET_SIZE`. A kernel has no limit of its own, but each packet passes through a variable.
pub const MAX_PACKET_SIZE: cl_uint = 64 << 10;

pub struct Pipe {
    packet_size: cl_uint,
    max_packets: cl_uint,
    properties: Vec<cl_pipe_properties>,
}

pub extern "C" fn create(
    context: Handle<Context>,
    flags: cl_mem_flags,
    packet_size: cl_uint,
    max_packets: cl_uint,
    properties: Properties<cl_pipe_properties>,
    code: Out<cl_int>,
) -> cl_mem {
    creating("clCreatePipe", code, || {
        let (context, allowed) = (context.get()?, MemFlags::READ_WRITE | MemFlags::HOST_NO_ACCESS);
        let flags = MemFlags::from_bits_retain(flags);
        flags.check(allowed)?;
        require!(properties.as_slice().len() <= 1, CL_INVALID_VALUE, "a pipe has no properties");
        let is_valid = (1..=MAX_PACKET_SIZE).contains(&packet_size) && max_packets > 0;
        require!(is_valid, CL_INVALID_PIPE_SIZE, "no pipe has {max_packets} packets of {packet_size} bytes");
        let pipe = Pipe { packet_size, max_packets, properties: properties.as_slice().into() };
        let buffer = context.runtime.create_pipe(packet_size, max_packets)?;
        Ok(Object::publish(Memory::over(
            &context,
            buffer,
            if flags.is_empty() { allowed } else { flags },
            Role::Pipe(pipe),
        )))
    })
}

pub unsafe extern "C" fn get_info(
    memory: Handle<Memory>,
    name: cl_pipe_info,
    capacity: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application gives `capacity` bytes at `value`.
    let out = unsafe { InfoOut::new(capacity, value, size) };
    entry("clGetPipeInfo", || {
        let memory = memory.get()?;
        let Role::Pipe(pipe) = &memory.role else {
            reject!(CL_INVALID_MEM_OBJECT, "the memory object is not a pipe")
        };
        match name {
            CL_PIPE_PACKET_SIZE => out.put::<cl_uint>(pipe.packet_size),
            CL_PIPE_MAX_PACKETS => out.put::<cl_uint>(pipe.max_packets),
            CL_PIPE_PROPERTIES => out.list::<cl_pipe_properties>(&pipe.properties),
            _ => info::unknown(name),
        }
    })
}
