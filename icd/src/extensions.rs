//! The extensions of the platform and of each device, and their entry points.

use std::ffi::c_void;

use ochre_compiler::support::{self, LANGUAGE, Version};
use ochre_runtime::DeviceProperties;

use crate::{
    command_buffer, il, launch, opengl, queue, sharing, sub_group, svm, tool, transfer, usm, variable,
};

type Extension = (&'static str, Version);

/// The extensions for memory that has a pointer or is shared.
const OF_MEMORY: [Extension; 9] = [
    ("cl_intel_unified_shared_memory", (1, 1, 0)),
    ("cl_intel_global_variable_access", (1, 0, 0)),
    ("cl_ext_buffer_device_address", (1, 0, 2)),
    ("cl_khr_semaphore", (1, 0, 0)),
    ("cl_khr_external_semaphore", (1, 0, 1)),
    ("cl_khr_external_semaphore_opaque_fd", (1, 0, 0)),
    ("cl_khr_external_memory", (1, 0, 1)),
    ("cl_khr_external_memory_opaque_fd", (1, 0, 0)),
    ("cl_ochre_export_memory", (1, 0, 0)),
];

/// The extensions of the API that every device has.
fn of_api() -> impl Iterator<Item = Extension> {
    let own = [
        "cl_khr_icd",
        "cl_khr_image2d_from_buffer",
        "cl_khr_gl_sharing",
        "cl_khr_gl_event",
        "cl_khr_device_uuid",
        "cl_khr_create_command_queue",
        "cl_khr_suggested_local_work_size",
        "cl_ext_cxx_for_opencl",
        "cl_khr_priority_hints",
        "cl_amd_copy_buffer_p2p",
    ];
    own.into_iter()
        .map(|name| (name, (1, 0, 0)))
        .chain(il::EXTENSIONS)
        .chain(command_buffer::EXTENSIONS)
        .chain(OF_MEMORY)
}

/// Those that every device has.
pub fn of_platform() -> impl Iterator<Item = Extension> {
    LANGUAGE.extensions.iter().copied().chain(of_api())
}

/// All of one device's. The names that programs look for most come first, since some read only 1,024 bytes.
pub fn of_device(properties: &DeviceProperties) -> impl Iterator<Item = Extension> {
    let pci = properties.pci_address.map(|_| ("cl_khr_pci_bus_info", (1, 0, 0)));
    let dma_buf =
        sharing::imports_dma_buf(properties).then_some(("cl_khr_external_memory_dma_buf", (1, 0, 0)));
    pci.into_iter()
        .chain(support::extensions(properties.target.architecture()))
        .chain(of_api())
        .chain(dma_buf)
}

/// The entry point with this name, if it is an extension's.
pub fn function(name: &[u8]) -> Option<*mut c_void> {
    Some(match name {
        b"clCreateCommandQueueWithPropertiesKHR" => queue::create_with_properties as _,
        b"clCreateProgramWithILKHR" => il::create_program as _,
        b"clGetKernelSubGroupInfoKHR" => sub_group::get_info as _,
        b"clGetKernelSuggestedLocalWorkSizeKHR" => launch::suggest_group as _,
        b"clEnqueueCopyBufferP2PAMD" => transfer::copy_between_contexts as _,
        b"clGetToolsOCHRE" => tool::interface as _,
        b"clSetKernelArgDevicePointerEXT" => svm::set_device_address as _,
        b"clEnqueueReadGlobalVariableINTEL" => variable::read as _,
        b"clEnqueueWriteGlobalVariableINTEL" => variable::write as _,
        _ => {
            return [command_buffer::function, usm::function, sharing::function, opengl::function]
                .iter()
                .find_map(|find| find(name));
        }
    })
}
