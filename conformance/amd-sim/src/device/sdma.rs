//! A copy engine: runs the SDMA packets that ROCr builds.

use std::ops::Range;
use std::sync::atomic::Ordering;

use super::cache::SecondLevel;
use super::memory::Bus;
use super::{PacketProcessor, Ring, clock, signal};
use crate::driver::events;
use crate::log::log;
use crate::trap::{Result, Trap};

/// A packet's operation and sub-operation.
const NOTHING: u16 = 0x000;
const LINEAR_COPY: u16 = 0x001;
const RECTANGLE_COPY: u16 = 0x401;
const FENCE: u16 = 0x005;
const INTERRUPT: u16 = 0x006;
const POLL: u16 = 0x008;
const ATOMIC_ADD: u16 = 0x00a;
const FILL: u16 = 0x00b;
const TIMESTAMP: u16 = 0x20d;
const CACHE_CONTROL: u16 = 0x111;

/// The bytes copied in one turn. Other queues run in between, so a missing wait shows.
const SLICE: u64 = 256 << 10;

/// One side of a rectangle's copy.
#[repr(C, packed)]
#[derive(Clone, Copy)]
struct Surface {
    base: u64,
    x: u16,
    y: u16,
    /// The low 11 bits are z. The top 19 are the pitch of a row, less 1.
    z_and_pitch: u32,
    /// The pitch of a slice, less 1.
    slice_pitch: u32,
}

impl Surface {
    /// The address of a row's first element, for elements of `1 << shift` bytes.
    fn row(self, y: u64, z: u64, shift: u32) -> u64 {
        let (y, z) = (y + u64::from(self.y), z + u64::from(self.z_and_pitch & 0x7ff));
        let (pitch, slice_pitch) = (u64::from(self.z_and_pitch >> 13) + 1, u64::from(self.slice_pitch) + 1);
        self.base + ((u64::from(self.x) + y * pitch + z * slice_pitch) << shift)
    }
}

/// Carries out a rectangle's copy, from the packet at `at`, and returns its bytes.
fn copy_rectangle(at: u64, bus: &mut Bus<'_>) -> Result<u64> {
    let (shift, [from, to]): (u32, [Surface; 2]) = (bus.read::<u32>(at)? >> 29, bus.read(at + 4)?);
    let [width, height, depth] = bus.read::<[u16; 3]>(at + 44)?.map(|less_one| u64::from(less_one) + 1);
    for (z, y) in (0..depth).flat_map(|z| (0..height).map(move |y| (z, y))) {
        bus.copy(to.row(y, z, shift), from.row(y, z, shift), width << shift)?;
    }
    Ok((width * height * depth) << shift)
}

#[derive(Default)]
pub struct Processor {
    /// Bytes of the ring.
    read: u64,
    /// Bytes of the current copy.
    copied: u64,
}

impl Processor {
    /// Works on the next packet, and returns its length in words once it is complete.
    fn execute(&mut self, ring: &Ring, bus: &mut Bus<'_>) -> Result<Option<u32>> {
        let (at, queue) = (ring.address(self.read), ring.id);
        let header: u32 = bus.read(at)?;
        let word = |index: u64| at + 4 * index;
        Ok(Some(match header as u16 {
            NOTHING => 1 + (header >> 16 & 0x3fff),
            LINEAR_COPY => {
                let len = u64::from(bus.read::<u32>(word(1))? & 0x3fff_ffff) + 1;
                let [from, to]: [u64; 2] = bus.read(word(3))?;
                let slice = SLICE.min(len - self.copied);
                bus.copy(to + self.copied, from + self.copied, slice)?;
                self.copied = (self.copied + slice) % len;
                if self.copied != 0 {
                    return Ok(None);
                }
                log!("sdma-copy queue={queue} from={from:#x} to={to:#x} bytes={len}");
                7
            }
            RECTANGLE_COPY => {
                let bytes = copy_rectangle(at, bus)?;
                log!("sdma-rectangle queue={queue} bytes={bytes}");
                13
            }
            FILL => {
                let (to, [value, count]): (u64, [u32; 2]) = (bus.read(word(1))?, bus.read(word(3))?);
                let len = u64::from(count & 0x3fff_fffc) + 4;
                (0..len).step_by(4).try_for_each(|offset| bus.write(to + offset, value))?;
                log!("sdma-fill queue={queue} to={to:#x} bytes={len}");
                5
            }
            FENCE => {
                let (address, value) = (bus.read(word(1))?, bus.read(word(3))?);
                log!("sdma-store queue={queue} to={address:#x} value={value}");
                bus.atomic32(address)?.store(value, Ordering::SeqCst);
                4
            }
            INTERRUPT => {
                log!("sdma-interrupt queue={queue}");
                events::set(bus.read(word(1))?);
                2
            }
            // Without the top bit it names a register, to flush a write buffer that is not here.
            POLL if header >> 31 == 0 => 6,
            POLL => {
                let (address, [wanted, mask]): (u64, [u32; 2]) = (bus.read(word(1))?, bus.read(word(3))?);
                if bus.atomic32(address)?.load(Ordering::Acquire) & mask != wanted {
                    return Ok(None);
                }
                log!("sdma-poll queue={queue} waits={:#x}", signal::containing(address));
                6
            }
            ATOMIC_ADD => {
                let [address, amount] = bus.read(word(1))?;
                log!("sdma-add queue={queue} signal={:#x}", signal::containing(address));
                bus.atomic64(address)?.fetch_add(amount, Ordering::SeqCst);
                8
            }
            TIMESTAMP => {
                log!("sdma-timestamp queue={queue}");
                let address = bus.read(word(1))?;
                bus.write(address, clock())?;
                3
            }
            // ROCr adds this on some processors, but its interface does not promise that a copy fences.
            CACHE_CONTROL => {
                log!("sdma-cache-control queue={queue}");
                5
            }
            _ => return Err(Trap::Packet(format!("unknown SDMA packet {header:#010x}"))),
        }))
    }
}

impl PacketProcessor for Processor {
    /// Goes on until it must wait, so that a signal and its interrupt arrive together.
    fn step(&mut self, ring: &Ring, bus: &mut Bus<'_>, _: &mut SecondLevel) -> Result<bool> {
        const PACKETS_PER_TURN: usize = 64;
        let start = self.read;
        for _ in 0..PACKETS_PER_TURN {
            if self.pending(ring).is_empty() {
                break;
            }
            let Some(words) = self.execute(ring, bus)? else { break };
            self.read += 4 * u64::from(words);
            bus.atomic64(ring.read_pointer)?.store(self.read, Ordering::Release);
        }
        Ok(self.read != start || self.copied != 0)
    }

    fn pending(&self, ring: &Ring) -> Range<u64> {
        self.read..ring.doorbell_value.max(0) as u64
    }
}
