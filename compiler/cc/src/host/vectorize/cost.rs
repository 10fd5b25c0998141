//! The cost model, which chooses how many lanes a kernel gets.
//!
//! More lanes hide the latency of each instruction, until the widened values no longer fit the registers, or
//! the code takes too long to build. The model measures the scalar function once, for a single lane. It then
//! halves the number of lanes until the estimates of code size and register pressure are acceptable.

use std::collections::{HashMap, HashSet};

use super::compute::is_swizzle;
use super::isa::VectorIsa;
use super::shapes::{Shape, Shapes};
use super::speculation::{self, Assumption};
use super::structure::{self, Node};
use super::{Refusal, arrays, exchanges, pixels};
use crate::llvm::{AttributeLoc, Opcode, Value};

/// The most registers that one widened value may take.
const REGISTERS_PER_VALUE: u64 = 8;

/// The most machine instructions that widening may be expected to make.
const CODE_SIZE_LIMIT: u64 = 24_000;

/// The most machine instructions in a kernel that also gets a clone with twice the lanes.
const SMALL_CODE_SIZE: u64 = 400;

/// From this many words of arithmetic in one lane on, widened code takes about a tenth of a second to compile.
const SLOW_WORDS: u64 = 200;

/// The most bytes of private arrays in all lanes together.
const PRIVATE_LIMIT: u64 = 128 << 10;

/// The associativity of the L1 cache. Matrix rows that are a power of two apart all map to one set of it.
const CACHE_WAYS: u32 = 8;

/// What is known about a kernel's cost.
pub struct CostModel {
    isa: VectorIsa,
    /// The size of each computed value that is not uniform, in bytes for one lane.
    value_sizes: Vec<u64>,
    /// The most bytes for one lane that are live at once in an innermost loop, or anywhere if it has no loop.
    register_pressure: u64,
    /// The bytes of private arrays in all lanes together.
    private_size: u64,
    /// Much of it is floating-point arithmetic, whose latency costs more than some spills do.
    is_float_heavy: bool,
    /// A loop has each lane walk along its own row of a matrix.
    walks_matrix_rows: bool,
    /// It reads or writes images, whose functions are slow for a row that the lanes do not fill.
    uses_pixels: bool,
    /// It has loops, none of which is divergent, and it uses no images.
    has_only_uniform_loops: bool,
    /// Scalar code may be faster, depending on the data, and is sure to give the same bits.
    pub scalar_may_be_faster: bool,
    /// It has no loop and only contiguous accesses, so it gains nothing from running in tiles.
    pub is_streaming: bool,
}

impl CostModel {
    pub fn of(function: Value, tree: &[Node], shapes: &Shapes, isa: VectorIsa) -> Self {
        let (layout, all, loops) =
            (function.module().layout(), function.instructions(), structure::loops(tree));
        let widened = || all.iter().copied().filter(|&instruction| shapes.get(instruction) != Shape::Uniform);
        let computed = widened().filter(|&instruction| !only_moves_data(instruction));
        let private_arrays = widened().filter(|instruction| instruction.is(Opcode::LLVMAlloca));
        let innermost_loops = loops.iter().filter(|outer| structure::loops(&outer.body).is_empty());
        let pressure_in = |nodes: &[Node]| register_pressure(&structure::instructions(nodes), shapes);
        let mut in_loops = loops.iter().flat_map(|outer| structure::instructions(&outer.body));

        let has_divergent_loop = loops.iter().any(|outer| shapes.diverges(outer.latch));
        let has_scattered_access = widened().any(|instruction| may_be_scattered(instruction, shapes));
        let has_slow_parts =
            has_divergent_loop || has_scattered_access || widened().any(exchanges::is_atomic);
        let uses_pixels = all.iter().copied().any(pixels::is_access);
        let float_operations = widened().filter(|instruction| instruction.has_fast_math()).count();
        Self {
            isa,
            value_sizes: computed.map(|value| layout.size(value.ty())).collect(),
            register_pressure: innermost_loops
                .map(|inner| pressure_in(&inner.body))
                .max()
                .unwrap_or_else(|| pressure_in(tree)),
            private_size: private_arrays.map(|array| arrays::layout(array, shapes.lanes).total_size).sum(),
            is_float_heavy: 4 * float_operations > widened().count(),
            walks_matrix_rows: in_loops.any(|instruction| spans_matrix_rows(instruction, shapes)),
            uses_pixels,
            has_only_uniform_loops: !loops.is_empty() && !has_divergent_loop && !uses_pixels,
            // Autotuning must not change results, as it could if LLVM reassociated each clone differently.
            scalar_may_be_faster: has_slow_parts && !all.iter().copied().any(allows_reassociation),
            is_streaming: loops.is_empty() && !has_scattered_access && !widened().any(pixels::is_access),
        }
    }

    /// The most lanes up to `limit` that the code can have at all.
    pub fn max_lanes(&self, limit: u32) -> Result<u32, Refusal> {
        if self.private_size > PRIVATE_LIMIT {
            return Err("its private arrays are too large");
        }
        // Code whose own vectors already fill the registers gains little, so it gets less build time.
        let full_values = self.value_sizes.iter().filter(|&&size| size >= self.isa.register_size).count();
        let budget =
            if 2 * full_values > self.value_sizes.len() { CODE_SIZE_LIMIT / 8 } else { CODE_SIZE_LIMIT };
        let fits = |&lanes: &u32| {
            self.code_size(lanes) <= budget
                && self.registers_per_value(lanes).all(|registers| registers <= REGISTERS_PER_VALUE)
        };
        lane_counts_from(limit).find(fits).ok_or("its own vectors are too wide or too many")
    }

