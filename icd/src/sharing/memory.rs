//! `cl_khr_external_memory`, and Ochre's own `cl_ochre_export_memory`.

use std::ffi::{c_int, c_void};
use std::os::fd::IntoRawFd;
use std::sync::Arc;

use ochre_runtime::{self as runtime, Buffer, DeviceProperties, HostPtr, Maker, When, process};
use opencl_sys::*;

use super::{listed_devices, take_descriptor};
use crate::abi::{List, Out};
use crate::command::EnqueueArgs;
use crate::context::Context;
use crate::error::{Result, entry, reject, require};
use crate::event::Event;
use crate::flags::MemFlags;
use crate::memory::Memory;
use crate::object::Handle;
use crate::queue::Queue;

/// As in `include/ochre_export.h`.
pub const CL_MEM_EXPORTABLE_OCHRE: cl_properties = 0x10C00;

const OPAQUE: cl_properties = CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR as _;
const DMA_BUF: cl_properties = CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR as _;

/// Whether a device's driver imports dma-bufs.
pub fn imports_dma_buf(device: &DeviceProperties) -> bool {
    matches!(device.maker, Maker::Amd(_))
}

/// What the properties of a new buffer or image say about sharing it.
#[derive(Clone, Default)]
pub struct External {
    /// The type of the descriptor to import, and the descriptor.
    handle: Option<(cl_properties, cl_properties)>,
    /// The indices of the devices that may acquire an import, unless all may.
    devices: Option<Vec<usize>>,
    is_exportable: bool,
}

