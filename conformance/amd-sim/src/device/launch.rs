//! One dispatch: sets the initial registers of each group's waves, and runs them between barriers.

use std::array;

use ochre_hsa_sys::hsa_kernel_dispatch_packet_t;

use super::aql::QueueFields;
use super::cache::Caches;
use super::memory::Bus;
use crate::isa::{self, AddressSpaces, Interpreter, Status, Wave};
use crate::setup::{LOCAL_MEMORY, Processor};
use crate::trap::{Result, Trap};

/// The basic blocks that a dispatch runs before the next queue has its turn.
const BLOCKS_PER_TURN: u32 = 512;
/// The basic blocks that a wave runs before the group's next wave does.
const BLOCKS_PER_WAVE: u32 = 64;

const MAX_GROUP_SIZE: u32 = 1024;

/// Local memory starts as this byte, so that a kernel that expects zeros fails.
const POISON: u8 = 0xcd;

/// A kernel descriptor, as LLVM's AMDGPU guide lays it out.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Descriptor {
    local_bytes: u32,
    private_bytes: u32,
    unused: u64,
    entry: i64,
    reserved: [u32; 6],
    compute_pgm_rsrc1: u32,
    compute_pgm_rsrc2: u32,
    properties: u32,
}

impl Descriptor {
    pub fn lanes(&self) -> usize {
        if self.properties & 1 << 10 != 0 { 32 } else { 64 }
    }
}

/// The packet, and where it came from.
pub struct DispatchSource {
    pub packet: hsa_kernel_dispatch_packet_t,
    pub slot: u64,
    pub index: u64,
    pub queue: u64,
    pub fields: QueueFields,
}

pub struct Launch {
    interpreter: Interpreter,
    target: &'static Processor,
    descriptor: Descriptor,
    entry: u64,
    user_registers: Vec<u32>,
    scratch_address: u64,
    scratch_per_wave: u32,
    grid: [u32; 3],
    group_size: [u32; 3],
    /// The group that starts next.
    next: Option<[u32; 3]>,
    /// The current group's size, and each of its work-items' IDs, a dimension at a time.
    shape: ([u32; 3], [Vec<u32>; 3]),
    waves: Vec<Wave>,
    local: Vec<u8>,
}

impl Launch {
    pub fn new(target: &'static Processor, source: DispatchSource, descriptor: Descriptor) -> Result<Self> {
        let packet = &source.packet;
        let grid = [packet.grid_size_x, packet.grid_size_y, packet.grid_size_z];
        let group_size =
            [packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z].map(u32::from);
        let items = group_size.iter().fold(1, |items: u32, &size| items.saturating_mul(size));
        let rules = [
            ((1..=3).contains(&packet.setup) && !grid.contains(&0), "a grid"),
            ((1..=MAX_GROUP_SIZE).contains(&items), "a group size"),
            ((descriptor.local_bytes..=LOCAL_MEMORY).contains(&packet.group_segment_size), "a local size"),
            (descriptor.private_bytes <= packet.private_segment_size, "a private size"),
            (packet.kernarg_address.is_multiple_of(16), "an argument address"),
            (descriptor.compute_pgm_rsrc1 >> 12 & 0xf == 0, "a rounding mode"),
        ];
        if let Some((_, what)) = rules.iter().find(|(holds, _)| !holds) {
            return Err(Trap::Packet(format!("a dispatch has {what} that is not allowed: {packet:?}")));
        }
        let lanes = descriptor.lanes();
        Ok(Self {
            interpreter: Interpreter::new(target, lanes),
            target,
            descriptor,
            entry: packet.kernel_object.wrapping_add_signed(descriptor.entry),
            user_registers: user_registers(&source, &descriptor),
            scratch_address: source.fields.scratch_address,
            scratch_per_wave: source.fields.scratch_per_wave(target),
            grid,
            group_size,
            next: Some([0; 3]),
            shape: Default::default(),
            waves: (0..items.div_ceil(lanes as u32)).map(|_| Wave::new(lanes)).collect(),
            local: vec![POISON; packet.group_segment_size as usize],
        })
    }

