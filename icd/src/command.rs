//! What all enqueued commands have in common, and the two that are nothing more: markers and barriers.

use std::ptr;
use std::sync::Arc;

use ochre_runtime::process::heap;
use ochre_runtime::{self as runtime, Operation, Status, When};
use opencl_sys::*;
use smallvec::SmallVec;

use crate::abi::{List, Out};
use crate::context;
use crate::error::{Result, entry, require};
use crate::event::{self, Event, Origin};
use crate::object::{Handle, Object, Ref};
use crate::queue::Queue;

/// The arguments that all `clEnqueue*` calls share: the wait list, where the event goes, and whether to
/// block.
pub struct EnqueueArgs<'a> {
    after: List<'a, Handle<Event>>,
    event: Out<cl_event>,
    blocking: bool,
    refuses_failed_events: bool,
}

impl EnqueueArgs<'_> {
    /// # Safety
    /// Unless it is null, `after` points to `count` handles that outlive the result.
    #[inline]
    pub unsafe fn new(count: cl_uint, after: *const Handle<Event>, event: Out<cl_event>) -> Self {
        Self {
            // SAFETY: `List::new` has the same contract as this function.
            after: unsafe { List::new("event_wait_list", count, after) },
            event,
            blocking: false,
            refuses_failed_events: false,
        }
    }

    /// For the calls that have no wait list.
    pub fn without_wait_list(event: Out<cl_event>) -> Self {
        // SAFETY: the list is null.
        unsafe { Self::new(0, ptr::null(), event) }
    }

    pub fn blocking(self, blocking: cl_bool) -> Self {
        Self { blocking: blocking != CL_FALSE, ..self }
    }

    /// For the calls that return an error if an event in their wait list has failed already.
    pub fn refusing_failed_events(self) -> Self {
        Self { refuses_failed_events: true, ..self }
    }

    /// Checks the wait list, lets `make` enqueue the command, waits if asked to, and hands out the event.
    #[inline]
    pub fn enqueue_with(
        self,
        queue: &Ref<Queue>,
        command: cl_command_type,
        make: impl FnOnce(When<'_>) -> runtime::Result<Arc<runtime::Event>>,
    ) -> Result<()> {
        heap::require_memory()?;
        let mut after = SmallVec::<[_; 8]>::new();
        for handle in self.after.optional(CL_INVALID_EVENT_WAIT_LIST)? {
            let event = handle.get_or(CL_INVALID_EVENT_WAIT_LIST)?;
            context::require_same(&queue.context, event.context(), "an event in the wait list")?;
            let is_refused = self.refuses_failed_events && matches!(event.runtime.poll(), Status::Failed(_));
            require!(
                !is_refused,
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                "an event in the wait list has failed"
            );
            after.push(event.runtime.clone());
        }
        let when = When { after: &after, observed: self.event.is_wanted(), blocking: self.blocking };
        let runtime = queue.context.runtime.notify_on_error(make(when))?;
        if self.blocking {
            event::block_on(queue, &runtime)?;
        }
        if self.event.is_wanted() {
            self.event
                .set(Object::publish(Event { runtime, origin: Origin::Command(queue.clone(), command) }));
        }
        Ok(())
    }

    /// Enqueues a copy, a fill or a launch, if it passed its checks. An operation is large, so it is
    /// used where it lies, and not moved out of the result.
    #[inline]
    pub fn enqueue(
        self,
        queue: &Ref<Queue>,
        command: cl_command_type,
        checked: Result<Operation>,
    ) -> Result<()> {
        match checked {
            Ok(ref operation) => {
                self.enqueue_with(queue, command, |when| queue.runtime.enqueue(when, operation))
            }
            Err(error) => Err(error),
        }
    }

    /// The whole of an entry point that enqueues the operation which `check` makes from its arguments.
    #[inline]
    pub fn entry_point(
        self,
        name: &str,
        queue: &Handle<Queue>,
        command: cl_command_type,
        check: impl FnOnce(&Queue) -> Result<Operation>,
    ) -> cl_int {
        entry(name, || {
            let queue = queue.get()?;
            self.enqueue(&queue, command, check(&queue))
        })
    }

    /// Enqueues a command that does no work, but has dependencies and an event like any other.
    pub fn marker(self, queue: &Ref<Queue>, command: cl_command_type) -> Result<()> {
        self.enqueue_with(queue, command, |when| queue.runtime.marker(when))
    }

    fn barrier(self, queue: &Ref<Queue>) -> Result<()> {
        self.enqueue_with(queue, CL_COMMAND_BARRIER, |when| queue.runtime.barrier(when))
    }
}

pub unsafe extern "C" fn marker_after(
    queue: Handle<Queue>,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let args = unsafe { EnqueueArgs::new(count, after, event) };
    entry("clEnqueueMarkerWithWaitList", || args.marker(&*queue.get()?, CL_COMMAND_MARKER))
}

pub unsafe extern "C" fn barrier_after(
    queue: Handle<Queue>,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let args = unsafe { EnqueueArgs::new(count, after, event) };
    entry("clEnqueueBarrierWithWaitList", || args.barrier(&*queue.get()?))
}

pub extern "C" fn marker(queue: Handle<Queue>, event: Out<cl_event>) -> cl_int {
    entry("clEnqueueMarker", || {
        let queue = queue.get()?;
        require!(event.is_wanted(), CL_INVALID_VALUE, "event is null");
        EnqueueArgs::without_wait_list(event).marker(&queue, CL_COMMAND_MARKER)
    })
}

pub extern "C" fn barrier(queue: Handle<Queue>) -> cl_int {
    entry("clEnqueueBarrier", || EnqueueArgs::without_wait_list(Out::NOWHERE).barrier(&*queue.get()?))
}

pub unsafe extern "C" fn wait_for_events(
    queue: Handle<Queue>,
    count: cl_uint,
    after: *const Handle<Event>,
) -> cl_int {
    // SAFETY: the application gives `count` events.
    let args = unsafe { EnqueueArgs::new(count, after, Out::NOWHERE) };
    entry("clEnqueueWaitForEvents", || {
        let queue = queue.get()?;
        for event in args.after.required()? {
            event.get()?;
        }
        args.barrier(&queue)
    })
}
