//! What ICD loaders see of the library.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::transmute;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::support::*;

/// `CL_ICD2_TAG_KHR`, with which a driver asks for version 2 of `cl_khr_icd`.
const ICD2_TAG: usize = 0x4f50_454e_434c_3331;

/// Opens a library as a loader does, and asks its `clGetExtensionFunctionAddress` for a function.
fn find(library: &Path, name: &CStr) -> *mut c_void {
    let path = CString::new(library.as_os_str().as_bytes()).unwrap();
    let handle = call!(libc::dlopen(path.as_ptr(), libc::RTLD_NOW));
    assert!(!handle.is_null(), "{} does not load", library.display());
    let export = call!(libc::dlsym(handle, c"clGetExtensionFunctionAddress".as_ptr()));
    assert!(!export.is_null());
    call!(transmute::<*mut c_void, extern "C" fn(*const c_char) -> *mut c_void>(export)(name.as_ptr()))
}

/// ocl-icd 2.3.3 crashes if a version 2 driver is registered beside another platform.
#[test]
fn no_loader_is_asked_to_manage_dispatch() {
    let table = call!(**platform().cast::<*const [usize; 150]>());
    assert!(!table.contains(&ICD2_TAG));
    for name in [c"clIcdGetFunctionAddressForPlatformKHR", c"clIcdSetPlatformDispatchDataKHR"] {
        assert!(find(&LIBRARY, name).is_null(), "{name:?}");
    }
    let extensions = ask!(clGetPlatformInfo(platform(), CL_PLATFORM_EXTENSIONS_WITH_VERSION)).0;
    // Each entry is a version, whose major number starts at bit 22, and 64 bytes of name.
    let icd = extensions.chunks(4 + 64).find(|entry| entry[4..].starts_with(b"cl_khr_icd\0"));
    assert_eq!(icd.unwrap()[..4], (1_u32 << 22).to_ne_bytes());
    ok!(clUnloadCompiler());
}

/// `ochre run` relies on this to list the platform once under every loader.
#[test]
fn the_forwarder_offers_the_platform_to_the_khronos_loader_and_not_to_ocl_icd() {
    let forwarder = LIBRARY.with_file_name("libochre_forwarder.so");
    if !forwarder.is_file() {
        return skip("libochre_forwarder.so is not beside the library");
    }
    in_new_process(&[("OCL_ICD_VENDORS", LIBRARY.to_str().unwrap())], || {
        type List = extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;
        let list = call!(transmute::<*mut c_void, Option<List>>(find(&forwarder, c"clIcdGetPlatformIDsKHR")));
        let mut listed = null_mut();
        assert_eq!(list.unwrap()(1, &mut listed, null_mut()), CL_SUCCESS);
        assert_eq!(listed, platform());
        assert!(find(&forwarder, c"clGetPlatformInfo").is_null());
    });
}
