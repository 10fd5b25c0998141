//! The command processor: runs an AQL queue's packets, one at a time.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::Ordering;

use ochre_hsa_sys::*;

use super::launch::{Descriptor, DispatchSource, Launch};
use super::memory::Bus;
use super::{PacketProcessor, Ring, clock, signal};
use crate::setup;
use crate::trap::{Result, Trap};

const PACKET: u64 = 64;

/// The vendor packet with which ROCr invalidates caches. There are none here.
const COMMAND_BUFFER_FORMAT: u32 = 1;

/// What the processor writes to a queue's `inactive` signal to get ROCr's attention.
mod request {
    pub const SCRATCH_FOR_WAVE64: i64 = 0x1;
    pub const BAD_PACKET: i64 = 0x20;
    pub const RECLAIM_SCRATCH: i64 = 0x200;
    pub const SCRATCH_FOR_WAVE32: i64 = 0x400;
    pub const BAD_INSTRUCTION: i64 = 0x4000_0000;
}

/// The end of ROCr's `amd_queue_t`, from the read index on.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct QueueFields {
    read_index: u64,
    /// How far into the `amd_queue_t` these fields are.
    offset: u32,
    scratch_ring: u32,
    pub scratch_descriptor: [u32; 4],
    pub scratch_address: u64,
    scratch_size: u64,
    scratch_per_lane: u32,
    properties: u32,
    reserved: [u32; 2],
    inactive: hsa_signal_t,
}

impl QueueFields {
    const PROFILING: u32 = 1 << 3;
    const SCRATCH_ONCE: u32 = 1 << 4;

    /// The bytes of scratch that each wave gets.
    pub fn scratch_per_wave(&self) -> u32 {
        (self.scratch_ring >> 12) * 1024
    }
}

enum State {
    Fetching,
    /// ROCr has been asked to change the queue's scratch.
    Inactive,
    Running {
        launch: Box<Launch>,
        start: u64,
    },
}

pub struct Processor {
    target: &'static setup::Processor,
    index: u64,
    state: State,
}

impl Processor {
    pub fn new(target: &'static setup::Processor) -> Self {
        Self { target, index: 0, state: State::Fetching }
    }

    fn fetch(&mut self, ring: &Ring, bus: &mut Bus<'_>) -> Result<bool> {
        let slot = ring.address(self.index * PACKET);
        let first_word = bus.atomic32(slot)?.load(Ordering::Acquire);
        match first_word as u16 & 0xff {
            HSA_PACKET_TYPE_INVALID => return Ok(false),
            HSA_PACKET_TYPE_KERNEL_DISPATCH => self.begin_dispatch(ring, bus)?,
            HSA_PACKET_TYPE_BARRIER_AND => {
                for dependency in bus.read::<hsa_barrier_and_packet_t>(slot)?.dep_signal {
                    if !signal::is_zero(bus, dependency)? {
                        return Ok(false);
                    }
                }
                self.complete(ring, bus, clock())?;
            }
            HSA_PACKET_TYPE_VENDOR_SPECIFIC if first_word >> 16 == COMMAND_BUFFER_FORMAT => {
                self.complete(ring, bus, clock())?;
            }
            _ => return Err(Trap::Packet(format!("unknown AQL packet {first_word:#010x}"))),
        }
        Ok(true)
    }

    fn begin_dispatch(&mut self, ring: &Ring, bus: &mut Bus<'_>) -> Result<()> {
        let slot = ring.address(self.index * PACKET);
        let packet: hsa_kernel_dispatch_packet_t = bus.read(slot)?;
        let descriptor: Descriptor = bus.read(packet.kernel_object)?;
        let fields: QueueFields = bus.read(ring.read_pointer)?;
        let lanes = descriptor.lanes();
        if u64::from(packet.private_segment_size) * lanes as u64 > fields.scratch_per_wave().into() {
            let code = if lanes == 32 { request::SCRATCH_FOR_WAVE32 } else { request::SCRATCH_FOR_WAVE64 };
            self.state = State::Inactive;
            return signal::add(bus, fields.inactive, code);
        }
        let queue = ring.read_pointer - u64::from(fields.offset);
        let source = DispatchSource { packet, slot, index: self.index, queue, fields };
        self.state = State::Running {
            launch: Box::new(Launch::new(self.target, source, descriptor)?),
            start: clock(),
        };
        Ok(())
    }

    fn complete(&mut self, ring: &Ring, bus: &mut Bus<'_>, start: u64) -> Result<()> {
        let slot = ring.address(self.index * PACKET);
        let completion: hsa_signal_t =
            bus.read(slot + offset_of!(hsa_barrier_and_packet_t, completion_signal) as u64)?;
        let fields: QueueFields = bus.read(ring.read_pointer)?;
        self.index += 1;
        self.state = State::Fetching;
        bus.atomic32(slot)?.store(HSA_PACKET_TYPE_INVALID.into(), Ordering::Release);
        bus.atomic64(ring.read_pointer)?.store(self.index, Ordering::Release);
        if fields.properties & QueueFields::SCRATCH_ONCE != 0 {
            self.state = State::Inactive;
            signal::add(bus, fields.inactive, request::RECLAIM_SCRATCH)?;
        }
        if completion.handle == 0 {
            return Ok(());
        }
        if fields.properties & QueueFields::PROFILING != 0 {
            signal::stamp(bus, completion, start..clock())?;
        }
        signal::add(bus, completion, -1)
    }
}

impl PacketProcessor for Processor {
    fn step(&mut self, ring: &Ring, bus: &mut Bus<'_>) -> Result<bool> {
        match &mut self.state {
            State::Fetching if ring.doorbell_value < self.index as i64 => Ok(false),
            State::Fetching => self.fetch(ring, bus),
            State::Inactive => {
                let inactive = bus.read::<QueueFields>(ring.read_pointer)?.inactive;
                let answered = signal::is_zero(bus, inactive)?;
                // After taking scratch back, ROCr clears the property last.
                let fields: QueueFields = bus.read(ring.read_pointer)?;
                let reclaiming =
                    fields.properties & QueueFields::SCRATCH_ONCE != 0 && fields.scratch_ring == 0;
                if answered && !reclaiming {
                    self.state = State::Fetching;
                }
                Ok(answered)
            }
            State::Running { launch, start } => {
                if launch.advance(bus)? {
                    let start = *start;
                    self.complete(ring, bus, start)?;
                }
                Ok(true)
            }
        }
    }

    fn pending(&self, ring: &Ring) -> Range<u64> {
        self.index * PACKET..(ring.doorbell_value + 1) as u64 * PACKET
    }

    fn report(&self, trap: &Trap, ring: &Ring, bus: &mut Bus<'_>) -> Result<()> {
        let code =
            if matches!(trap, Trap::Packet(_)) { request::BAD_PACKET } else { request::BAD_INSTRUCTION };
        let inactive = bus.read::<QueueFields>(ring.read_pointer)?.inactive;
        signal::add(bus, inactive, code)
    }
}
