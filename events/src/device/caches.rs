//! What a device's caches may hold, and so which fences a packet needs (R9 to R13).
//!
//! Kernels read and write through the device's caches. The host, copy engines and other devices do
//! not, which makes two kinds of fence necessary:
//!
//! - After a kernel's writes, a system-scope *release* must come before any of them reads.
//! - After an engine's write, each ring needs a system-scope *acquire* before its next kernel.
//!
//! While a submission is in flight, only the commands that wait for it need these fences. They learn
//! of that from its [`Effect`]. Once it has retired, the host can order any command after it without
//! a wait list, so its effect is recorded for the whole device.

use ochre_agent::{Fences, Scope};

use super::Batch;

/// What is true of the caches once a submission has completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    /// Neither it nor anything that it waited for left writes in them.
    Clean,
    /// It, or something that it waited for, left writes in them.
    Dirty,
    /// It wrote back its own ring's writes, and those of the first so many dirty submissions to retire.
    Released(u64),
    /// It is a copy that wrote to memory past the caches, or that waited for one. Lines may be stale.
    Bypassed,
}

/// The effects of a command's dependencies that are still in flight.
#[derive(Clone, Copy, Default)]
pub(super) struct Inherited {
    pub dirty: bool,
    pub bypassed: bool,
}

impl Inherited {
    pub fn add(&mut self, effect: Effect) {
        self.dirty |= effect == Effect::Dirty;
        self.bypassed |= effect == Effect::Bypassed;
    }
}

/// The fences of one submission, and what they bring about.
#[derive(Clone, Copy)]
pub(super) struct Fencing {
    /// The acquire before its first packet, and the release after its last.
    pub fences: Fences,
    pub effect: Effect,
    /// How many bypassing copies had retired when the fences were chosen.
    bypasses_seen: u64,
}

impl Fencing {
    /// For a device whose caches need no fences.
    pub const COHERENT: Self = Self { fences: Fences::NONE, effect: Effect::Clean, bypasses_seen: 0 };

    /// An engine cannot fence. Its copy leaves stale lines unless it writes only host memory, which a
    /// kernel never reads without an acquire (R10).
    pub fn of_engine(batch: Batch, inherited: Inherited) -> Self {
        let bypassed = !batch.writes_outside || inherited.bypassed;
        Self { effect: if bypassed { Effect::Bypassed } else { Effect::Clean }, ..Self::COHERENT }
    }
}

#[derive(Default)]
pub(super) struct Caches {
    /// Counts the dirty submissions that have retired.
    dirty_retired: u64,
    /// Counts the bypassing copies that have retired.
    bypasses_retired: u64,
    /// By the ring's index.
    rings: Vec<RingHistory>,
}

#[derive(Clone, Copy, Default)]
struct RingHistory {
    newest_is_dirty: bool,
    /// The value of `dirty_retired` when this ring last added to it, if no release has followed.
    unreleased_since: Option<u64>,
    /// The value of `bypasses_retired` at this ring's newest system-scope acquire.
    bypasses_acquired: u64,
    newest_release: Option<Release>,
}

/// A submission that releases at system scope.
#[derive(Clone, Copy)]
struct Release {
    sequence: u64,
    /// As in [`Effect::Released`].
    dirty_retired: u64,
}

/// The release that must come before a copy on an engine.
pub(super) enum NeededRelease {
    None,
    /// The submission with this sequence number, on the command queue's own ring, makes it.
    InFlight(u64),
    /// A barrier packet must be added for it.
    Missing,
}

impl Caches {
    pub fn add_ring(&mut self) {
        self.rings.push(RingHistory::default());
    }

    /// Chooses the fences for a batch on a ring.
    pub fn fencing(&self, ring: usize, batch: Batch, inherited: Inherited) -> Fencing {
        let history = &self.rings[ring];
        let has_packets = batch.packets > 0;
        let may_be_stale =
            inherited.bypassed || (has_packets && history.bypasses_acquired < self.bypasses_retired);
        let acquires = batch.reads_outside || may_be_stale;
        let releases = batch.writes_outside;
        let least = if has_packets { Scope::Agent } else { Scope::None };
        let scope = |is_system| if is_system { Scope::System } else { least };
        let effect = if releases {
            Effect::Released(self.dirty_retired)
        } else if has_packets || history.newest_is_dirty || inherited.dirty {
            Effect::Dirty
        } else {
            Effect::Clean
        };
        let fences = Fences { acquire: scope(acquires), release: scope(releases) };
        Fencing { fences, effect, bypasses_seen: self.bypasses_retired }
    }

    /// Records a submission whose packets are now on a ring.
    pub fn submitted(&mut self, ring: usize, sequence: u64, fencing: Fencing) {
        let history = &mut self.rings[ring];
        history.newest_is_dirty = fencing.effect == Effect::Dirty;
        if fencing.fences.acquire == Scope::System {
            history.bypasses_acquired = fencing.bypasses_seen;
        }
        if let Effect::Released(dirty_retired) = fencing.effect {
            history.newest_release = Some(Release { sequence, dirty_retired });
        }
    }

    /// Records a submission that has retired, from a ring or else from the engines.
    pub fn retired(&mut self, ring: Option<usize>, effect: Effect) {
        match (effect, ring) {
            (Effect::Bypassed, _) => self.bypasses_retired += 1,
            (Effect::Dirty, Some(ring)) => {
                self.dirty_retired += 1;
                self.rings[ring].unreleased_since = Some(self.dirty_retired);
            }
            (Effect::Released(dirty_retired), Some(ring)) => {
                for (index, history) in self.rings.iter_mut().enumerate() {
                    if index == ring || history.unreleased_since.is_some_and(|since| since <= dirty_retired) {
                        history.unreleased_since = None;
                    }
                }
            }
            (Effect::Clean, _) | (_, None) => {}
        }
    }

    pub fn has_unreleased_writes(&self) -> bool {
        self.rings.iter().any(|history| history.unreleased_since.is_some())
    }

    /// The release that an engine copy needs. If the copy's command queue has a ring with submissions
    /// in flight, `busy_ring` is the ring's index and the oldest one's sequence number.
    pub fn needed_release(&self, busy_ring: Option<(usize, u64)>, inherited: Inherited) -> NeededRelease {
        if inherited.dirty {
            return NeededRelease::Missing;
        }
        if !self.has_unreleased_writes() {
            return NeededRelease::None;
        }
        let Some((ring, oldest)) = busy_ring else { return NeededRelease::Missing };
        let writes_all_back = |release: Release| {
            self.rings.iter().enumerate().all(|(index, history)| {
                index == ring || history.unreleased_since.is_none_or(|since| since <= release.dirty_retired)
            })
        };
        match self.rings[ring].newest_release {
            Some(release) if release.sequence >= oldest && writes_all_back(release) => {
                NeededRelease::InFlight(release.sequence)
            }
            _ => NeededRelease::Missing,
        }
    }
}
