//! Loaders that manage dispatch, as version 2 of `cl_khr_icd` has them, and those that do not.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::transmute;
use std::os::unix::ffi::OsStrExt;

use crate::support::*;

const TAG: usize = 0x4f50_454e_434c_3331;

/// The places of `clGetPlatformIDs` and `clUnloadCompiler` in the table.
const TAGGED_SLOTS: [usize; 2] = [0, 31];

type Any = *mut c_void;

/// An object's first two words: the table, and the loader's data.
fn header(object: Any) -> (*const usize, usize) {
    call!((*object.cast(), *object.cast::<usize>().add(1)))
}

/// Calls a function through its address, with arguments that each fit a word.
macro_rules! through {
    ($address:expr => $output:ty; $($argument:expr),*) => {{
        let address: Any = $address;
        assert!(!address.is_null(), "{}", stringify!($address));
        call!(transmute::<Any, extern "C" fn($(through!(@ $argument)),*) -> $output>(address)($($argument as usize),*))
    }};
    (@ $argument:expr) => { usize };
}

#[test]
fn a_loader_finds_functions_by_name_and_its_data_in_every_object() {
    in_new_process(&[], || {
        let path = CString::new(LIBRARY.as_os_str().as_bytes()).unwrap();
        let export = call!(libc::dlsym(
            libc::dlopen(path.as_ptr(), libc::RTLD_NOW),
            c"clGetExtensionFunctionAddress".as_ptr()
        ));
        let exported = |name: &CStr| through!(export => Any; name.as_ptr());
        let (mut platform, mut device, mut code): (Any, Any, cl_int) = (null_mut(), null_mut(), 0);
        assert_eq!(
            through!(exported(c"clIcdGetPlatformIDsKHR") => cl_int; 1, &raw mut platform, 0),
            CL_SUCCESS
        );
        assert_eq!(TAGGED_SLOTS.map(|slot| call!(*header(platform).0.add(slot))), [TAG; 2]);

        let find = |name: &CStr| through!(exported(c"clIcdGetFunctionAddressForPlatformKHR") => Any; platform, name.as_ptr());
        assert!(find(c"clNoSuchFunction").is_null() && !find(c"clGetKernelSuggestedLocalWorkSize").is_null());
        through!(find(c"clGetDeviceIDs") => cl_int; platform, CL_DEVICE_TYPE_DEFAULT, 1, &raw mut device, 0);
        let set_data =
            |object: Any| through!(exported(c"clIcdSetPlatformDispatchDataKHR") => cl_int; object, 0x1230);
        assert_eq!([set_data(device), set_data(platform)], [CL_INVALID_PLATFORM, CL_SUCCESS]);

        let context = through!(find(c"clCreateContext") => Any; 0, 1, &raw const device, 0, 0, 0);
        let event = through!(find(c"clCreateUserEvent") => Any; context, 0);
        let source: *const c_char = c"kernel void k() {}".as_ptr();
        let program =
            through!(find(c"clCreateProgramWithSource") => Any; context, 1, &raw const source, 0, 0);
        assert_eq!([platform, device, context, event, program].map(|object| header(object).1), [0x1230; 5]);
        through!(find(c"clCreatePipe") => Any; context, 0, 4, 4, 0, &raw mut code);
        assert_eq!(code, CL_INVALID_OPERATION);
    });
}

#[test]
fn the_systems_loader_never_calls_a_tag() {
    platform();
    ok!(clUnloadCompiler());
    ok!(clGetPlatformIDs(0, null_mut(), &mut 0));
}
