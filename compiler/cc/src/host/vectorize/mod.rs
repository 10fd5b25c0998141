//! Whole-function vectorisation: runs neighbouring work-items in the lanes of SIMD instructions.
//!
//! A kernel is written for one work-item, so scalar code would leave most of a CPU's vector unit idle. This
//! pass makes *vector clones* of the work-item function, each of which runs several consecutive work-items
//! along dimension 0, as a GPU runs a warp. To *widen* a value or an instruction is to give it all those lanes.
//!
//! 1. `prepare` inlines the calls in a copy of the function, interleaves its private arrays (`arrays`), and
//!    reduces its control flow to a tree of nested `if`s and loops (`structure`). `exchanges` refuses locks.
//! 2. `shapes` is the divergence analysis. It finds each value to be uniform, linear or varying, with the help
//!    of `linear` and `speculation`.
//! 3. `cost` chooses the number of lanes.
//! 4. `control` walks the tree and emits new code beside the old. A uniform branch stays a branch, and a
//!    divergent one becomes a mask. `compute` widens each instruction, and leaves the special ones to `memory`,
//!    `gathers`, `volatile`, `division`, `dot_products`, `instructions`, `pixels`, `rare` and `sub_groups`.
//!
//! A widened value holds its lanes one after another, so a `float4` in 16 lanes is 64 floats in the order
//! that they have in memory. A kernel that cannot be widened runs one work-item at a time.

mod arrays;
mod bounds;
mod compute;
mod control;
mod cost;
mod division;
mod dot_products;
mod emitter;
mod exchanges;
mod gathers;
mod idioms;
pub mod instructions;
mod isa;
pub mod layout;
mod linear;
pub mod masks;
mod memory;
mod pixels;
mod prepare;
pub mod rare;
mod shapes;
mod speculation;
mod structure;
pub mod sub_groups;
#[cfg(test)]
mod tests;
mod volatile;

use self::cost::CostModel;
pub use self::cost::is_slow;
pub use self::dot_products::lower_scalar_dot_products;
pub use self::isa::VectorIsa;
pub use self::pixels::link_row_functions;
use self::shapes::Shapes;
use super::clone::{self, SimdClone};
use super::item::{self, parameter};
use super::sinking;
use crate::llvm::{TargetMachine, Value};
use crate::program::Kernel;

/// The number of lanes that most kernels get.
const DEFAULT_LANES: u32 = 16;

/// The most lanes in a sub-group, if a kernel asks for them.
const MAX_LANES: u32 = 32;

/// Removes the old code and the unused parts of the new, once a function has been widened.
const CLEANUP_PASSES: &str =
    "lower-expect,simplifycfg,early-cse,adce,instcombine<no-verify-fixpoint>,simplifycfg";

/// Why a kernel cannot be widened, in words that complete a remark in the build log.
pub type Refusal = &'static str;

/// The vector clones of one kernel.
pub struct Vectorized {
    /// The widest comes first.
    pub clones: Vec<SimdClone>,
    /// The lanes of the main clone. The others serve group sizes that suit it less.
    pub lanes: u32,
    /// Whether scalar code may be faster, so that the agent should choose by autotuning.
    pub autotunes: bool,
}

/// Makes the vector clones of `item`, which is the work-item function of `kernel`.
pub fn vectorize(
    machine: &TargetMachine,
    isa: VectorIsa,
    kernel: &Kernel,
    item: Value,
) -> Result<Vectorized, Refusal> {
    let vectorizer = Vectorizer { machine, isa, kernel, item };
    if sub_groups::are_used(item) { vectorizer.with_sub_groups() } else { vectorizer.without_sub_groups() }
}

#[derive(Clone, Copy)]
struct Vectorizer<'a> {
    machine: &'a TargetMachine,
    isa: VectorIsa,
    kernel: &'a Kernel,
    item: Value,
}

