//! Which queue uses which copy engine (R15, R16).

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use ochre_os::Mutex;

/// How many queues own each of a device's engines.
#[derive(Default)]
pub(crate) struct EngineTable {
    owners: Mutex<Owners>,
}

type Owners = [u32; u32::BITS as usize];

/// The engine that one queue owns, as a mask with its bit or with none. It changes under the table's lock.
#[derive(Default)]
pub(crate) struct OwnedEngine(AtomicU32);

impl EngineTable {
    /// The queue's engine if it is among `allowed`, and otherwise a new one that the queue keeps. The new one
    /// is among the `idle` engines, if there are any.
    pub fn choose(&self, owned: &OwnedEngine, allowed: u32, idle: impl FnOnce() -> u32) -> u32 {
        let mask = owned.0.load(Relaxed);
        if mask & allowed != 0 {
            return mask.ilog2();
        }
        let candidates = match idle() {
            0 => allowed,
            idle => idle,
        };
        let mut owners = self.owners.lock();
        let engine = least_owned(&owners, candidates);
        owners[engine as usize] += 1;
        replace(&mut owners, owned, 1 << engine);
        engine
    }

    /// The one of these engines that the fewest queues own. The caller does not become an owner.
    pub fn least_owned(&self, mask: u32) -> u32 {
        least_owned(&self.owners.lock(), mask)
    }

    pub fn release(&self, owned: &OwnedEngine) {
        if owned.0.load(Relaxed) != 0 {
            replace(&mut self.owners.lock(), owned, 0);
        }
    }
}

/// Gives up the queue's engine, if it has one, for the engine in `mask`.
fn replace(owners: &mut Owners, owned: &OwnedEngine, mask: u32) {
    let previous = owned.0.swap(mask, Relaxed);
    if let Some(engine) = previous.checked_ilog2() {
        owners[engine as usize] -= 1;
    }
}

fn least_owned(owners: &Owners, mask: u32) -> u32 {
    let engines = (0..u32::BITS).filter(|engine| mask & (1 << engine) != 0);
    engines.min_by_key(|&engine| owners[engine as usize]).unwrap_or(0)
}
