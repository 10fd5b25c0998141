//! Runs neighbouring work-items in the lanes of vector instructions, as a GPU does.
//!
//! 1. A copy of the work-item's function has its calls inlined and its control flow reduced to
//!    nested `if`s and loops (`prepare`, `structure`). Its private arrays are interleaved (`arrays`).
//! 2. Each value is found to be the same in every lane, to step evenly from lane to lane, or to
//!    vary freely (`shapes`, `linear`, `guesses`). That decides the number of lanes (`lanes`).
//! 3. New code is written beside the old (`control` and `bounds`, and then `compute`, `memory`, `gathers`,
//!    `division`, `dot_products`, `pixels` and `sub_groups`). A branch on which the lanes agree stays
//!    a branch. Any other runs under a mask, and a loop goes on while any lane does.
//!
//! A widened value holds its lanes one after another, so a `float4` in 16 lanes is 64 floats in the
//! order that they have in memory. A kernel that does not fit is left to run one work-item at a time.

mod arrays;
mod bounds;
mod compute;
mod control;
mod division;
mod dot_products;
mod emitter;
mod gathers;
mod guesses;
mod lanes;
mod linear;
pub mod masks;
mod memory;
mod pixels;
mod prepare;
mod shapes;
mod structure;
pub mod sub_groups;
#[cfg(test)]
mod tests;
mod unit;
mod volatile;

pub use self::dot_products::spell_out_dot_products;
use self::lanes::Needs;
pub use self::pixels::link_rows;
use self::shapes::Shapes;
pub use self::unit::Unit;
use super::barriers::Step;
use super::item::parameter;
use crate::llvm::{Machine, Value};
use crate::program::Kernel;

/// The usual number of lanes.
const LANES: u32 = 16;

/// The most lanes in a sub-group, if a kernel asks for them.
const MOST_LANES: u32 = 32;

const TIDY: &str = "lower-expect,simplifycfg,early-cse,adce,instcombine<no-verify-fixpoint>,simplifycfg";

/// Functions like a work-item's that also run the work-items after its own along dimension 0.
pub struct Widened {
    /// Widest first.
    pub steps: Vec<Step>,
    /// Those of the usual step.
    pub lanes: u32,
    /// Whether one work-item at a time may be faster.
    pub in_doubt: bool,
}

/// Widens the function of a kernel's work-item, or says why that cannot be done.
pub fn widen(machine: &Machine, unit: Unit, kernel: &Kernel, item: Value) -> Result<Widened, &'static str> {
    let (widener, uses) = (Widener { machine, unit, item }, |index| item.parameter(index).is_used());
    let required = kernel.info.required_group_size;
    // Only the last group of a range that is not uniform can be smaller than is required.
    let is_filled =
        |lanes| kernel.info.uniform_groups && required.is_some_and(|size| size[0].is_multiple_of(lanes));
    let row_lanes = required.map_or(MOST_LANES, |size| 1 << size[0].trailing_zeros());
    if sub_groups::are_used(item) {
        let fitting = if required.is_some_and(|size| size[1..] != [1, 1]) { row_lanes } else { LANES };
        let wanted = kernel.required_lanes.unwrap_or(fitting.min(LANES)).min(MOST_LANES);
        let usual = widener.sub_group(wanted)?;
        let (lanes, partial) =
            (usual.lanes, (!is_filled(usual.lanes)).then(|| widener.exactly(usual.lanes, true)));
        return Ok(Widened {
            steps: [Ok(usual)].into_iter().chain(partial).collect::<Result<_, _>>()?,
            lanes,
            in_doubt: false,
        });
    }
    if !uses(parameter::ITEM_X) && !uses(parameter::LOCAL_ID)
        || required.is_some_and(|size| size[0] < 4 && row_lanes < 2)
    {
        return Err("its work-items do not differ along dimension 0");
    }
    let limit =
        LANES.min(if row_lanes >= 4 || required.is_some_and(|size| size[0] < 4) { row_lanes } else { LANES });
    let (usual, needs) =
        widener.step(limit, false, |needs| Ok(needs.best_lanes(needs.most_lanes(limit)?)))?;
    let (lanes, has_barriers) = (usual.lanes, usual.state.is_some());
    let wider = lanes == LANES && row_lanes > LANES && !has_barriers && needs.wants_more_than(lanes);
    // With barriers, one step runs the whole group. Without, the last of a row can run one at a time,
    // but tiles of 8 by 8 are common, and cannot be run together with their neighbours.
    let tiles =
        required.is_none() && !usual.ignores_groups && uses(parameter::LOCAL_ID + 1) && lanes == LANES;
    let narrower = if has_barriers { !is_filled(lanes) } else { tiles };
    let steps = [
        wider.then(|| widener.exactly(2 * lanes, false)),
        Some(Ok(usual)),
        narrower.then(|| widener.exactly(lanes.min(LANES / 2), has_barriers)),
    ];
    Ok(Widened { steps: steps.into_iter().flatten().flatten().collect(), lanes, in_doubt: needs.in_doubt })
}

#[derive(Clone, Copy)]
struct Widener<'a> {
    machine: &'a Machine,
    unit: Unit,
    item: Value,
}

impl Widener<'_> {
    /// A step with the most lanes up to `limit` that fit. Its code depends on their number from the start.
    fn sub_group(self, limit: u32) -> Result<Step, &'static str> {
        match limit {
            ..2 => Err("its sub-groups have one work-item"),
            2 => self.exactly(limit, false),
            _ => self.exactly(limit, false).or_else(|_| self.sub_group(limit / 2)),
        }
    }

    fn exactly(self, lanes: u32, partial: bool) -> Result<Step, &'static str> {
        let all = |needs: &Needs| {
            Some(needs.most_lanes(lanes)?).filter(|&most| most == lanes).ok_or("it needs fewer lanes")
        };
        Ok(self.step(lanes, partial, all)?.0)
    }

    /// Widens a copy of the function to the lanes that `choose` gives, up to `limit`.
    fn step(
        self,
        limit: u32,
        partial: bool,
        choose: impl FnOnce(&Needs) -> Result<u32, &'static str>,
    ) -> Result<(Step, Needs), &'static str> {
        let (Self { machine, unit, .. }, function) = (self, self.item.clone_function());
        let rewrite = || {
            sub_groups::set_size(function, limit);
            prepare::flatten(machine, function)?;
            let tree = prepare::nest(machine, function, limit)?;
            let shapes = Shapes::of(function, &tree, limit);
            prepare::check(function, &shapes)?;
            let needs = Needs::of(function, &tree, &shapes, unit);
            let lanes = choose(&needs)?;
            let shapes = if lanes == limit { shapes } else { Shapes::of(function, &tree, lanes) };
            control::emit(function, &tree, &shapes, unit, partial);
            machine.run_on(function, TIDY);
            Ok((Step { streams: needs.streams, ..Step::new(function, lanes, partial) }, needs))
        };
        rewrite().inspect_err(|_| function.erase_function())
    }
}
