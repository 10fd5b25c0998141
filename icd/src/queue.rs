//! Command queues on the host, and the calls that also take a queue on the device.

use std::ffi::c_void;
use std::sync::Arc;

use ochre_runtime::{self as runtime, Priority, QueueOptions};
use opencl_sys::*;

use crate::abi::{Out, Properties};
use crate::context::Context;
use crate::device::Device;
use crate::device_queue::{self, DeviceQueue};
use crate::error::{Result, creating, entry, reject, require};
use crate::flags::QueueFlags;
use crate::info::{self, InfoOut, Query};
use crate::object::{self, Counted, Handle, Kind, Object, Ref};

pub struct Queue {
    pub runtime: Arc<runtime::Queue>,
    pub context: Ref<Context>,
    pub device: Ref<Device>,
    pub flags: QueueFlags,
    properties: Vec<cl_queue_properties>,
}

impl Kind for Queue {
    const NAME: &str = "cl_command_queue";
    const INVALID: cl_int = CL_INVALID_COMMAND_QUEUE;
}

impl Counted for Queue {
    const RETAIN: &str = "clRetainCommandQueue";
    const RELEASE: &str = "clReleaseCommandQueue";

    fn released(&self) {
        self.runtime.flush();
    }
}

impl Queue {
    fn publish(
        context: &Ref<Context>,
        device: &Ref<Device>,
        flags: cl_command_queue_properties,
        priority: Priority,
        properties: &[cl_queue_properties],
    ) -> Result<cl_command_queue> {
        let Some(flags) = QueueFlags::from_bits(flags) else {
            reject!(CL_INVALID_VALUE, "{flags:#x} is not a set of queue properties")
        };
        let options = QueueOptions {
            in_order: !flags.contains(QueueFlags::OUT_OF_ORDER),
            profiling: flags.contains(QueueFlags::PROFILING),
            priority,
        };
        Ok(Object::publish(Self {
            runtime: runtime::Queue::new(&context.runtime, device.runtime()?, options)?,
            context: context.clone(),
            device: device.clone(),
            flags,
            properties: properties.into(),
        }))
    }
}

pub extern "C" fn create(
    context: Handle<Context>,
    device: Handle<Device>,
    flags: cl_command_queue_properties,
    code: Out<cl_int>,
) -> cl_command_queue {
    creating("clCreateCommandQueue", code, || {
        let context = context.get()?;
        Queue::publish(&context, context.device(&device)?, flags, Priority::Normal, &[])
    })
}

pub extern "C" fn create_with_properties(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: Properties<cl_queue_properties>,
    code: Out<cl_int>,
) -> cl_command_queue {
    creating("clCreateCommandQueueWithProperties", code, || {
        let context = context.get()?;
        let index = context.index_of(&device)?;
        let (mut flags, mut size, mut priority) = (0, None, None);
        for &[name, value] in properties.pairs(CL_INVALID_VALUE)? {
            match name.try_into() {
                Ok(CL_QUEUE_PROPERTIES) => flags = value,
                Ok(CL_QUEUE_SIZE) => size = Some(value),
                _ if name == CL_QUEUE_PRIORITY_KHR => priority = Some(priority_of(value)?),
                _ => reject!(CL_INVALID_VALUE, "{name:#x} is not a queue property"),
            }
        }
        if flags & CL_QUEUE_ON_DEVICE != 0 {
            require!(
                priority.is_none(),
                CL_INVALID_QUEUE_PROPERTIES,
                "a queue on the device has no priority"
            );
            return DeviceQueue::publish(&context, index, flags, size, properties.as_slice());
        }
        require!(size.is_none(), CL_INVALID_VALUE, "only a queue on the device has a CL_QUEUE_SIZE");
        Queue::publish(
            &context,
            &context.devices[index],
            flags,
            priority.unwrap_or_default(),
            properties.as_slice(),
        )
    })
}

fn priority_of(raw: cl_queue_properties) -> Result<Priority> {
    // The value is a `cl_uint`, so the upper half of its place means nothing.
    Ok(match raw as cl_uint {
        CL_QUEUE_PRIORITY_HIGH_KHR => Priority::High,
        CL_QUEUE_PRIORITY_MED_KHR => Priority::Normal,
        CL_QUEUE_PRIORITY_LOW_KHR => Priority::Low,
        _ => reject!(CL_INVALID_VALUE, "{raw:#x} is not a priority"),
    })
}

pub extern "C" fn retain(queue: Handle<Queue>) -> cl_int {
    queue.of_kind::<DeviceQueue>().map_or_else(|| object::retain(queue), |queue| object::retain(queue))
}

pub extern "C" fn release(queue: Handle<Queue>) -> cl_int {
    queue.of_kind::<DeviceQueue>().map_or_else(|| object::release(queue), |queue| object::release(queue))
}

pub unsafe extern "C" fn get_info(
    queue: Handle<Queue>,
    name: cl_command_queue_info,
    capacity: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: both have this function's contract.
    unsafe {
        match queue.of_kind::<DeviceQueue>() {
            Some(queue) => info::get_info(queue, name, capacity, value, size),
            None => info::get_info(queue, name, capacity, value, size),
        }
    }
}

pub extern "C" fn flush(queue: Handle<Queue>) -> cl_int {
    entry("clFlush", || {
        queue.get()?.runtime.flush();
        Ok(())
    })
}

pub extern "C" fn finish(queue: Handle<Queue>) -> cl_int {
    entry("clFinish", || Ok(queue.get()?.runtime.finish()?))
}

impl Query for Queue {
    const QUERY: &str = "clGetCommandQueueInfo";

    fn query(queue: &Ref<Self>, name: cl_command_queue_info, out: InfoOut) -> Result<()> {
        match name {
            CL_QUEUE_CONTEXT => out.put::<cl_context>(queue.context.handle()),
            CL_QUEUE_DEVICE => out.put::<cl_device_id>(queue.device.handle()),
            CL_QUEUE_REFERENCE_COUNT => out.put::<cl_uint>(queue.references()),
            CL_QUEUE_PROPERTIES => out.put::<cl_command_queue_properties>(queue.flags.bits()),
            CL_QUEUE_PROPERTIES_ARRAY => out.list::<cl_queue_properties>(&queue.properties),
            CL_QUEUE_DEVICE_DEFAULT => {
                out.put::<cl_command_queue>(device_queue::default_handle(&queue.context, &queue.device))
            }
            CL_QUEUE_SIZE => reject!(CL_INVALID_COMMAND_QUEUE, "only a queue on the device has a size"),
            _ => info::unknown(name),
        }
    }
}
