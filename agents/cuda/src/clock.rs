//! Turning CUDA events into times on the host's clock.
//!
//! The driver gives only the time between two events. So an event whose time on the host is known is
//! kept as a reference, and every other is measured from it.

use std::ops::Range;

use ochre_agent::Result;
use ochre_os::{self as os, Mutex, rank};

use crate::context::{Context, Current};
use crate::driver::{Handle, call};

/// The driver measures in `f32` milliseconds and its clock drifts, so the reference is recorded again
/// when it is this many nanoseconds old.
const REFERENCE_LIFE: u64 = 1_000_000_000;

/// The events before and after some work.
#[derive(Clone, Copy)]
pub(crate) struct EventPair {
    pub start: Handle,
    pub end: Handle,
}

#[derive(Clone, Copy)]
struct Reference {
    event: Handle,
    /// When it completed, by [`os::now`].
    time: u64,
}

/// One context's events. They are reused, and last as long as the context.
#[derive(Default)]
pub(crate) struct Clock {
    created: Mutex<Vec<Handle>, rank::DriverObjects>,
    unused: Mutex<Vec<EventPair>>,
    reference: Mutex<Option<Reference>, rank::AgentPool>,
}

impl Clock {
    pub fn take_events(&self, context: &Context) -> Result<EventPair> {
        if let Some(events) = self.unused.lock().pop() {
            return Ok(events);
        }
        let cuda = context.enter()?;
        Ok(EventPair { start: self.create_event(&cuda)?, end: self.create_event(&cuda)? })
    }

    pub fn return_events(&self, events: EventPair) {
        self.unused.lock().push(events);
    }

    /// When the work between two events began and ended. The work has completed.
    pub fn span(&self, cuda: &Current<'_>, EventPair { start, end }: EventPair) -> Result<Range<u64>> {
        let mut stored = self.reference.lock();
        let reference = match *stored {
            Some(reference) if os::now() - reference.time < REFERENCE_LIFE => reference,
            Some(old) => record_reference(cuda, old.event)?,
            None => record_reference(cuda, self.create_event(cuda)?)?,
        };
        *stored = Some(reference);
        let duration = nanoseconds_between(cuda, start, end).or_else(|_| {
            // The host can see the signal that follows an event before the driver sees the event.
            // SAFETY: the event is the context's.
            unsafe { call!(cuda, cuEventSynchronize(end)) }?;
            nanoseconds_between(cuda, start, end)
        })?;
        let began = reference.time.saturating_add_signed(nanoseconds_between(cuda, reference.event, start)?);
        Ok(began..began.saturating_add_signed(duration))
    }

    /// # Safety
    /// No signal is left, and the clock is not used again.
    pub unsafe fn destroy(&self, cuda: &Current<'_>) {
        for event in self.created.lock().drain(..) {
            // SAFETY: the caller's promise.
            unsafe { (cuda.cuEventDestroy_v2)(event) };
        }
    }

    fn create_event(&self, cuda: &Current<'_>) -> Result<Handle> {
        // SAFETY: the context is current.
        let event = unsafe { call!(cuda, cuEventCreate(out, 0)) }?;
        self.created.lock().push(event);
        Ok(event)
    }
}

/// Records an event on the idle stream, and takes its time to be halfway through the wait for it.
/// That is done twice, because the first round also wakes the stream and so takes longer.
fn record_reference(cuda: &Current<'_>, event: Handle) -> Result<Reference> {
    let mut time = 0;
    for _ in 0..2 {
        let before = os::now();
        // SAFETY: the event and the stream are the context's.
        unsafe {
            call!(cuda, cuEventRecord(event, cuda.resources.idle_stream))?;
            call!(cuda, cuEventSynchronize(event))?;
        }
        time = before.midpoint(os::now());
    }
    Ok(Reference { event, time })
}

fn nanoseconds_between(cuda: &Current<'_>, from: Handle, to: Handle) -> Result<i64> {
    // SAFETY: both events are the context's.
    let milliseconds: f32 = unsafe { call!(cuda, cuEventElapsedTime(out, from, to)) }?;
    Ok((f64::from(milliseconds) * 1e6) as i64)
}
