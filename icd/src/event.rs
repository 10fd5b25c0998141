//! Events: waiting, user events, callbacks and profiling.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use ochre_runtime::process::heap;
use ochre_runtime::{self as runtime, Failure, Stage, Status};
use opencl_sys::*;

use crate::abi::{List, Out, UserData};
use crate::context::{self, Context};
use crate::error::{Error, Result, creating, entry, reject, require};
use crate::flags::QueueFlags;
use crate::info::{self, InfoOut, Query};
use crate::object::{Counted, Handle, Kind, Object, Ref};
use crate::queue::Queue;

pub struct Event {
    pub runtime: Arc<runtime::Event>,
    pub origin: Origin,
}

/// What an event stands for.
pub enum Origin {
    Command(Ref<Queue>, cl_command_type),
    User(Ref<Context>),
    GlFence(Ref<Context>),
}

impl Kind for Event {
    const NAME: &str = "cl_event";
    const INVALID: cl_int = CL_INVALID_EVENT;
}

impl Counted for Event {
    const RETAIN: &str = "clRetainEvent";
    const RELEASE: &str = "clReleaseEvent";
}

impl Drop for Event {
    fn drop(&mut self) {
        // By the specification, the commands behind a user event that is never set wait for ever. So they
        // are not terminated, but the application is told.
        if let Origin::User(context) = &self.origin
            && self.runtime.holds_commands()
        {
            const REASON: &str =
                "a user event was released before it was set, so its commands will never run";
            tracing::error!("{REASON}");
            context.runtime.notify(REASON);
        }
    }
}

impl Event {
    pub fn context(&self) -> &Ref<Context> {
        match &self.origin {
            Origin::Command(queue, _) => &queue.context,
            Origin::User(context) | Origin::GlFence(context) => context,
        }
    }
}

pub fn status_code(status: Status) -> cl_int {
    match status {
        Status::Queued => CL_QUEUED,
        Status::Submitted => CL_SUBMITTED,
        Status::Running => CL_RUNNING,
        Status::Complete => CL_COMPLETE,
        Status::Failed(Failure::User(code)) => code,
        Status::Failed(Failure::Dependency) => CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
        Status::Failed(Failure::Device) => CL_OUT_OF_RESOURCES,
    }
}

pub unsafe extern "C" fn wait(count: cl_uint, events: *const Handle<Event>) -> cl_int {
    // SAFETY: the application gives `count` events.
    let events = unsafe { List::new("event_list", count, events) };
    entry("clWaitForEvents", || {
        let events = events.required()?;
        let first = events[0].get()?;
        for event in &events[1..] {
            context::require_same(first.context(), event.get()?.context(), "an event")?;
        }
        // A callback may release an event as soon as it completes, so this call takes its own references.
        let events = events.iter().map(|event| Ok(event.get()?.clone()));
        let events: smallvec::SmallVec<[_; 4]> = events.collect::<Result<_>>()?;
        first.context().runtime.before_wait();
        let mut failed = 0;
        for event in &events {
            if event.runtime.wait().is_err() {
                failed += 1;
            }
        }
        // Each queue reports a failed command only once, so all of them are asked before one error is
        // returned.
        let mut queue_error = None;
        for event in &events {
            if let Origin::Command(queue, _) = &event.origin
                && let Err(error) = queue.runtime.take_error()
            {
                queue_error.get_or_insert(error);
            }
        }
        match (failed, queue_error) {
            (0, None) => Ok(()),
            (0, Some(error)) => Err(error.into()),
            (_, Some(error)) => reject!(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "{error}"),
            (_, None) => {
                reject!(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "{failed} of the events failed")
            }
        }
    })
}

