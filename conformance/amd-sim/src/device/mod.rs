//! The hardware. One thread gives each queue of each GPU a short turn, so queues overlap in time
//! but never race within a turn.

mod aql;
pub mod cache;
mod launch;
pub mod memory;
pub mod registered;
mod sdma;
mod signal;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};
use std::sync::{LazyLock, Once};
use std::time::{Duration, Instant};
use std::{mem, process, ptr, thread};

use ochre_os::{Mutex, MutexGuard, rank};
use rangemap::RangeSet;

use self::cache::SecondLevel;
use self::memory::{Allocation, Bus, Memory};
use crate::driver::events;
use crate::driver::file::Extent;
use crate::log::log;
use crate::setup::SETUP;
use crate::trap::{Result, Trap};

const QUEUES_PER_GPU: u64 = 128;

/// How many threads are waiting for the machine's lock. The lock is not fair, so the device's thread yields to them.
static LOCK_WAITERS: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum QueueKind {
    Aql,
    Sdma,
}

/// What the driver tells a packet processor about its queue.
struct Ring {
    /// The queue's number in the log.
    id: u32,
    addresses: Range<u64>,
    /// The device address at which the processor reports how far it has read.
    read_pointer: u64,
    /// The device address of the producers' write index.
    write_pointer: u64,
    /// The highest value that has been written to the doorbell, or -1.
    doorbell_value: i64,
    /// The value that it had at the last poll.
    last_rung: i64,
}

impl Ring {
    fn address(&self, byte: u64) -> u64 {
        self.addresses.start + byte % (self.addresses.end - self.addresses.start)
    }
}

trait PacketProcessor: Send {
    /// Does a little work, and returns whether there was any.
    fn step(&mut self, ring: &Ring, bus: &mut Bus<'_>, cache: &mut SecondLevel) -> Result<bool>;

    /// The bytes of the ring that have been consumed, to those that have been published.
    fn pending(&self, ring: &Ring) -> Range<u64>;

    /// Tells ROCr that the queue has stopped, where hardware would.
    fn report(&self, _trap: &Trap, _ring: &Ring, _bus: &mut Bus<'_>) -> Result<()> {
        Ok(())
    }
}

struct Queue {
    gpu: usize,
    kind: QueueKind,
    doorbell: u64,
    ring: Ring,
    processor: Box<dyn PacketProcessor>,
    stopped: bool,
}

pub struct Machine {
    pub memory: Memory,
    pub paused: bool,
    pub refuses_allocations: bool,
    /// These two have an element for each GPU.
    doorbells: Vec<Extent>,
    caches: Vec<SecondLevel>,
    queues: BTreeMap<u32, Queue>,
    queues_made: u32,
}

impl Machine {
    pub fn lock() -> MutexGuard<'static, Self, rank::Driver> {
        static MACHINE: LazyLock<Mutex<Machine, rank::Driver>> = LazyLock::new(|| {
            let doorbells =
                (0..SETUP.gpus.len()).map(|gpu| Extent::doorbells(gpu).expect("doorbells")).collect();
            Mutex::new(Machine {
                memory: Memory::default(),
                paused: false,
                refuses_allocations: false,
                doorbells,
                caches: SETUP.gpus.iter().map(|_| SecondLevel::default()).collect(),
                queues: [].into(),
                queues_made: 0,
            })
        });
        LOCK_WAITERS.fetch_add(1, Ordering::Relaxed);
        let machine = MACHINE.lock();
        LOCK_WAITERS.fetch_sub(1, Ordering::Relaxed);
        machine
    }

    /// Returns the queue's ID and its doorbell's offset in the device file, unless the GPU is full.
    pub fn add_queue(
        &mut self,
        gpu: usize,
        kind: QueueKind,
        addresses: Range<u64>,
        [read_pointer, write_pointer]: [u64; 2],
    ) -> Option<(u32, u64)> {
        static START: Once = Once::new();
        START.call_once(|| drop(thread::Builder::new().name("amd-sim".into()).spawn(run).expect("a thread")));

        let taken =
            |doorbell| self.queues.values().any(|queue| (queue.gpu, queue.doorbell) == (gpu, doorbell));
        let doorbell = (0..QUEUES_PER_GPU).map(|slot| slot * 8).find(|&doorbell| !taken(doorbell))?;
        doorbell_word(&self.doorbells[gpu], doorbell).store(-1, Ordering::Relaxed);
        let processor: Box<dyn PacketProcessor> = match kind {
            QueueKind::Aql => Box::new(aql::Processor::new(&SETUP.gpus[gpu])),
            QueueKind::Sdma => Box::new(sdma::Processor::default()),
        };
        self.queues_made += 1;
        log!("queue queue={} gpu={gpu} kind={}", self.queues_made, format!("{kind:?}").to_lowercase());
        let ring = Ring {
            id: self.queues_made,
            addresses,
            read_pointer,
            write_pointer,
            doorbell_value: -1,
            last_rung: -1,
        };
        self.queues.insert(self.queues_made, Queue { gpu, kind, doorbell, ring, processor, stopped: false });
        Some((self.queues_made, self.doorbells[gpu].offset + doorbell))
    }

