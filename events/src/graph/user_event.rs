//! User events, which the application sets (R2, R3). One that is not yet set is a *gate*.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ochre_agent::Result;

use super::decide::Effort;
use super::{Device, Event, GateSignal, Stage, Worklist, execute};
use crate::Failure;

/// A signal for a new user event, from the first of `devices` that can park commands behind one.
pub(super) fn gate_signal<'a>(
    devices: impl IntoIterator<Item = &'a Arc<Device>>,
) -> Result<Option<Arc<GateSignal>>> {
    let parking = devices.into_iter().find(|device| device.hardware().capabilities().parks);
    parking.map(|device| GateSignal::new(device.hardware())).transpose()
}

/// Ends a user event that this thread has claimed. The parked commands start by themselves, and this
/// thread submits the held ones.
pub(super) fn set(event: &Arc<Event>, outcome: std::result::Result<(), i32>) {
    let mut next = Worklist::new();
    event.scheduler().gates.fetch_sub(1, Ordering::Relaxed);
    if let Err(code) = outcome {
        event.scheduler().failures().mark_failed(event, Failure::User(code), &mut next);
    }
    if let Some(gate_signal) = event.gate_signal() {
        // The status comes first, so that no parked command is seen to end before its gate.
        event.publish(Stage::Complete);
        let parked = gate_signal.open(outcome.is_ok());
        event.scheduler().threads().completion().keep_ticking();
        for command in parked {
            command.unpark(&mut next);
        }
    }
    event.set_done(&mut next);
    execute::advance_all(next, Effort::Submit);
}