    /// The lanes up to `max` with which it should run fastest.
    pub fn best_lanes(&self, max: u32) -> u32 {
        if self.uses_pixels {
            return max;
        }
        let count = self.value_sizes.len().max(1) as u64;
        let typical_size = self.value_sizes.iter().sum::<u64>().div_ceil(count).min(4);
        // Some spilling is worth the latency that more lanes hide.
        let tolerated = 3 * self.isa.register_file_size() / if self.is_float_heavy { 1 } else { 2 };
        // Once a typical value fits one register, fewer lanes would free no registers.
        let spills_too_much = |lanes: u64| {
            self.register_pressure * lanes > tolerated && typical_size * lanes > self.isa.register_size
        };
        let max = if self.walks_matrix_rows { max.min(CACHE_WAYS) } else { max };
        lane_counts_from(max).find(|&lanes| !spills_too_much(lanes.into())).unwrap_or(2)
    }

    /// Whether a short loop would wait for its own results with these lanes, and has registers for twice as many.
    pub fn is_latency_bound(&self, lanes: u32) -> bool {
        // Chains of floating-point operations are so long that they gain even if some values are spilled.
        let tolerated = self.isa.register_file_size() * if self.is_float_heavy { 2 } else { 1 };
        self.has_only_uniform_loops
            && self.code_size(lanes) <= SMALL_CODE_SIZE
            && 2 * self.register_pressure * u64::from(lanes) <= tolerated
    }

    /// An estimate in machine instructions: one for each register of each value.
    fn code_size(&self, lanes: u32) -> u64 {
        self.registers_per_value(lanes).sum()
    }

    fn registers_per_value(&self, lanes: u32) -> impl Iterator<Item = u64> {
        self.value_sizes.iter().map(move |size| (size * u64::from(lanes)).div_ceil(self.isa.register_size))
    }
}

/// Whether the widened code of a kernel that has not been optimised yet will be slow to compile. `known` keeps the
/// words of the functions that have been counted.
pub fn is_slow(kernel: Value, known: &mut HashMap<Value, u64>) -> bool {
    computed_words(kernel, known) >= SLOW_WORDS
}

/// The 32-bit words that a function computes, once its calls are inlined.
fn computed_words(function: Value, known: &mut HashMap<Value, u64>) -> u64 {
    if let Some(&words) = known.get(&function) {
        return words;
    }
    let of_instruction = |instruction: Value| match instruction.callee() {
        Some(callee) if callee.has_attribute(AttributeLoc::Function, "cold") => 1,
        Some(callee) if !callee.is_declaration() => computed_words(callee, known),
        _ if only_moves_data(instruction) || instruction.ty().is_pointer() => 0,
        _ => function.module().layout().size(instruction.ty()).div_ceil(4),
    };
    let words = function.instructions().into_iter().map(of_instruction).fold(0, u64::saturating_add);
    known.insert(function, words);
    words
}

fn only_moves_data(instruction: Value) -> bool {
    instruction.address().is_some()
        || is_swizzle(instruction)
        || instruction.is(Opcode::LLVMBitCast)
        || instruction.ty().is_void()
}

fn allows_reassociation(instruction: Value) -> bool {
    instruction.has_fast_math() && instruction.fast_math() & llvm_sys::LLVMFastMathAllowReassoc != 0
}

/// Whether this is a load or a store whose lanes are not sure to be adjacent.
fn may_be_scattered(access: Value, shapes: &Shapes) -> bool {
    let Some(address) = access.address() else { return false };
    let moved = if access.is(Opcode::LLVMLoad) { access } else { access.operand(0) };
    let size = access.block().function().module().layout().size(moved.ty());
    shapes.is_speculative(address) || shapes.stride(address).is_none_or(|stride| stride.unsigned_abs() > size)
}

/// Whether the lanes of a load or a store may well be a whole row of a matrix apart. That is so if the stride
/// is a multiple of 512 bytes, or if the address multiplies an ID by a factor that is not known.
pub fn spans_matrix_rows(access: Value, shapes: &Shapes) -> bool {
    let Some(address) = access.address() else { return false };
    let (mut pending, mut seen) = (vec![address], HashSet::new());
    while let Some(value) = pending.pop() {
        if shapes.is_speculative(value) && seen.insert(value) {
            if let Some((Assumption::FactorIsOne { .. }, _)) = speculation::of(value, shapes) {
                return true;
            }
            pending.extend(value.operands());
        }
    }
    shapes.stride(address).is_some_and(|stride| stride != 0 && stride % 512 == 0)
}

/// `lanes`, then half of that, and so on down to 2.
fn lane_counts_from(lanes: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(lanes), |lanes| Some(lanes / 2)).take_while(|&lanes| lanes > 1)
}

/// The most bytes of varying values that are live at once in `code`, for one lane. Values from outside `code`
/// do not count, since an x86 instruction can read them from memory.
fn register_pressure(code: &[Value], shapes: &Shapes) -> u64 {
    let positions: HashMap<_, _> = code.iter().copied().zip(0usize..).collect();
    // The bytes whose last use is at each position.
    let mut freed_at = vec![0; code.len() + 1];
    let (mut live, mut peak) = (0, 0);
    for (position, &value) in code.iter().enumerate() {
        live -= freed_at[position];
        if shapes.get(value) != Shape::Varying || value.ty().is_void() || value.ty().is_pointer() {
            continue;
        }
        // A user that comes earlier is a phi. That, or a user outside `code`, keeps the value live to the end.
        let use_position =
            |user| positions.get(&user).copied().filter(|&at| at > position).unwrap_or(code.len());
        let last_use = value.users().into_iter().map(use_position).fold(position + 1, usize::max);
        let size = value.block().function().module().layout().size(value.ty()).max(4);
        freed_at[last_use] += size;
        live += size;
        peak = peak.max(live);
    }
    peak
}
