//! The command processor: runs an AQL queue's packets, one at a time.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::Ordering;

use ochre_hsa_sys::*;

use super::cache::{Caches, FirstLevel, Scope, SecondLevel};
use super::launch::{Descriptor, DispatchSource, Launch};
use super::memory::Bus;
use super::{PacketProcessor, Ring, clock, signal};
use crate::log::log;
use crate::setup;
use crate::trap::{Result, Trap};

const PACKET: u64 = 64;

/// The vendor packet with which ROCr writes back and invalidates all caches, after it has loaded code.
const COMMAND_BUFFER_FORMAT: u32 = 1;

/// The vendor packet that waits until a signal's value meets a condition. HIP uses it on Instinct cards.
const BARRIER_VALUE_FORMAT: u32 = 2;

#[repr(C)]
#[derive(Clone, Copy)]
struct BarrierValue {
    header: u64,
    signal: hsa_signal_t,
    value: i64,
    mask: i64,
    /// An `hsa_signal_condition_t`.
    condition: u32,
}

impl BarrierValue {
    fn is_met(&self, bus: &mut Bus<'_>) -> Result<bool> {
        if self.signal.handle == 0 {
            return Ok(true);
        }
        let value = signal::value(bus, self.signal)? & self.mask;
        Ok([value == self.value, value != self.value, value < self.value, value >= self.value]
            [self.condition as usize])
    }
}

/// The fences in a packet's header.
#[derive(Clone, Copy)]
struct Fences {
    acquire: Scope,
    release: Scope,
}

impl Fences {
    const SYSTEM: Self = Self { acquire: Scope::System, release: Scope::System };

    fn of(header: u16) -> Self {
        let scope = |shift: u16| match header >> shift & 3 {
            HSA_FENCE_SCOPE_NONE => Scope::None,
            HSA_FENCE_SCOPE_AGENT => Scope::Agent,
            _ => Scope::System,
        };
        Self {
            acquire: scope(HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE),
            release: scope(HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE),
        }
    }
}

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
    pub fn scratch_per_wave(&self, target: &setup::Processor) -> u32 {
        (self.scratch_ring >> 12) * if target.generation >= 11 { 256 } else { 1024 }
    }
}

enum State {
    Fetching,
    /// ROCr has been asked to change the queue's scratch.
    Inactive,
    Running {
        launch: Box<Launch>,
        fences: Fences,
        start: u64,
    },
}

pub struct Processor {
    target: &'static setup::Processor,
    index: u64,
    state: State,
    cache: Box<FirstLevel>,
}

impl Processor {
    pub fn new(target: &'static setup::Processor) -> Self {
        Self { target, index: 0, state: State::Fetching, cache: Box::default() }
    }

    fn fetch(&mut self, ring: &Ring, bus: &mut Bus<'_>, second: &mut SecondLevel) -> Result<bool> {
        let slot = ring.address(self.index * PACKET);
        let first_word = bus.atomic32(slot)?.load(Ordering::Acquire);
        let mut fences = Fences::of(first_word as u16);
        let (kind, waits) = match (first_word as u16 & 0xff, first_word >> 16) {
            (HSA_PACKET_TYPE_INVALID, _) => return Ok(false),
            (HSA_PACKET_TYPE_KERNEL_DISPATCH, _) => {
                self.begin_dispatch(ring, bus, second)?;
                return Ok(true);
            }
            (HSA_PACKET_TYPE_BARRIER_AND, _) => {
                let waits = bus.read::<hsa_barrier_and_packet_t>(slot)?.dep_signal;
                for wait in waits {
                    if !signal::is_zero(bus, wait)? {
                        return Ok(false);
                    }
                }
                ("barrier-and", waits.to_vec())
            }
            (HSA_PACKET_TYPE_VENDOR_SPECIFIC, BARRIER_VALUE_FORMAT) => {
                let packet: BarrierValue = bus.read(slot)?;
                if !packet.is_met(bus)? {
                    return Ok(false);
                }
                ("barrier-value", vec![packet.signal])
            }
            (HSA_PACKET_TYPE_VENDOR_SPECIFIC, COMMAND_BUFFER_FORMAT) => {
                fences = Fences::SYSTEM;
                ("cache-flush", Vec::new())
            }
            _ => return Err(Trap::Packet(format!("unknown AQL packet {first_word:#010x}"))),
        };
        log!("{kind} {} waits={}", self.describe(ring, bus, fences)?, signal::list(&waits));
        // A barrier packet acquires after its wait.
        Caches { first: &mut self.cache, second }.acquire(fences.acquire);
        self.complete(ring, bus, second, fences, clock())?;
        Ok(true)
    }

