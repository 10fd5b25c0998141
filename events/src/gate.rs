//! User events, and the signal and guard word by which a device waits for one (R2, R3).

use std::mem;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use ochre_agent::{Memory, Pool, Result, Signal, SignalKind, os};
use ochre_sync::Mutex;

use crate::advance::{Effort, advance_all};
use crate::command::Slot;
use crate::event::Worklist;
use crate::{Device, Event, Failure, Scheduler, Stage, rules};

/// Guard words are this far apart, so that no two share a cache line.
const GUARD_STRIDE: usize = 256;

/// The device's side of a user event.
pub(crate) struct Latch {
    device: Arc<Device>,
    pub signal: Arc<dyn Signal>,
    /// Whether the event completed, once its signal has dropped.
    opened: OnceLock<bool>,
    state: Mutex<LatchState>,
}

#[derive(Default)]
struct LatchState {
    failed: bool,
    guard: Option<Guard>,
    parked: Vec<Arc<Event>>,
}

/// A word in fine-grained memory. Parked kernels return at once if it is not 0.
pub(crate) struct Guard {
    page: Arc<dyn Memory>,
    offset: usize,
}

impl Guard {
    fn take(device: &Device) -> Result<Self> {
        let mut free = device.guards.lock();
        if let Some(guard) = free.pop() {
            return Ok(guard);
        }
        let page: Arc<dyn Memory> = device.agent().allocate(Pool::Host, os::PAGE)?.into();
        let others = (GUARD_STRIDE..os::PAGE).step_by(GUARD_STRIDE);
        free.extend(others.map(|offset| Self { page: page.clone(), offset }));
        Ok(Self { page, offset: 0 })
    }

    fn store(&self, failed: bool) {
        // SAFETY: the word is aligned, inside the page that `self` keeps, and only this guard's.
        let word = unsafe { AtomicU32::from_ptr(self.page.host().add(self.offset).cast()) };
        word.store(failed.into(), Ordering::Release);
    }
}

impl Latch {
    pub fn is_on(&self, device: &Arc<Device>) -> bool {
        Arc::ptr_eq(&self.device, device)
    }

    pub fn is_closed(&self) -> bool {
        self.opened.get().is_none()
    }

    pub fn is_open(&self) -> bool {
        self.opened.get() == Some(&true)
    }

    /// The device address of the guard word. A ring is parked behind one gate at a time, and a
    /// failure takes all that is behind it, so its commands share the word.
    pub fn guard(&self) -> Result<u64> {
        let mut state = self.state.lock();
        let guard = state.guard.take().map_or_else(|| Guard::take(&self.device), Ok)?;
        guard.store(state.failed);
        let address = guard.page.address() + guard.offset as u64;
        state.guard = Some(guard);
        Ok(address)
    }

    /// Remembers a parked command, to tell its dependents when the latch moves.
    pub fn adopt(&self, event: &Arc<Event>) {
        let mut state = self.state.lock();
        if self.is_closed() {
            state.parked.push(event.clone());
        }
    }

    /// Drops the signal, after setting the guard word if the event failed.
    fn release(&self, completed: bool, next: &mut Worklist) {
        let mut state = self.state.lock();
        state.failed = !completed;
        if let Some(guard) = &state.guard {
            guard.store(state.failed && rules::holds(3));
        }
        self.signal.lower();
        self.opened.get_or_init(|| completed);
        let parked = mem::take(&mut state.parked);
        drop(state);
        self.device.unparked();
        parked.iter().for_each(|event| event.announce(next));
    }
}

impl Drop for Latch {
    fn drop(&mut self) {
        self.device.guards.lock().extend(self.state.get_mut().guard.take());
    }
}

impl Event {
    /// A user event. It gets a signal from the first of `devices` that can wait for one.
    pub fn user<'a>(
        scheduler: &Arc<Scheduler>,
        devices: impl IntoIterator<Item = &'a Arc<Device>>,
    ) -> Result<Arc<Self>> {
        let latch = |device: &Arc<Device>| {
            let signal = device.agent().signal(SignalKind::default())?;
            Ok(Arc::new(Latch {
                device: device.clone(),
                signal,
                opened: OnceLock::new(),
                state: Mutex::default(),
            }))
        };
        let parking = devices.into_iter().find(|device| device.capabilities.parks && rules::holds(2));
        Ok(Arc::new(Self::new(scheduler, Slot::Unset, parking.map(latch).transpose()?, None)))
    }

    /// Whether this is a user event that is not yet set, and commands wait for it.
    pub fn holds_commands(&self) -> bool {
        let inner = self.inner.lock();
        matches!(inner.slot, Slot::Unset) && !inner.dependents.is_empty()
    }

    /// Completes a user event or fails it with a code, and submits what was held for it. Returns
    /// false if it is not a user event or was set before.
    pub fn set(&self, outcome: std::result::Result<(), i32>) -> bool {
        match &mut self.inner.lock().slot {
            slot @ Slot::Unset => *slot = Slot::Gone,
            _ => return false,
        }
        let mut next = Worklist::new();
        if let Err(code) = outcome {
            self.doom(Failure::User(code), &mut next);
        }
        if let Some(latch) = &self.latch {
            self.reach(Stage::Complete);
            latch.release(outcome.is_ok(), &mut next);
        }
        self.settle(&mut next);
        advance_all(next, Effort::Submit);
        true
    }
}