impl External {
    /// Takes a property, and says whether it is one of these extensions'.
    ///
    /// # Safety
    /// The values of a list of devices are live OpenCL objects.
    pub unsafe fn read(
        &mut self,
        context: &Context,
        name: cl_properties,
        values: &[cl_properties],
    ) -> Result<bool> {
        match (name, values) {
            (OPAQUE | DMA_BUF, &[descriptor]) => {
                require!(
                    self.handle.is_none(),
                    CL_INVALID_PROPERTY,
                    "there is more than one external handle"
                );
                self.handle = Some((name, descriptor));
            }
            (CL_MEM_DEVICE_HANDLE_LIST_KHR, _) => {
                // SAFETY: the caller's promise.
                self.devices = Some(unsafe { listed_devices(context, values) }?)
            }
            (CL_MEM_EXPORTABLE_OCHRE, &[value]) => self.is_exportable = value != 0,
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn is_import(&self) -> bool {
        self.handle.is_some()
    }

    /// The memory of a new object, unless that is an ordinary one.
    ///
    /// # Safety
    /// `size` is not 0. If `flags` name it, `host` points to `size` bytes. A descriptor is the application's to give.
    pub unsafe fn create(
        &self,
        context: &Context,
        flags: MemFlags,
        size: usize,
        host: HostPtr,
    ) -> Result<Option<Arc<Buffer>>> {
        let Some((kind, descriptor)) = self.handle else {
            require!(
                self.devices.is_none(),
                CL_INVALID_PROPERTY,
                "a list of devices comes without an external handle"
            );
            if !self.is_exportable {
                return Ok(None);
            }
            let is_placed = flags.intersects(MemFlags::USE_HOST_PTR | MemFlags::ALLOC_HOST_PTR);
            require!(!is_placed, CL_INVALID_VALUE, "exportable memory cannot be the host pointer's");
            let initial = flags.contains(MemFlags::COPY_HOST_PTR).then_some(host);
            // SAFETY: the caller's promise.
            return Ok(Some(unsafe { context.runtime.create_exportable_buffer(size, initial) }?));
        };
        require!(!self.is_exportable, CL_INVALID_PROPERTY, "imported memory cannot be exported");
        require!(
            !flags.intersects(MemFlags::HOST_POINTER),
            CL_INVALID_VALUE,
            "imported memory has no host pointer"
        );
        let users = self.devices.clone().unwrap_or_else(|| (0..context.devices.len()).collect());
        let refusing = |refuses: &dyn Fn(usize) -> bool| match users.iter().find(|&&index| refuses(index)) {
            Some(&index) => reject!(
                CL_INVALID_DEVICE,
                "{} cannot import this memory",
                context.devices[index].properties().name
            ),
            None => Ok(()),
        };
        refusing(&|index| kind == DMA_BUF && !imports_dma_buf(context.devices[index].properties()))?;
        let platform = process::devices().iter().filter_map(|device| device.usable().ok());
        // SAFETY: the caller's promise.
        unsafe {
            take_descriptor(descriptor, |descriptor| {
                let buffer = context.runtime.import_buffer(descriptor, size, platform)?;
                // A memfd is imported as host memory.
                let is_in_device_memory = buffer.is_mirrored();
                require!(
                    kind != DMA_BUF || is_in_device_memory,
                    CL_INVALID_PROPERTY,
                    "a memfd is not a dma-buf"
                );
                refusing(&|index| !buffer.is_reached_by(index))?;
                Ok(Some(buffer))
            })
        }
    }

    /// Checks that a queue may acquire and release an object that has these properties.
    fn require_usable_on(&self, queue: &Queue) -> Result<()> {
        require!(
            self.is_import() || self.is_exportable,
            CL_INVALID_MEM_OBJECT,
            "the memory is neither imported nor exportable"
        );
        let is_listed =
            self.devices.as_ref().is_none_or(|devices| devices.contains(&queue.runtime.device_index()));
        require!(is_listed, CL_INVALID_COMMAND_QUEUE, "the memory was not imported for the queue's device");
        Ok(())
    }
}

/// Checks the objects of an acquire or a release, and enqueues its fence. That covers all the device's memory.
fn enqueue_fence(
    queue: &Handle<Queue>,
    objects: List<'_, Handle<Memory>>,
    args: EnqueueArgs<'_>,
    command: cl_command_type,
    fence: fn(&runtime::Queue, When<'_>) -> runtime::Result<Arc<runtime::Event>>,
) -> Result<()> {
    let queue = queue.get()?;
    for object in objects.optional(CL_INVALID_VALUE)? {
        object.any_for(&queue)?.root().properties.external.require_usable_on(&queue)?;
    }
    args.enqueue_with(&queue, command, |when| fence(&queue.runtime, when))
}

pub unsafe extern "C" fn acquire(
    queue: Handle<Queue>,
    object_count: cl_uint,
    objects: *const Handle<Memory>,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives as many objects and events as it says.
    let (objects, args) =
        unsafe { (List::new("mem_objects", object_count, objects), EnqueueArgs::new(count, after, event)) };
    entry("clEnqueueAcquireExternalMemObjectsKHR", || {
        enqueue_fence(
            &queue,
            objects,
            args,
            CL_COMMAND_ACQUIRE_EXTERNAL_MEM_OBJECTS_KHR,
            runtime::Queue::acquire_shared_memory,
        )
    })
}

pub unsafe extern "C" fn release(
    queue: Handle<Queue>,
    object_count: cl_uint,
    objects: *const Handle<Memory>,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives as many objects and events as it says.
    let (objects, args) =
        unsafe { (List::new("mem_objects", object_count, objects), EnqueueArgs::new(count, after, event)) };
    entry("clEnqueueReleaseExternalMemObjectsKHR", || {
        enqueue_fence(
            &queue,
            objects,
            args,
            CL_COMMAND_RELEASE_EXTERNAL_MEM_OBJECTS_KHR,
            runtime::Queue::release_shared_memory,
        )
    })
}

fn export(buffer: &Buffer, descriptor: Out<c_int>) -> Result<()> {
    require!(descriptor.is_wanted(), CL_INVALID_VALUE, "descriptor is null");
    descriptor.set(buffer.export()?.into_raw_fd());
    Ok(())
}

pub extern "C" fn export_object(memory: Handle<Memory>, descriptor: Out<c_int>) -> cl_int {
    entry("clExportMemObjectOCHRE", || export(&memory.get()?.buffer, descriptor))
}

pub extern "C" fn export_allocation(
    context: Handle<Context>,
    pointer: *const c_void,
    descriptor: Out<c_int>,
) -> cl_int {
    entry("clExportAllocationOCHRE", || {
        let (context, start) = (context.get()?, HostPtr::new(pointer));
        match context.runtime.address_space().allocation_at(start).filter(|found| found.start == start) {
            Some(allocation) => export(&allocation.buffer, descriptor),
            None => reject!(CL_INVALID_VALUE, "{pointer:p} is not the start of an allocation of the context"),
        }
    })
}
