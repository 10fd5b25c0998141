//! The two GPUs' state, and a test's view of it.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use fastrand::Rng;
use ochre_agent::{Agent, Error, Fences};
use ochre_os::{Mutex, rank};

use crate::Config;
use crate::agent::ModelAgent;
use crate::cache::Cache;
use crate::memory::{Map, Mapping};
use crate::step::Pending;

/// Two GPUs and their driver.
pub struct Machine {
    pub(crate) config: Config,
    pub(crate) state: Mutex<State, rank::Driver>,
    pub(crate) signals: AtomicUsize,
}

pub(crate) struct State {
    pub gpus: [Gpu; 2],
    pub random: Rng,
    pub paused: bool,
    pub keeps_addresses: bool,
    /// The memory that has a descriptor, by that one's inode.
    pub exports: HashMap<u64, Weak<Mapping>>,
    pub faults: Faults,
    pub tally: Tally,
    pub records: Vec<Record>,
    violations: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Gpu {
    pub map: Map,
    pub cache: Cache,
    pub rings: Vec<VecDeque<Pending>>,
    /// The engines' copies, which keep no order.
    pub copies: Vec<Pending>,
    pub shut_down: bool,
}

/// What goes wrong on demand. A count is the calls that succeed before one fails.
#[derive(Clone, Default)]
pub struct Faults {
    /// Counts pins.
    pub pin: Option<usize>,
    /// Counts allocations.
    pub allocation: Option<usize>,
    /// Counts new signals.
    pub signal: Option<usize>,
    /// Counts packets and copies.
    pub packet: Option<usize>,
    /// One pin in this many fails.
    pub pin_odds: Option<u32>,
    /// The engines report each copy as failed.
    pub bad_copies: bool,
    /// The first GPU has stopped, and why.
    pub lost: Option<Error>,
    /// The first GPU's ring with this index has stopped.
    pub stopped_ring: Option<usize>,
    /// The driver's own exit handler has run.
    pub driver_gone: bool,
}

/// What the core holds of the machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Live signals.
    pub signals: usize,
    /// Live allocations.
    pub allocations: usize,
    /// Bytes pinned now.
    pub pinned: usize,
    /// Pins ever made.
    pub pins: usize,
    /// Programs ever loaded.
    pub loads: usize,
}

/// A packet or copy that the core has sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The GPU.
    pub gpu: usize,
    /// What it was.
    pub sent: Sent,
    /// Its fences.
    pub fences: Fences,
    /// The signals that it waits for.
    pub waits: usize,
}

/// The kinds of [`Record`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sent {
    /// A dispatch of the kernel with this name.
    Kernel(String),
    /// A barrier packet.
    Barrier,
    /// A copy on a ring.
    RingCopy,
    /// A copy on the engine with this index.
    Engine(u32),
}

impl Machine {
    /// A machine whose choices follow from `seed`.
    pub fn new(config: Config, seed: u64) -> Arc<Self> {
        let (gpus, faults, tally, records, violations) = Default::default();
        let state = State {
            gpus,
            random: Rng::with_seed(seed),
            paused: false,
            keeps_addresses: false,
            exports: HashMap::new(),
            faults,
            tally,
            records,
            violations,
        };
        Arc::new(Self { config, state: Mutex::new(state), signals: AtomicUsize::new(0) })
    }

    /// An agent for each GPU.
    pub fn agents(self: &Arc<Self>) -> [Arc<dyn Agent>; 2] {
        [0, 1].map(|gpu| Arc::new(ModelAgent::new(self, gpu)) as _)
    }

    /// Stops the machine from moving by itself.
    pub fn pause(&self) {
        self.state.lock().paused = true;
    }

    /// Lets it move again.
    pub fn resume(&self) {
        self.state.lock().paused = false;
    }

    /// Carries out all that can run, even while paused. Returns the number of steps.
    pub fn run(&self) -> usize {
        let mut state = self.state.lock();
        std::iter::from_fn(|| state.step(&self.config).then_some(())).count()
    }

    /// From now on, a GPU reaches the host memory that it allocates at the host's own address, as
    /// shared virtual memory needs.
    pub fn keep_addresses(&self) {
        self.state.lock().keeps_addresses = true;
    }

    /// Changes what goes wrong.
    pub fn inject(&self, change: impl FnOnce(&mut Faults)) {
        change(&mut self.state.lock().faults);
    }

    /// What the core holds now.
    pub fn tally(&self) -> Tally {
        Tally { signals: self.signals.load(Ordering::Relaxed), ..self.state.lock().tally }
    }

    /// What was sent since the last call.
    pub fn take_records(&self) -> Vec<Record> {
        std::mem::take(&mut self.state.lock().records)
    }

    /// The breaches of the agent contract so far.
    pub fn violations(&self) -> Vec<String> {
        self.state.lock().violations.clone()
    }

    pub(crate) fn stir(&self) {
        let mut state = self.state.lock();
        // Mostly nothing happens, so the host runs well ahead of the device.
        let steps = [0, 0, 0, 0, 1, 1, 2, 9][state.random.usize(..8)];
        if !state.paused {
            (0..steps).for_each(|_| _ = state.step(&self.config));
        }
    }
}

impl State {
    pub fn violate(&mut self, what: String) {
        self.violations.push(what);
    }

    /// An agent that has been shut down makes no such call.
    pub fn call_driver(&mut self, gpu: usize) {
        if self.faults.driver_gone && !self.gpus[gpu].shut_down {
            self.violate("the driver was called after it had gone".into());
        }
    }
}
