//! Chooses how many lanes a kernel gets.
//!
//! More lanes hide the latency of each instruction, until their values no longer fit the registers.

use std::collections::{HashMap, HashSet};

use super::compute::is_swizzle;
use super::guesses::{self, Guess};
use super::shapes::{Shape, Shapes};
use super::structure::{self, Node};
use super::unit::Unit;
use super::{arrays, pixels};
use crate::llvm::{Opcode, Value};

/// The most registers that one widened value may take.
const REGISTERS_PER_VALUE: u64 = 8;

/// The most machine instructions that widening may be expected to make.
const WIDE_LIMIT: u64 = 24_000;

/// The most machine instructions in a kernel that is also made with twice the lanes.
const SMALL: u64 = 400;

/// The most bytes of private arrays in all lanes together.
const PRIVATE_LIMIT: u64 = 128 << 10;

/// Rows whose distance is a power of two share one set of the first cache, which holds so many lines.
const CACHE_WAYS: u32 = 8;

/// What a kernel would need for each lane.
pub struct Needs {
    unit: Unit,
    /// The bytes of each value that the lanes compute.
    sizes: Vec<u64>,
    /// The most bytes that are alive at once in the innermost loops, or failing those anywhere.
    alive: u64,
    private: u64,
    /// Much of it is floating-point arithmetic, whose latency costs more than some spills do.
    floats: bool,
    /// A loop has each lane walk along its own row of a matrix.
    walks_rows: bool,
    /// It has loops, and all lanes leave each together.
    steady: bool,
    /// One work-item at a time may be faster, depending on the data.
    pub in_doubt: bool,
    /// It has no loop, and its lanes reach memory only in rows, so it gains nothing from tiles.
    pub streams: bool,
}

impl Needs {
    pub fn of(function: Value, tree: &[Node], shapes: &Shapes, unit: Unit) -> Self {
        let (layout, all, loops) =
            (function.module().layout(), function.instructions(), structure::loops(tree));
        let differing = || all.iter().copied().filter(|&i| shapes.get(i) != Shape::Uniform);
        let only_moves = |i: Value| {
            i.address().is_some() || is_swizzle(i) || i.is(Opcode::LLVMBitCast) || i.ty().is_void()
        };
        let arrays = differing().filter(|instruction| instruction.is(Opcode::LLVMAlloca));
        let innermost = loops.iter().filter(|outer| structure::loops(&outer.body).is_empty());
        let alive = |nodes: &[Node]| most_alive(&structure::instructions(nodes), shapes);
        let parts = loops.iter().any(|repeated| shapes.diverges(repeated.latch));
        let strays = |i: Value| {
            i.address().is_some_and(|(_, address)| {
                let width = if i.is(Opcode::LLVMLoad) { i } else { i.operand(0) }.ty();
                shapes.is_guessed(address)
                    || shapes.stride(address).is_none_or(|s| s.unsigned_abs() > layout.size(width))
            })
        };
        // Results must not depend on timing, as they would where LLVM may reorder arithmetic.
        let loose = |i: &Value| i.has_fast_math() && i.fast_math() & llvm_sys::LLVMFastMathAllowReassoc != 0;
        Self {
            unit,
            sizes: differing().filter(|&i| !only_moves(i)).map(|i| layout.size(i.ty())).collect(),
            alive: innermost.map(|inner| alive(&inner.body)).max().unwrap_or_else(|| alive(tree)),
            private: arrays.map(|array| arrays::extent(array, shapes.lanes).1).sum(),
            floats: 4 * differing().filter(|i| i.has_fast_math()).count() > differing().count(),
            walks_rows: loops
                .iter()
                .flat_map(|l| structure::instructions(&l.body))
                .any(|i| spans_rows(i, shapes)),
            steady: !loops.is_empty() && !parts && !all.iter().any(|&i| pixels::is_access(i)),
            in_doubt: !all.iter().any(loose) && (parts || differing().any(|i| strays(i) || i.is_atomic())),
            streams: loops.is_empty() && !differing().any(|i| strays(i) || pixels::is_access(i)),
        }
    }

