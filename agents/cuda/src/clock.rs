//! Turning the driver's events into times on the host's clock.

use std::ops::Range;

use ochre_agent::{Result, os};
use ochre_sync::Mutex;

use crate::driver::{Handle, call};
use crate::gpu::Gpu;

/// The driver measures in `f32` milliseconds and its clock drifts, so an anchor serves this many
/// nanoseconds only.
const ANCHOR_LIFE: u64 = 1_000_000_000;

#[derive(Default)]
pub(crate) struct Clock {
    spare: Mutex<Vec<[Handle; 2]>>,
    /// An event, and the host's time when it happened.
    anchor: Mutex<Option<(Handle, u64)>>,
}

impl Gpu {
    pub fn take_stamps(&self) -> Result<[Handle; 2]> {
        if let Some(stamps) = self.clock.spare.lock().pop() {
            return Ok(stamps);
        }
        let cuda = self.enter()?;
        // SAFETY: the context is current.
        unsafe { Ok([call!(cuda, create_event(out, 0))?, call!(cuda, create_event(out, 0))?]) }
    }

    pub fn return_stamps(&self, stamps: [Handle; 2]) {
        self.clock.spare.lock().push(stamps);
    }

    /// When two events that have happened did so.
    pub fn span(&self, [start, end]: [Handle; 2]) -> Result<Range<u64>> {
        let cuda = self.enter()?;
        let mut anchor = self.clock.anchor.lock();
        // SAFETY: the events and the stream are the context's, and are never destroyed.
        unsafe {
            let (event, time) = match *anchor {
                Some(fresh @ (_, time)) if os::now() - time < ANCHOR_LIFE => fresh,
                old => {
                    let event =
                        old.map_or_else(|| call!(cuda, create_event(out, 0)), |(event, _)| Ok(event))?;
                    // The first round wakes the stream. In the second, the event falls about halfway.
                    let mut time = 0;
                    for _ in 0..2 {
                        let before = os::now();
                        call!(cuda, record_event(event, cuda.context.idle_stream))?;
                        call!(cuda, finish_event(event))?;
                        time = before.midpoint(os::now());
                    }
                    *anchor.insert((event, time))
                }
            };
            let between =
                |from, to| call!(cuda, elapsed(out, from, to)).map(|ms: f32| (f64::from(ms) * 1e6) as i64);
            // The driver can lag behind the signal that the stream wrote after the event.
            let late = |_| call!(cuda, finish_event(end)).and_then(|()| between(start, end));
            let took = between(start, end).or_else(late)?;
            let began = time.saturating_add_signed(between(event, start)?);
            Ok(began..began.saturating_add_signed(took))
        }
    }
}
