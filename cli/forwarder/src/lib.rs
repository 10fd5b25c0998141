//! `libochre_forwarder.so` lets the Khronos ICD loader take a library in `OCL_ICD_VENDORS`, as ocl-icd does.
//!
//! `ochre run` cannot know which loader a program uses, and no other setting suits them all:
//!
//! - ocl-icd up to 2.3.4 ignores `OCL_ICD_FILENAMES`, and the Khronos loader ignores a library in
//!   `OCL_ICD_VENDORS`.
//! - ocl-icd 2.3.5 reads both, and lists a library twice if both name it.
//! - Given a folder in `OCL_ICD_VENDORS`, the loader in PyOpenCL's wheel adds its own folder, where Ochre's
//!   wheel is registered.
//!
//! So `ochre run` names `libochre.so` in `OCL_ICD_VENDORS`, and this library in `OCL_ICD_FILENAMES`. The Khronos
//! loader asks it only for `clIcdGetPlatformIDsKHR`, and from then on calls through the platform's own dispatch
//! table. ocl-icd also asks for `clGetPlatformInfo`, gets null, and passes over it.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

const LIST_PLATFORMS: &CStr = c"clIcdGetPlatformIDsKHR";

/// Returns `clIcdGetPlatformIDsKHR` of the library that `OCL_ICD_VENDORS` names, and null for any other name.
///
/// # Safety
/// `name` is null or a C string.
#[unsafe(export_name = "clGetExtensionFunctionAddress")]
unsafe extern "C" fn function_address(name: *const c_char) -> *mut c_void {
    // SAFETY: each pointer is checked for null before it is used, and the strings are C strings. The library is
    // a driver that the user has named, and it stays loaded.
    unsafe {
        if name.is_null() || CStr::from_ptr(name) != LIST_PLATFORMS {
            return ptr::null_mut();
        }
        let path = libc::getenv(c"OCL_ICD_VENDORS".as_ptr());
        if path.is_null() || *path == 0 {
            return ptr::null_mut();
        }
        let library = libc::dlopen(path, libc::RTLD_NOW);
        if library.is_null() { ptr::null_mut() } else { libc::dlsym(library, LIST_PLATFORMS.as_ptr()) }
    }
}
