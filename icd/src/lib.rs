//! `libochre.so`: OpenCL 3.1 as an installable client driver.
//!
//! This crate is the C boundary. It checks handles, flags and pointers, answers queries, and turns the
//! errors of `ochre-runtime` into error codes. The runtime has the objects, and checks bounds and limits.
//! The loader reaches its entry points through the table in [`dispatch`]; only the three functions
//! below are exported.
//!
//! # Safety
//! Every entry point has the contract that the OpenCL specification gives its C function. The
//! parameter types in [`abi`] and [`object`] carry most of that contract, since only a C caller
//! can make one. An entry point is `unsafe` if it also takes a raw pointer, or launches a kernel.

#![allow(clippy::too_many_arguments, reason = "the specification fixes the signatures")]

mod abi;
mod absent;
mod argument;
mod buffer;
mod build;
mod command;
mod command_buffer;
mod context;
mod device;
mod device_queue;
mod dispatch;
mod error;
mod event;
mod extensions;
mod flags;
mod il;
mod image;
mod info;
mod kernel;
mod launch;
mod map;
mod memory;
mod memory_properties;
mod native;
mod object;
mod opengl;
mod pipe;
mod platform;
mod program;
mod queue;
mod sampler;
mod sharing;
mod sub_device;
mod sub_group;
mod svm;
mod tool;
mod transfer;
mod usm;
mod variable;
mod vendor;

use std::ffi::c_void;

use ochre_runtime::process::heap;
use opencl_sys::{cl_int, cl_platform_info, cl_uint};

use crate::abi::Out;
use crate::object::Handle;
use crate::platform::Platform;

#[global_allocator]
static ALLOCATOR: heap::Allocator = heap::Allocator;

/// Lists the platform for a loader.
#[unsafe(export_name = "clIcdGetPlatformIDsKHR")]
unsafe extern "C" fn platform_ids(
    capacity: cl_uint,
    platforms: *mut *mut c_void,
    count: Out<cl_uint>,
) -> cl_int {
    // SAFETY: this only exports the function below, and has its contract.
    unsafe { platform::ids(capacity, platforms, count) }
}

/// Describes the platform to a loader that has not yet taken its table.
#[unsafe(export_name = "clGetPlatformInfo")]
unsafe extern "C" fn platform_info(
    platform: Handle<Platform>,
    name: cl_platform_info,
    capacity: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: this only exports the function below, and has its contract.
    unsafe { platform::get_info(platform, name, capacity, value, size) }
}

/// Finds the two functions above by name.
#[unsafe(export_name = "clGetExtensionFunctionAddress")]
extern "C" fn function_address(name: abi::Text) -> *mut c_void {
    platform::function_address(name)
}
