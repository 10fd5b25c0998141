//! Devices and contexts.

use std::env;
use std::ffi::{c_char, c_int, c_uint};

use crate::Gpu;
use crate::call::{CAPTURE_MODE, CONTEXT_STACK, Scope, VISIBLE, code, current_context};
use crate::state::{ComputeMode, Handle, Variant};

const LIMIT_STACK_SIZE: c_int = 0;

fn add_gpus_from_environment() {
    for word in env::var("CUDA_SIM_GPUS").unwrap_or_default().split_terminator(',') {
        Gpu::new(match word {
            "default" => ComputeMode::Default,
            "exclusive" => ComputeMode::Exclusive,
            "taken" => ComputeMode::Taken,
            "prohibited" => ComputeMode::Prohibited,
            _ => panic!("{word} is not a compute mode"),
        });
    }
}

/// The `CUdevice_attribute`s of an H100.
fn attribute(name: c_int, mode: ComputeMode, variant: Variant) -> Option<c_int> {
    Some(match name {
        1..=3 => 1024,   // threads in a block, and in its x and y
        4 => 64,         // in its z
        5 => c_int::MAX, // blocks in a grid's x
        6 | 7 => 65535,  // in its y and z
        8 => 48 << 10,   // shared memory
        10 => 32,        // warp size
        12 => 65536,     // registers in a block
        13 => 1_980_000, // clock rate
        16 => 132,       // multiprocessors
        17 | 18 => 0,    // a time limit on kernels, and memory shared with the host
        33 => 0x17,      // PCI bus
        34 => 2,         // PCI device
        50 => 1,         // PCI domain
        40 => 3,         // copy engines
        97 => 227 << 10, // shared memory, for a kernel that asks for it
        32 => 1,         // ECC
        38 => 50 << 20,  // L2 cache
        75 => 9,         // major compute capability
        76 => 0,         // minor
        // Concurrent access to managed memory, and 64-bit stream memory operations.
        89 => (variant != Variant::UnderWindows).into(),
        122 => (variant != Variant::WithoutMemoryOperations).into(),
        20 => match mode {
            ComputeMode::Default => 0,
            ComputeMode::Prohibited => 2,
            ComputeMode::Exclusive | ComputeMode::Taken => 3,
        },
        _ => return None,
    })
}

functions! {
    fn cuInit(_flags: c_uint) => {
        if VISIBLE.with_borrow(Vec::is_empty) {
            add_gpus_from_environment();
        }
    }

    fn cuDriverGetVersion(version: &mut c_int) => {
        *version = 12040;
    }

    fn cuGetErrorName(error: c_int, name: &mut *const c_char) => {
        *name = match error {
            code::DEVICE_UNAVAILABLE => c"CUDA_ERROR_DEVICE_UNAVAILABLE".as_ptr(),
            code::ILLEGAL_ADDRESS => c"CUDA_ERROR_ILLEGAL_ADDRESS".as_ptr(),
            _ => return code::INVALID_VALUE,
        };
    }

    fn cuThreadExchangeStreamCaptureMode(mode: &mut c_int) => {
        *mode = CAPTURE_MODE.replace(*mode);
    }

    fn cuDeviceGetCount(count: &mut c_int) => {
        *count = VISIBLE.with_borrow(Vec::len) as c_int;
    }

    fn cuDeviceGet(device: &mut c_int, ordinal: c_int) => {
        *device = VISIBLE.with_borrow(|visible| visible[ordinal as usize]) as c_int;
    }

    fn cuDeviceGetName(name: *mut u8, room: c_int, device: c_int) in Scope::Query(device), with _ => {
        let text = format!("Simulated NVIDIA GPU {device}\0");
        // SAFETY: the caller gives `room` bytes.
        unsafe { name.copy_from(text.as_ptr(), text.len().min(room as usize)) };
    }

    fn cuDeviceGetUuid_v2(uuid: &mut [u8; 16], device: c_int) in Scope::Query(device), with _ => {
        *uuid = (device as u128 + 1).to_le_bytes();
    }

    fn cuDeviceTotalMem_v2(bytes: &mut usize, device: c_int) in Scope::Query(device), with gpu => {
        *bytes = gpu.capacity;
    }

    fn cuDeviceGetAttribute(value: &mut c_int, name: c_int, device: c_int)
        in Scope::Query(device), with gpu =>
    {
        *value = attribute(name, gpu.mode, gpu.variant).ok_or(code::INVALID_VALUE)?;
    }

    fn cuDeviceCanAccessPeer(can: &mut c_int, device: c_int, _peer: c_int)
        in Scope::Query(device), with _ =>
    {
        *can = 0;
    }

    fn cuDevicePrimaryCtxRetain(context: &mut Handle, device: c_int) in Scope::Device(device), with gpu => {
        *context = gpu.retain_primary()?;
    }

    fn cuDevicePrimaryCtxRelease_v2(device: c_int) in Scope::Device(device), with gpu => {
        gpu.release_primary()?;
    }

    fn cuCtxCreate_v2(context: &mut Handle, _flags: c_uint, device: c_int)
        in Scope::Device(device), with gpu =>
    {
        *context = gpu.create_context()?;
        CONTEXT_STACK.with_borrow_mut(|stack| stack.push(*context));
    }

    fn cuCtxDestroy_v2(context: Handle) in Scope::Context(context), with gpu => {
        gpu.destroy_context(context)?;
    }

    fn cuCtxPushCurrent_v2(context: Handle) in Scope::Context(context), with _ => {
        CONTEXT_STACK.with_borrow_mut(|stack| stack.push(context));
    }

    fn cuCtxPopCurrent_v2(context: &mut Handle) => {
        *context = CONTEXT_STACK.with_borrow_mut(Vec::pop).expect("a current context");
    }

    fn cuCtxGetLimit(value: &mut usize, limit: c_int) in Scope::Current, with gpu => {
        assert_eq!(limit, LIMIT_STACK_SIZE);
        *value = gpu.contexts[&current_context()].stack_size;
    }

    fn cuCtxSetLimit(limit: c_int, value: usize) in Scope::Current, with gpu => {
        assert_eq!(limit, LIMIT_STACK_SIZE);
        gpu.wait_for_context()?;
        gpu.contexts.get_mut(&current_context()).unwrap().stack_size = value;
    }
}
