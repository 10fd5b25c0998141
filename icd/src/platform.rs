//! The platform, and the ways to find it and its devices.

use std::ffi::c_void;
use std::ptr;
use std::sync::{LazyLock, OnceLock};

use ochre_runtime::process;
use opencl_sys::*;

use crate::abi::{Out, Text, list_handles};
use crate::device::Device;
use crate::error::{Result, entry, require};
use crate::info::{self, InfoOut};
use crate::object::{Handle, Kind, Object, Ref};
use crate::{command_buffer, extensions, sharing, tool, vendor};

pub const NAME: &str = "Ochre";
pub const PROFILE: &str = "FULL_PROFILE";
pub const VERSION: &str = concat!("OpenCL 3.1 Ochre ", env!("CARGO_PKG_VERSION"));
pub const NUMERIC_VERSION: cl_version = make_version(3, 1, 0);

pub static PLATFORM: LazyLock<Ref<Platform>> = LazyLock::new(|| {
    process::start();
    for path in &process::settings().tools {
        tool::load(path);
    }
    Object::new(Platform { devices: OnceLock::new() })
});

pub struct Platform {
    /// The devices' handles. They are made on first use, so a program that only lists platforms opens
    /// no driver.
    devices: OnceLock<Vec<Ref<Device>>>,
}

impl Kind for Platform {
    const NAME: &str = "cl_platform_id";
    const INVALID: cl_int = CL_INVALID_PLATFORM;
    const SURVIVES_FORK: bool = true;
}

impl Platform {
    /// The devices that a `cl_device_type` selects, of which there must be at least one.
    pub fn devices_of_type(&self, types: cl_device_type) -> Result<Vec<Ref<Device>>> {
        const KNOWN: cl_device_type = CL_DEVICE_TYPE_DEFAULT
            | CL_DEVICE_TYPE_CPU
            | CL_DEVICE_TYPE_GPU
            | CL_DEVICE_TYPE_ACCELERATOR
            | CL_DEVICE_TYPE_CUSTOM;
        // OpenCV keeps CL_DEVICE_TYPE_ALL in an `int`, and so passes it with its sign extended.
        let valid =
            matches!(types, CL_DEVICE_TYPE_ALL | cl_device_type::MAX) || (types != 0 && types & !KNOWN == 0);
        require!(valid, CL_INVALID_DEVICE_TYPE, "{types:#x} is not a device type");
        let all = self.devices.get_or_init(|| process::devices().iter().map(Device::new).collect());
        let wants_default = types & CL_DEVICE_TYPE_DEFAULT != 0;
        // The default device is the first one that is available.
        let default = all.iter().position(|device| device.is_available());
        let mut chosen = Vec::new();
        for (index, device) in all.iter().enumerate() {
            if types & device.kind() != 0 || (wants_default && default == Some(index)) {
                chosen.push(device.clone());
            }
        }
        require!(!chosen.is_empty(), CL_DEVICE_NOT_FOUND, "there is no device of type {types:#x}");
        Ok(chosen)
    }
}

/// Checks the platform of a call in which null also means Ochre.
fn check(platform: &Handle<Platform>) -> Result<()> {
    if platform.is_null() { Ok(()) } else { platform.get().map(drop) }
}

pub unsafe extern "C" fn ids(
    capacity: cl_uint,
    platforms: *mut cl_platform_id,
    count: Out<cl_uint>,
) -> cl_int {
    // SAFETY: the application gives an array of `capacity` items at `platforms`.
    entry("clGetPlatformIDs", || unsafe { list_handles(&[PLATFORM.handle()], capacity, platforms, count) })
}

pub unsafe extern "C" fn device_ids(
    platform: Handle<Platform>,
    types: cl_device_type,
    capacity: cl_uint,
    devices: *mut cl_device_id,
    count: Out<cl_uint>,
) -> cl_int {
    entry("clGetDeviceIDs", || {
        check(&platform)?;
        let found = PLATFORM.devices_of_type(types);
        if found.is_err() {
            count.set(0);
        }
        let handles: Vec<_> = found?.iter().map(|device| device.handle()).collect();
        // SAFETY: the application gives an array of `capacity` items at `devices`.
        unsafe { list_handles(&handles, capacity, devices, count) }
    })
}

pub unsafe extern "C" fn get_info(
    platform: Handle<Platform>,
    name: cl_platform_info,
    capacity: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application gives `capacity` bytes at `value`.
    let out = unsafe { InfoOut::new(capacity, value, size) };
    entry("clGetPlatformInfo", || {
        check(&platform)?;
        match name {
            CL_PLATFORM_PROFILE => out.text(PROFILE),
            CL_PLATFORM_VERSION => out.text(VERSION),
            CL_PLATFORM_NUMERIC_VERSION => out.put::<cl_version>(NUMERIC_VERSION),
            CL_PLATFORM_NAME => out.text(vendor::platform_names().platform),
            CL_PLATFORM_VENDOR => out.text(vendor::platform_names().vendor),
            CL_PLATFORM_EXTENSIONS => out.names(extensions::of_platform()),
            CL_PLATFORM_EXTENSIONS_WITH_VERSION => out.names_with_versions(extensions::of_platform()),
            CL_PLATFORM_HOST_TIMER_RESOLUTION => out.put::<cl_ulong>(1),
            CL_PLATFORM_ICD_SUFFIX_KHR => out.text("OCHRE"),
            CL_PLATFORM_COMMAND_BUFFER_CAPABILITIES_KHR => {
                out.put::<cl_bitfield>(command_buffer::PLATFORM_CAPABILITIES)
            }
            _ if sharing::PLATFORM_QUERIES.contains(&name) => sharing::info(None, name, out),
            _ => info::unknown(name),
        }
    })
}

pub extern "C" fn function_address(name: Text) -> *mut c_void {
    match name.bytes() {
        Some(b"clIcdGetPlatformIDsKHR") => ids as *mut c_void,
        Some(b"clGetPlatformInfo") => get_info as *mut c_void,
        Some(b"clGetExtensionFunctionAddress") => function_address as *mut c_void,
        name => name.and_then(extensions::function).unwrap_or(ptr::null_mut()),
    }
}

pub extern "C" fn function_address_for(platform: Handle<Platform>, name: Text) -> *mut c_void {
    if platform.get().is_ok() { function_address(name) } else { ptr::null_mut() }
}

/// Unloading is only a hint, and `ochre-cc` takes none of the application's memory.
pub extern "C" fn unload_platform_compiler(platform: Handle<Platform>) -> cl_int {
    entry("clUnloadPlatformCompiler", || platform.get().map(drop))
}

pub extern "C" fn unload_compiler() -> cl_int {
    CL_SUCCESS
}
