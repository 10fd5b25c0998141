//! AQL queues, written from the calling thread.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{mem, ptr, thread};

use ochre_agent::{Error, ErrorKind, Fences, Packet, Priority, Result, Ring, Scope, Signal, Target};
use ochre_hsa_sys::*;
use ochre_os::{Mutex, rank};

use crate::arguments::{KernargPool, KernargSlots};
use crate::downcast;
use crate::driver::{Driver, call, describe};
use crate::gpu::Gpu;
use crate::packet::{self, PacketWords};
use crate::recording::AqlRecording;
use crate::signal::{HsaSignal, Producer};

/// The most incomplete packets that the core puts on a ring.
pub(crate) const PACKETS: u32 = 1024;

/// The queue's read index does not say exactly which packets have completed, since the GPU may read ahead or update
/// the index late. This many extra slots allow for each: the index may lag this far before a submission waits, and a
/// slot is reused only once the index is this far past it.
const MARGIN: u32 = PACKETS / 2;
const SLOTS: u32 = PACKETS + 2 * MARGIN;

pub(crate) struct AqlRing {
    driver: &'static Driver,
    gpu: hsa_agent_t,
    queue: *mut hsa_queue_t,
    /// The status with which ROCr stopped the queue. ROCr has its address until the queue is destroyed.
    error: Arc<AtomicU32>,
    min_acquire: Scope,
    writer: Mutex<Writer, rank::AgentRing>,
}

struct Writer {
    next: u64,
    arguments: KernargSlots,
    /// Which pass over the slots it was on, and the newest kernarg memory that it had used, when it last acquired
    /// for the sake of arguments.
    acquired_lap: u64,
    acquired_serial: u64,
}

impl Writer {
    /// The least acquire for the packet at `index`, which reads arguments from the memory with this serial number.
    /// Each slot is written once in a lap and read only afterwards, so one acquire serves the whole lap.
    fn acquire_for_arguments(&mut self, index: u64, serial: u64) -> Scope {
        let lap = index / u64::from(SLOTS);
        let may_be_stale = lap > self.acquired_lap || serial > self.acquired_serial;
        (self.acquired_lap, self.acquired_serial) = (lap, serial.max(self.acquired_serial));
        if may_be_stale { Scope::System } else { Scope::Agent }
    }
}

// SAFETY: ROCr's queues may be used from any thread, and `writer` serialises our stores.
unsafe impl Send for AqlRing {}
// SAFETY: as above.
unsafe impl Sync for AqlRing {}

impl AqlRing {
    pub fn new(gpu: &Gpu, priority: Priority) -> Result<Self> {
        const SIZE_UNKNOWN: u32 = u32::MAX;
        let hsa = gpu.driver.enter_to_work()?;
        let error = Arc::new(AtomicU32::new(HSA_STATUS_SUCCESS));
        let mut queue = ptr::null_mut();
        // SAFETY: `error` outlives the queue, as `drop` ensures.
        unsafe {
            call!(hsa.hsa_queue_create(
                gpu.node.agent,
                SLOTS,
                HSA_QUEUE_TYPE_MULTI,
                on_error,
                error.as_ptr().cast(),
                SIZE_UNKNOWN,
                SIZE_UNKNOWN,
                &mut queue,
            ))
        }?;
        let arguments = KernargSlots::new(KernargPool::new(gpu.driver, &gpu.node), SLOTS as usize);
        let writer = Mutex::new(Writer { next: 0, arguments, acquired_lap: 0, acquired_serial: 0 });
        let min_acquire = min_acquire(&gpu.node.properties.target);
        let ring = Self { driver: gpu.driver, gpu: gpu.node.agent, queue, error, min_acquire, writer };
        // Timed and untimed commands share a ring, so this is set once, before the first packet.
        // SAFETY: the queue is live.
        unsafe { call!(hsa.hsa_amd_profiling_set_profiler_enabled(queue, 1)) }?;
        if priority != Priority::Normal {
            let level = if priority == Priority::High {
                HSA_AMD_QUEUE_PRIORITY_HIGH
            } else {
                HSA_AMD_QUEUE_PRIORITY_LOW
            };
            // SAFETY: as above.
            if let Err(error) = unsafe { call!(hsa.hsa_amd_queue_set_priority(queue, level)) } {
                tracing::warn!("a queue keeps the normal priority: {error}");
            }
        }
        Ok(ring)
    }

    /// Waits until packet `index` has a free slot. The core limits the packets in flight, so this waits only if a
    /// single command has more packets than the ring.
    fn wait_for_room(&self, hsa: &Hsa, index: u64) -> Result<()> {
        loop {
            if let Some(fault) = self.fault() {
                return Err(fault);
            }
            // SAFETY: the queue is live.
            let read = unsafe { (hsa.hsa_queue_load_read_index_scacquire)(self.queue) };
            if index - read < (PACKETS + MARGIN).into() {
                return Ok(());
            }
            // This fails once the process is exiting, which ends the wait.
            self.driver.enter()?;
            thread::yield_now();
        }
    }

