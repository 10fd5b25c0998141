//! The entry points of optional features that Ochre lacks, with the answers that the specification
//! gives them. A loader calls through the dispatch table without a check for null, so even the extensions
//! of other operating systems need an entry point.

use std::ffi::c_void;
use std::ptr;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use crate::context::Context;
use crate::device::Device;
use crate::dispatch::EMPTY;
use crate::error::{Error, entry};
use crate::object::{Handle, Kind};
use crate::platform::Platform;
use crate::program::Program;
use crate::queue::Queue;

/// Checks a call's first handle, and then fails it with `code`.
///
/// # Safety
/// `object` is null or a live OpenCL object.
unsafe fn refuse<T: Kind>(name: &str, object: *mut c_void, code: cl_int, feature: &str) -> cl_int {
    // SAFETY: `from_raw` has the same contract as this function.
    let object = unsafe { Handle::<T>::from_raw(object) };
    entry(name, || object.get().and(Err(Error::new(code, format_args!("Ochre has no {feature}")))))
}

/// Makes a dispatch table of calls that fail. Each group of calls has the name of the missing feature and
/// an error code. A call lists the kind of handle that is its first parameter, and then the names of the
/// others. It ends with `-> code` if it returns an object and has `errcode_ret` as its last parameter.
macro_rules! refusals {
    ($($feature:literal => $code:ident {
        $($name:ident($kind:ty $(, $other:ident)*) $(-> $out:ident)?;)*
    })*) => {
        cl_icd_dispatch {
            $($($name: Some(refusals!(@ $name, $kind, $code, $feature, [$($other)*] $($out)?)),)*)*
            ..EMPTY
        }
    };
    (@ $name:ident, $kind:ty, $code:ident, $feature:literal, [$($other:ident)*]) => {{
        unsafe extern "C" fn entry_point<$($other),*>(object: *mut c_void, $(_: $other),*) -> cl_int {
            // SAFETY: the application gives a handle.
            unsafe { refuse::<$kind>(stringify!($name), object, $code, $feature) }
        }
        entry_point
    }};
    (@ $name:ident, $kind:ty, $code:ident, $feature:literal, [$($other:ident)*] $out:ident) => {{
        unsafe extern "C" fn entry_point<$($other),*>(object: *mut c_void, $(_: $other,)* $out: *mut cl_int) -> *mut c_void {
            // SAFETY: the application gives a handle, and a null or writable `errcode_ret`.
            unsafe {
                let code = refuse::<$kind>(stringify!($name), object, $code, $feature);
                if !$out.is_null() {
                    $out.write(code);
                }
            }
            ptr::null_mut()
        }
        entry_point
    }};
}

/// The entry points of all calls that only check their first handle and fail.
#[allow(non_camel_case_types, reason = "each parameter's name doubles as its inferred type")]
pub const REFUSALS: cl_icd_dispatch = refusals! {
    "program-scope destructors" => CL_INVALID_OPERATION {
        clSetProgramReleaseCallback(Program, callback, data);
    }
    "cl_ext_device_fission" => CL_INVALID_VALUE {
        clCreateSubDevicesEXT(Device, properties, capacity, devices, count);
    }
    "way to change a queue's properties" => CL_INVALID_OPERATION {
        clSetCommandQueueProperty(Queue, properties, enable, old);
    }
    "sharing of EGL's images, or with Direct3D" => CL_INVALID_OPERATION {
        clCreateFromEGLImageKHR(Context, display, image, flags, properties) -> code;
        clCreateEventFromEGLSyncKHR(Context, sync, display) -> code;
        clEnqueueAcquireEGLObjectsKHR(Queue, object_count, objects, count, after, event);
        clEnqueueReleaseEGLObjectsKHR(Queue, object_count, objects, count, after, event);
        clGetDeviceIDsFromD3D10KHR(Platform, source, object, set, capacity, devices, count);
        clCreateFromD3D10BufferKHR(Context, flags, resource) -> code;
        clCreateFromD3D10Texture2DKHR(Context, flags, resource, part) -> code;
        clCreateFromD3D10Texture3DKHR(Context, flags, resource, part) -> code;
        clEnqueueAcquireD3D10ObjectsKHR(Queue, object_count, objects, count, after, event);
        clEnqueueReleaseD3D10ObjectsKHR(Queue, object_count, objects, count, after, event);
        clGetDeviceIDsFromD3D11KHR(Platform, source, object, set, capacity, devices, count);
        clCreateFromD3D11BufferKHR(Context, flags, resource) -> code;
        clCreateFromD3D11Texture2DKHR(Context, flags, resource, part) -> code;
        clCreateFromD3D11Texture3DKHR(Context, flags, resource, part) -> code;
        clEnqueueAcquireD3D11ObjectsKHR(Queue, object_count, objects, count, after, event);
        clEnqueueReleaseD3D11ObjectsKHR(Queue, object_count, objects, count, after, event);
        clGetDeviceIDsFromDX9MediaAdapterKHR(Platform, adapter_count, kinds, adapters, set, capacity, devices, count);
        clCreateFromDX9MediaSurfaceKHR(Context, flags, kind, surface, plane) -> code;
        clEnqueueAcquireDX9MediaSurfacesKHR(Queue, object_count, objects, count, after, event);
        clEnqueueReleaseDX9MediaSurfacesKHR(Queue, object_count, objects, count, after, event);
    }
};
