//! Queues on the device. The application has a `cl_command_queue` for each, but no `clEnqueue*` call takes it.

use std::ptr;
use std::sync::{Arc, Weak};

use ochre_runtime::{self as runtime, process};
use opencl_sys::*;

use crate::context::Context;
use crate::device::Device;
use crate::error::{Result, entry, require};
use crate::info::{self, InfoOut, Query};
use crate::object::{Counted, Handle, Kind, Object, Ref};
use crate::queue::Queue;

/// `CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES`.
pub const OPTIONAL_FLAGS: cl_command_queue_properties =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

pub struct DeviceQueue {
    pub runtime: Arc<runtime::DeviceQueue>,
    pub context: Ref<Context>,
    pub device: Ref<Device>,
    flags: cl_command_queue_properties,
    properties: Vec<cl_queue_properties>,
}

/// A context's default queue on each of its devices.
pub type DefaultQueues = ochre_os::Mutex<Vec<Weak<Object<DeviceQueue>>>, ochre_os::rank::DefaultQueues>;

impl Kind for DeviceQueue {
    const NAME: &str = "queue on the device";
    const INVALID: cl_int = CL_INVALID_COMMAND_QUEUE;
    const TAG: cl_int = CL_INVALID_DEVICE_QUEUE;
}

impl Counted for DeviceQueue {
    const RETAIN: &str = Queue::RETAIN;
    const RELEASE: &str = Queue::RELEASE;
}

impl DeviceQueue {
    /// Makes a queue on the context's device with this index. If it is to be the default and there is one, that is retained instead.
    pub fn publish(
        context: &Ref<Context>,
        index: usize,
        flags: cl_command_queue_properties,
        size: Option<cl_queue_properties>,
        properties: &[cl_queue_properties],
    ) -> Result<cl_command_queue> {
        let required = flags & !(CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE_DEFAULT);
        let is_valid = required == CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
        require!(
            is_valid,
            CL_INVALID_VALUE,
            "{flags:#x} is not a set of properties for a queue on the device"
        );
        let (size, max) =
            (size.unwrap_or(runtime::DeviceQueue::PREFERRED_SIZE.into()), runtime::DeviceQueue::MAX_SIZE);
        require!(
            (1..=max.into()).contains(&size),
            CL_INVALID_VALUE,
            "CL_QUEUE_SIZE {size} is not from 1 to {max}"
        );
        let (is_timed, child_limit) =
            (flags & CL_QUEUE_PROFILING_ENABLE != 0, process::settings().child_limit);
        let queue = Object::new(Self {
            runtime: Arc::new(runtime::DeviceQueue { size: size as u32, is_timed, child_limit }),
            context: context.clone(),
            device: context.devices[index].clone(),
            flags,
            properties: properties.into(),
        });
        if flags & CL_QUEUE_ON_DEVICE_DEFAULT != 0 {
            let mut defaults = context.default_queues.lock();
            if let Some(existing) = defaults[index].upgrade() {
                return Ok(existing.retain());
            }
            defaults[index] = Arc::downgrade(&queue);
            context.runtime.set_default_queue(index, &queue.runtime);
        }
        Ok(queue.retain())
    }
}

/// The answer to `CL_QUEUE_DEVICE_DEFAULT`.
pub fn default_handle(context: &Context, device: &Ref<Device>) -> cl_command_queue {
    let index = crate::device::index_in(&context.devices, device);
    let default = index.and_then(|index| context.default_queues.lock()[index].upgrade());
    default.map_or(ptr::null_mut(), |queue| queue.handle())
}

pub extern "C" fn set_default(
    context: Handle<Context>,
    device: Handle<Device>,
    queue: Handle<DeviceQueue>,
) -> cl_int {
    entry("clSetDefaultDeviceCommandQueue", || {
        let context = context.get()?;
        let (index, queue) = (context.index_of(&device)?, queue.get()?);
        let is_own =
            Arc::ptr_eq(&context, &queue.context) && Arc::ptr_eq(&queue.device, &context.devices[index]);
        require!(is_own, CL_INVALID_COMMAND_QUEUE, "the queue is for another context or device");
        let mut defaults = context.default_queues.lock();
        defaults[index] = Arc::downgrade(&queue);
        context.runtime.set_default_queue(index, &queue.runtime);
        Ok(())
    })
}

impl Query for DeviceQueue {
    const QUERY: &str = Queue::QUERY;

    fn query(queue: &Ref<Self>, name: cl_command_queue_info, out: InfoOut) -> Result<()> {
        match name {
            CL_QUEUE_CONTEXT => out.put::<cl_context>(queue.context.handle()),
            CL_QUEUE_DEVICE => out.put::<cl_device_id>(queue.device.handle()),
            CL_QUEUE_REFERENCE_COUNT => out.put::<cl_uint>(queue.references()),
            CL_QUEUE_PROPERTIES => out.put::<cl_command_queue_properties>(queue.flags),
            CL_QUEUE_PROPERTIES_ARRAY => out.list::<cl_queue_properties>(&queue.properties),
            CL_QUEUE_DEVICE_DEFAULT => {
                out.put::<cl_command_queue>(default_handle(&queue.context, &queue.device))
            }
            CL_QUEUE_SIZE => out.put::<cl_uint>(queue.runtime.size),
            _ => info::unknown(name),
        }
    }
}
