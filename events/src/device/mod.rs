//! One device's hardware queues, and the packets in flight on them.
//!
//! A *submission* is the packets of one command on one hardware queue. It stays in that queue's
//! list until it is *retired*, which happens when a thread sees that it has completed. This folder
//! knows nothing of commands: a submission has an owner of type `T`, which is handed back then.
//!
//! Each hardware queue has a lock of its own, and no thread holds two of them. So a slow call of
//! the driver delays only the commands that use or wait for that hardware queue.

mod caches;
mod encoder;
mod fault;
mod gate_signal;
mod hw_queue;
mod retire;
mod rings;
mod submit;
mod wait;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use ochre_agent::{Agent, Capabilities, Error};
use ochre_os::{Mutex, rank};

use self::caches::Caches;
pub(crate) use self::encoder::RecordedPacket;
pub use self::encoder::{Batch, PacketEncoder};
pub(crate) use self::fault::Abandoned;
use self::gate_signal::GuardWords;
pub(crate) use self::gate_signal::{GateSignal, GateState};
pub(crate) use self::hw_queue::{HwQueue, Position};
pub(crate) use self::retire::{Contention, Retired};
pub(crate) use self::rings::RingAssignment;
use self::rings::RingTable;
pub(crate) use self::submit::{Refusal, Request, Written};
use crate::threads::Completion;

/// An agent, and its hardware queues.
pub(crate) struct Hardware<T> {
    agent: Arc<dyn Agent>,
    capabilities: Capabilities,
    completion: Arc<Completion>,
    rings: Mutex<RingTable<T>, rank::RingTable>,
    /// All the copy engines count as one hardware queue, since they share one budget and keep no order.
    engines: Arc<HwQueue<T>>,
    /// The hardware queues that may have submissions, by their ring's index. A program can have thousands
    /// of idle ones, which the completion thread need not visit.
    busy: Mutex<BTreeMap<Option<usize>, Arc<HwQueue<T>>>>,
    caches: Mutex<Caches>,
    guard_words: Arc<GuardWords>,
    /// The newest submission's sequence number. A submission's is greater than those that it waits for.
    sequence: AtomicU64,
    /// The same, at the completion thread's last tick.
    sequence_at_tick: AtomicU64,
    /// How often a fault has made the device abandon submissions, whose signals may never be lowered.
    faults: AtomicU64,
    /// Why the device takes no more work.
    lost: OnceLock<Error>,
    /// That is because the process is exiting, which is nobody's error.
    exiting: AtomicBool,
}

impl<T> Hardware<T> {
    /// It calls no driver. Rings are made when the first commands need them.
    pub fn new(agent: Arc<dyn Agent>, completion: &Arc<Completion>) -> Self {
        let capabilities = *agent.capabilities();
        Self {
            capabilities,
            completion: completion.clone(),
            rings: Mutex::default(),
            engines: HwQueue::of_engines(capabilities.engine_copies),
            busy: Mutex::default(),
            caches: Mutex::default(),
            guard_words: GuardWords::new(&agent),
            sequence: AtomicU64::new(0),
            sequence_at_tick: AtomicU64::new(0),
            faults: AtomicU64::new(0),
            lost: OnceLock::new(),
            exiting: AtomicBool::new(false),
            agent,
        }
    }

    pub fn agent(&self) -> &Arc<dyn Agent> {
        &self.agent
    }

    /// Fails once the whole device has stopped.
    #[inline]
    pub fn require_alive(&self) -> Result<(), Error> {
        self.lost.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// The hardware queue that stands for the copy engines.
    pub fn engines(&self) -> &Arc<HwQueue<T>> {
        &self.engines
    }

    /// The rings so far, and the engines.
    pub fn queues(&self) -> Vec<Arc<HwQueue<T>>> {
        self.rings.lock().all().iter().chain([&self.engines]).cloned().collect()
    }

    /// Those of them that may have submissions.
    pub fn busy_queues(&self) -> Vec<Arc<HwQueue<T>>> {
        self.busy.lock().values().cloned().collect()
    }

    /// Whether a retired command may still have writes in the device's caches.
    pub fn has_unreleased_writes(&self) -> bool {
        self.caches.lock().has_unreleased_writes()
    }
}
