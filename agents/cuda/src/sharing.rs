//! Device memory that other processes or APIs use too.
//!
//! The driver has two kinds of descriptor, and a call to import each. Those of its virtual memory management come from
//! Ochre or CUDA. The others come from Vulkan or OpenGL.

use std::ffi::c_int;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd};
use std::ptr;
use std::sync::Arc;

use ochre_agent::{
    Address, Agent, DevicePtr, Error, ErrorKind, Exportable, ForeignAllocation, HostPtr, Imported, Memory,
    Result, Uuid,
};

use crate::agent::device_of;
use crate::context::{Context, Current};
use crate::device::Device;
use crate::driver::*;
use crate::mapping::{Mapping, Pages};

const DESCRIPTOR: c_int = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

/// Memory that has a descriptor. It never goes to the cache of freed mappings, since others may still use it.
struct ExternalMemory {
    context: Arc<Context>,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Mapped(Mapping),
    Opaque { object: Handle, address: CUdeviceptr },
}

pub(crate) fn allocate(context: &Arc<Context>, len: usize) -> Result<Exportable> {
    let cuda = context.enter()?;
    let len = len.next_multiple_of(Mapping::granularity(cuda.device())?);
    let properties =
        MemAllocationProp { handle_types: DESCRIPTOR, ..MemAllocationProp::on(cuda.device().handle) };
    let (pages, mut raw) = (Pages::new(&cuda, len, properties)?, -1);
    // SAFETY: this kind of handle is an `int`. On success, the descriptor is new and the caller's to close.
    let descriptor = unsafe {
        call!(cuda, cuMemExportToShareableHandle((&raw mut raw).cast(), pages.handle, DESCRIPTOR, 0))?;
        libc::fcntl(raw, libc::F_SETFD, libc::FD_CLOEXEC);
        OwnedFd::from_raw_fd(raw)
    };
    let kind = Kind::Mapped(Mapping::of(&cuda, &pages, len)?);
    Ok(Exportable { memory: Box::new(ExternalMemory { context: context.clone(), kind }), descriptor })
}

pub(crate) fn import(context: &Arc<Context>, descriptor: BorrowedFd<'_>, len: usize) -> Result<Imported> {
    let cuda = context.enter()?;
    let (kind, owner) = import_pages(&cuda, descriptor, len).or_else(|first| {
        let second = |flags| import_graphics(&cuda, descriptor, len, flags);
        // Nothing tells whether Vulkan has dedicated the memory to one buffer.
        let kind = second(0).or_else(|_| second(CUDA_EXTERNAL_MEMORY_DEDICATED));
        let kind = kind.map_err(|error| Error::new(error.kind, format!("{first}, and {error}")))?;
        // The driver imports such memory only on its own GPU.
        Ok::<_, Error>((kind, Some(cuda.device().properties.uuid)))
    })?;
    Ok(Imported { memory: Box::new(ExternalMemory { context: context.clone(), kind }), owner })
}

fn import_pages(cuda: &Current<'_>, descriptor: BorrowedFd<'_>, len: usize) -> Result<(Kind, Option<Uuid>)> {
    let (raw, len) =
        (descriptor.as_raw_fd() as usize, len.next_multiple_of(Mapping::granularity(cuda.device())?));
    // SAFETY: the driver checks the descriptor, and leaves it open.
    let handle = unsafe { call!(cuda, cuMemImportFromShareableHandle(out, raw, DESCRIPTOR)) }?;
    let pages = Pages { cuda, handle };
    // SAFETY: the handle is live.
    let properties: MemAllocationProp =
        unsafe { call!(cuda, cuMemGetAllocationPropertiesFromHandle(out, pages.handle)) }?;
    let is_on_device = properties.location.kind == CU_MEM_LOCATION_TYPE_DEVICE;
    let owner = uuid(cuda, properties.location.id).filter(|_| is_on_device);
    Ok((Kind::Mapped(Mapping::of(cuda, &pages, len)?), owner))
}

fn import_graphics(cuda: &Current<'_>, descriptor: BorrowedFd<'_>, len: usize, flags: u32) -> Result<Kind> {
    let copy =
        descriptor.try_clone_to_owned().map_err(|error| Error::new(ErrorKind::Refused, error.to_string()))?;
    let (kind, size) = (CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, len as u64);
    let memory = ExternalMemoryDesc { kind, descriptor: copy.as_raw_fd(), size, flags, ..Default::default() };
    // SAFETY: the driver checks the descriptor and the size.
    let object = unsafe { call!(cuda, cuImportExternalMemory(out, &memory)) }?;
    // The driver has taken the descriptor.
    _ = copy.into_raw_fd();
    let whole = ExternalBufferDesc { size, ..Default::default() };
    // SAFETY: the object is new, and nothing is mapped from it if the mapping fails.
    unsafe {
        let mapped = call!(cuda, cuExternalMemoryGetMappedBuffer(out, object, &whole));
        if mapped.is_err() {
            (cuda.cuDestroyExternalMemory)(object);
        }
        Ok(Kind::Opaque { object, address: mapped? })
    }
}

pub(crate) fn find_allocation(device: &Device, pointer: HostPtr) -> Option<ForeignAllocation> {
    let _access = device.access().ok()?;
    let (mut kind, mut ordinal, mut start, mut len): (c_int, c_int, CUdeviceptr, usize) = Default::default();
    let names = [
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE,
    ];
    let places =
        [&raw mut kind as usize, &raw mut ordinal as usize, &raw mut start as usize, &raw mut len as usize];
    // SAFETY: each place has the type of its attribute. The call needs no context, and takes any pointer.
    unsafe {
        call!(
            device.driver,
            cuPointerGetAttributes(4, names.as_ptr(), places.as_ptr(), pointer.addr() as u64)
        )
    }
    .ok()?;
    if kind != CU_MEMORYTYPE_DEVICE {
        return None;
    }
    Some(ForeignAllocation { range: DevicePtr(start).range(len), owner: uuid(device.driver, ordinal)? })
}

fn uuid(driver: &Driver, ordinal: c_int) -> Option<Uuid> {
    // SAFETY: the driver checks the ordinal.
    unsafe {
        let device = call!(driver, cuDeviceGet(out, ordinal)).ok()?;
        call!(driver, cuDeviceGetUuid_v2(out, device)).ok()
    }
}

// SAFETY: the memory stays mapped until this is dropped.
unsafe impl Memory for ExternalMemory {
    fn address(&self) -> DevicePtr {
        match self.kind {
            Kind::Mapped(Mapping { address, .. }) | Kind::Opaque { address, .. } => DevicePtr(address),
        }
    }

    fn host(&self) -> *mut u8 {
        ptr::null_mut()
    }

    fn share_with(&self, reader: &dyn Agent) -> Result<()> {
        match (self.kind, device_of(reader)) {
            (Kind::Mapped(mapping), Some(reader)) => mapping.allow(&self.context.enter()?, reader),
            _ => Err(Error::new(ErrorKind::Refused, "only mapped memory is shared, and only with CUDA")),
        }
    }
}

impl Drop for ExternalMemory {
    fn drop(&mut self) {
        let kind = self.kind;
        // SAFETY: the device is done with the memory.
        self.context.defer(move |cuda| unsafe {
            match kind {
                Kind::Mapped(mapping) => mapping.unmap(cuda),
                Kind::Opaque { object, address } => {
                    (cuda.cuMemFree_v2)(address);
                    (cuda.cuDestroyExternalMemory)(object);
                }
            }
        });
    }
}
