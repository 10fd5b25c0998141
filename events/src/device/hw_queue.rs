//! The submissions in flight on one ring, or on the copy engines.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ochre_agent::{Agent, Fences, Packet, Priority, Result, Ring, Signal, SignalKind};
use ochre_os::{Mutex, MutexGuard, rank};

use super::caches::Effect;
use super::encoder::Packets;
use super::gate_signal::{GateSignal, GateState};

/// A ring, or all of a device's copy engines.
pub(crate) struct HwQueue<T> {
    pub(super) kind: HwQueueKind,
    state: Mutex<QueueState<T>, rank::HwQueue>,
    /// It is in its device's list of busy hardware queues. This changes only under the lock.
    pub(super) is_listed_as_busy: AtomicBool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum HwQueueKind {
    /// The device's ring with this index. A private one serves one command queue at a time.
    Ring {
        index: usize,
        private: bool,
        priority: Priority,
    },
    Engines,
}

pub(super) type QueueGuard<'a, T> = MutexGuard<'a, QueueState<T>, rank::HwQueue>;

pub(super) struct QueueState<T> {
    /// `None` for the engines. A ring that has faulted is replaced.
    pub ring: Option<Arc<dyn Ring>>,
    /// Oldest first.
    submissions: VecDeque<Submission<T>>,
    /// The packets or copies of all the submissions.
    packets: u32,
    /// How many packets or copies it takes without blocking.
    capacity: u32,
    /// The owners of the commands that found it full, and the room that each needs.
    waiting_for_room: VecDeque<(T, u32)>,
    /// The completion thread polls until the submission with this sequence number has retired.
    pub poll_until: u64,
    /// The application last waited for a submission that was alone here. It will probably do so
    /// again, and that wait is shorter if the submission has a signal from the start.
    pub expects_wait: bool,
}

/// One command's packets, and the signals that they need kept alive (R22).
pub(super) struct Submission<T> {
    /// Its place among all submissions of the device.
    pub sequence: u64,
    /// `None` for a barrier that the core added.
    pub owner: Option<T>,
    pub packets: Packets,
    /// The other hardware queues whose signals it waits for.
    pub waited_on: Vec<Arc<HwQueue<T>>>,
    /// The gate that it is, or was, parked behind.
    pub gate: Option<Arc<GateSignal<T>>>,
    pub effect: Effect,
    /// Its signal will wake the completion thread.
    pub watched: bool,
}

/// Where a command was submitted. It stays valid after the submission has retired.
#[derive(Clone)]
pub(crate) struct Position<T> {
    pub(super) queue: Arc<HwQueue<T>>,
    pub(super) sequence: u64,
    pub(super) gate: Option<Arc<GateSignal<T>>>,
}

impl<T> Position<T> {
    pub fn queue(&self) -> &Arc<HwQueue<T>> {
        &self.queue
    }

    /// The gate that the command is, or was, parked behind.
    pub fn gate(&self) -> Option<&Arc<GateSignal<T>>> {
        self.gate.as_ref()
    }

    /// Whether only the application can let the command run.
    pub fn is_parked(&self) -> bool {
        is_closed(&self.gate)
    }
}

impl<T> Submission<T> {
    pub fn is_parked(&self) -> bool {
        is_closed(&self.gate)
    }
}

fn is_closed<T>(gate: &Option<Arc<GateSignal<T>>>) -> bool {
    gate.as_ref().is_some_and(|gate| gate.state() == GateState::Closed)
}

impl<T> HwQueue<T> {
    pub(super) fn of_ring(ring: Arc<dyn Ring>, kind: HwQueueKind, packets: u32) -> Arc<Self> {
        // One packet is kept back for `QueueState::ensure_signal`.
        Self::new(kind, Some(ring), packets - 1)
    }

    pub(super) fn of_engines(copies: u32) -> Arc<Self> {
        Self::new(HwQueueKind::Engines, None, copies)
    }

    fn new(kind: HwQueueKind, ring: Option<Arc<dyn Ring>>, capacity: u32) -> Arc<Self> {
        let state = QueueState {
            ring,
            submissions: VecDeque::new(),
            packets: 0,
            capacity,
            waiting_for_room: VecDeque::new(),
            poll_until: 0,
            expects_wait: false,
        };
        Arc::new(Self { kind, state: Mutex::new(state), is_listed_as_busy: AtomicBool::new(false) })
    }

    /// The ring's index on its device, or `None` for the engines.
    pub fn ring_index(&self) -> Option<usize> {
        match self.kind {
            HwQueueKind::Ring { index, .. } => Some(index),
            HwQueueKind::Engines => None,
        }
    }

    /// Whether it may have submissions. It takes no lock.
    pub fn is_busy(&self) -> bool {
        self.is_listed_as_busy.load(Ordering::Relaxed)
    }

    /// Starts any work that the ring has kept back.
    pub fn flush(&self) {
        self.lock().flush();
    }

    /// Takes the owner that has waited longest for room, if its command fits now.
    pub fn pop_waiting_for_room(&self) -> Option<T> {
        let mut state = self.lock();
        let &(_, packets) = state.waiting_for_room.front()?;
        if !state.has_room(packets) {
            return None;
        }
        state.waiting_for_room.pop_front().map(|(owner, _)| owner)
    }

