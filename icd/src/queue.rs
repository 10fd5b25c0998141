//! Command queues.

use std::ptr;
use std::sync::Arc;

use ochre_runtime::{self as runtime, QueueOptions};
use opencl_sys::*;

use crate::abi::{Out, Properties};
use crate::context::Context;
use crate::device::Device;
use crate::error::{Result, creating, entry, reject, require};
use crate::flags::QueueFlags;
use crate::info::{self, InfoOut, Query};
use crate::object::{Counted, Handle, Kind, Object, Ref};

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
        properties: &[cl_queue_properties],
    ) -> Result<cl_command_queue> {
        let Some(flags) = QueueFlags::from_bits(flags) else {
            reject!(CL_INVALID_VALUE, "{flags:#x} is not a set of queue properties")
        };
        let options = QueueOptions {
            in_order: !flags.contains(QueueFlags::OUT_OF_ORDER),
            profiling: flags.contains(QueueFlags::PROFILING),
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
        Queue::publish(&context, context.device(&device)?, flags, &[])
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
        let device = context.device(&device)?;
        let (mut flags, mut sized) = (0, false);
        for &[name, value] in properties.pairs(CL_INVALID_VALUE)? {
            match name.try_into() {
                Ok(CL_QUEUE_PROPERTIES) => flags = value,
                Ok(CL_QUEUE_SIZE) => sized = true,
                _ => reject!(CL_INVALID_VALUE, "{name:#x} is not a queue property"),
            }
        }
        // A valid request for a queue on the device gets `CL_INVALID_QUEUE_PROPERTIES`, because it is not
        // supported. Any other use of those flags gets `CL_INVALID_VALUE`.
        let required = flags & !(CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE_DEFAULT);
        let on_device = required == CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
        require!(!on_device, CL_INVALID_QUEUE_PROPERTIES, "the device has no queues of its own");
        require!(!sized, CL_INVALID_VALUE, "only a queue on the device has a CL_QUEUE_SIZE");
        Queue::publish(&context, device, flags, properties.as_slice())
    })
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
            CL_QUEUE_DEVICE_DEFAULT => out.put::<cl_command_queue>(ptr::null_mut()),
            CL_QUEUE_SIZE => reject!(CL_INVALID_COMMAND_QUEUE, "only a queue on the device has a size"),
            _ => info::unknown(name),
        }
    }
}
