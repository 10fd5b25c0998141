//! Blocking a thread until a submission has completed.

use std::thread;
use std::time::{Duration, Instant};

use ochre_agent::Signal;
use ochre_os::spin;

use super::hw_queue::QueueState;
use super::{Hardware, HwQueue, Position};
use crate::threads::poll_interval;

/// How often a sleeping waiter asks whether the device still works.
const FAULT_CHECK: Duration = Duration::from_millis(20);

/// A wait may end early, so the caller retires what has completed and then looks again. It calls
/// `check_faults` now and then, which must deal with a device that has stopped.
impl<T> Hardware<T> {
    /// Waits for one submission. Returns false at once if it is no longer on its hardware queue.
    pub fn wait(&self, position: &Position<T>, check_faults: impl Fn()) -> bool {
        self.wait_for_submission(&position.queue, |state| state.find(position.sequence), check_faults)
    }

    /// Waits until the older half of a full hardware queue has completed.
    pub fn wait_for_room(&self, queue: &HwQueue<T>, check_faults: impl Fn()) {
        let middle = |state: &QueueState<T>| Some(state.submissions().len().checked_sub(1)? / 2);
        if !self.wait_for_submission(queue, middle, check_faults) {
            // Another thread has emptied the queue, and is about to advance the commands that wait.
            thread::sleep(poll_interval(Duration::ZERO));
        }
    }

    fn wait_for_submission(
        &self,
        queue: &HwQueue<T>,
        choose: impl FnOnce(&QueueState<T>) -> Option<usize>,
        check_faults: impl Fn(),
    ) -> bool {
        let mut state = queue.lock();
        state.expects_wait = state.submissions().len() == 1;
        let Some(index) = choose(&state) else { return false };
        let signal = state.ensure_signal(index, &*self.agent).map(|(signal, _)| signal);
        let ring = state.ring.clone();
        let faults = self.faults();
        drop(state);
        let Ok(signal) = signal else {
            check_faults();
            thread::yield_now();
            return true;
        };
        if let Some(ring) = ring {
            ring.assist(&*signal);
        }
        self.wait_for_signal(&*signal, || {
            check_faults();
            self.faults() != faults
        });
        true
    }

    /// Spins, and then sleeps, until the signal is lowered or `is_abandoned` says that it never may be.
    fn wait_for_signal(&self, signal: &dyn Signal, is_abandoned: impl Fn() -> bool) {
        let is_lowered = || signal.value() < 1;
        if spin(self.capabilities.spin, is_lowered) {
            return;
        }
        let start = Instant::now();
        let mut last_check = start;
        while !is_lowered() {
            if signal.interrupts() {
                signal.sleep(FAULT_CHECK);
            } else {
                thread::sleep(poll_interval(self.capabilities.spin + start.elapsed()));
            }
            if last_check.elapsed() >= FAULT_CHECK {
                last_check = Instant::now();
                if is_abandoned() {
                    return;
                }
            }
        }
    }
}
