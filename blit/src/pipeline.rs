//! Staging a large transfer in pieces, on several threads. One thread's `memcpy` is slower than the
//! link, so each thread fills or empties one slot while the device works on its other.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ochre_agent::{Error, Result};
use ochre_events::Event;
use ochre_sync::{Mutex, RwLock};

use crate::carriage::Errand;
use crate::host_transfer::Flow;
use crate::staging::Slot;
use crate::{Channel, Rect, Region, mover};

/// The pieces that each thread keeps in flight.
const DEPTH: usize = 2;
/// Below this, a piece costs more to launch than it gains by overlapping.
const SMALLEST_PIECE: usize = 256 << 10;

struct Pipeline {
    channel: Arc<Channel>,
    flow: Flow,
    rect: Rect,
    piece: usize,
    next: AtomicUsize,
    /// Threads hold this for reading while they work. It is emptied at the end, so that a helper
    /// which comes late finds nothing to do and keeps nothing alive.
    region: RwLock<Option<Region>>,
    error: Mutex<Option<Error>>,
}

/// A piece that the device is copying.
struct Flying {
    event: Arc<Event>,
    on_host: Rect,
    _slot: Arc<Slot>,
}

/// Carries out a transfer whose dependencies have ended, and waits for it.
///
/// # Safety
/// The rectangle has valid host addresses on one side, and the region's on the other.
pub(crate) unsafe fn run(channel: &Arc<Channel>, flow: Flow, region: &Region, rect: Rect) -> Result<()> {
    let costs = &channel.mover.terms.costs;
    let piece =
        (rect.len() / (4 * costs.staging_threads)).next_power_of_two().max(SMALLEST_PIECE).min(costs.chunk);
    let pipeline = Arc::new(Pipeline {
        channel: channel.clone(),
        flow,
        rect,
        piece,
        next: AtomicUsize::new(0),
        region: RwLock::new(Some(region.clone())),
        error: Mutex::new(None),
    });
    for _ in 1..costs.staging_threads.min(rect.pieces(piece) / DEPTH) {
        let pipeline = pipeline.clone();
        channel.mover.device().scheduler().spawn(move || pipeline.work());
    }
    pipeline.work();
    pipeline.region.write().take();
    pipeline.error.lock().take().map_or(Ok(()), Err)
}

impl Pipeline {
    fn work(&self) {
        let Some(region) = &*self.region.read() else { return };
        let mut flying = VecDeque::with_capacity(DEPTH);
        let sent = self.send_pieces(region, &mut flying);
        let landed = flying.into_iter().map(|piece| self.land(piece)).fold(Ok(()), Result::and);
        if let Err(error) = sent.and(landed) {
            self.next.store(usize::MAX / 2, Ordering::Relaxed);
            self.error.lock().get_or_insert(error);
        }
    }

    fn send_pieces(&self, region: &Region, flying: &mut VecDeque<Flying>) -> Result<()> {
        loop {
            let index = self.next.fetch_add(1, Ordering::Relaxed);
            if index >= self.rect.pieces(self.piece) {
                return Ok(());
            }
            let rect = self.rect.piece(self.piece, index);
            let slot = Arc::new(self.slot(rect.len(), flying)?);
            let (carriage, on_host) = self.flow.through(&self.channel, &rect, &slot);
            if self.flow == Flow::ToDevice {
                // SAFETY: the slot is this thread's, and `run` waits for this thread.
                unsafe { on_host.copy_on_host() };
            }
            let errand =
                Errand { channel: self.channel.clone(), carriage, _owner: (region.clone(), slot.clone()) };
            flying.push_back(Flying {
                event: self.channel.mover.start(Box::new(errand))?,
                on_host,
                _slot: slot,
            });
        }
    }

    /// Takes a slot. It waits for other threads' slots only when it has given up all its own.
    fn slot(&self, len: usize, flying: &mut VecDeque<Flying>) -> Result<Slot> {
        let staging = &self.channel.mover.staging;
        loop {
            if flying.len() < DEPTH
                && let Some(slot) = staging.try_slot(len)?
            {
                return Ok(slot);
            }
            match flying.pop_front() {
                Some(oldest) => self.land(oldest)?,
                None => return staging.slot(len, || self.channel.mover.device().has_stranded()),
            }
        }
    }

    fn land(&self, piece: Flying) -> Result<()> {
        mover::wait(&piece.event)?;
        if self.flow == Flow::ToHost {
            // SAFETY: the device has filled the slot, and `run` waits for this thread.
            unsafe { piece.on_host.copy_on_host() };
        }
        Ok(())
    }
}
