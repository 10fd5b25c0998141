//! Staging a large transfer in pieces, so that the host copies some while the device copies others.
//!
//! Each piece is copied twice. A piece of a write goes from the application's memory to a staging slot
//! on the host, and then to the buffer on the device. A piece of a read takes those steps in reverse.

use std::collections::VecDeque;
use std::sync::Arc;

use ochre_agent::{DevicePtr, HostPtr, Result};
use ochre_events::Event;

use crate::device_copy::{DeviceCopy, InternalCopy};
use crate::host_transfer::HostDirection;
use crate::parallel_copy::{JoinHandle, ParallelCopy};
use crate::staging::StagingSlot;
use crate::{DeviceView, QueueTransfers, Rect, manager};

/// The most pieces that the device has at once, and that the host has.
const MAX_ON_DEVICE: usize = 6;
const MAX_ON_HOST: usize = 2;
/// Below this, a piece costs more to launch than it gains by overlapping.
const SMALLEST_PIECE: usize = 256 << 10;
/// Each thread gets at least this much to copy.
const BYTES_PER_THREAD: usize = 256 << 10;
/// The bytes of a longer read would not stay in the host's caches anyway.
const LONGEST_CACHED_READ: usize = 4 << 20;

struct Pipeline<'a> {
    queue: &'a Arc<QueueTransfers>,
    direction: HostDirection,
    buffer: &'a DeviceView,
    /// The host's copies use stores that pass by its caches.
    uncached: bool,
    threads: ParallelCopy<'a>,
    /// Both are oldest first.
    on_host: VecDeque<PieceOnHost>,
    on_device: VecDeque<PieceOnDevice>,
}

/// A piece that host threads are copying.
struct PieceOnHost {
    // Fields drop in this order, so the copy ends before its slot is free.
    copy: JoinHandle,
    /// The device's copy, if that is still to come.
    then: Option<DeviceCopy>,
    slot: Arc<StagingSlot>,
}

/// A piece that the device is copying.
struct PieceOnDevice {
    copy: Arc<Event>,
    /// The host's copy, if that is still to come.
    then: Option<Rect<HostPtr>>,
    slot: Arc<StagingSlot>,
}

/// Carries out a transfer whose dependencies have ended, and waits for it. Even after an error, no
/// piece is in flight when this returns.
///
/// # Safety
/// One side of `as_write` is valid host memory, and the other is inside `buffer`.
pub(crate) unsafe fn run(
    queue: &Arc<QueueTransfers>,
    direction: HostDirection,
    buffer: &DeviceView,
    as_write: Rect<HostPtr, DevicePtr>,
) -> Result<()> {
    let (costs, len) = (&queue.manager.planner.costs, as_write.len());
    let piece_len = (len / 16).next_power_of_two().max(SMALLEST_PIECE).min(costs.chunk);
    let helpers = (len / BYTES_PER_THREAD).clamp(1, costs.staging_threads) - 1;
    let mut pipeline = Pipeline {
        queue,
        direction,
        buffer,
        // A device reads memory faster than it reads another core's cache.
        uncached: direction == HostDirection::ToDevice || len > LONGEST_CACHED_READ,
        threads: ParallelCopy::new(queue.manager.device().scheduler(), helpers),
        on_host: VecDeque::new(),
        on_device: VecDeque::new(),
    };
    let mut outcome =
        (0..as_write.pieces(piece_len)).try_for_each(|index| pipeline.add(as_write.piece(piece_len, index)));
    while !pipeline.is_empty() {
        outcome = outcome.and(pipeline.finish_one_copy());
    }
    outcome
}

impl Pipeline<'_> {
    fn is_empty(&self) -> bool {
        self.on_host.is_empty() && self.on_device.is_empty()
    }

    /// Starts the first copy of a piece.
    fn add(&mut self, piece: Rect<HostPtr, DevicePtr>) -> Result<()> {
        let slot = Arc::new(self.take_slot(piece.len())?);
        let (on_device, on_host) =
            self.direction.through_slot(self.queue, self.buffer.start.sharing, piece, &slot);
        match self.direction {
            HostDirection::ToDevice => self.start_on_host(on_host, Some(on_device), slot),
            HostDirection::ToHost => self.start_on_device(on_device, Some(on_host), slot)?,
        }
        // The helpers of a read start only now, so that the device has something to do meanwhile.
        self.threads.start_helpers();
        loop {
            if self.on_host.len() > MAX_ON_HOST {
                self.finish_on_host()?;
            } else if self.on_device.len() > MAX_ON_DEVICE {
                self.finish_on_device()?;
            } else {
                return Ok(());
            }
        }
    }

    /// This waits for other transfers' slots only once it has given up all its own, so two transfers
    /// cannot wait for each other.
    fn take_slot(&mut self, len: usize) -> Result<StagingSlot> {
        let manager = &self.queue.manager;
        while !self.is_empty() {
            if let Some(slot) = manager.staging.try_slot(len)? {
                return Ok(slot);
            }
            self.finish_one_copy()?;
        }
        manager.staging.wait_for_slot(len, || manager.device().has_abandoned_work())
    }

    /// Waits for one copy. It prefers the first copy of a piece, whose end gives the other side work.
    fn finish_one_copy(&mut self) -> Result<()> {
        let on_host = match self.direction {
            HostDirection::ToDevice => !self.on_host.is_empty(),
            HostDirection::ToHost => self.on_device.is_empty(),
        };
        if on_host { self.finish_on_host() } else { self.finish_on_device() }
    }

    /// Waits for the host's oldest copy, and starts the device's copy of that piece if it is still to come.
    fn finish_on_host(&mut self) -> Result<()> {
        let Some(PieceOnHost { copy, then, slot }) = self.on_host.pop_front() else { return Ok(()) };
        copy.join();
        match then {
            Some(on_device) => self.start_on_device(on_device, None, slot),
            None => Ok(()),
        }
    }

    /// Waits for the device's oldest copy, and starts the host's copy of that piece if it is still to come.
    fn finish_on_device(&mut self) -> Result<()> {
        let Some(PieceOnDevice { copy, then, slot }) = self.on_device.pop_front() else { return Ok(()) };
        manager::wait(&copy)?;
        if let Some(on_host) = then {
            self.start_on_host(on_host, None, slot);
        }
        Ok(())
    }

    fn start_on_host(&mut self, rect: Rect<HostPtr>, then: Option<DeviceCopy>, slot: Arc<StagingSlot>) {
        // SAFETY: the piece keeps its slot, and `run`, whose caller keeps the rest, drops all pieces.
        let copy = unsafe { self.threads.start(rect, self.uncached) };
        self.on_host.push_back(PieceOnHost { copy, then, slot });
    }

    fn start_on_device(
        &mut self,
        copy: DeviceCopy,
        then: Option<Rect<HostPtr>>,
        slot: Arc<StagingSlot>,
    ) -> Result<()> {
        // SAFETY: the copy is between this buffer and this slot.
        let work = unsafe { InternalCopy::new(self.queue, copy, (self.buffer.clone(), slot.clone())) };
        let copy = self.queue.manager.start(work)?;
        self.on_device.push_back(PieceOnDevice { copy, then, slot });
        Ok(())
    }
}
