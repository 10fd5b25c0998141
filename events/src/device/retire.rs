//! Finding the submissions that have completed, and making sure that someone does (R17).

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::caches::Effect;
use super::hw_queue::Submission;
use super::{Hardware, HwQueue, Position};
use crate::threads::Attention;

/// What to do about a hardware queue whose lock another thread holds.
#[derive(Clone, Copy)]
pub(crate) enum Contention {
    Wait,
    Skip,
}

/// The submissions that one thread has taken off their hardware queues.
pub(crate) struct Retired<T> {
    submissions: SmallVec<[Submission<T>; 2]>,
    /// The hardware queues that now have more room, and commands that wait for it.
    pub queues_with_room: Vec<Arc<HwQueue<T>>>,
    /// A signal says that the device failed a packet.
    pub packet_failed: bool,
}

impl<T> Retired<T> {
    pub fn new() -> Self {
        Self { submissions: SmallVec::new(), queues_with_room: Vec::new(), packet_failed: false }
    }

    pub fn is_empty(&self) -> bool {
        self.submissions.is_empty()
    }

    /// Takes each owner, with the time of its packets if they were timed. An owner comes after those
    /// that it waited for, and its signals have been released by then.
    pub fn drain_owners(&mut self) -> impl Iterator<Item = (T, Option<Range<u64>>)> {
        self.submissions
            .drain(..)
            .filter_map(|submission| Some((submission.owner?, submission.packets.span())))
    }
}

impl<T> Hardware<T> {
    /// Takes the completed submissions of a hardware queue, and of the others that those waited for.
    /// `retired` starts out empty. It is large, and so is filled in place.
    #[inline]
    pub fn retire(&self, queue: &Arc<HwQueue<T>>, contention: Contention, retired: &mut Retired<T>) {
        self.take_completed(queue, contention, retired);
        let from_first_queue = retired.submissions.len();
        let mut index = 0;
        while let Some(submission) = retired.submissions.get_mut(index) {
            match submission.waited_on.pop() {
                Some(other) => self.take_completed(&other, Contention::Skip, retired),
                None => index += 1,
            }
        }
        if retired.submissions.len() > from_first_queue {
            retired.submissions.sort_unstable_by_key(|submission| submission.sequence);
        }
    }

    fn take_completed(&self, queue: &Arc<HwQueue<T>>, contention: Contention, retired: &mut Retired<T>) {
        let state = match contention {
            Contention::Wait => Some(queue.lock()),
            Contention::Skip => queue.try_lock(),
        };
        let Some(mut state) = state else { return };
        let before = retired.submissions.len();
        let all_succeeded = state.take_completed(|submission| {
            // This is under the queue's lock, so a command that no longer finds the submission there
            // finds its effect in the caches.
            if submission.effect != Effect::Clean {
                self.caches.lock().retired(queue.ring_index(), submission.effect);
            }
            retired.submissions.push(submission);
        });
        retired.packet_failed |= !all_succeeded;
        if retired.submissions.len() > before && state.has_waiters_for_room() {
            retired.queues_with_room.push(queue.clone());
        }
    }

    /// Makes sure that a submission runs, and that a later look can see that it has completed.
    pub fn ensure_progress(&self, position: &Position<T>) {
        let mut state = position.queue.lock();
        if let Some(index) = state.find(position.sequence) {
            // If the device refuses the signal, the check for faults finds out why.
            _ = state.ensure_signal(index, &*self.agent);
            state.flush();
        }
    }

    /// Has the completion thread retire a submission as soon as it completes, and not only at a tick.
    pub fn request_notification(&self, position: &Position<T>) {
        let mut state = position.queue.lock();
        let Some(index) = state.find(position.sequence) else { return };
        let poll_until = state.poll_until;
        let Ok((signal, submission)) = state.ensure_signal(index, &*self.agent) else { return };
        if submission.watched || submission.sequence <= poll_until {
            return;
        }
        let completion = self.completion.clone();
        submission.watched = signal.interrupts() && signal.watch(Arc::new(move || completion.wake()));
        let must_poll = !submission.watched;
        if must_poll {
            state.poll_until = submission.sequence;
        }
        state.flush();
        drop(state);
        if must_poll {
            self.completion.wake();
        }
    }

    /// Says how soon the completion thread must look at these hardware queues again. At a `tick` it
    /// also flushes the work that was there at the last one, and says whether there was any.
    pub fn tend(&self, queues: &[Arc<HwQueue<T>>], tick: bool) -> (Attention, bool) {
        let sequence = self.sequence.load(Ordering::Relaxed);
        let sequence_at_tick = self.sequence_at_tick.load(Ordering::Relaxed);
        if tick {
            self.sequence_at_tick.store(sequence, Ordering::Relaxed);
        }
        let mut attention = if sequence == sequence_at_tick { Attention::None } else { Attention::Tick };
        let mut has_older_work = false;
        for queue in queues {
            let Some(mut state) = queue.try_lock() else {
                // What this queue needs is unknown, and may be urgent.
                attention = Attention::Poll;
                continue;
            };
            if tick && state.submissions().is_empty() {
                queue.is_listed_as_busy.store(false, Ordering::Relaxed);
                self.busy.lock().remove(&queue.ring_index());
            }
            let Some(oldest) = state.submissions().front().filter(|oldest| !oldest.is_parked()) else {
                continue;
            };
            let is_urgent = oldest.sequence <= state.poll_until;
            attention = attention.max(if is_urgent { Attention::Poll } else { Attention::Tick });
            // Work that is younger than a tick is left to the thread that may be about to wait for it.
            if tick && oldest.sequence <= sequence_at_tick {
                has_older_work = true;
                state.signal_and_flush(&*self.agent);
            }
        }
        (attention, has_older_work)
    }

    /// Flushes every hardware queue, and says whether any has work that is not parked.
    pub fn flush_all(&self) -> bool {
        let mut any_running = false;
        for queue in self.busy_queues() {
            let mut state = queue.lock();
            state.signal_and_flush(&*self.agent);
            any_running |= state.submissions().front().is_some_and(|oldest| !oldest.is_parked());
        }
        any_running
    }
}