    pub fn remove_queue(&mut self, id: u32) {
        self.queues.remove(&id);
    }

    /// Takes an allocation out of the address space, and out of the caches those pages that no other one has.
    pub fn free(&mut self, address: u64) -> Option<Allocation> {
        let allocation = self.memory.remove(address)?;
        let mut gone = RangeSet::from([allocation.host_range()]);
        if allocation.is_lock(address) {
            self.memory.host_ranges().for_each(|range| gone.remove(range));
        }
        for cache in &mut self.caches {
            gone.iter().for_each(|range| cache.forget(range));
        }
        Some(allocation)
    }

    /// The answer to `amd_sim_queue`.
    pub fn describe_queue(&mut self, nth: usize) -> Option<[u64; 5]> {
        self.poll_doorbells();
        let Queue { gpu, kind, ring, processor, .. } = self.queues.values().nth(nth)?;
        let size = ring.addresses.end - ring.addresses.start;
        let host = self.memory.bus(*gpu).pointer(ring.addresses.start, size, false).ok()?;
        let pending = processor.pending(ring);
        Some([(*kind == QueueKind::Sdma).into(), host as u64, size, pending.start, pending.end])
    }

    fn poll_doorbells(&mut self) {
        for Queue { gpu, kind, doorbell, ring, .. } in self.queues.values_mut() {
            let rung = doorbell_word(&self.doorbells[*gpu], *doorbell).load(Ordering::Acquire);
            if rung == mem::replace(&mut ring.last_rung, rung) {
                continue;
            }
            ring.doorbell_value = ring.doorbell_value.max(rung);
            // Two producers can ring out of order between two polls. Hardware goes by the write index too.
            if *kind == QueueKind::Aql
                && let Ok(write_index) = self.memory.bus(*gpu).atomic64(ring.write_pointer)
            {
                ring.doorbell_value = ring.doorbell_value.max(write_index.load(Ordering::Acquire) as i64 - 1);
            }
        }
    }

    /// Gives every queue a turn, and returns whether any had work.
    fn step(&mut self) -> bool {
        self.poll_doorbells();
        let (mut busy, mut lost) = (false, None);
        for queue in self.queues.values_mut().filter(|queue| !queue.stopped && !self.paused) {
            let bus = &mut self.memory.bus(queue.gpu);
            let trap = match queue.processor.step(&queue.ring, bus, &mut self.caches[queue.gpu]) {
                Ok(worked) => {
                    busy |= worked;
                    continue;
                }
                Err(trap) => trap,
            };
            // Written directly, since a test harness would capture the macro's output and lose it.
            let _ = writeln!(io::stderr(), "amd-sim: GPU {}: {trap}", queue.gpu);
            if !SETUP.deliver_faults {
                process::abort();
            }
            queue.stopped = true;
            match trap {
                Trap::Memory { address, .. } => lost = Some((queue.gpu, address)),
                _ => queue.processor.report(&trap, &queue.ring, bus).expect("the queue's own memory"),
            }
        }
        if let Some((gpu, address)) = lost {
            for queue in self.queues.values_mut().filter(|queue| queue.gpu == gpu) {
                queue.stopped = true;
            }
            events::report_memory_fault(gpu, address);
        }
        busy
    }
}

fn doorbell_word(page: &Extent, offset: u64) -> &AtomicI64 {
    // SAFETY: the offset is aligned and inside the page, which ROCr writes only with whole words.
    unsafe { AtomicI64::from_ptr((page.host + offset as usize) as *mut i64) }
}

/// The device's thread. A doorbell is a plain store, so it polls: less often the longer it is idle.
fn run() {
    // SAFETY: the set is initialised before use. Hardware takes none of the application's signals.
    unsafe {
        let mut all = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, ptr::null_mut());
    }
    let mut last_work = Instant::now();
    loop {
        if LOCK_WAITERS.load(Ordering::Relaxed) > 0 {
            thread::yield_now();
        } else if Machine::lock().step() {
            last_work = Instant::now();
        } else {
            thread::sleep(
                (last_work.elapsed() / 8).clamp(Duration::from_micros(1), Duration::from_millis(1)),
            );
        }
    }
}

/// Nanoseconds, on the clock that the driver reports for the GPU and the system alike.
pub fn clock() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
