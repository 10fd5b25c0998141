//! `cl_khr_semaphore` and `cl_khr_external_semaphore`.

use std::ffi::{c_int, c_void};
use std::os::fd::IntoRawFd;
use std::sync::Arc;

use ochre_runtime::{self as runtime, When};
use opencl_sys::*;

use super::{listed_devices, take_descriptor};
use crate::abi::{List, Out, Properties};
use crate::command::EnqueueArgs;
use crate::context::{self, Context};
use crate::device::Device;
use crate::error::{Result, creating, entry, reject, require};
use crate::event::Event;
use crate::info::{self, InfoOut, Query};
use crate::object::{Counted, Handle, Kind, Object, Ref};
use crate::queue::Queue;

const TYPE: cl_properties = CL_SEMAPHORE_TYPE_KHR as _;
const BINARY: cl_properties = CL_SEMAPHORE_TYPE_BINARY_KHR as _;
const DEVICES: cl_properties = CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR as _;
const EXPORT_TYPES: cl_properties = CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR as _;
const OPAQUE: cl_properties = CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR as _;

pub struct Semaphore {
    runtime: Arc<runtime::Semaphore>,
    context: Ref<Context>,
    /// The index in the context of the one device whose queues may use it.
    device: usize,
    is_exportable: bool,
    properties: Vec<cl_semaphore_properties_khr>,
}

impl Kind for Semaphore {
    const NAME: &str = "cl_semaphore_khr";
    const INVALID: cl_int = CL_INVALID_SEMAPHORE_KHR;
}

impl Counted for Semaphore {
    const RETAIN: &str = "clRetainSemaphoreKHR";
    const RELEASE: &str = "clReleaseSemaphoreKHR";
}

impl Semaphore {
    /// # Safety
    /// The devices among the properties are live OpenCL objects, and a descriptor is the application's to give.
    unsafe fn new(
        context: &Ref<Context>,
        properties: &Properties<cl_semaphore_properties_khr>,
    ) -> Result<Self> {
        let (mut has_type, mut device, mut is_exportable, mut descriptor) = (false, None, false, None);
        let listed = properties.with_lists(&[DEVICES, EXPORT_TYPES])?;
        for &(name, values) in &listed.items {
            match (name, values) {
                (TYPE, [BINARY]) => has_type = true,
                (DEVICES, _) => {
                    require!(values.len() == 1, CL_INVALID_DEVICE, "a semaphore is for exactly one device");
                    // SAFETY: the caller's promise.
                    device = unsafe { listed_devices(context, values) }?.pop();
                }
                (EXPORT_TYPES, [_, _, ..]) => {
                    reject!(CL_INVALID_VALUE, "there is more than one type to export")
                }
                (EXPORT_TYPES, [] | [OPAQUE]) => is_exportable = !values.is_empty(),
                (OPAQUE, &[value]) => descriptor = Some(value),
                _ => {
                    reject!(CL_INVALID_PROPERTY, "{name:#x} with {values:#x?} is not a semaphore's property")
                }
            }
        }
        require!(has_type, CL_INVALID_VALUE, "CL_SEMAPHORE_TYPE_KHR is missing");
        let Some(device) = device.or((context.devices.len() == 1).then_some(0)) else {
            reject!(CL_INVALID_PROPERTY, "in a context of several devices, a semaphore must name one")
        };
        let runtime = match descriptor {
            Some(_) if is_exportable => {
                reject!(CL_INVALID_OPERATION, "an imported semaphore cannot be exported")
            }
            // SAFETY: the caller's promise.
            Some(value) => unsafe {
                take_descriptor(value, |descriptor| {
                    Ok(runtime::Semaphore::import(&context.runtime, descriptor)?)
                })
            }?,
            None => runtime::Semaphore::new(&context.runtime, is_exportable)?,
        };
        Ok(Self { runtime, context: context.clone(), device, is_exportable, properties: listed.whole.into() })
    }
}

pub unsafe extern "C" fn create(
    context: Handle<Context>,
    properties: Properties<cl_semaphore_properties_khr>,
    code: Out<cl_int>,
) -> cl_semaphore_khr {
    creating("clCreateSemaphoreWithPropertiesKHR", code, || {
        // SAFETY: the application gives live devices, and its own descriptor.
        Ok(Object::publish(unsafe { Semaphore::new(&*context.get()?, &properties) }?))
    })
}

