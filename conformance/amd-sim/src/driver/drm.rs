//! The functions of libdrm that ROCr calls.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};

use ochre_os::Mutex;

use super::{file, topology};
use crate::setup::SETUP;

/// The index of the GPU for which each descriptor was last opened.
static RENDER_NODES: Mutex<BTreeMap<c_int, usize>> = Mutex::new(BTreeMap::new());

#[unsafe(export_name = "drmOpenRender")]
pub extern "C" fn open_render_node(minor: c_int) -> c_int {
    let fd = file::open();
    RENDER_NODES.lock().insert(fd, minor as usize - topology::FIRST_RENDER_MINOR);
    fd
}

/// A device's handle is its GPU's index plus 1.
#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_initialize(fd: c_int, _: *mut u32, _: *mut u32, device: &mut usize) -> c_int {
    *device = RENDER_NODES.lock()[&fd] + 1;
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_deinitialize(_device: usize) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(device: usize) -> c_int {
    open_render_node((device - 1 + topology::FIRST_RENDER_MINOR) as c_int)
}

/// The start of `amdgpu_gpu_info`, which is all that ROCr reads.
#[repr(C)]
struct GpuInfo {
    chip: [u32; 2],
    external_revision: u32,
    family: u32,
    flags: u64,
    rest: [u32; 26],
}

/// ROCr's library for image layouts needs a family and a revision that it knows.
#[unsafe(no_mangle)]
extern "C" fn amdgpu_query_gpu_info(device: usize, info: &mut GpuInfo) -> c_int {
    const APU: u64 = 1;
    let processor = &SETUP.gpus[device - 1];
    let (family, external_revision) = match processor.generation {
        ..10 => (141, 0x3c),
        10 => (143, 0x28),
        11 => (145, 0x01),
        _ => (152, 0x50),
    };
    let flags = if processor.is_apu() { APU } else { 0 };
    *info = GpuInfo { chip: [0; 2], external_revision, family, flags, rest: [0; _] };
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_device: usize) -> *const c_char {
    c"Simulated AMD GPU".as_ptr()
}
