//! A device as the core sees it: an agent, and its lanes.

use std::sync::{Arc, Weak};

use ochre_agent::{Agent, Capabilities, Error, ErrorKind, Result};
use ochre_sync::Mutex;

use crate::event::Place;
use crate::fence::Caches;
use crate::gate::Guard;
use crate::lane::{Lane, Track};
use crate::{Event, Queue, Scheduler};

/// An agent, and the commands in flight on it.
pub struct Device {
    agent: Arc<dyn Agent>,
    pub(crate) capabilities: Capabilities,
    scheduler: Arc<Scheduler>,
    pub(crate) state: Mutex<State>,
    /// Held while completed flights are published, which keeps them in order.
    pub(crate) retiring: Mutex<()>,
    /// Unused guard words.
    pub(crate) guards: Mutex<Vec<Guard>>,
}

#[derive(Default)]
pub(crate) struct State {
    /// Lanes are reused and never removed, so an index stays good.
    pub lanes: Vec<Lane>,
    pub caches: Caches,
    /// The newest flight's sequence number.
    pub sequence: u64,
    /// The same, at the completion thread's last tick.
    pub ticked: u64,
    /// How often flights were given up, with signals that may never drop.
    pub strandings: u64,
    /// The last kernel that was placed while a tool wanted them serial.
    pub last_kernel: Weak<Event>,
    /// Why the device takes no more work.
    pub lost: Option<Error>,
    /// That is because the process is ending, which is nobody's error.
    pub exiting: bool,
}

impl Device {
    /// Wraps an agent. Rings and threads come with the first command.
    pub fn new(agent: Arc<dyn Agent>, scheduler: &Arc<Scheduler>) -> Arc<Self> {
        let device = Arc::new(Self {
            capabilities: *agent.capabilities(),
            agent,
            scheduler: scheduler.clone(),
            state: Mutex::default(),
            retiring: Mutex::new(()),
            guards: Mutex::default(),
        });
        scheduler.completion.add(&device);
        device
    }

    /// The agent.
    pub fn agent(&self) -> &Arc<dyn Agent> {
        &self.agent
    }

    /// The threads that serve it.
    pub fn scheduler(&self) -> &Arc<Scheduler> {
        &self.scheduler
    }

    /// Tells the completion thread that parked work may have started.
    pub(crate) fn unparked(&self) {
        // The lock orders this against the look that the thread takes before it dozes.
        drop(self.state.lock());
        self.scheduler.completion.keep_ticking();
    }

    /// Has the completion thread retire a command as soon as it completes.
    pub(crate) fn hurry(&self, place: &Place) {
        let mut state = self.state.lock();
        let lane = &mut state.lanes[place.lane];
        let Some(index) = lane.find(place.sequence) else { return };
        let Ok((signal, index)) = lane.cover(index, &*self.agent) else { return };
        let flight = &mut lane.flights[index];
        if flight.watched || flight.sequence <= lane.urgent {
            return;
        }
        let completion = self.scheduler.completion.clone();
        flight.watched = signal.interrupts() && signal.watch(Arc::new(move || completion.wake()));
        if !flight.watched {
            lane.urgent = flight.sequence;
            self.scheduler.completion.wake();
        }
        lane.ring().inspect(|ring| ring.flush());
    }

    /// Sets going any work that a ring has kept back for a waiter.
    pub(crate) fn flush(&self, lane: usize) {
        self.state.lock().lanes[lane].ring().inspect(|ring| ring.flush());
    }
}

impl State {
    /// The index of the queue's ring. A queue has one to itself while there are enough.
    pub fn ring_of(&mut self, queue: &Queue) -> Result<usize> {
        if let Some(&lane) = queue.ring.get() {
            return Ok(lane);
        }
        let first_choice = self.choose_ring(queue.device(), !queue.is_side);
        let lane = first_choice.or_else(|_| self.choose_ring(queue.device(), queue.is_side))?;
        if let Track::Ring { queues, .. } = &mut self.lanes[lane].track {
            *queues += 1;
        }
        Ok(*queue.ring.get_or_init(|| lane))
    }

    fn choose_ring(&mut self, device: &Device, want_private: bool) -> Result<usize> {
        let rings = self.lanes.iter().enumerate().filter_map(|(index, lane)| match lane.track {
            Track::Ring { private, queues, .. } if private == want_private => Some((queues, index)),
            _ => None,
        });
        let Capabilities { private_rings, shared_rings, .. } = device.capabilities;
        let limit = if want_private { private_rings } else { shared_rings };
        let (count, quietest) = (rings.clone().count(), rings.min());
        if let Some((0, unused)) = quietest {
            return Ok(unused);
        }
        let made = if count < limit as usize {
            device.agent.ring()
        } else {
            Err(Error::new(ErrorKind::Refused, "the device has no more rings"))
        };
        match (made, quietest) {
            (Ok(ring), _) => Ok(self.add_lane(Track::Ring { ring, private: want_private, queues: 0 })),
            (Err(_), Some((_, shared))) if !want_private => Ok(shared),
            (Err(error), _) => Err(error),
        }
    }

    /// The index of an engine's lane.
    pub fn engine(&mut self, engine: u32) -> usize {
        let found = self.lanes.iter().position(|lane| matches!(lane.track, Track::Engine(e) if e == engine));
        found.unwrap_or_else(|| self.add_lane(Track::Engine(engine)))
    }

    fn add_lane(&mut self, track: Track) -> usize {
        self.lanes.push(Lane::new(track));
        self.caches.add_lane();
        self.lanes.len() - 1
    }

    /// Whether a lane takes this many packets without blocking (R4). Engines share one budget.
    pub fn has_room(&self, lane: usize, packets: u32, capabilities: &Capabilities) -> bool {
        let (used, capacity) = if self.lanes[lane].ring().is_some() {
            // One packet is kept back for `Lane::cover`.
            (self.lanes[lane].packets, capabilities.ring_packets - 1)
        } else {
            let engines = self.lanes.iter().filter(|lane| lane.ring().is_none());
            (engines.map(|lane| lane.packets).sum(), capabilities.engine_copies)
        };
        used == 0 || used + packets <= capacity
    }
}
