//! Which ring each command queue uses.
//!
//! A command queue has a private ring while the device has enough, and otherwise shares one. Rings
//! are used again by later queues, and last as long as the device. A ring keeps the priority that it was made
//! with, and a shared one has the normal priority.

use std::sync::{Arc, OnceLock};
use std::thread;

use ochre_agent::{Error, ErrorKind, Priority, Result};
use ochre_os::MutexGuard;

use super::Hardware;
use super::hw_queue::{HwQueue, HwQueueKind};

/// A command queue's ring, which it gets with its first packet.
pub(crate) struct RingAssignment<T> {
    ring: OnceLock<Arc<HwQueue<T>>>,
    prefers_private: bool,
    priority: Priority,
}

impl<T> RingAssignment<T> {
    pub fn new(prefers_private: bool, priority: Priority) -> Self {
        Self { ring: OnceLock::new(), prefers_private, priority }
    }

    pub fn get(&self) -> Option<&Arc<HwQueue<T>>> {
        self.ring.get()
    }

    pub fn is(&self, queue: &Arc<HwQueue<T>>) -> bool {
        self.get().is_some_and(|ring| Arc::ptr_eq(ring, queue))
    }
}

pub(super) struct RingTable<T> {
    rings: Vec<Arc<HwQueue<T>>>,
    /// How many command queues use each ring.
    users: Vec<usize>,
    private: Class,
    shared: Class,
}

/// The private rings, or the shared ones.
#[derive(Default)]
struct Class {
    /// How many there are, counting those that are being made.
    count: u32,
    /// The indices of those that no queue uses.
    unused: Vec<usize>,
}

impl<T> Default for RingTable<T> {
    fn default() -> Self {
        Self { rings: Vec::new(), users: Vec::new(), private: Class::default(), shared: Class::default() }
    }
}

impl<T> RingTable<T> {
    pub fn all(&self) -> &[Arc<HwQueue<T>>] {
        &self.rings
    }

    fn class(&mut self, private: bool) -> &mut Class {
        if private { &mut self.private } else { &mut self.shared }
    }

    fn add_user(&mut self, index: usize) -> Arc<HwQueue<T>> {
        self.users[index] += 1;
        self.rings[index].clone()
    }

    /// If the class has as many rings as its `limit`, one of another priority will do.
    fn take_unused(&mut self, private: bool, priority: Priority, limit: u32) -> Option<usize> {
        let class = if private { &mut self.private } else { &mut self.shared };
        match class.unused.iter().rposition(|&index| self.rings[index].priority() == priority) {
            Some(place) => Some(class.unused.remove(place)),
            None if class.count < limit => None,
            None => class.unused.pop(),
        }
    }

    fn least_used_shared(&self) -> Option<usize> {
        let shared = (0..self.rings.len()).filter(|&index| !self.rings[index].is_private_ring());
        shared.min_by_key(|&index| self.users[index])
    }
}

impl<T> Hardware<T> {
    /// The command queue's ring. The first call chooses it.
    pub(super) fn ring_for<'a>(&self, assignment: &'a RingAssignment<T>) -> Result<&'a Arc<HwQueue<T>>> {
        if let Some(ring) = assignment.get() {
            return Ok(ring);
        }
        let private = assignment.prefers_private;
        let acquire = |private| {
            self.acquire_ring(private, if private { assignment.priority } else { Priority::Normal })
        };
        let chosen = acquire(private).or_else(|_| acquire(!private))?;
        let mut surplus = Some(chosen.clone());
        let ring = assignment.ring.get_or_init(|| {
            surplus = None;
            chosen
        });
        // Another thread that uses the same command queue may have chosen first.
        if let Some(surplus) = surplus {
            self.release_ring(&surplus);
        }
        Ok(ring)
    }

    /// Records that a command queue no longer uses this ring.
    pub fn release_ring(&self, ring: &HwQueue<T>) {
        let Some(index) = ring.ring_index() else { return };
        let mut table = self.rings.lock();
        table.users[index] -= 1;
        if table.users[index] == 0 {
            table.class(ring.is_private_ring()).unused.push(index);
        }
    }

    /// Takes an unused ring of this priority, or else a new one, or else any unused ring, or else the shared ring that has
    /// the fewest users.
    fn acquire_ring(&self, private: bool, priority: Priority) -> Result<Arc<HwQueue<T>>> {
        let limit = if private { self.capabilities.private_rings } else { self.capabilities.shared_rings };
        let mut table = self.rings.lock();
        loop {
            if let Some(index) = table.take_unused(private, priority, limit) {
                return Ok(table.add_user(index));
            }
            let mut error = Error::new(ErrorKind::Refused, "the device has no more rings");
            if table.class(private).count < limit {
                table.class(private).count += 1;
                // A driver takes long to make a ring, so the table is not locked meanwhile.
                match MutexGuard::unlocked(&mut table, || self.agent.ring(priority)) {
                    Ok(ring) => {
                        let index = table.rings.len();
                        let kind = HwQueueKind::Ring { index, private, priority };
                        table.rings.push(HwQueue::of_ring(ring, kind, self.capabilities.ring_packets));
                        table.users.push(0);
                        self.caches.lock().add_ring();
                        return Ok(table.add_user(index));
                    }
                    Err(refusal) => error = refusal,
                }
                table.class(private).count -= 1;
            }
            if private {
                return Err(error);
            }
            match table.least_used_shared() {
                Some(index) => {
                    table.shared.unused.retain(|&unused| unused != index);
                    return Ok(table.add_user(index));
                }
                // The only shared rings are those that other threads are still making.
                None if table.shared.count > 0 => MutexGuard::unlocked(&mut table, thread::yield_now),
                None => return Err(error),
            }
        }
    }
}
