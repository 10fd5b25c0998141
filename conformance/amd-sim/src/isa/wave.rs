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
/// The pair that says where the wave's private memory starts, for flat and scratch addresses.
pub const FLAT_SCRATCH: usize = DISCARD + 2;

/// The first of four vector registers that no code can name. They are temporaries for an instruction that is
/// interpreted as a sequence of simpler ones.
pub const SPARE: usize = 256;
/// The first of gfx90a's accumulation registers, which LLVM also uses for spills.
pub const ACCUMULATORS: usize = SPARE + 4;
const VECTORS: usize = ACCUMULATORS + 256;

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
    pub scalars: [u32; FLAT_SCRATCH + 2],
    pub scc: bool,
    pub lanes: usize,
    /// Which 32 lanes the running action works on.
    pub half: usize,
    /// Whether single-precision denormals count as zero.
    pub flush_denormals: bool,
    /// What gfx9's `s_set_gpr_idx_on` adds to the numbers of a move's source and target.
    pub move_offsets: (usize, usize),
    vectors: Vec<PerLane<u32>>,
    /// The lane masks that the lower half has computed, with their registers. They are written after the upper half
    /// has run, since that may read the same registers.
    lower_masks: Vec<(usize, u32)>,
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
            move_offsets: (0, 0),
            vectors: vec![[0; LANES]; VECTORS * lanes / LANES],
            lower_masks: Vec::new(),
        }
    }

    /// Starts the first `items` lanes at `entry`. Other registers keep what the last wave left.
    pub fn start(&mut self, entry: u64, items: usize, flush_denormals: bool) {
        (self.status, self.pc, self.flush_denormals) = (Status::Running, entry, flush_denormals);
        self.set_pair(EXEC, u64::MAX >> (64 - items));
    }

    pub fn load_vector(&mut self, register: usize, values: &[u32]) {
        for (half, values) in values.chunks(LANES).enumerate() {
            self.vectors[half * VECTORS + register][..values.len()].copy_from_slice(values);
        }
    }

    /// Completes an instruction of a wave of 64, whose lower half has run.
    pub fn run_upper_half<R>(&mut self, action: impl FnOnce(&mut Self) -> R) -> R {
        self.half = 1;
        let result = action(self);
        self.half = 0;
        for (register, bits) in self.lower_masks.drain(..) {
            self.scalars[register] = bits;
        }
        result
    }

    /// A vector register in one lane of the whole wave.
    pub fn lane(&self, register: usize, lane: usize) -> u32 {
        self.vectors[lane / LANES * VECTORS + register][lane % LANES]
    }

    pub fn set_lane(&mut self, register: usize, lane: usize, value: u32) {
        self.vectors[lane / LANES * VECTORS + register][lane % LANES] = value;
    }

    /// The value in a pair of scalar registers.
    pub fn pair(&self, register: usize) -> u64 {
        u64::from(self.scalars[register]) | u64::from(self.scalars[register + 1]) << 32
    }

    pub fn set_pair(&mut self, register: usize, value: u64) {
        self.scalars[register..][..2].copy_from_slice(&[value as u32, (value >> 32) as u32]);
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
        let bits = bits & self.mask(EXEC);
        if self.lanes > LANES && self.half == 0 {
            self.lower_masks.push((register, bits));
        } else {
            self.scalars[register + self.half] = bits;
        }
    }

    /// Whether a whole lane mask is 0.
    pub fn none_in(&self, register: usize) -> bool {
        self.scalars[register] == 0 && (self.lanes == LANES || self.scalars[register + 1] == 0)
    }

    /// The active lanes of this half.
    pub fn active(&self) -> impl Iterator<Item = usize> + use<> {
        set_bits(self.mask(EXEC).into())
    }

    /// The active lanes of the whole wave.
    pub fn all_active(&self) -> impl Iterator<Item = usize> + use<> {
        set_bits(self.pair(EXEC) & u64::MAX >> (64 - self.lanes))
    }
}

fn set_bits(mut left: u64) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let bit = (left != 0).then(|| left.trailing_zeros() as usize);
        left &= left.wrapping_sub(1);
        bit
    })
}
