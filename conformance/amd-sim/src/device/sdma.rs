//! A copy engine: runs the SDMA packets that ROCr builds.

use std::ops::Range;
use std::sync::atomic::Ordering;

use super::memory::Bus;
use super::{PacketProcessor, Ring, clock};
use crate::driver::events;
use crate::trap::{Result, Trap};

/// A packet's operation and sub-operation.
const NOTHING: u16 = 0x000;
const LINEAR_COPY: u16 = 0x001;
const FENCE: u16 = 0x005;
const INTERRUPT: u16 = 0x006;
const POLL: u16 = 0x008;
const ATOMIC_ADD: u16 = 0x00a;
const TIMESTAMP: u16 = 0x20d;
const CACHE_CONTROL: u16 = 0x111;

/// The bytes copied in one turn. Other queues run in between, so a missing wait shows.
const SLICE: u64 = 256 << 10;

#[derive(Default)]
pub struct Processor {
    /// Bytes of the ring.
    read: u64,
    /// Bytes of the current copy.
    copied: u64,
}

impl Processor {
    /// Works on the packet at `at`, and returns its length in words once it is complete.
    fn execute(&mut self, at: u64, bus: &mut Bus<'_>) -> Result<Option<u32>> {
        let header: u32 = bus.read(at)?;
        let word = |index: u64| at + 4 * index;
        Ok(match header as u16 {
            NOTHING => Some(1 + (header >> 16 & 0x3fff)),
            LINEAR_COPY => {
                let len = u64::from(bus.read::<u32>(word(1))? & 0x3fff_ffff) + 1;
                let [from, to]: [u64; 2] = bus.read(word(3))?;
                let slice = SLICE.min(len - self.copied);
                bus.copy(to + self.copied, from + self.copied, slice)?;
                self.copied = (self.copied + slice) % len;
                (self.copied == 0).then_some(7)
            }
            FENCE => {
                let (address, value) = (bus.read(word(1))?, bus.read(word(3))?);
                bus.atomic32(address)?.store(value, Ordering::SeqCst);
                Some(4)
            }
            INTERRUPT => {
                events::set(bus.read(word(1))?);
                Some(2)
            }
            POLL => {
                // Without the top bit it names a register, to flush a cache that is not here.
                let (address, [wanted, mask]): (u64, [u32; 2]) = (bus.read(word(1))?, bus.read(word(3))?);
                (header >> 31 == 0 || bus.atomic32(address)?.load(Ordering::Acquire) & mask == wanted)
                    .then_some(6)
            }
            ATOMIC_ADD => {
                let [address, amount] = bus.read(word(1))?;
                bus.atomic64(address)?.fetch_add(amount, Ordering::SeqCst);
                Some(8)
            }
            TIMESTAMP => {
                let address = bus.read(word(1))?;
                bus.write(address, clock())?;
                Some(3)
            }
            CACHE_CONTROL => Some(5),
            _ => return Err(Trap::Packet(format!("unknown SDMA packet {header:#010x}"))),
        })
    }
}

impl PacketProcessor for Processor {
    /// Goes on until it must wait, so that a signal and its interrupt arrive together.
    fn step(&mut self, ring: &Ring, bus: &mut Bus<'_>) -> Result<bool> {
        const PACKETS_PER_TURN: usize = 64;
        let start = self.read;
        for _ in 0..PACKETS_PER_TURN {
            if self.pending(ring).is_empty() {
                break;
            }
            let Some(words) = self.execute(ring.address(self.read), bus)? else { break };
            self.read += 4 * u64::from(words);
            bus.atomic64(ring.read_pointer)?.store(self.read, Ordering::Release);
        }
        Ok(self.read != start || self.copied != 0)
    }

    fn pending(&self, ring: &Ring) -> Range<u64> {
        self.read..ring.doorbell_value.max(0) as u64
    }
}
