//! What happens to the submissions of a ring or a device that has stopped.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ochre_agent::{Error, ErrorKind, Ring};

use super::hw_queue::QueueState;
use super::{Hardware, HwQueue};

/// The submissions that a fault has taken off their hardware queues.
pub(crate) struct Abandoned<T> {
    pub owners: Vec<T>,
    /// What to tell their queues. It is `None` when the process exits.
    pub error: Option<Error>,
    /// The device may yet touch the memory that their packets name, so that must never be freed.
    pub may_still_run: bool,
}

/// In each function here, `mark_failed` is called for every abandoned owner under the lock of its
/// hardware queue. A command that no longer finds a dependency there thus knows that it has failed.
impl<T> Hardware<T> {
    /// How often a fault has made the device abandon submissions.
    pub fn faults(&self) -> u64 {
        self.faults.load(Ordering::Acquire)
    }

    pub fn is_exiting(&self) -> bool {
        self.exiting.load(Ordering::Relaxed)
    }

    /// Asks the agent whether the device or one of its rings has stopped.
    pub fn check_faults(&self, mark_failed: impl Fn(&T)) -> Option<Abandoned<T>> {
        if let Some(error) = self.agent.fault() {
            return Some(self.lose(error, mark_failed));
        }
        if self.lost.get().is_some() {
            return None;
        }
        let busy_queues = self.busy_queues();
        let (stopped, ring, error) = busy_queues.iter().find_map(|queue| {
            let ring = queue.try_lock()?.ring.clone()?;
            let error = ring.fault()?;
            Some((queue, ring, error))
        })?;
        let Ok(new_ring) = self.agent.ring(stopped.priority()) else {
            return Some(self.lose(error, mark_failed));
        };
        let mut abandoned = self.replace_ring(stopped, &ring, new_ring, &mark_failed)?;
        abandoned.error = Some(error.clone());
        // Work that waits for a signal may be waiting for the stopped ring's, and so for ever.
        let waits_for_signals = |queue: &Arc<HwQueue<T>>| {
            queue.lock().submissions().iter().any(|submission| !submission.packets.waits.is_empty())
        };
        if self.queues().iter().filter(|queue| !Arc::ptr_eq(queue, stopped)).any(waits_for_signals) {
            abandoned.owners.extend(self.lose(error, mark_failed).owners);
            abandoned.may_still_run = true;
        } else {
            tracing::error!("a ring of {} has stopped: {error}", self.agent.properties().name);
        }
        Some(abandoned)
    }

    /// Returns `None` if another thread has replaced the old ring first.
    fn replace_ring(
        &self,
        queue: &HwQueue<T>,
        old_ring: &Arc<dyn Ring>,
        new_ring: Arc<dyn Ring>,
        mark_failed: impl Fn(&T),
    ) -> Option<Abandoned<T>> {
        let mut state = queue.lock();
        *state.ring.as_mut().filter(|ring| Arc::ptr_eq(ring, old_ring))? = new_ring;
        // The CPU's rings stop between tasks, and so touch nothing afterwards.
        let may_still_run = !self.capabilities.host_memory;
        let mut abandoned = Abandoned { owners: Vec::new(), error: None, may_still_run };
        self.abandon(&mut state, &mut abandoned, mark_failed);
        Some(abandoned)
    }

    /// Takes no more work, and abandons all that is in flight.
    pub fn lose(&self, error: Error, mark_failed: impl Fn(&T)) -> Abandoned<T> {
        if self.lost.set(error.clone()).is_ok() && !self.is_exiting() {
            tracing::error!("{} is lost: {error}", self.agent.properties().name);
        }
        let error = Some(error).filter(|_| !self.is_exiting());
        let mut abandoned = Abandoned { owners: Vec::new(), error, may_still_run: true };
        for queue in self.queues() {
            self.abandon(&mut queue.lock(), &mut abandoned, &mark_failed);
        }
        abandoned
    }

    /// The same, because the process is exiting.
    pub fn close(&self, mark_failed: impl Fn(&T)) -> Abandoned<T> {
        self.exiting.store(true, Ordering::Relaxed);
        self.lose(Error::new(ErrorKind::Lost, "the process is exiting"), mark_failed)
    }

    fn abandon(&self, state: &mut QueueState<T>, abandoned: &mut Abandoned<T>, mark_failed: impl Fn(&T)) {
        for mut submission in state.take_all() {
            if let Some(owner) = submission.owner.take() {
                mark_failed(&owner);
                abandoned.owners.push(owner);
            }
            if abandoned.may_still_run {
                // The packets name its signals and its gate's guard word.
                mem::forget(submission);
            }
        }
        self.faults.fetch_add(1, Ordering::Release);
    }
}
