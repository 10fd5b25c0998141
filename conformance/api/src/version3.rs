//! What OpenCL 3.0 and 3.1 add to `cl-sys`, which ends before them.

use std::ffi::c_void;

use cl_sys::*;

pub const CL_PLATFORM_NUMERIC_VERSION: cl_uint = 0x0906;
pub const CL_PLATFORM_EXTENSIONS_WITH_VERSION: cl_uint = 0x0907;
pub const CL_DEVICE_EXTENSIONS_WITH_VERSION: cl_uint = 0x1060;
pub const CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT: cl_uint = 0x1065;
pub const CL_DEVICE_UUID: cl_uint = 0x106a;
pub const CL_DRIVER_UUID: cl_uint = 0x106b;
pub const CL_DEVICE_LUID_VALID: cl_uint = 0x106c;
pub const CL_DEVICE_OPENCL_C_FEATURES: cl_uint = 0x106f;
pub const CL_DEVICE_PIPE_SUPPORT: cl_uint = 0x1071;
pub const CL_QUEUE_PROPERTIES_ARRAY: cl_uint = 0x1098;
pub const CL_MEM_PROPERTIES: cl_uint = 0x110a;
pub const CL_SAMPLER_PROPERTIES: cl_uint = 0x1158;

unsafe extern "system" {
    pub fn clCreateImageWithProperties(
        context: cl_context,
        properties: *const u64,
        flags: cl_mem_flags,
        format: *const cl_image_format,
        description: *const cl_image_desc,
        host: *mut c_void,
        code: *mut cl_int,
    ) -> cl_mem;
    pub fn clCreateBufferWithProperties(
        context: cl_context,
        properties: *const u64,
        flags: cl_mem_flags,
        size: usize,
        host: *mut c_void,
        code: *mut cl_int,
    ) -> cl_mem;

    pub fn clSetContextDestructorCallback(
        context: cl_context,
        callback: Option<extern "C" fn(cl_context, *mut c_void)>,
        data: *mut c_void,
    ) -> cl_int;
}

/// The names in a list of `cl_name_version`.
pub fn versioned_names(list: &[u8]) -> Vec<String> {
    let name =
        |item: &[u8]| std::ffi::CStr::from_bytes_until_nul(&item[4..]).unwrap().to_str().unwrap().into();
    list.chunks(68).map(name).collect()
}