    /// Runs for one turn, and returns whether the dispatch is complete.
    pub fn advance(&mut self, bus: &mut Bus<'_>, caches: Caches<'_>) -> Result<bool> {
        let mut blocks = 0;
        while blocks < BLOCKS_PER_TURN {
            if self.waves.iter().all(|wave| wave.status == Status::Ended) {
                let Some(group) = self.next else { return Ok(true) };
                self.start_group(group);
            } else if self.waves.iter().all(|wave| wave.status != Status::Running) {
                for wave in self.waves.iter_mut().filter(|wave| wave.status == Status::AtBarrier) {
                    wave.status = Status::Running;
                }
            }
            let caches = Caches { first: caches.first, second: caches.second };
            let spaces = &mut AddressSpaces { bus, caches, local: &mut self.local };
            for wave in &mut self.waves {
                blocks += self.interpreter.run(wave, spaces, BLOCKS_PER_WAVE)?;
            }
        }
        Ok(false)
    }

    fn start_group(&mut self, group: [u32; 3]) {
        let left: [u32; 3] = array::from_fn(|d| self.grid[d] - group[d] * self.group_size[d]);
        let size = array::from_fn(|d| left[d].min(self.group_size[d]));
        // The next group is one further along the first dimension that has work-items left, and at 0 in the
        // dimensions before it.
        self.next = (0..3)
            .find(|&d| left[d] > size[d])
            .map(|moved| array::from_fn(|d| if d < moved { 0 } else { group[d] + u32::from(d == moved) }));
        if self.shape.0 != size {
            let ids = |d: usize| {
                let stride: u32 = size[..d].iter().product();
                (0..size.iter().product()).map(|item: u32| item / stride % size[d]).collect()
            };
            self.shape = (size, array::from_fn(ids));
            if self.target.packs_item_ids() {
                let [x, y, z] = &mut self.shape.1;
                for (item, packed) in x.iter_mut().enumerate() {
                    *packed |= y[item] << 10 | z[item] << 20;
                }
            }
        }

        let Descriptor { compute_pgm_rsrc1, compute_pgm_rsrc2, .. } = self.descriptor;
        let flush_denormals = compute_pgm_rsrc1 >> 16 & 3 == 0;
        let id_registers =
            if self.target.packs_item_ids() { 1 } else { 1 + (compute_pgm_rsrc2 >> 11 & 3) as usize };
        let (ids, lanes) = (&self.shape.1, self.descriptor.lanes());
        for (index, wave) in self.waves.iter_mut().enumerate().take(ids[0].len().div_ceil(lanes)) {
            let items = index * lanes..ids[0].len().min((index + 1) * lanes);
            wave.start(self.entry, items.len(), flush_denormals);
            for (register, ids) in ids.iter().enumerate().take(id_registers) {
                wave.load_vector(register, &ids[items.clone()]);
            }
            let group_ids = (0..3).filter(|d| compute_pgm_rsrc2 >> (7 + d) & 1 != 0).map(|d| group[d]);
            let mut scratch = (compute_pgm_rsrc2 & 1 != 0).then_some(index as u32 * self.scratch_per_wave);
            if let Some(offset) = scratch.take_if(|_| self.target.has_architected_scratch()) {
                wave.set_pair(isa::FLAT_SCRATCH, self.scratch_address + u64::from(offset));
            }
            let values = self.user_registers.iter().copied().chain(group_ids).chain(scratch);
            for (register, value) in wave.scalars.iter_mut().zip(values) {
                *register = value;
            }
            if self.target.generation >= 12 {
                wave.scalars[isa::TRAP_TEMPORARIES + 9] = group[0];
            }
        }
    }
}

/// The user SGPRs: the initial scalar registers that are the same in every wave.
fn user_registers(source: &DispatchSource, descriptor: &Descriptor) -> Vec<u32> {
    let pair = |value: u64| vec![value as u32, (value >> 32) as u32];
    let mut scratch = source.fields.scratch_descriptor;
    // ROCr leaves the index stride, 8 shifted left by this field, to the command processor.
    scratch[3] |= (descriptor.lanes() / 8).ilog2() << 21;
    let offered = [
        scratch.to_vec(),
        pair(source.slot),
        pair(source.queue),
        pair(source.packet.kernarg_address),
        pair(source.index),
        pair(source.fields.scratch_address),
        vec![source.packet.private_segment_size],
    ];
    let wanted = offered.into_iter().enumerate().filter(|(bit, _)| descriptor.properties >> bit & 1 != 0);
    let mut registers: Vec<u32> = wanted.flat_map(|(_, values)| values).collect();
    registers.resize((descriptor.compute_pgm_rsrc2 >> 1 & 0x1f) as usize, 0);
    registers
}