    fn completion_signal(&self, ring: &Ring, bus: &mut Bus<'_>) -> Result<hsa_signal_t> {
        bus.read(
            ring.address(self.index * PACKET)
                + offset_of!(hsa_barrier_and_packet_t, completion_signal) as u64,
        )
    }

    /// What the log says of every packet.
    fn describe(
        &self,
        ring: &Ring,
        bus: &mut Bus<'_>,
        Fences { acquire, release }: Fences,
    ) -> Result<String> {
        let signal = signal::list(&[self.completion_signal(ring, bus)?]);
        Ok(format!("queue={} acquire={acquire} release={release} signal={signal}", ring.id))
    }

    fn begin_dispatch(&mut self, ring: &Ring, bus: &mut Bus<'_>, second: &mut SecondLevel) -> Result<()> {
        let slot = ring.address(self.index * PACKET);
        let packet: hsa_kernel_dispatch_packet_t = bus.read(slot)?;
        let descriptor: Descriptor = bus.read(packet.kernel_object)?;
        let fields: QueueFields = bus.read(ring.read_pointer)?;
        let lanes = descriptor.lanes();
        if u64::from(packet.private_segment_size) * lanes as u64 > fields.scratch_per_wave(self.target).into()
        {
            let code = if lanes == 32 { request::SCRATCH_FOR_WAVE32 } else { request::SCRATCH_FOR_WAVE64 };
            self.state = State::Inactive;
            return signal::add(bus, fields.inactive, code);
        }
        let fences = Fences::of(packet.header);
        let hsa_kernel_dispatch_packet_t { grid_size_x, grid_size_y, grid_size_z, .. } = packet;
        log!(
            "dispatch {} kernel={:#x} arguments={:#x} grid={grid_size_x}x{grid_size_y}x{grid_size_z}",
            self.describe(ring, bus, fences)?,
            packet.kernel_object,
            packet.kernarg_address
        );
        Caches { first: &mut self.cache, second }.acquire(fences.acquire);
        let queue = ring.read_pointer - u64::from(fields.offset);
        let source = DispatchSource { packet, slot, index: self.index, queue, fields };
        self.state = State::Running {
            launch: Box::new(Launch::new(self.target, source, descriptor)?),
            fences,
            start: clock(),
        };
        Ok(())
    }

    fn complete(
        &mut self,
        ring: &Ring,
        bus: &mut Bus<'_>,
        second: &mut SecondLevel,
        fences: Fences,
        start: u64,
    ) -> Result<()> {
        Caches { first: &mut self.cache, second }.release(fences.release);
        let (slot, completion) = (ring.address(self.index * PACKET), self.completion_signal(ring, bus)?);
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
    fn step(&mut self, ring: &Ring, bus: &mut Bus<'_>, second: &mut SecondLevel) -> Result<bool> {
        match &mut self.state {
            State::Fetching if ring.doorbell_value < self.index as i64 => Ok(false),
            State::Fetching => self.fetch(ring, bus, second),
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
            &mut State::Running { ref mut launch, fences, start } => {
                if launch.advance(bus, Caches { first: &mut self.cache, second })? {
                    self.complete(ring, bus, second, fences, start)?;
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
