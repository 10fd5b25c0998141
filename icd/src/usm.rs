//! `cl_intel_unified_shared_memory` (USM). Its copies, fills and kernel arguments are checked as SVM's are.

use std::ffi::c_void;
use std::ptr;

use ochre_runtime::{AllocationKind, AllocationRequest, HostPtr};
use opencl_sys::*;

use crate::abi::{Out, Properties};
use crate::command::EnqueueArgs;
use crate::context::Context;
use crate::device::Device;
use crate::error::{Result, creating, entry, reject};
use crate::event::Event;
use crate::flags::{AllocationFlags, MigrationFlags};
use crate::info::{self, InfoOut};
use crate::kernel::Kernel;
use crate::object::Handle;
use crate::queue::Queue;
use crate::sharing::CL_MEM_EXPORTABLE_OCHRE;
use crate::svm;

pub const DEVICE_QUERIES: [cl_device_info; 5] = [
    CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL,
    CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL,
    CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL,
    CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL,
    CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL,
];

/// The answer to one of those.
pub fn capabilities(device: &Device, name: cl_device_info) -> cl_bitfield {
    let exclusive = CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL;
    let concurrent = CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL
        | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL;
    match name {
        _ if device.shares_host_memory() => exclusive | concurrent,
        CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => 0,
        _ => exclusive,
    }
}

/// The entry point with this name.
pub fn function(name: &[u8]) -> Option<*mut c_void> {
    Some(match name {
        b"clHostMemAllocINTEL" => allocate_on_host as _,
        b"clDeviceMemAllocINTEL" => allocate_on_device as _,
        b"clSharedMemAllocINTEL" => allocate_shared as _,
        b"clMemFreeINTEL" => free as _,
        b"clMemBlockingFreeINTEL" => blocking_free as _,
        b"clGetMemAllocInfoINTEL" => get_info as _,
        b"clSetKernelArgMemPointerINTEL" => set_argument as _,
        b"clEnqueueMemcpyINTEL" => copy as _,
        b"clEnqueueMemFillINTEL" => fill as _,
        b"clEnqueueMemsetINTEL" => set_bytes as _,
        b"clEnqueueMigrateMemINTEL" => migrate as _,
        b"clEnqueueMemAdviseINTEL" => advise as _,
        _ => return None,
    })
}

fn allocate(
    context: &Context,
    kind: AllocationKind,
    properties: &Properties<cl_mem_properties_intel>,
    len: usize,
    align: cl_uint,
) -> Result<*mut c_void> {
    let mut request = AllocationRequest { kind, len, align: align as usize, flags: 0, is_exportable: false };
    for &[name, value] in properties.pairs(CL_INVALID_PROPERTY)? {
        match name {
            CL_MEM_ALLOC_FLAGS_INTEL => {
                AllocationFlags::check(value, matches!(kind, AllocationKind::Shared(_)))?;
                request.flags = value;
            }
            CL_MEM_EXPORTABLE_OCHRE => request.is_exportable = value != 0,
            _ => reject!(CL_INVALID_PROPERTY, "{name:#x} is not an allocation's property"),
        }
    }
    Ok(context.runtime.allocate(request)?.as_ptr().cast())
}

extern "C" fn allocate_on_host(
    context: Handle<Context>,
    properties: Properties<cl_mem_properties_intel>,
    size: usize,
    align: cl_uint,
    code: Out<cl_int>,
) -> *mut c_void {
    creating("clHostMemAllocINTEL", code, || {
        allocate(&*context.get()?, AllocationKind::Host, &properties, size, align)
    })
}

extern "C" fn allocate_on_device(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: Properties<cl_mem_properties_intel>,
    size: usize,
    align: cl_uint,
    code: Out<cl_int>,
) -> *mut c_void {
    creating("clDeviceMemAllocINTEL", code, || {
        let context = context.get()?;
        allocate(&context, AllocationKind::Device(context.index_of(&device)?), &properties, size, align)
    })
}

extern "C" fn allocate_shared(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: Properties<cl_mem_properties_intel>,
    size: usize,
    align: cl_uint,
    code: Out<cl_int>,
) -> *mut c_void {
    creating("clSharedMemAllocINTEL", code, || {
        let context = context.get()?;
        let device = if device.is_null() { None } else { Some(context.index_of(&device)?) };
        allocate(&context, AllocationKind::Shared(device), &properties, size, align)
    })
}

extern "C" fn free(context: Handle<Context>, pointer: *mut c_void) -> cl_int {
    entry("clMemFreeINTEL", || {
        let context = context.get()?;
        if !pointer.is_null() {
            context.runtime.address_space().free(HostPtr::new(pointer))?;
        }
        Ok(())
    })
}

extern "C" fn blocking_free(context: Handle<Context>, pointer: *mut c_void) -> cl_int {
    entry("clMemBlockingFreeINTEL", || {
        let context = context.get()?;
        if !pointer.is_null() {
            context.runtime.free_after_its_users(HostPtr::new(pointer))?;
        }
        Ok(())
    })
}