    /// The most lanes up to `limit` that the code can have at all.
    pub fn most_lanes(&self, limit: u32) -> Result<u32, &'static str> {
        if self.private > PRIVATE_LIMIT {
            return Err("its private arrays are too large");
        }
        // Code that already fills the registers gains little, so it gets a smaller share of build time.
        let filled = self.sizes.iter().filter(|&&size| size >= self.unit.register).count();
        let budget = if 2 * filled > self.sizes.len() { WIDE_LIMIT / 8 } else { WIDE_LIMIT };
        let fits = |&lanes: &u32| {
            self.registers(lanes).sum::<u64>() <= budget
                && self.registers(lanes).max() <= Some(REGISTERS_PER_VALUE)
        };
        halves(limit).find(fits).ok_or("its own vectors are too wide or too many")
    }

    /// The lanes up to `most` with which it should run fastest.
    pub fn best_lanes(&self, most: u32) -> u32 {
        let typical = self.sizes.iter().sum::<u64>().div_ceil(self.sizes.len().max(1) as u64).min(4);
        let room = 3 * self.unit.file() / if self.floats { 1 } else { 2 };
        let spills = |lanes: u64| self.alive * lanes > room && typical * lanes > self.unit.register;
        halves(if self.walks_rows { most.min(CACHE_WAYS) } else { most })
            .find(|&lanes| !spills(lanes.into()))
            .unwrap_or(2)
    }

    /// Whether a short loop would wait on its own results, unless there were more than these lanes.
    pub fn wants_more_than(&self, lanes: u32) -> bool {
        self.steady
            && self.registers(lanes).sum::<u64>() <= SMALL
            && 2 * self.alive * u64::from(lanes) <= self.unit.file()
    }

    fn registers(&self, lanes: u32) -> impl Iterator<Item = u64> {
        self.sizes.iter().map(move |size| (size * u64::from(lanes)).div_ceil(self.unit.register))
    }
}

/// Whether the lanes of a load or a store may well be a whole row of a matrix apart.
fn spans_rows(access: Value, shapes: &Shapes) -> bool {
    let Some((_, address)) = access.address() else { return false };
    let (mut pending, mut seen) = (vec![address], HashSet::new());
    while let Some(value) = pending.pop() {
        if shapes.is_guessed(value) && seen.insert(value) {
            if let Some((Guess::TimesOne { .. }, _)) = guesses::of(value, shapes) {
                return true;
            }
            pending.extend(value.operands());
        }
    }
    shapes.stride(address).is_some_and(|stride| stride != 0 && stride % 512 == 0)
}

fn halves(lanes: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(lanes), |lanes| Some(lanes / 2)).take_while(|&lanes| lanes > 1)
}

/// The most bytes of varying values that `code` makes and still needs. What comes from outside does not
/// count, since an instruction can read it from memory.
fn most_alive(code: &[Value], shapes: &Shapes) -> u64 {
    let places: HashMap<_, _> = code.iter().copied().zip(0usize..).collect();
    let (mut ending, mut alive, mut most) = (vec![0; code.len() + 1], 0, 0);
    for (at, &value) in code.iter().enumerate() {
        alive -= ending[at];
        if shapes.get(value) == Shape::Varying && !value.ty().is_void() && !value.ty().is_pointer() {
            // A user that is earlier, or elsewhere, needs the value until the end.
            let end = |user| places.get(&user).copied().filter(|&place| place > at).unwrap_or(code.len());
            let size = value.block().function().module().layout().size(value.ty()).max(4);
            ending[value.users().into_iter().map(end).fold(at + 1, usize::max)] += size;
            alive += size;
            most = most.max(alive);
        }
    }
    most
}
