//! Allocations from ROCr's pools, and locked host memory.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use ochre_agent::{Agent, DevicePtr, Error, ErrorKind, Memory, Result};
use ochre_hsa_sys::*;
use ochre_os::Mutex;

use crate::budget::Reservation;
use crate::downcast;
use crate::driver::{Driver, call};
use crate::gpu::Gpu;

/// Memory from a pool. It has one address, for the host and for every GPU that may use it.
pub(crate) struct Allocation {
    driver: &'static Driver,
    address: u64,
    /// Whether the host can touch it.
    on_host: bool,
    /// The GPUs with access. ROCr replaces this list rather than adding to it.
    users: Mutex<Vec<hsa_agent_t>>,
    reservation: Option<Reservation>,
}

impl Allocation {
    pub fn on_device(
        driver: &'static Driver,
        owner: hsa_agent_t,
        pool: hsa_amd_memory_pool_t,
        len: usize,
    ) -> Result<Self> {
        let address = allocate(driver, pool, len)?;
        Ok(Self { driver, address, on_host: false, users: Mutex::new(vec![owner]), reservation: None })
    }

    pub fn on_host(
        driver: &'static Driver,
        user: hsa_agent_t,
        pool: hsa_amd_memory_pool_t,
        len: usize,
    ) -> Result<Self> {
        let memory = Self {
            driver,
            address: allocate(driver, pool, len)?,
            on_host: true,
            users: Mutex::default(),
            reservation: None,
        };
        memory.allow_access(user)?;
        Ok(memory)
    }

    /// Keeps the reservation until the memory is freed.
    pub fn keeping(mut self, reservation: Option<Reservation>) -> Self {
        self.reservation = reservation;
        self
    }

    /// Lets the host write this video memory, which needs a large BAR.
    pub fn mapped_on(mut self, host: hsa_agent_t) -> Result<Self> {
        self.allow_access(host)?;
        self.on_host = true;
        Ok(self)
    }

    fn allow_access(&self, user: hsa_agent_t) -> Result<()> {
        let mut users = self.users.lock();
        if !users.contains(&user) {
            let hsa = self.driver.enter()?;
            let all = [&users[..], &[user]].concat();
            let start = self.address as *const c_void;
            // SAFETY: `start` is a live allocation, and the list has the stated length.
            unsafe {
                call!(hsa.hsa_amd_agents_allow_access(all.len() as u32, all.as_ptr(), ptr::null(), start))
            }?;
            *users = all;
        }
        Ok(())
    }
}

fn allocate(driver: &Driver, pool: hsa_amd_memory_pool_t, len: usize) -> Result<u64> {
    let hsa = driver.enter()?;
    let mut start = ptr::null_mut();
    // SAFETY: the pool is one that ROCr listed, and `start` is writable.
    unsafe { call!(hsa.hsa_amd_memory_pool_allocate(pool, len.max(1), 0, &mut start)) }?;
    Ok(start as u64)
}

// SAFETY: the allocation goes back to ROCr only when this is dropped.
unsafe impl Memory for Allocation {
    fn address(&self) -> DevicePtr {
        DevicePtr(self.address)
    }

    fn host(&self) -> *mut u8 {
        if self.on_host { self.address as *mut u8 } else { ptr::null_mut() }
    }

    fn share_with(&self, reader: &dyn Agent) -> Result<()> {
        self.allow_access(downcast::<Gpu>(reader)?.node.agent)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Ok(hsa) = self.driver.enter() {
            // SAFETY: ROCr allocated this address, and the core has seen its last user complete.
            unsafe { (hsa.hsa_amd_memory_pool_free)(self.address as *mut c_void) };
        }
    }
}

/// Pages of the application's memory, locked for one GPU.
///
/// ROCr identifies a lock by its start address alone, and rounds the range out to whole pages. To keep locks of the
/// same pages apart, each GPU starts its lock at a different offset into the first page. None uses offset 0, which
/// another user of ROCr is likely to lock.
pub(crate) struct Pin {
    driver: &'static Driver,
    host: usize,
    lock_offset: usize,
    address: u64,
}

impl Pin {
    /// # Safety
    /// The pages stay mapped while the GPU touches them.
    pub unsafe fn new(gpu: &Gpu, pages: Range<usize>) -> Result<Self> {
        let hsa = gpu.driver.enter()?;
        // ROCr 5.2 accepts a lock on its own memory, and the unlock then unmaps that memory from the GPU.
        if is_rocr_allocation(&hsa, pages.start)? {
            return Err(Error::new(ErrorKind::Refused, "the memory is one of ROCr's allocations"));
        }
        let lock_offset = gpu.node.index + 1;
        let named = pages.start + lock_offset..pages.end;
        let (mut agent, mut address) = (gpu.node.agent, ptr::null_mut());
        // SAFETY: the caller keeps the pages mapped, and the other pointers are to live variables.
        unsafe {
            call!(hsa.hsa_amd_memory_lock(
                named.start as *mut c_void,
                named.len(),
                &mut agent,
                1,
                &mut address
            ))
        }?;
        Ok(Self {
            driver: gpu.driver,
            host: pages.start,
            lock_offset,
            address: address as u64 - lock_offset as u64,
        })
    }
}

fn is_rocr_allocation(hsa: &Hsa, byte: usize) -> Result<bool> {
    Ok(!matches!(pointer_info(hsa, byte)?.kind, HSA_EXT_POINTER_TYPE_UNKNOWN | HSA_EXT_POINTER_TYPE_LOCKED))
}

/// What ROCr knows of the memory at an address.
pub(crate) fn pointer_info(hsa: &Hsa, byte: usize) -> Result<hsa_amd_pointer_info_t> {
    let mut info =
        hsa_amd_pointer_info_t { size: size_of::<hsa_amd_pointer_info_t>() as u32, ..Default::default() };
    // SAFETY: `info` states its own size, and the list of users is optional.
    unsafe {
        call!(hsa.hsa_amd_pointer_info(
            byte as *const c_void,
            &mut info,
            None,
            ptr::null_mut(),
            ptr::null_mut()
        ))
    }?;
    Ok(info)
}

// SAFETY: the pages stay locked until this is dropped, and the caller of `Agent::pin` keeps them mapped.
unsafe impl Memory for Pin {
    fn address(&self) -> DevicePtr {
        DevicePtr(self.address)
    }

    fn host(&self) -> *mut u8 {
        self.host as *mut u8
    }

    fn share_with(&self, _reader: &dyn Agent) -> Result<()> {
        Err(Error::new(ErrorKind::Refused, "a pin serves one GPU"))
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        if let Ok(hsa) = self.driver.enter() {
            // SAFETY: `new` locked this byte, and the core has seen its last user complete.
            unsafe { (hsa.hsa_amd_memory_unlock)((self.host + self.lock_offset) as *mut c_void) };
        }
    }
}