    pub(super) fn priority(&self) -> Priority {
        if let HwQueueKind::Ring { priority, .. } = self.kind { priority } else { Priority::Normal }
    }

    pub(super) fn is_private_ring(&self) -> bool {
        matches!(self.kind, HwQueueKind::Ring { private: true, .. })
    }

    pub(super) fn lock(&self) -> QueueGuard<'_, T> {
        self.state.lock()
    }

    pub(super) fn try_lock(&self) -> Option<QueueGuard<'_, T>> {
        self.state.try_lock()
    }
}

impl<T> QueueState<T> {
    /// Oldest first.
    pub fn submissions(&self) -> &VecDeque<Submission<T>> {
        &self.submissions
    }

    /// The index of a submission, unless it has retired.
    pub fn find(&self, sequence: u64) -> Option<usize> {
        match self.submissions.back() {
            Some(newest) if newest.sequence == sequence => Some(self.submissions.len() - 1),
            _ => self.submissions.binary_search_by_key(&sequence, |submission| submission.sequence).ok(),
        }
    }

    /// Whether this many packets can be written without blocking (R4). Any command fits when it is alone.
    pub fn has_room(&self, packets: u32) -> bool {
        self.packets == 0 || self.packets + packets <= self.capacity
    }

    /// Lists an owner to be advanced when there is room for this many packets.
    pub fn wait_for_room(&mut self, owner: T, packets: u32, agent: &dyn Agent) -> Result<()> {
        self.ensure_all_signalled(agent)?;
        self.waiting_for_room.push_back((owner, packets));
        Ok(())
    }

    pub fn has_waiters_for_room(&self) -> bool {
        !self.waiting_for_room.is_empty()
    }

    pub fn push(&mut self, submission: Submission<T>) {
        if !self.submissions.is_empty() {
            self.expects_wait = false;
        }
        self.packets += submission.packets.count;
        self.submissions.push_back(submission);
    }

    /// How many of the newest submissions have no signal.
    pub fn unsignalled(&self) -> usize {
        self.submissions.iter().rev().take_while(|submission| submission.packets.signal.is_none()).count()
    }

    /// A signal that is lowered once the submission at `index` has completed, and the submission that has
    /// it. A ring runs in order, so the signal of any later submission will do. If none has a signal,
    /// the ring gets a barrier packet with one.
    pub fn ensure_signal(
        &mut self,
        index: usize,
        agent: &dyn Agent,
    ) -> Result<(Arc<dyn Signal>, &mut Submission<T>)> {
        let found = (index..self.submissions.len())
            .find_map(|later| Some((self.submissions[later].packets.signal.clone()?, later)));
        if let Some((signal, later)) = found {
            return Ok((signal, &mut self.submissions[later]));
        }
        let signal = agent.signal(SignalKind { interrupts: true, timed: false })?;
        let newest = self.submissions.len() - 1;
        let newest = &mut self.submissions[newest];
        // Every copy on an engine has a signal, so this is a ring.
        if let Some(ring) = &self.ring {
            // SAFETY: the submission keeps the signal until it is lowered, and the packet names nothing else.
            unsafe { ring.submit(Packet::Barrier(&[]), Fences::NONE, Some(&signal)) }?;
            newest.packets.signal = Some(signal.clone());
            newest.packets.count += 1;
            self.packets += 1;
        }
        Ok((signal, newest))
    }

    /// Gives the newest submission a signal, so that the end of all of them can be seen.
    pub fn ensure_all_signalled(&mut self, agent: &dyn Agent) -> Result<()> {
        if let Some(newest) = self.submissions.len().checked_sub(1) {
            self.ensure_signal(newest, agent)?;
        }
        Ok(())
    }

    /// Starts any work that the ring has kept back.
    pub fn flush(&self) {
        if let Some(ring) = &self.ring {
            ring.flush();
        }
    }

    /// Makes sure that all submissions run, and that their end can be seen.
    pub fn signal_and_flush(&mut self, agent: &dyn Agent) {
        // If the device refuses even this, the check for faults finds out why.
        _ = self.ensure_all_signalled(agent);
        self.flush();
    }

    /// Passes each completed submission to `take`. Returns false if a signal reports a failure.
    pub fn take_completed(&mut self, mut take: impl FnMut(Submission<T>)) -> bool {
        let in_order = self.ring.is_some();
        let mut index = 0;
        while let Some(submission) = self.submissions.get(index) {
            match submission.packets.signal.as_ref().map(|signal| signal.value()) {
                Some(..0) => return false,
                Some(0) => {
                    // On a ring, all earlier submissions have completed too.
                    let first = if in_order { 0 } else { index };
                    for submission in self.submissions.drain(first..=index) {
                        self.packets -= submission.packets.count;
                        take(submission);
                    }
                    index = first;
                }
                Some(_) if in_order => break,
                Some(_) | None => index += 1,
            }
        }
        true
    }

    /// Takes all the submissions, whether or not they have completed.
    pub fn take_all(&mut self) -> VecDeque<Submission<T>> {
        self.packets = 0;
        mem::take(&mut self.submissions)
    }
}
