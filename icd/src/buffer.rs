//! Making buffers and sub-buffers.

use std::ffi::c_void;

use ochre_runtime::BASE_ALIGN;
use opencl_sys::*;

use crate::abi::{Out, Properties};
use crate::context::Context;
use crate::error::{Result, creating, require};
use crate::flags::MemFlags;
use crate::memory::{Memory, check_host};
use crate::memory_properties::MemoryProperties;
use crate::object::{Handle, Object, Ref};

/// # Safety
/// If `flags` name it, `host` points to `size` bytes, which last as long as the specification asks.
unsafe fn publish(
    context: &Ref<Context>,
    properties: MemoryProperties,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
) -> Result<cl_mem> {
    let flags = MemFlags::from_bits_retain(flags);
    flags.check_for_new_object()?;
    let max = context.runtime.max_allocation();
    require!(
        (1..=max).contains(&(size as u64)),
        CL_INVALID_BUFFER_SIZE,
        "size {size} is not from 1 to {max}"
    );
    check_host(flags, host)?;
    // SAFETY: `size` is not 0, and the caller guarantees the memory at `host`.
    Ok(Object::publish(unsafe { Memory::new(context, properties, flags, size, host) }?))
}

pub unsafe extern "C" fn create(
    context: Handle<Context>,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    code: Out<cl_int>,
) -> cl_mem {
    // SAFETY: if the flags name `host`, the application gives the whole object's bytes there.
    creating("clCreateBuffer", code, || unsafe {
        publish(&*context.get()?, MemoryProperties::default(), flags, size, host)
    })
}

pub unsafe extern "C" fn create_with_properties(
    context: Handle<Context>,
    properties: Properties<cl_mem_properties>,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    code: Out<cl_int>,
) -> cl_mem {
    creating("clCreateBufferWithProperties", code, || {
        let context = context.get()?;
        // SAFETY: the application gives live devices and its own descriptor. If the flags name `host`, it gives the
        // whole object's bytes there.
        unsafe { publish(&context, MemoryProperties::read(&context, &properties)?, flags, size, host) }
    })
}

pub unsafe extern "C" fn create_sub_buffer(
    parent: Handle<Memory>,
    flags: cl_mem_flags,
    kind: cl_buffer_create_type,
    region: *const c_void,
    code: Out<cl_int>,
) -> cl_mem {
    creating("clCreateSubBuffer", code, || {
        let parent = parent.get()?;
        parent.require_buffer()?;
        require!(
            parent.parent_handle().is_null(),
            CL_INVALID_MEM_OBJECT,
            "the buffer is itself a sub-buffer"
        );
        let flags = parent.flags.for_child(MemFlags::from_bits_retain(flags))?;
        require!(
            kind == CL_BUFFER_CREATE_TYPE_REGION,
            CL_INVALID_VALUE,
            "{kind:#x} is not a buffer_create_type"
        );
        require!(!region.is_null(), CL_INVALID_VALUE, "buffer_create_info is null");
        // SAFETY: with this `kind`, the application gives a region.
        let cl_buffer_region { origin, size } = unsafe { region.cast::<cl_buffer_region>().read_unaligned() };
        require!(size > 0, CL_INVALID_BUFFER_SIZE, "the region is empty");
        let bytes = parent.buffer.range(origin, size)?;
        let aligned = origin.is_multiple_of(BASE_ALIGN);
        require!(
            aligned,
            CL_MISALIGNED_SUB_BUFFER_OFFSET,
            "origin {origin} is not a multiple of {BASE_ALIGN}"
        );
        Ok(Object::publish(Memory::view(&parent, &bytes, flags)))
    })
}
