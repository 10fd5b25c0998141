//! What all enqueued commands have in common, and the two that are nothing more: markers and barriers.

use std::ptr;
use std::sync::Arc;

use ochre_runtime::process::heap;
use ochre_runtime::{self as runtime, Operation, When};
use opencl_sys::*;
use smallvec::SmallVec;

use crate::abi::{List, Out};
use crate::context;
use crate::error::{Result, entry, require};
use crate::event::{self, Event, Origin};
use crate::object::{Handle, Object, Ref};
use crate::queue::Queue;

/// What the runtime returns for a command.
pub type Enqueued = runtime::Result<Arc<runtime::Event>>;

/// The last three parameters of an enqueue call: what it waits for, and where its event goes.
pub struct Order<'a> {
    after: List<'a, Handle<Event>>,
    event: Out<cl_event>,
    blocking: bool,
}

impl Order<'_> {
    /// # Safety
    /// Unless it is null, `after` points to `count` handles that outlive the result.
    #[inline]
    pub unsafe fn new(count: cl_uint, after: *const Handle<Event>, event: Out<cl_event>) -> Self {
        // SAFETY: the caller vouches for the handles.
        Self { after: unsafe { List::new("event_wait_list", count, after) }, event, blocking: false }
    }

    /// For the calls that have no wait list.
    pub fn at_once(event: Out<cl_event>) -> Self {
        // SAFETY: the list is null.
        unsafe { Self::new(0, ptr::null(), event) }
    }

    pub fn blocking(self, blocking: cl_bool) -> Self {
        Self { blocking: blocking != CL_FALSE, ..self }
    }

    /// Checks the wait list, lets `make` enqueue the command, waits if asked to, and hands out the event.
    #[inline]
    pub fn submit(
        self,
        queue: &Ref<Queue>,
        command: cl_command_type,
        make: impl FnOnce(When<'_>) -> Enqueued,
    ) -> Result<()> {
        heap::require_memory()?;
        let mut after = SmallVec::<[_; 8]>::new();
        for handle in self.after.optional(CL_INVALID_EVENT_WAIT_LIST)? {
            let event = handle.get_or(CL_INVALID_EVENT_WAIT_LIST)?;
            context::same(&queue.context, event.context(), "an event in the wait list")?;
            after.push(event.runtime.clone());
        }
        let when = When { after: &after, observed: self.event.is_wanted(), blocking: self.blocking };
        let runtime = queue.context.runtime.witness(make(when))?;
        if self.blocking {
            event::block_on(queue, &runtime)?;
        }
        if self.event.is_wanted() {
            self.event
                .set(Object::publish(Event { runtime, origin: Origin::Command(queue.clone(), command) }));
        }
        Ok(())
    }

    /// # Safety
    /// The application's memory that the operation names is valid until the command ends.
    #[inline]
    pub unsafe fn perform(
        self,
        queue: &Ref<Queue>,
        command: cl_command_type,
        operation: &Operation,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        self.submit(queue, command, |when| unsafe { queue.runtime.perform(when, operation) })
    }

    /// The whole of an entry point whose command `check` makes.
    ///
    /// # Safety
    /// As for [`Self::perform`].
    #[inline]
    pub unsafe fn enqueue(
        self,
        name: &str,
        queue: &Handle<Queue>,
        command: cl_command_type,
        check: impl FnOnce(&Queue) -> Result<Operation>,
    ) -> cl_int {
        entry(name, || {
            let queue = queue.get()?;
            // SAFETY: the caller's promise.
            unsafe { self.perform(&queue, command, &check(&queue)?) }
        })
    }

    /// Enqueues a command that has nothing to do but keep its place in the order.
    pub fn marker(self, queue: &Ref<Queue>, command: cl_command_type) -> Result<()> {
        self.submit(queue, command, |when| queue.runtime.marker(when))
    }

    fn barrier(self, queue: &Ref<Queue>) -> Result<()> {
        self.submit(queue, CL_COMMAND_BARRIER, |when| queue.runtime.barrier(when))
    }
}

pub unsafe extern "C" fn marker_after(
    queue: Handle<Queue>,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let order = unsafe { Order::new(count, after, event) };
    entry("clEnqueueMarkerWithWaitList", || order.marker(&*queue.get()?, CL_COMMAND_MARKER))
}

pub unsafe extern "C" fn barrier_after(
    queue: Handle<Queue>,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let order = unsafe { Order::new(count, after, event) };
    entry("clEnqueueBarrierWithWaitList", || order.barrier(&*queue.get()?))
}

pub extern "C" fn marker(queue: Handle<Queue>, event: Out<cl_event>) -> cl_int {
    entry("clEnqueueMarker", || {
        let queue = queue.get()?;
        require!(event.is_wanted(), CL_INVALID_VALUE, "event is null");
        Order::at_once(event).marker(&queue, CL_COMMAND_MARKER)
    })
}

pub extern "C" fn barrier(queue: Handle<Queue>) -> cl_int {
    entry("clEnqueueBarrier", || Order::at_once(Out::NOWHERE).barrier(&*queue.get()?))
}

pub unsafe extern "C" fn wait_for_events(
    queue: Handle<Queue>,
    count: cl_uint,
    after: *const Handle<Event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let order = unsafe { Order::new(count, after, Out::NOWHERE) };
    entry("clEnqueueWaitForEvents", || {
        let queue = queue.get()?;
        order.after.required()?.iter().try_for_each(|event| event.get().map(drop))?;
        order.barrier(&queue)
    })
}
