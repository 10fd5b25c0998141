//! The extensions of the platform and of each device, and their entry points.

use std::ffi::c_void;

use ochre_compiler::support::{self, LANGUAGE, Version};
use ochre_runtime::DeviceProperties;

use crate::{command_buffer, il, launch, queue, sub_group, tool};

type Extension = (&'static str, Version);

/// The extensions of the API that every device has.
fn of_api() -> impl Iterator<Item = Extension> {
    let own = [
        "cl_khr_icd",
        "cl_khr_image2d_from_buffer",
        "cl_khr_device_uuid",
        "cl_khr_create_command_queue",
        "cl_khr_suggested_local_work_size",
        "cl_ext_cxx_for_opencl",
    ];
    own.into_iter().map(|name| (name, (1, 0, 0))).chain(il::EXTENSIONS).chain(command_buffer::EXTENSIONS)
}

/// Those that every device has.
pub fn of_platform() -> impl Iterator<Item = Extension> {
    LANGUAGE.extensions.iter().copied().chain(of_api())
}

/// All of one device's. The names that programs look for most come first, since some read only 1,024 bytes.
pub fn of_device(properties: &DeviceProperties) -> impl Iterator<Item = Extension> {
    let pci = properties.pci_address.map(|_| ("cl_khr_pci_bus_info", (1, 0, 0)));
    pci.into_iter().chain(support::extensions(properties.target.architecture())).chain(of_api())
}

/// The entry point with this name, if it is an extension's.
pub fn function(name: &[u8]) -> Option<*mut c_void> {
    Some(match name {
        b"clCreateCommandQueueWithPropertiesKHR" => queue::create_with_properties as _,
        b"clCreateProgramWithILKHR" => il::create_program as _,
        b"clGetKernelSubGroupInfoKHR" => sub_group::get_info as _,
        b"clGetKernelSuggestedLocalWorkSizeKHR" => launch::suggest_group as _,
        b"clGetToolsOCHRE" => tool::interface as _,
        _ => return command_buffer::function(name),
    })
}
