//! Version 2 of `cl_khr_icd`, in which a loader keeps a table of its own and has every object point to it.
//!
//! Such a loader fills its table by name, so it never calls past the end of ours. An older one uses
//! [`dispatch::TABLE`] as ever.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use opencl_sys::cl_int;

use crate::abi::Text;
use crate::dispatch;
use crate::error::entry;
use crate::object::Handle;
use crate::platform::Platform;

/// `CL_ICD2_TAG_KHR`. It takes the two slots of the table that no loader calls.
pub const TAG: usize = 0x4f50_454e_434c_3331;

static DATA: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

/// What the loader wants in each new object.
#[inline]
pub fn data() -> *mut c_void {
    DATA.load(Ordering::Acquire)
}

/// `clIcdSetPlatformDispatchDataKHR`. If a process has two loaders, objects that the first made keep its table.
pub extern "C" fn set_data(platform: Handle<Platform>, data: *mut c_void) -> cl_int {
    entry("clIcdSetPlatformDispatchDataKHR", || {
        let platform = platform.get()?;
        DATA.store(data, Ordering::Release);
        platform.set_loader_data(data);
        platform.known_devices().iter().for_each(|device| device.set_loader_data(data));
        Ok(())
    })
}

/// `clIcdGetFunctionAddressForPlatformKHR`.
pub extern "C" fn function_address(platform: Handle<Platform>, name: Text) -> *mut c_void {
    let name = name.bytes().filter(|_| platform.get().is_ok());
    name.and_then(dispatch::function).unwrap_or(ptr::null_mut())
}
