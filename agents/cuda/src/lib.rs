//! The agent for NVIDIA GPUs, over the CUDA driver API. It needs no toolkit.
//!
//! A `Device` lasts as long as the process. Opening it makes an agent over a `Context`, which every
//! stream, allocation, module and signal keeps alive, and which is destroyed after the last of them.
//!
//! The tests are in `conformance/cuda-sim`, and run over a stand-in for the driver.

mod agent;
mod backlog;
mod burst;
mod chain;
mod clock;
mod context;
mod deferred;
mod device;
mod device_memory;
mod driver;
mod graph;
mod graphics;
mod host_memory;
mod jit;
mod launch;
mod mapping;
mod module;
mod release;
mod resources;
mod shadowed;
mod sharing;
mod signal;
mod stack_limit;
mod stream;
mod texture;

use std::error::Error as _;
use std::ffi::c_void;
use std::sync::Arc;

use libloading::Library;
use ochre_agent::{Error, ErrorKind, PhysicalDevice, Result};
use ochre_os as os;

use crate::agent::CudaDevice;
use crate::device::Device;
use crate::driver::{Driver, call};

/// The GPUs that the driver shows. Without a driver there are none, and the log says why.
pub fn discover() -> Vec<Arc<dyn PhysicalDevice>> {
    discover_installed().unwrap_or_else(|error| {
        tracing::info!("no NVIDIA GPU: {error}");
        Vec::new()
    })
}

fn discover_installed() -> Result<Vec<Arc<dyn PhysicalDevice>>> {
    let unusable = |error: libloading::Error| {
        let reason = error.source().unwrap_or(&error);
        Error::new(ErrorKind::Refused, format!("cannot load the driver: {reason}"))
    };
    // SAFETY: this is NVIDIA's driver, and it is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(Library::new("libcuda.so.1").map_err(unusable)?));
        discover_with(|name| Ok(*library.get(name).map_err(unusable)?), os::now)
    }
}

/// The GPUs of any driver. `now` is the clock, in nanoseconds, by which bursts of launches are detected.
///
/// # Safety
/// `find` gives the address of a function that behaves as `cuda.h` says of that name, and stays loaded.
pub unsafe fn discover_with(
    find: impl Fn(&str) -> Result<*const c_void>,
    now: fn() -> u64,
) -> Result<Vec<Arc<dyn PhysicalDevice>>> {
    // SAFETY: the caller's promise.
    let driver: &Driver = Box::leak(Box::new(unsafe { Driver::new(find) }?));
    // SAFETY: these calls need nothing but a valid pointer.
    let count = unsafe {
        call!(driver, cuInit(0))?;
        call!(driver, cuDeviceGetCount(out))?
    };
    let mut found: Vec<Arc<dyn PhysicalDevice>> = Vec::new();
    for ordinal in 0..count {
        match Device::new(driver, ordinal, now) {
            Ok(device) => found.push(Arc::new(CudaDevice::new(device))),
            Err(error) => tracing::info!("NVIDIA GPU {ordinal} is left out: {error}"),
        }
    }
    Ok(found)
}