type Command =
    fn(&runtime::Queue, When<'_>, &[Arc<runtime::Semaphore>]) -> runtime::Result<Arc<runtime::Event>>;

fn enqueue(
    queue: &Handle<Queue>,
    handles: List<'_, Handle<Semaphore>>,
    args: EnqueueArgs<'_>,
    command_type: cl_command_type,
    command: Command,
) -> Result<()> {
    let (queue, mut semaphores) = (queue.get()?, Vec::new());
    for handle in handles.required()? {
        let semaphore = handle.get()?;
        context::require_same(&queue.context, &semaphore.context, "the semaphore")?;
        let is_for_queue = semaphore.device == queue.runtime.device_index();
        require!(is_for_queue, CL_INVALID_COMMAND_QUEUE, "the semaphore is for another device");
        semaphores.push(semaphore.runtime.clone());
    }
    args.refusing_failed_events()
        .enqueue_with(&queue, command_type, |when| command(&queue.runtime, when, &semaphores))
}

/// A binary semaphore has no payload.
pub unsafe extern "C" fn wait(
    queue: Handle<Queue>,
    semaphore_count: cl_uint,
    semaphores: *const Handle<Semaphore>,
    _payloads: *const cl_semaphore_payload_khr,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives as many semaphores and events as it says.
    let (semaphores, args) = unsafe {
        (List::new("sema_objects", semaphore_count, semaphores), EnqueueArgs::new(count, after, event))
    };
    entry("clEnqueueWaitSemaphoresKHR", || {
        enqueue(&queue, semaphores, args, CL_COMMAND_SEMAPHORE_WAIT_KHR, runtime::Queue::wait_for_semaphores)
    })
}

pub unsafe extern "C" fn signal(
    queue: Handle<Queue>,
    semaphore_count: cl_uint,
    semaphores: *const Handle<Semaphore>,
    _payloads: *const cl_semaphore_payload_khr,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives as many semaphores and events as it says.
    let (semaphores, args) = unsafe {
        (List::new("sema_objects", semaphore_count, semaphores), EnqueueArgs::new(count, after, event))
    };
    entry("clEnqueueSignalSemaphoresKHR", || {
        enqueue(&queue, semaphores, args, CL_COMMAND_SEMAPHORE_SIGNAL_KHR, runtime::Queue::signal_semaphores)
    })
}

pub unsafe extern "C" fn export(
    semaphore: Handle<Semaphore>,
    device: Handle<Device>,
    kind: cl_external_semaphore_handle_type_khr,
    capacity: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application gives `capacity` bytes at `value`.
    let out = unsafe { InfoOut::new(capacity, value, size) };
    entry("clGetSemaphoreHandleForTypeKHR", || {
        let semaphore = semaphore.get()?;
        let is_its_device = semaphore.context.index_of(&device)? == semaphore.device;
        require!(is_its_device, CL_INVALID_DEVICE, "the semaphore is for another device");
        let has_type = semaphore.is_exportable && kind == CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR;
        require!(has_type, CL_INVALID_VALUE, "the semaphore was not made to be exported as {kind:#x}");
        // A descriptor is made only if there is room for it.
        if let Some(place) = out.reserve(size_of::<c_int>())? {
            let descriptor = semaphore.runtime.export()?.into_raw_fd();
            // SAFETY: `reserve` has found that room.
            unsafe { place.cast::<c_int>().write_unaligned(descriptor) };
        }
        Ok(())
    })
}

impl Query for Semaphore {
    const QUERY: &str = "clGetSemaphoreInfoKHR";

    fn query(semaphore: &Ref<Self>, name: cl_semaphore_info_khr, out: InfoOut) -> Result<()> {
        match name {
            CL_SEMAPHORE_CONTEXT_KHR => out.put::<cl_context>(semaphore.context.handle()),
            CL_SEMAPHORE_REFERENCE_COUNT_KHR => out.put::<cl_uint>(semaphore.references()),
            CL_SEMAPHORE_PROPERTIES_KHR => out.list::<cl_semaphore_properties_khr>(&semaphore.properties),
            CL_SEMAPHORE_TYPE_KHR => out.put::<cl_semaphore_type_khr>(CL_SEMAPHORE_TYPE_BINARY_KHR),
            CL_SEMAPHORE_PAYLOAD_KHR => {
                out.put::<cl_semaphore_payload_khr>(semaphore.runtime.is_signalled().into())
            }
            CL_SEMAPHORE_EXPORTABLE_KHR => out.flag(semaphore.is_exportable),
            _ if name == DEVICES as cl_uint => {
                out.handles(&semaphore.context.devices[semaphore.device..][..1])
            }
            _ if name == EXPORT_TYPES as cl_uint => out.list::<cl_uint>(
                semaphore.is_exportable.then_some(CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR).as_slice(),
            ),
            _ => info::unknown(name),
        }
    }
}
