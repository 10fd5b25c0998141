//! What a device's caches may hold, and so which fences a packet needs (R9 to R13).
//!
//! Two debts are tracked apart. A *release* is owed from a kernel's writes until a system-scope
//! release that follows them. An *acquire* is owed by each ring from an engine's write until that
//! ring's next system-scope acquire. While a command is in flight its debt travels along wait
//! lists as its [`Effect`]. Once it retires the host may order anything after it, so its debt
//! becomes the whole device's.

use ochre_agent::{Fences, Scope};

use crate::{Batch, rules};

/// What is true of the caches once a flight has completed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Nothing that it waited for left anything there.
    #[default]
    Clean,
    /// It, or something that it waited for, left writes there.
    Dirty,
    /// It wrote back its own ring's writes, and all that had retired by this time.
    Released(u64),
    /// It, or a copy that it waited for, wrote behind their back.
    Bypassed,
}

/// The effects of a command's dependencies that are still in flight.
#[derive(Clone, Copy, Default)]
pub(crate) struct Inherited {
    pub dirty: bool,
    pub bypassed: bool,
}

impl Inherited {
    pub fn add(&mut self, effect: Effect, same_ring: bool) {
        self.dirty |= effect == Effect::Dirty && (same_ring || rules::holds(12));
        self.bypassed |= effect == Effect::Bypassed;
    }
}

#[derive(Default)]
pub(crate) struct Caches {
    /// Counts the dirty flights that have retired.
    clock: u64,
    /// Counts the engine copies that have retired.
    bypasses: u64,
    /// By lane.
    rings: Vec<RingDebts>,
}

#[derive(Clone, Copy, Default)]
struct RingDebts {
    /// The newest flight is dirty.
    dirty: bool,
    /// When a dirty flight last retired, if no release has covered it.
    unreleased: Option<u64>,
    /// The bypasses that the newest system acquire has seen.
    acquired: u64,
    /// The sequence number and time of the newest release.
    release: Option<(u64, u64)>,
}

/// What stands between a copy engine and the device's writes.
pub(crate) enum Debt {
    None,
    /// The flight with this sequence number, on the queue's ring, pays it.
    PaidBy(u64),
    Unpaid,
}

impl Caches {
    pub fn add_lane(&mut self) {
        self.rings.push(RingDebts::default());
    }

    /// The fences before the first and after the last packet of a batch, and their effect.
    pub fn fences(&self, lane: usize, batch: Batch, inherited: Inherited) -> (Fences, Effect) {
        let ring = &self.rings[lane];
        let plain = if batch.packets > 0 { Scope::Agent } else { Scope::None };
        let bypassed = inherited.bypassed || batch.packets > 0 && ring.acquired < self.bypasses;
        let acquires = batch.reads_outside || bypassed && rules::holds(11);
        let releases = batch.writes_outside && rules::holds(11);
        let scope = |system| if system { Scope::System } else { plain };
        let effect = if releases {
            Effect::Released(self.clock)
        } else if batch.packets > 0 || ring.dirty || inherited.dirty {
            Effect::Dirty
        } else {
            Effect::Clean
        };
        (Fences { acquire: scope(acquires), release: scope(releases) }, effect)
    }

    /// Records a flight that is now on a ring.
    pub fn submitted(&mut self, lane: usize, sequence: u64, fences: Fences, effect: Effect) {
        let ring = &mut self.rings[lane];
        ring.dirty = effect == Effect::Dirty;
        if fences.acquire == Scope::System {
            ring.acquired = self.bypasses;
        }
        if let Effect::Released(time) = effect {
            ring.release = Some((sequence, time));
        }
    }

    pub fn retired(&mut self, lane: usize, effect: Effect) {
        match effect {
            Effect::Clean => {}
            Effect::Bypassed => self.bypasses += 1,
            Effect::Dirty => {
                self.clock += 1;
                self.rings[lane].unreleased = Some(self.clock);
            }
            Effect::Released(time) => {
                for (index, ring) in self.rings.iter_mut().enumerate() {
                    ring.unreleased.take_if(|&mut since| index == lane || since <= time);
                }
            }
        }
    }

    /// Whether a retired command may still have writes in the caches.
    pub fn hold_writes(&self) -> bool {
        self.rings.iter().any(|ring| ring.unreleased.is_some())
    }

    /// What an engine copy of the queue on ring `lane` owes. `oldest` is the sequence number of
    /// that ring's oldest flight.
    pub fn debt(&self, lane: Option<usize>, oldest: Option<u64>, inherited: Inherited) -> Debt {
        let others_count = rules::holds(12);
        let mut unreleased = (self.rings.iter().enumerate())
            .filter_map(|(index, ring)| Some((Some(index) == lane, ring.unreleased?)))
            .filter(|&(own, _)| own || others_count)
            .peekable();
        if inherited.dirty {
            return Debt::Unpaid;
        }
        if unreleased.peek().is_none() {
            return Debt::None;
        }
        match lane.and_then(|lane| self.rings[lane].release) {
            Some((sequence, time))
                if oldest.is_some_and(|oldest| oldest <= sequence)
                    && unreleased.all(|(own, since)| own || since <= time) =>
            {
                Debt::PaidBy(sequence)
            }
            _ => Debt::Unpaid,
        }
    }
}
