//! Device memory from the driver's virtual memory management.

use ochre_agent::Result;

use crate::context::Current;
use crate::device::Device;
use crate::driver::{
    CU_MEM_ALLOC_GRANULARITY_MINIMUM, CUdevice, CUdeviceptr, Handle, MemAccessDesc, MemAllocationProp, call,
};

/// A reserved range of addresses, with device memory of its own behind it. It does not unmap itself.
#[derive(Clone, Copy)]
pub(crate) struct Mapping {
    pub address: CUdeviceptr,
    pub len: usize,
}

/// A reference to device memory that has no address of its own.
pub(crate) struct Pages<'a> {
    pub cuda: &'a Current<'a>,
    pub handle: Handle,
}

impl<'a> Pages<'a> {
    /// Allocates `len` bytes, a multiple of the granularity.
    pub fn new(cuda: &'a Current<'a>, len: usize, properties: MemAllocationProp) -> Result<Self> {
        // SAFETY: both pointers are valid.
        Ok(Self { cuda, handle: unsafe { call!(cuda, cuMemCreate(out, len, &properties, 0)) }? })
    }
}

impl Drop for Pages<'_> {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference. Mappings and descriptors have their own.
        unsafe { (self.cuda.cuMemRelease)(self.handle) };
    }
}

impl Mapping {
    /// The size of which every mapping is a multiple, usually 2 MiB.
    pub fn granularity(device: &Device) -> Result<usize> {
        let properties = MemAllocationProp::on(device.handle);
        // SAFETY: both pointers are valid.
        unsafe {
            call!(
                device.driver,
                cuMemGetAllocationGranularity(out, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM)
            )
        }
    }

    /// Maps `len` bytes, a multiple of the granularity, for the current context's GPU.
    pub fn new(cuda: &Current<'_>, len: usize) -> Result<Self> {
        Self::of(cuda, &Pages::new(cuda, len, MemAllocationProp::on(cuda.device().handle))?, len)
    }

    /// Maps all the `len` bytes of some pages, and keeps those.
    pub fn of(cuda: &Current<'_>, pages: &Pages<'_>, len: usize) -> Result<Self> {
        // SAFETY: the driver chooses the address.
        let address = unsafe { call!(cuda, cuMemAddressReserve(out, len, 0, 0, 0)) }?;
        let mapping = Self { address, len };
        // SAFETY: the range is reserved and empty.
        if let Err(error) = unsafe { call!(cuda, cuMemMap(address, len, 0, pages.handle, 0)) } {
            // SAFETY: nothing is mapped in the range, and nobody else knows of it.
            unsafe { (cuda.cuMemAddressFree)(address, len) };
            return Err(error);
        }
        if let Err(error) = mapping.allow(cuda, cuda.device().handle) {
            // SAFETY: nobody else knows of the range.
            unsafe { mapping.unmap(cuda) };
            return Err(error);
        }
        Ok(mapping)
    }

    /// Lets a GPU read and write the memory.
    pub fn allow(&self, cuda: &Current<'_>, device: CUdevice) -> Result<()> {
        // SAFETY: the driver checks the range, and one description is passed.
        unsafe { call!(cuda, cuMemSetAccess(self.address, self.len, &MemAccessDesc::read_write(device), 1)) }
    }

    /// Gives the memory and the addresses back to the driver.
    ///
    /// # Safety
    /// The device is done with the range, and no copy of this value is used again.
    pub unsafe fn unmap(self, cuda: &Current<'_>) {
        // SAFETY: the caller's promise.
        unsafe {
            (cuda.cuMemUnmap)(self.address, self.len);
            (cuda.cuMemAddressFree)(self.address, self.len);
        }
    }
}