unsafe extern "C" fn get_info(
    context: Handle<Context>,
    pointer: *const c_void,
    name: cl_mem_info_intel,
    capacity: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application gives `capacity` bytes at `value`.
    let out = unsafe { InfoOut::new(capacity, value, size) };
    entry("clGetMemAllocInfoINTEL", || {
        let context = context.get()?;
        // SAFETY: no command uses the result.
        let found = unsafe { context.runtime.address_space().allocation_anywhere(HostPtr::new(pointer)) };
        let found = found.ok().flatten().filter(|found| found.is_usm());
        let (kind, device) = match found.as_ref().map(|found| found.kind) {
            None | Some(AllocationKind::Svm { .. }) => (CL_MEM_TYPE_UNKNOWN_INTEL, None),
            Some(AllocationKind::Host) => (CL_MEM_TYPE_HOST_INTEL, None),
            Some(AllocationKind::Shared(device)) => (CL_MEM_TYPE_SHARED_INTEL, device),
            Some(AllocationKind::Device(device)) => (CL_MEM_TYPE_DEVICE_INTEL, Some(device)),
        };
        match name {
            CL_MEM_ALLOC_TYPE_INTEL => out.put::<cl_unified_shared_memory_type_intel>(kind),
            CL_MEM_ALLOC_BASE_PTR_INTEL => {
                out.put::<*mut u8>(found.map_or(ptr::null_mut(), |found| found.start.as_ptr()))
            }
            CL_MEM_ALLOC_SIZE_INTEL => out.put::<usize>(found.map_or(0, |found| found.buffer.len())),
            CL_MEM_ALLOC_DEVICE_INTEL => out
                .put::<cl_device_id>(device.map_or(ptr::null_mut(), |index| context.devices[index].handle())),
            _ if name == CL_MEM_ALLOC_FLAGS_INTEL as cl_uint => {
                out.put::<cl_bitfield>(found.map_or(0, |found| found.flags))
            }
            _ => info::unknown(name),
        }
    })
}

extern "C" fn set_argument(kernel: Handle<Kernel>, index: cl_uint, pointer: *const c_void) -> cl_int {
    entry("clSetKernelArgMemPointerINTEL", || {
        let kernel = kernel.get()?;
        svm::set_pointer(&kernel, &kernel.runtime, index, pointer)
    })
}

unsafe extern "C" fn copy(
    queue: Handle<Queue>,
    blocking: cl_bool,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events, and lends `size` bytes at both pointers.
    unsafe {
        let args = EnqueueArgs::new(count, after, event).blocking(blocking);
        args.entry_point("clEnqueueMemcpyINTEL", &queue, CL_COMMAND_MEMCPY_INTEL, |queue| {
            svm::check_copy(queue, to, from, size)
        })
    }
}

unsafe extern "C" fn fill(
    queue: Handle<Queue>,
    start: *mut c_void,
    pattern: *const c_void,
    pattern_size: usize,
    size: usize,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events and the pattern, and lends `size` bytes.
    unsafe {
        EnqueueArgs::new(count, after, event).entry_point(
            "clEnqueueMemFillINTEL",
            &queue,
            CL_COMMAND_MEMFILL_INTEL,
            |queue| svm::check_fill(queue, start, pattern, pattern_size, size),
        )
    }
}

/// The extension has deprecated it, but older SYCL runtimes call it.
unsafe extern "C" fn set_bytes(
    queue: Handle<Queue>,
    start: *mut c_void,
    value: cl_int,
    size: usize,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    let byte = value as u8;
    // SAFETY: the application gives `count` events, and lends `size` bytes.
    unsafe {
        EnqueueArgs::new(count, after, event).entry_point(
            "clEnqueueMemsetINTEL",
            &queue,
            CL_COMMAND_MEMFILL_INTEL,
            |queue| svm::check_fill(queue, start, (&raw const byte).cast(), 1, size),
        )
    }
}

/// An allocation stays where it was made, so this checks its arguments and enqueues a marker.
unsafe extern "C" fn migrate(
    queue: Handle<Queue>,
    start: *const c_void,
    size: usize,
    flags: cl_mem_migration_flags,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let args = unsafe { EnqueueArgs::new(count, after, event) };
    entry("clEnqueueMigrateMemINTEL", || {
        let queue = queue.get()?;
        svm::locate(&queue, start, size)?;
        MigrationFlags::check(flags)?;
        args.marker(&queue, CL_COMMAND_MIGRATEMEM_INTEL)
    })
}

/// No advice changes anything, so this does the same.
unsafe extern "C" fn advise(
    queue: Handle<Queue>,
    start: *const c_void,
    size: usize,
    _advice: cl_mem_advice_intel,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let args = unsafe { EnqueueArgs::new(count, after, event) };
    entry("clEnqueueMemAdviseINTEL", || {
        let queue = queue.get()?;
        svm::locate(&queue, start, size)?;
        args.marker(&queue, CL_COMMAND_MEMADVISE_INTEL)
    })
}
