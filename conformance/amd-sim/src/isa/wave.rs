//! A wave's registers.

use std::iter;

/// An instruction's action works on this many lanes at a time. A wave of 64 runs it once for each half.
pub const LANES: usize = 32;

/// One value for each lane.
pub type PerLane<T> = [T; LANES];

/// The special scalar registers.
pub const VCC: usize = 106;
pub const TRAP_TEMPORARIES: usize = 108;
pub const M0: usize = 124;
pub const EXEC: usize = 126;
/// The register behind `null`, which discards what is written to it.
pub const DISCARD: usize = 128;

/// The first of four vector registers that no code can name. They are temporaries for an instruction that is
/// interpreted as a sequence of simpler ones.
pub const SPARE: usize = 256;
const VECTORS: usize = SPARE + 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Running,
    AtBarrier,
    Ended,
}

pub struct Wave {
    pub status: Status,
    /// The address of the instruction after the one that is running.
    pub pc: u64,
    pub scalars: [u32; DISCARD + 2],
    pub scc: bool,
    pub lanes: usize,
    /// Which 32 lanes the running action works on.
    pub half: usize,
    /// Whether single-precision denormals count as zero.
    pub flush_denormals: bool,
    /// Where this wave's private memory starts, for flat addresses.
    pub flat_scratch: u64,
    vectors: Vec<PerLane<u32>>,
}

impl Wave {
    pub fn new(lanes: usize) -> Self {
        Self {
            status: Status::Ended,
            pc: 0,
            scalars: [0; _],
            scc: false,
            lanes,
            half: 0,
            flush_denormals: false,
            flat_scratch: 0,
            vectors: vec![[0; LANES]; VECTORS * lanes / LANES],
        }
    }

    /// Starts the first `items` lanes at `entry`. Other registers keep what the last wave left.
    pub fn start(&mut self, entry: u64, items: usize, flush_denormals: bool) {
        (self.status, self.pc, self.flush_denormals) = (Status::Running, entry, flush_denormals);
        let active = u64::MAX >> (64 - items);
        self.scalars[EXEC..][..2].copy_from_slice(&[active as u32, (active >> 32) as u32]);
    }

    pub fn load_vector(&mut self, register: usize, values: &[u32]) {
        for (half, values) in values.chunks(LANES).enumerate() {
            self.vectors[half * VECTORS + register][..values.len()].copy_from_slice(values);
        }
    }

    pub fn vector(&self, register: usize) -> &PerLane<u32> {
        &self.vectors[self.half * VECTORS + register]
    }

    pub fn vector_mut(&mut self, register: usize) -> &mut PerLane<u32> {
        &mut self.vectors[self.half * VECTORS + register]
    }

    /// Writes the active lanes of a vector register.
    #[inline]
    pub fn set_vector(&mut self, register: usize, row: &PerLane<u32>) {
        if self.mask(EXEC) == u32::MAX {
            *self.vector_mut(register) = *row;
        } else {
            for lane in self.active() {
                self.vector_mut(register)[lane] = row[lane];
            }
        }
    }

    /// This half's part of a lane mask.
    pub fn mask(&self, register: usize) -> u32 {
        self.scalars[register + self.half]
    }

    /// Writes this half's part of a lane mask. Inactive lanes get 0.
    pub fn set_mask(&mut self, register: usize, row: PerLane<bool>) {
        let bits = row.iter().enumerate().fold(0, |bits, (lane, &set)| bits | u32::from(set) << lane);
        self.scalars[register + self.half] = bits & self.mask(EXEC);
    }

    /// Whether a whole lane mask is 0.
    pub fn none_in(&self, register: usize) -> bool {
        self.scalars[register] == 0 && (self.lanes == LANES || self.scalars[register + 1] == 0)
    }

    pub fn active(&self) -> impl Iterator<Item = usize> + use<> {
        let mut left = self.mask(EXEC);
        iter::from_fn(move || {
            let lane = (left != 0).then(|| left.trailing_zeros() as usize);
            left &= left.wrapping_sub(1);
            lane
        })
    }
}
