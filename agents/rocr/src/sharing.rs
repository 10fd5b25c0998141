//! Video memory that other processes or APIs use too. Its descriptors are dma-bufs.

use std::ffi::c_void;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr;

use ochre_agent::{
    Address, DevicePtr, Error, ErrorKind, Exportable, ForeignAllocation, HostPtr, Imported, Memory, Result,
};
use ochre_hsa_sys::*;

use crate::driver::{Driver, call, check};
use crate::gpu::Gpu;
use crate::memory::{Allocation, pointer_info};
use crate::topology::gpu_uuid;

/// ROCr cuts smaller allocations from blocks of this size, and a dma-buf would expose the whole block.
const BLOCK: usize = 2 << 20;

/// A dma-buf that is mapped for one GPU.
struct Mapping {
    driver: &'static Driver,
    address: u64,
}

pub(crate) fn allocate(gpu: &Gpu, len: usize) -> Result<Exportable> {
    let (hsa, len) = (gpu.driver.enter()?, len.next_multiple_of(BLOCK));
    let Some(export) = hsa.hsa_amd_portable_export_dmabuf.filter(|_| !gpu.node.is_apu) else {
        return Err(Error::new(
            ErrorKind::Refused,
            "video memory is exported only from a card, by ROCm 5.6 or later",
        ));
    };
    let memory = Allocation::on_device(gpu.driver, gpu.node.agent, gpu.node.device_pool, len)?;
    let (mut raw, mut offset) = (-1, 0);
    // SAFETY: the range is the allocation's. On success, the descriptor is new and the caller's to close.
    let descriptor = unsafe {
        let status = export(memory.address().0 as *const c_void, len, &mut raw, &mut offset);
        check(&hsa, "hsa_amd_portable_export_dmabuf", status)?;
        OwnedFd::from_raw_fd(raw)
    };
    if offset != 0 {
        return Err(Error::new(ErrorKind::Refused, "the dma-buf begins before the allocation"));
    }
    Ok(Exportable { memory: Box::new(memory), descriptor })
}

pub(crate) fn import(gpu: &Gpu, descriptor: BorrowedFd<'_>, len: usize) -> Result<Imported> {
    let hsa = gpu.driver.enter()?;
    let (mut agent, raw, mut size, mut start) = (gpu.node.agent, descriptor.as_raw_fd(), 0, ptr::null_mut());
    // SAFETY: the pointers are to live variables, and the last two results are optional.
    unsafe {
        call!(hsa.hsa_amd_interop_map_buffer(
            1,
            &mut agent,
            raw,
            0,
            &mut size,
            &mut start,
            ptr::null_mut(),
            ptr::null_mut()
        ))
    }?;
    let memory = Box::new(Mapping { driver: gpu.driver, address: start as u64 });
    if size < len {
        return Err(Error::new(ErrorKind::Refused, format!("the dma-buf has only {size} bytes")));
    }
    Ok(Imported { owner: gpu_uuid(&hsa, pointer_info(&hsa, start.addr())?.owner), memory })
}

pub(crate) fn find_allocation(driver: &Driver, pointer: HostPtr) -> Option<ForeignAllocation> {
    let hsa = driver.enter().ok()?;
    let info = pointer_info(&hsa, pointer.addr()).ok()?;
    if matches!(info.kind, HSA_EXT_POINTER_TYPE_UNKNOWN | HSA_EXT_POINTER_TYPE_LOCKED) {
        return None;
    }
    Some(ForeignAllocation {
        range: DevicePtr(info.agent_base as u64).range(info.bytes),
        owner: gpu_uuid(&hsa, info.owner)?,
    })
}

// SAFETY: the dma-buf stays mapped until this is dropped.
unsafe impl Memory for Mapping {
    fn address(&self) -> DevicePtr {
        DevicePtr(self.address)
    }

    fn host(&self) -> *mut u8 {
        ptr::null_mut()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if let Ok(hsa) = self.driver.enter() {
            // SAFETY: ROCr mapped this address, and the core has seen its last user complete.
            unsafe { (hsa.hsa_amd_interop_unmap_buffer)(self.address as *mut c_void) };
        }
    }
}
