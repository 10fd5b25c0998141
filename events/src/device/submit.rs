//! Writing a command's packets to a ring or a copy engine, with the waits and fences that it needs.
//!
//! The signals of its dependencies are gathered first, each under its own hardware queue's lock. Only
//! then is the command's hardware queue locked, and the packets written.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ochre_agent::{DevicePtr, Error, MAX_WAITS, Result, Signal, SignalCost, SignalKind};
use ochre_os::contain;

use super::caches::{Effect, Fencing, Inherited, NeededRelease};
use super::encoder::{Packets, Sender, Target};
use super::hw_queue::{QueueGuard, QueueState, Submission};
use super::{Batch, GateSignal, Hardware, HwQueue, PacketEncoder, Position, RingAssignment};

/// Where signals are costly, at most this many submissions in a row go without one (R17).
const MAX_UNSIGNALLED: usize = 64;

/// A command that is to be submitted.
pub(crate) struct Request<'queue, 'a, T> {
    pub owner: &'a T,
    /// Its command queue's ring.
    pub ring: &'queue RingAssignment<T>,
    /// The copy engine that it uses in place of that ring.
    pub engine: Option<u32>,
    pub batch: Batch,
    /// Its dependencies that may still be in flight. All are on this device.
    pub after: &'a [&'a Position<T>],
    /// The gate to park it behind.
    pub gate: Option<&'a Arc<GateSignal<T>>>,
    /// The host is likely to wait for this very command.
    pub awaited: bool,
    /// Its enqueue blocks, and the thread that submits it is allowed to wait.
    pub may_wait: bool,
    pub timed: bool,
    /// [`Hardware::faults`], as it was before the caller last saw that no dependency had failed.
    pub faults_seen: u64,
}

/// Why none of a command's packets was written.
pub(crate) enum Refusal<T> {
    /// This hardware queue is full. It has listed the owner, to be advanced when there is room (R4).
    Full(Arc<HwQueue<T>>),
    /// The ring is full or shared, so the command must wait for its gate on the host.
    CannotPark,
    /// An engine would be slower to wait for these submissions than the caller, who should do so and ask again.
    WaitFirst(Vec<Position<T>>),
    /// There has been a fault since the caller looked at the dependencies, so it must look again.
    Stale,
    Error(Error),
}

impl<T> From<Error> for Refusal<T> {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// A submission that has been written. Its hardware queue stays locked, so that it cannot retire
/// before its owner knows of it.
pub(crate) struct Written<'a, T> {
    pub position: Position<T>,
    /// The refusal that came after some of the packets had gone to the device.
    pub error: Option<Error>,
    pub lock: HwQueueLock<'a, T>,
}

/// Dropping it unlocks a hardware queue that has new work.
pub(crate) struct HwQueueLock<'a, T> {
    hardware: &'a Hardware<T>,
    guard: Option<QueueGuard<'a, T>>,
}

impl<T> Drop for HwQueueLock<'_, T> {
    fn drop(&mut self) {
        self.guard = None;
        self.hardware.completion.keep_ticking();
    }
}

/// What a command's dependencies on other hardware queues ask of it.
struct Waits<T> {
    signals: Vec<Arc<dyn Signal>>,
    queues: Vec<Arc<HwQueue<T>>>,
    inherited: Inherited,
}

impl<T> Waits<T> {
    fn barrier_packets(&self) -> u32 {
        self.signals.len().div_ceil(MAX_WAITS) as u32
    }
}

/// A submission before its packets are written.
struct Plan<'a, T> {
    owner: Option<&'a T>,
    engine: Option<u32>,
    batch: Batch,
    waits: Waits<T>,
    signal: Completion,
    /// The gate to park it behind, and the device address of the gate's guard word.
    gate: Option<(&'a Arc<GateSignal<T>>, DevicePtr)>,
}

/// How a submission's end is seen.
enum Completion {
    /// Its last packet gets a signal of this kind, or none.
    Own(Option<SignalKind>),
    /// It has no packet, and this is the signal of the submission before it.
    Shared(Arc<dyn Signal>),
}

