//! Memory and semaphores that other processes and APIs use too.

mod memory;
mod semaphore;

use std::ffi::c_void;
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd};

use opencl_sys::*;

pub use self::memory::{CL_MEM_EXPORTABLE_OCHRE, External, imports_dma_buf};
use crate::context::Context;
use crate::device::Device;
use crate::error::{Result, reject, require};
use crate::info::InfoOut;
use crate::object::{self, Handle};

pub const PLATFORM_QUERIES: [cl_platform_info; 4] = [
    CL_PLATFORM_SEMAPHORE_TYPES_KHR,
    CL_PLATFORM_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR,
    CL_PLATFORM_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR,
    CL_PLATFORM_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR,
];

pub const DEVICE_QUERIES: [cl_device_info; 5] = [
    CL_DEVICE_SEMAPHORE_TYPES_KHR,
    CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR,
    CL_DEVICE_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR,
    CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR,
    CL_DEVICE_EXTERNAL_MEMORY_IMPORT_ASSUME_LINEAR_IMAGES_HANDLE_TYPES_KHR,
];

/// Answers one of those queries, of a device or else of the platform.
pub fn info(device: Option<&Device>, name: cl_uint, out: InfoOut) -> Result<()> {
    out.list::<cl_uint>(match name {
        CL_PLATFORM_SEMAPHORE_TYPES_KHR | CL_DEVICE_SEMAPHORE_TYPES_KHR => &[CL_SEMAPHORE_TYPE_BINARY_KHR],
        CL_PLATFORM_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR
        | CL_PLATFORM_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR
        | CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR
        | CL_DEVICE_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR => &[CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR],
        _ if device.is_some_and(|device| imports_dma_buf(device.properties())) => {
            &[CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR, CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR]
        }
        _ => &[CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR],
    })
}

/// The entry point with this name.
pub fn function(name: &[u8]) -> Option<*mut c_void> {
    Some(match name {
        b"clEnqueueAcquireExternalMemObjectsKHR" => memory::acquire as _,
        b"clEnqueueReleaseExternalMemObjectsKHR" => memory::release as _,
        b"clExportMemObjectOCHRE" => memory::export_object as _,
        b"clExportAllocationOCHRE" => memory::export_allocation as _,
        b"clCreateSemaphoreWithPropertiesKHR" => semaphore::create as _,
        b"clEnqueueWaitSemaphoresKHR" => semaphore::wait as _,
        b"clEnqueueSignalSemaphoresKHR" => semaphore::signal as _,
        b"clGetSemaphoreHandleForTypeKHR" => semaphore::export as _,
        b"clGetSemaphoreInfoKHR" => crate::info::get_info::<semaphore::Semaphore> as _,
        b"clRetainSemaphoreKHR" => object::retain::<semaphore::Semaphore> as _,
        b"clReleaseSemaphoreKHR" => object::release::<semaphore::Semaphore> as _,
        _ => return None,
    })
}

/// Lends `import` the descriptor that is a property's value. The specification gives the descriptor to an import that
/// succeeds, so it is closed then. After a failure it is still the application's.
///
/// # Safety
/// If `value` is an open descriptor, the application owns it.
unsafe fn take_descriptor<T>(
    value: cl_properties,
    import: impl FnOnce(BorrowedFd<'_>) -> Result<T>,
) -> Result<T> {
    // Applications cast an `int` to a property both with its sign and without.
    let raw = value as i32;
    // SAFETY: the call takes any number.
    let is_open = raw >= 0 && unsafe { libc::fcntl(raw, libc::F_GETFD) } >= 0;
    require!(is_open, CL_INVALID_PROPERTY, "{raw} is not an open descriptor");
    // SAFETY: the descriptor is open, and by the caller's promise nothing else closes it.
    unsafe {
        let imported = import(BorrowedFd::borrow_raw(raw))?;
        drop(OwnedFd::from_raw_fd(raw));
        Ok(imported)
    }
}

/// The indices in a context of the devices that a property lists.
///
/// # Safety
/// Each value is a live OpenCL object.
unsafe fn listed_devices(context: &Context, list: &[cl_properties]) -> Result<Vec<usize>> {
    if list.is_empty() {
        reject!(CL_INVALID_DEVICE, "the list of devices is empty");
    }
    // SAFETY: the caller's promise.
    list.iter()
        .map(|&raw| context.index_of(&unsafe { Handle::from_raw(raw as usize as *mut c_void) }))
        .collect()
}