impl Vectorizer<'_> {
    /// The lanes are the sub-group, so every clone must have the same number of them.
    fn with_sub_groups(self) -> Result<Vectorized, Refusal> {
        let has_several_rows = self.kernel.info.required_group_size.is_some_and(|size| size[1..] != [1, 1]);
        let default = if has_several_rows { self.row_divisor().min(DEFAULT_LANES) } else { DEFAULT_LANES };
        let main = self.widest_sub_group(self.kernel.required_lanes.unwrap_or(default).min(MAX_LANES))?;
        let lanes = main.lanes;
        let mut clones = vec![main];
        if !self.always_fills(lanes) {
            clones.push(self.with_lanes(lanes, true)?);
        }
        Ok(Vectorized { clones, lanes, autotunes: false })
    }

    /// The cost model chooses the main clone. A wider and a narrower one are added if they help and fit.
    fn without_sub_groups(self) -> Result<Vectorized, Refusal> {
        let required_size = self.row_bound();
        let uses = |index| self.item.parameter(index).is_used();
        let (row_divisor, has_short_rows) =
            (self.row_divisor(), required_size.is_some_and(|size| size[0] < 4));
        let uses_x = uses(parameter::ITEM) || uses(parameter::LOCAL_ID);
        if !uses_x || (has_short_rows && row_divisor < 2) {
            return Err("its work-items do not differ along dimension 0");
        }
        // A long row with few factors of 2 is better run in full vectors and a scalar remainder.
        let limit =
            if row_divisor >= 4 || has_short_rows { row_divisor.min(DEFAULT_LANES) } else { DEFAULT_LANES };
        let (main, cost) =
            self.widen_copy(limit, false, |cost| Ok(cost.best_lanes(cost.max_lanes(limit)?)))?;
        let (lanes, has_barriers) = (main.lanes, main.state_size.is_some());

        let wants_wider = lanes == DEFAULT_LANES
            && row_divisor > DEFAULT_LANES
            && !has_barriers
            && cost.is_latency_bound(lanes);
        // With barriers, one clone runs the whole group, so other sizes need a masked clone. Without them,
        // scalar code can run the end of a row, but groups of 8 by 8 are common, and their rows would never
        // fill 16 lanes. So a kernel whose groups may be tiles, with several rows, gets a clone of 8 lanes.
        let wants_narrower = if has_barriers {
            !self.always_fills(lanes)
        } else {
            let may_use_tiles = required_size.is_none()
                && [parameter::ITEM, parameter::LOCAL_ID].iter().any(|&x| uses(parameter::along(1, x)));
            may_use_tiles && !main.ignores_groups && lanes == DEFAULT_LANES
        };
        let mut clones = Vec::new();
        if wants_wider && let Ok(wider) = self.with_lanes(2 * lanes, false) {
            clones.push(wider);
        }
        clones.push(main);
        if wants_narrower && let Ok(narrower) = self.with_lanes(lanes.min(DEFAULT_LANES / 2), has_barriers) {
            clones.push(narrower);
        }
        Ok(Vectorized { clones, lanes, autotunes: cost.scalar_may_be_faster })
    }

    /// The required size of a group, if that bounds the lanes. It does not if neighbouring groups run as one.
    fn row_bound(self) -> Option<[u32; 3]> {
        let joins_groups = clone::ignores_groups(self.item, 0) && !sub_groups::are_used(self.item);
        item::required_size(&self.kernel.info).filter(|_| !joins_groups || self.kernel.info.may_wait)
    }

    /// The largest power of two that divides the required size along dimension 0, if there is such a size.
    fn row_divisor(self) -> u32 {
        self.row_bound().map_or(MAX_LANES, |size| 1 << size[0].trailing_zeros())
    }

    /// Whether every row of every group is a multiple of `lanes`. The last group of a non-uniform range can
    /// be smaller than the required size.
    fn always_fills(self, lanes: u32) -> bool {
        item::fixed_size(&self.kernel.info).is_some_and(|size| size[0].is_multiple_of(lanes))
    }

    /// Tries `limit` lanes, then half as many, and so on. Code with sub-groups depends on their size from the
    /// start, so each try begins again.
    fn widest_sub_group(self, limit: u32) -> Result<SimdClone, Refusal> {
        match limit {
            ..2 => Err("its sub-groups have one work-item"),
            2 => self.with_lanes(limit, false),
            _ => self.with_lanes(limit, false).or_else(|_| self.widest_sub_group(limit / 2)),
        }
    }

    /// A clone with exactly this many lanes.
    fn with_lanes(self, lanes: u32, is_masked: bool) -> Result<SimdClone, Refusal> {
        let all_or_none = |cost: &CostModel| {
            if cost.max_lanes(lanes)? == lanes { Ok(lanes) } else { Err("it needs fewer lanes") }
        };
        let (clone, _) = self.widen_copy(lanes, is_masked, all_or_none)?;
        Ok(clone)
    }

    /// Widens a copy of the work-item function to the lanes that `choose_lanes` gives, up to `limit`.
    fn widen_copy(
        self,
        limit: u32,
        is_masked: bool,
        choose_lanes: impl FnOnce(&CostModel) -> Result<u32, Refusal>,
    ) -> Result<(SimdClone, CostModel), Refusal> {
        let (Self { machine, isa, .. }, function) = (self, self.item.clone_function());
        let widen = || {
            sub_groups::set_size(function, limit);
            prepare::flatten(machine, function)?;
            exchanges::prepare(function)?;
            let tree = prepare::structurize(machine, function, limit)?;
            let mut shapes = Shapes::of(function, &tree, limit);
            prepare::check_legality(function, &shapes)?;
            let cost = CostModel::of(function, &tree, &shapes, isa);
            let lanes = choose_lanes(&cost)?;
            if lanes != limit {
                shapes = Shapes::of(function, &tree, lanes);
            }
            control::emit(function, &tree, &shapes, isa, is_masked);
            sinking::run_on(machine, function, CLEANUP_PASSES);
            let clone =
                SimdClone { is_streaming: cost.is_streaming, ..SimdClone::new(function, lanes, is_masked) };
            Ok((clone, cost))
        };
        let outcome = widen();
        if outcome.is_err() {
            function.erase_function();
        }
        outcome
    }
}
