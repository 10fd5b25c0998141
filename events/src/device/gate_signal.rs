//! The signal and the guard word by which a device waits for a gate (R2, R3).
//!
//! A parked command is behind a barrier packet that waits for the gate's signal. A signal can only
//! start that work, and cannot cancel it. So each parked kernel first reads the gate's *guard word*,
//! and returns at once if the word is not 0.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use ochre_agent::{Agent, DevicePtr, Memory, Pool, Result, Signal, SignalKind};
use ochre_os::{self as os, Mutex, rank};

use super::Hardware;

/// Guard words are this far apart, so that no two share a cache line.
const GUARD_STRIDE: usize = 256;

/// The device's side of a user event.
pub(crate) struct GateSignal<T> {
    pub(super) signal: Arc<dyn Signal>,
    guard_words: Arc<GuardWords>,
    inner: Mutex<Inner<T>, rank::GateSignal>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum GateState {
    /// The user event is not set.
    Closed,
    /// It has completed, and the signal has been lowered.
    Open,
    /// It has failed. The signal has been lowered, after the guard word was set.
    Failed,
}

struct Inner<T> {
    state: GateState,
    /// It is taken when the first command parks.
    guard_word: Option<GuardWord>,
    /// The owners of the submissions that are parked behind the gate.
    parked: Vec<T>,
}

/// A device's unused guard words.
pub(super) struct GuardWords {
    agent: Arc<dyn Agent>,
    unused: Mutex<Vec<GuardWord>>,
}

/// A word in host memory.
struct GuardWord {
    page: Arc<dyn Memory>,
    offset: usize,
}

impl GuardWords {
    pub fn new(agent: &Arc<dyn Agent>) -> Arc<Self> {
        Arc::new(Self { agent: agent.clone(), unused: Mutex::default() })
    }

    fn take(&self) -> Result<GuardWord> {
        if let Some(word) = self.unused.lock().pop() {
            return Ok(word);
        }
        let page: Arc<dyn Memory> = self.agent.allocate(Pool::FineGrained, os::page_size())?.into();
        let offsets = (GUARD_STRIDE..os::page_size()).step_by(GUARD_STRIDE);
        self.unused.lock().extend(offsets.map(|offset| GuardWord { page: page.clone(), offset }));
        Ok(GuardWord { page, offset: 0 })
    }

    fn give_back(&self, word: GuardWord) {
        self.unused.lock().push(word);
    }
}

impl GuardWord {
    fn store(&self, state: GateState) {
        // SAFETY: the word is aligned, inside the page that `self` keeps, and belongs to `self` alone.
        let word = unsafe { AtomicU32::from_ptr(self.page.host().add(self.offset).cast()) };
        word.store((state == GateState::Failed).into(), Ordering::Release);
    }

    fn device_address(&self) -> DevicePtr {
        self.page.address() + self.offset
    }
}

impl<T> GateSignal<T> {
    /// A closed gate on a device that can park commands.
    pub fn new(hardware: &Hardware<T>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            signal: hardware.agent.signal(SignalKind::default())?,
            guard_words: hardware.guard_words.clone(),
            inner: Mutex::new(Inner { state: GateState::Closed, guard_word: None, parked: Vec::new() }),
        }))
    }

    pub fn is_on(&self, hardware: &Hardware<T>) -> bool {
        Arc::ptr_eq(&self.guard_words, &hardware.guard_words)
    }

    pub fn state(&self) -> GateState {
        self.inner.lock().state
    }

    /// Lowers the signal, and returns the owners of the submissions that were parked.
    pub fn open(&self, completed: bool) -> Vec<T> {
        let mut inner = self.inner.lock();
        inner.state = if completed { GateState::Open } else { GateState::Failed };
        if let Some(word) = &inner.guard_word {
            word.store(inner.state);
        }
        self.signal.lower();
        mem::take(&mut inner.parked)
    }

    /// The device address of the guard word. All that is parked behind a gate fails together, so
    /// one word serves all its commands.
    pub(super) fn guard_address(&self) -> Result<DevicePtr> {
        if let Some(word) = &self.inner.lock().guard_word {
            return Ok(word.device_address());
        }
        // This may allocate, so the lock is not held.
        let word = self.guard_words.take()?;
        let mut inner = self.inner.lock();
        if let Some(taken_meanwhile) = &inner.guard_word {
            self.guard_words.give_back(word);
            return Ok(taken_meanwhile.device_address());
        }
        word.store(inner.state);
        Ok(inner.guard_word.insert(word).device_address())
    }

    /// Remembers a parked submission's owner for [`Self::open`], unless that has been called.
    pub(super) fn add_parked(&self, owner: &T)
    where
        T: Clone,
    {
        let mut inner = self.inner.lock();
        if inner.state == GateState::Closed {
            inner.parked.push(owner.clone());
        }
    }
}

impl<T> Drop for GateSignal<T> {
    fn drop(&mut self) {
        if let Some(word) = self.inner.get_mut().guard_word.take() {
            self.guard_words.give_back(word);
        }
    }
}
