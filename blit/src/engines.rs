//! Which queue uses which copy engine (R15, R16).

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ochre_sync::Mutex;

/// How many queues own each of a device's engines.
#[derive(Default)]
pub(crate) struct Engines {
    owners: Mutex<[u32; u32::BITS as usize]>,
}

/// The engine that one queue owns, as a mask with its bit or none. It changes under the owners' lock.
pub(crate) type Affinity = AtomicU32;

impl Engines {
    /// The queue's engine if it is among `allowed`, and otherwise a new one that the queue keeps.
    pub fn choose(&self, affinity: &Affinity, allowed: u32) -> u32 {
        let owned = affinity.load(Relaxed);
        if owned & allowed != 0 {
            return owned.ilog2();
        }
        let mut owners = self.owners.lock();
        let engine = least_owned(&*owners, allowed);
        owners[engine as usize] += 1;
        affinity.swap(1 << engine, Relaxed).checked_ilog2().inspect(|&before| owners[before as usize] -= 1);
        engine
    }

    /// One of the engines that are closest to a peer, whoever owns it.
    pub fn nearest(&self, preferred: u32) -> u32 {
        least_owned(&*self.owners.lock(), preferred)
    }

    pub fn release(&self, affinity: &Affinity) {
        if affinity.load(Relaxed) != 0 {
            let mut owners = self.owners.lock();
            affinity.swap(0, Relaxed).checked_ilog2().inspect(|&engine| owners[engine as usize] -= 1);
        }
    }
}

fn least_owned(owners: &[u32], mask: u32) -> u32 {
    (0..u32::BITS)
        .filter(|engine| mask >> engine & 1 == 1)
        .min_by_key(|&engine| owners[engine as usize])
        .unwrap_or(0)
}