    /// # Safety
    /// The GPU has read the last packet in this slot, and no other thread is publishing.
    unsafe fn store(&self, index: u64, words: &PacketWords) {
        // SAFETY: the slot is inside the live queue, and the GPU ignores its body until the release
        // store of its header.
        unsafe {
            let queue = &*self.queue;
            let slot = queue
                .base_address
                .cast::<PacketWords>()
                .add((index % u64::from(queue.size)) as usize)
                .cast::<u32>();
            slot.add(1).copy_from_nonoverlapping(words[1..].as_ptr(), words.len() - 1);
            AtomicU32::from_ptr(slot).store(words[0], Ordering::Release);
        }
    }
}

// SAFETY: every packet has the barrier bit, and is published only after all that can fail.
unsafe impl Ring for AqlRing {
    unsafe fn submit(
        &self,
        packet: Packet<'_>,
        fences: Fences,
        completion: Option<&Arc<dyn Signal>>,
    ) -> Result<()> {
        let completion = match completion {
            Some(signal) => downcast::<HsaSignal>(&**signal)?.handle_for(Producer::Ring(self.gpu)),
            None => hsa_signal_t::default(),
        };
        let hsa = self.driver.enter()?;
        let mut writer = self.writer.lock();
        let dispatch = |body, Fences { acquire, release }, signal| {
            packet::dispatch(body, Fences { acquire: acquire.max(self.min_acquire), release }, signal)
        };
        let (first, last) = (writer.next, writer.next + u64::from(packet.size()) - 1);
        self.wait_for_room(&hsa, last)?;

        let words = match packet {
            Packet::Dispatch(packet) => {
                let kernel = downcast(&**packet.kernel)?;
                // SAFETY: the GPU has read `MARGIN` packets since this slot's last one, and each
                // waits for all those before it.
                let (arguments, serial) = unsafe { writer.arguments.fill(last, packet.arguments) }?;
                let acquire = fences.acquire.max(writer.acquire_for_arguments(last, serial));
                dispatch(packet::body(&packet, kernel, arguments), Fences { acquire, ..fences }, completion)
            }
            Packet::Replay(recording) => {
                let AqlRecording { packets: bodies, arguments } = downcast(&**recording)?;
                let acquire = fences.acquire.max(writer.acquire_for_arguments(first, arguments.serial));
                let mut inner = Fences { acquire, release: Scope::Agent };
                for (index, &body) in (first..last).zip(bodies) {
                    // SAFETY: there is room, and this thread holds the writer.
                    unsafe { self.store(index, &dispatch(body, inner, hsa_signal_t::default())) };
                    inner.acquire = Scope::Agent;
                }
                dispatch(bodies[bodies.len() - 1], Fences { release: fences.release, ..inner }, completion)
            }
            Packet::Barrier(waits) => packet::barrier(HsaSignal::handles(waits)?, fences, completion),
            Packet::Copy(_) => return Err(Error::new(ErrorKind::Refused, "an AQL ring takes no copies")),
        };
        // SAFETY: there is room, this thread holds the writer, and the queue is live.
        unsafe {
            self.store(last, &words);
            (hsa.hsa_queue_store_write_index_screlease)(self.queue, last + 1);
            (hsa.hsa_signal_store_screlease)((*self.queue).doorbell_signal, last as i64);
        }
        writer.next = last + 1;
        Ok(())
    }

    fn fault(&self) -> Option<Error> {
        match self.error.load(Ordering::Acquire) {
            HSA_STATUS_SUCCESS => self.driver.fault(),
            status => Some(match self.driver.enter() {
                Ok(hsa) => {
                    Error::new(ErrorKind::Lost, format!("a GPU queue stopped: {}", describe(&hsa, status)))
                }
                Err(error) => error,
            }),
        }
    }
}

impl Drop for AqlRing {
    fn drop(&mut self) {
        match self.driver.enter() {
            // SAFETY: the queue is live, and ROCr's handler is done with `error` when this returns.
            Ok(hsa) => _ = unsafe { (hsa.hsa_queue_destroy)(self.queue) },
            Err(_) => mem::forget(self.error.clone()),
        }
    }
}

unsafe extern "C" fn on_error(status: hsa_status_t, _: *mut hsa_queue_t, error: *mut c_void) {
    // SAFETY: `error` is the ring's atomic, which outlives the queue.
    unsafe { AtomicU32::from_ptr(error.cast()) }.store(status, Ordering::Release);
}

/// The least scope of a dispatch's acquire fence. Without one, the scalar cache could still hold the previous
/// contents of its kernarg slot. On gfx12, AMD's own runtime never goes below system scope.
fn min_acquire(target: &Target) -> Scope {
    match target {
        Target::Amd { processor } if processor.starts_with("gfx12") => Scope::System,
        _ => Scope::Agent,
    }
}