/// Waits for a blocking command.
pub fn block_on(queue: &Queue, event: &Arc<runtime::Event>) -> Result<()> {
    let outcome = event.wait();
    queue.runtime.take_error()?;
    outcome.map_err(|failure| match failure {
        Failure::Device => Error::new(CL_OUT_OF_RESOURCES, "the device failed"),
        _ => Error::new(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event that it waited for failed"),
    })
}

pub extern "C" fn create_user(context: Handle<Context>, code: Out<cl_int>) -> cl_event {
    creating("clCreateUserEvent", code, || {
        let context = context.get()?;
        Ok(Object::publish(Event {
            runtime: context.runtime.user_event()?,
            origin: Origin::User(context.clone()),
        }))
    })
}

pub extern "C" fn set_user_status(event: Handle<Event>, status: cl_int) -> cl_int {
    entry("clSetUserEventStatus", || {
        let event = event.get()?;
        require!(matches!(event.origin, Origin::User(_)), CL_INVALID_EVENT, "the event is not a user event");
        require!(status <= CL_COMPLETE, CL_INVALID_VALUE, "{status} is neither CL_COMPLETE nor negative");
        // A thread that this wakes may release the event before `set` returns, so it is called on a clone.
        let first = event.runtime.clone().set(if status == CL_COMPLETE { Ok(()) } else { Err(status) });
        require!(first, CL_INVALID_OPERATION, "the status has already been set");
        Ok(())
    })
}

pub extern "C" fn set_callback(
    event: Handle<Event>,
    awaited: cl_int,
    callback: Option<unsafe extern "C" fn(cl_event, cl_int, *mut c_void)>,
    data: UserData,
) -> cl_int {
    entry("clSetEventCallback", || {
        let event = event.get()?.clone();
        let Some(callback) = callback else { reject!(CL_INVALID_VALUE, "pfn_notify is null") };
        let stage = match awaited {
            CL_SUBMITTED => Stage::Submitted,
            CL_RUNNING => Stage::Running,
            CL_COMPLETE => Stage::Complete,
            _ => reject!(CL_INVALID_VALUE, "{awaited} is not a status that has callbacks"),
        };
        heap::require_memory()?;
        let runtime = event.runtime.clone();
        let call = move |status| {
            let status = if let Status::Failed(_) = status { status_code(status) } else { awaited };
            // SAFETY: the application asked for this call, and `event` keeps its handle valid.
            unsafe { callback(event.handle(), status, data.get()) };
        };
        runtime.on(stage, Box::new(call));
        Ok(())
    })
}

pub unsafe extern "C" fn get_profiling_info(
    event: Handle<Event>,
    name: cl_profiling_info,
    capacity: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application gives `capacity` bytes at `value`.
    let out = unsafe { InfoOut::new(capacity, value, size) };
    entry("clGetEventProfilingInfo", || {
        let event = event.get()?;
        let timed =
            matches!(&event.origin, Origin::Command(queue, _) if queue.flags.contains(QueueFlags::PROFILING));
        require!(timed, CL_PROFILING_INFO_NOT_AVAILABLE, "the event is not from a profiling queue");
        let complete = matches!(event.runtime.poll(), Status::Complete);
        let Some(times) = event.runtime.times().filter(|_| complete) else {
            reject!(CL_PROFILING_INFO_NOT_AVAILABLE, "the command has not completed")
        };
        match name {
            CL_PROFILING_COMMAND_QUEUED => out.put::<cl_ulong>(times.queued),
            CL_PROFILING_COMMAND_SUBMIT => out.put::<cl_ulong>(times.submitted),
            CL_PROFILING_COMMAND_START => out.put::<cl_ulong>(times.started),
            CL_PROFILING_COMMAND_END => out.put::<cl_ulong>(times.ended_alone()),
            CL_PROFILING_COMMAND_COMPLETE => out.put::<cl_ulong>(times.ended),
            _ => info::unknown(name),
        }
    })
}

impl Query for Event {
    const QUERY: &str = "clGetEventInfo";

    fn query(event: &Ref<Self>, name: cl_event_info, out: InfoOut) -> Result<()> {
        let (queue, command) = match &event.origin {
            Origin::Command(queue, command) => (queue.handle(), *command),
            Origin::User(_) => (ptr::null_mut(), CL_COMMAND_USER),
            Origin::GlFence(_) => (ptr::null_mut(), CL_COMMAND_GL_FENCE_SYNC_OBJECT_KHR),
        };
        match name {
            CL_EVENT_COMMAND_QUEUE => out.put::<cl_command_queue>(queue),
            CL_EVENT_CONTEXT => out.put::<cl_context>(event.context().handle()),
            CL_EVENT_COMMAND_TYPE => out.put::<cl_command_type>(command),
            CL_EVENT_COMMAND_EXECUTION_STATUS => out.put::<cl_int>(match status_code(event.runtime.poll()) {
                // An event without a queue is submitted until it ends.
                1.. if queue.is_null() => CL_SUBMITTED,
                status => status,
            }),
            CL_EVENT_REFERENCE_COUNT => out.put::<cl_uint>(event.references()),
            _ => info::unknown(name),
        }
    }
}