type Outcome<'a, T> = std::result::Result<Written<'a, T>, Refusal<T>>;

impl<T: Clone> Hardware<T> {
    /// Writes the waits, lets `encode` write the command's own packets, and never blocks on the device.
    pub fn submit<'queue>(
        &'queue self,
        request: &Request<'queue, '_, T>,
        encode: impl FnOnce(&mut PacketEncoder<'_>) -> Result<()>,
    ) -> Outcome<'queue, T> {
        self.check_usable(request)?;
        match request.engine {
            None => self.submit_to_ring(request, encode),
            Some(_) => self.submit_to_engine(request, encode),
        }
    }

    fn submit_to_ring<'queue>(
        &'queue self,
        request: &Request<'queue, '_, T>,
        encode: impl FnOnce(&mut PacketEncoder<'_>) -> Result<()>,
    ) -> Outcome<'queue, T> {
        let ring = self.ring_for(request.ring)?;
        let gate = match request.gate {
            // A parked packet stops all that is behind it.
            Some(_) if !ring.is_private_ring() => return Err(Refusal::CannotPark),
            Some(gate) => Some((gate, gate.guard_address()?)),
            None => None,
        };
        let mut waits = self.gather_waits(request.after, Some(ring))?;
        let mut batch = request.batch;
        let mut state = ring.lock();
        if let Some((gate, _)) = gate {
            let newest_gate = state.submissions().back().and_then(|newest| newest.gate.as_ref());
            if !newest_gate.is_some_and(|newest_gate| Arc::ptr_eq(newest_gate, gate)) {
                // A barrier packet that was added later would be behind the gate, so the earlier
                // work needs its signal now.
                state.ensure_all_signalled(&*self.agent)?;
                waits.signals.push(gate.signal.clone());
            }
            // Its kernels read the guard word, which the host writes.
            batch.reads_outside |= batch.packets > 0;
        }
        self.require_room(ring, &mut state, request, batch.packets.max(1) + waits.barrier_packets())?;
        // A marker with nothing to wait for ends with the packet before it, and so can share that packet's signal.
        let only_follows =
            batch == Batch::default() && waits.signals.is_empty() && gate.is_none() && !request.timed;
        let newest = state.submissions().back().filter(|_| only_follows);
        let signal = match newest.and_then(|newest| newest.packets.signal.clone()) {
            Some(signal) => Completion::Shared(signal),
            None => Completion::Own(self.ring_signal(&state, request, &waits)),
        };
        self.write(
            ring,
            state,
            Plan { owner: Some(request.owner), engine: None, batch, waits, signal, gate },
            encode,
        )
    }

    /// The completion signal that a command on a ring gets, if it gets one.
    fn ring_signal(
        &self,
        state: &QueueState<T>,
        request: &Request<'_, '_, T>,
        waits: &Waits<T>,
    ) -> Option<SignalKind> {
        let awaited = request.awaited || request.batch.finishes_on_host;
        let parked = request.gate.is_some();
        let is_alone = state.submissions().is_empty();
        let is_worth_it = match self.capabilities.signal_cost {
            SignalCost::Free => true,
            SignalCost::Small => is_alone || !waits.signals.is_empty(),
            SignalCost::Large => is_alone && state.expects_wait,
        };
        let most_unsignalled = MAX_UNSIGNALLED.min(self.capabilities.ring_packets as usize / 4);
        let wanted = (is_worth_it && request.batch.packets > 0)
            || awaited
            || parked
            || request.timed
            || state.unsignalled() >= most_unsignalled;
        wanted.then_some(SignalKind { interrupts: awaited && !parked, timed: request.timed })
    }

    fn submit_to_engine<'queue>(
        &'queue self,
        request: &Request<'queue, '_, T>,
        encode: impl FnOnce(&mut PacketEncoder<'_>) -> Result<()>,
    ) -> Outcome<'queue, T> {
        let (engines, batch) = (&self.engines, request.batch);
        let inherited = self.effects_of(request.after);
        let mut after = request.after.to_vec();
        let release = self.needed_release(request.ring, inherited);
        let earlier_release = match (&release, request.ring.get()) {
            (&NeededRelease::InFlight(sequence), Some(ring)) => {
                Some(Position { queue: ring.clone(), sequence, gate: None })
            }
            _ => None,
        };
        after.extend(&earlier_release);
        // An engine can neither fence nor wait for many signals (R14).
        let barrier;
        if matches!(release, NeededRelease::Missing) || after.len() > MAX_WAITS {
            // The barrier would be wasted if the copy had to be held afterwards.
            self.require_room(engines, &mut engines.lock(), request, batch.packets)?;
            barrier = self.submit_release(request)?;
            after = vec![&barrier];
        }
        let waits = Waits { inherited, ..self.gather_waits(&after, None)? };
        let is_slow_to_wait = self.capabilities.slow_engine_waits && !waits.signals.is_empty();
        if is_slow_to_wait && request.may_wait && batch.writes_outside {
            return Err(Refusal::WaitFirst(after.into_iter().cloned().collect()));
        }
        let mut state = engines.lock();
        self.require_room(engines, &mut state, request, batch.packets)?;
        let signal = Completion::Own(Some(SignalKind { interrupts: request.awaited, timed: request.timed }));
        let plan =
            Plan { owner: Some(request.owner), engine: request.engine, batch, waits, signal, gate: None };
        self.write(engines, state, plan, encode)
    }

    /// The effects of those of these submissions that are still in flight.
    fn effects_of(&self, positions: &[&Position<T>]) -> Inherited {
        let mut inherited = Inherited::default();
        for position in positions {
            let state = position.queue.lock();
            if let Some(index) = state.find(position.sequence) {
                inherited.add(state.submissions()[index].effect);
            }
        }
        inherited
    }

    fn needed_release(&self, assignment: &RingAssignment<T>, inherited: Inherited) -> NeededRelease {
        if self.capabilities.coherent {
            return NeededRelease::None;
        }
        let Some(ring) = assignment.get() else { return self.caches.lock().needed_release(None, inherited) };
        let state = ring.lock();
        let oldest = state.submissions().front().map(|oldest| oldest.sequence);
        self.caches.lock().needed_release(ring.ring_index().zip(oldest), inherited)
    }

    /// Writes a barrier to the command queue's ring, which waits for all the command's dependencies
    /// and then releases at system scope. Returns where that barrier is.
    fn submit_release(&self, request: &Request<'_, '_, T>) -> std::result::Result<Position<T>, Refusal<T>> {
        let ring = self.ring_for(request.ring)?;
        let waits = self.gather_waits(request.after, Some(ring))?;
        let mut state = ring.lock();
        self.require_room(ring, &mut state, request, waits.barrier_packets().max(1))?;
        let batch = Batch { writes_outside: true, ..Batch::default() };
        let signal = Completion::Own(Some(SignalKind { interrupts: request.may_wait, timed: false }));
        let plan = Plan { owner: None, engine: None, batch, waits, signal, gate: None };
        let Written { position, error, lock } = self.write(ring, state, plan, |_| Ok(()))?;
        drop(lock);
        match error {
            Some(error) => Err(error.into()),
            None => Ok(position),
        }
    }

    fn check_usable(&self, request: &Request<'_, '_, T>) -> std::result::Result<(), Refusal<T>> {
        self.require_alive()?;
        if self.faults() != request.faults_seen { Err(Refusal::Stale) } else { Ok(()) }
    }

    /// Checks, under a hardware queue's lock, that this many packets may be written to it now.
    fn require_room(
        &self,
        queue: &Arc<HwQueue<T>>,
        state: &mut QueueState<T>,
        request: &Request<'_, '_, T>,
        packets: u32,
    ) -> std::result::Result<(), Refusal<T>> {
        // The handling of a fault takes this lock after it has recorded the fault. So either the fault
        // is seen here, or its handling will find this submission.
        self.check_usable(request)?;
        if state.has_room(packets) {
            return Ok(());
        }
        if request.gate.is_some() {
            return Err(Refusal::CannotPark);
        }
        state.wait_for_room(request.owner.clone(), packets, &*self.agent)?;
        Err(Refusal::Full(queue.clone()))
    }

    /// Gathers the signals and cache effects of the dependencies that are still in flight. Those on
    /// the command's `own_ring` need no wait, since a ring runs in order (R13).
    #[inline]
    fn gather_waits(&self, after: &[&Position<T>], own_ring: Option<&Arc<HwQueue<T>>>) -> Result<Waits<T>> {
        let mut waits = Waits { signals: Vec::new(), queues: Vec::new(), inherited: Inherited::default() };
        for position in after {
            if own_ring.is_some_and(|ring| Arc::ptr_eq(ring, &position.queue)) {
                continue;
            }
            self.add_wait(&mut waits, position)?;
        }
        Ok(waits)
    }

    /// Adds a wait for a submission, and its effect, unless it has retired.
    fn add_wait(&self, waits: &mut Waits<T>, Position { queue, sequence, .. }: &Position<T>) -> Result<()> {
        let mut state = queue.lock();
        let Some(index) = state.find(*sequence) else { return Ok(()) };
        let (signal, _) = state.ensure_signal(index, &*self.agent)?;
        if !waits.signals.iter().any(|known| Arc::ptr_eq(known, &signal)) {
            waits.signals.push(signal);
            waits.queues.push(queue.clone());
        }
        waits.inherited.add(state.submissions()[index].effect);
        Ok(())
    }

    /// Writes a submission's packets, and adds it to the hardware queue if any went out.
    fn write<'queue>(
        &'queue self,
        queue: &Arc<HwQueue<T>>,
        mut state: QueueGuard<'queue, T>,
        Plan { owner, engine, batch, waits, signal, gate }: Plan<'_, T>,
        encode: impl FnOnce(&mut PacketEncoder<'_>) -> Result<()>,
    ) -> Outcome<'queue, T> {
        let fenced_ring = queue.ring_index().filter(|_| !self.capabilities.coherent);
        let fencing = match fenced_ring {
            Some(ring) => self.caches.lock().fencing(ring, batch, waits.inherited),
            None if self.capabilities.coherent => Fencing::COHERENT,
            None => Fencing::of_engine(batch, waits.inherited),
        };
        let mut packets = Packets::waiting_for(waits.signals);
        let signal = match signal {
            Completion::Own(kind) => kind,
            Completion::Shared(signal) => {
                packets.signal = Some(signal);
                None
            }
        };
        let sender = Sender {
            agent: &*self.agent,
            target: match &state.ring {
                Some(ring) => Target::Ring(&**ring),
                None => Target::Engine(engine.unwrap_or_default()),
            },
            sent: &mut packets,
            left: batch.packets,
            fences: fencing.fences,
            signal,
            guard: gate.map(|(_, guard)| guard),
        };
        // Even after a panic, the packets that have gone out need their submission.
        let error = contain(|| encode(&mut sender.begin()?)).unwrap_or_else(|| Err(Error::panicked())).err();
        let sequence = self.sequence.fetch_add(1, Ordering::Relaxed) + 1;
        let mut effect = fencing.effect;
        match (&error, fenced_ring) {
            (Some(error), _) if packets.count == 0 => return Err(error.clone().into()),
            // The release would have been on the last packet.
            (Some(_), _) if matches!(effect, Effect::Released(_)) => effect = Effect::Dirty,
            (None, Some(ring)) => self.caches.lock().submitted(ring, sequence, fencing),
            _ => {}
        }
        let gate = gate.map(|(gate, _)| gate.clone());
        if let (Some(gate), Some(owner)) = (&gate, owner) {
            gate.add_parked(owner);
        }
        if !queue.is_busy() {
            queue.is_listed_as_busy.store(true, Ordering::Relaxed);
            self.busy.lock().insert(queue.ring_index(), queue.clone());
        }
        state.push(Submission {
            sequence,
            owner: owner.cloned(),
            packets,
            waited_on: waits.queues,
            gate: gate.clone(),
            effect,
            watched: false,
        });
        let position = Position { queue: queue.clone(), sequence, gate };
        Ok(Written { position, error, lock: HwQueueLock { hardware: self, guard: Some(state) } })
    }
}
