//! Builds the entry point of a kernel: the loops over work-groups and their work-items.
//!
//! The agent calls the entry point for a run of groups along dimension 0. A *row* is the work-items of a group
//! that differ only in that dimension, and the lanes of one call of a [`SimdClone`] never span two rows.
//!
//! - Without barriers or sub-groups, each row goes to the widest clone for as long as it fills the lanes, and
//!   what is left goes to the narrower ones. If the kernel cannot tell groups apart, their rows are joined. Specialised
//!   code leaves out the ends of a row that the kernel's [`Guard`] would turn away.
//! - With sub-groups or barriers, one clone runs the whole group: the widest that fits its rows.
//! - With barriers, the loops over the group are repeated until every work-item has returned. Specialised code
//!   has loops of their own for each barrier, which run if all work-items have reached that one.
//!
//! The clones are inlined afterwards, so LLVM optimises the loops together with the kernel.

use std::mem::offset_of;

use ochre_abi::{HostGroups, Implicit, KernelInfo, MAX_GROUP_SIZE};

use super::barriers::{DONE, START};
use super::clone::SimdClone;
use super::guard::Guard;
use super::item;
use crate::llvm::{AttributeLoc, Builder, IntPredicate, Value};
use crate::program::space;

/// The most instructions, times the barriers, of a clone that gets loops for each barrier. In the worst case, each of
/// those holds the whole clone.
const BARRIER_LOOPS_LIMIT: usize = 40_000;

/// Makes the [`HostEntry`](ochre_abi::HostEntry) of a kernel. Its `clones` come widest first, and the last
/// is the scalar one.
pub fn build(info: &KernelInfo, clones: &[SimdClone], has_sub_groups: bool, is_specialised: bool) {
    let (widest, scalar) = (&clones[0], &clones[clones.len() - 1]);
    let (module, cx) = (scalar.function.module(), scalar.function.context());
    let entry = module.add_function(&info.symbol, cx.void().function(&[cx.pointer(space::PRIVATE); 2]));
    entry.add_attribute(AttributeLoc::Function, "nounwind");
    item::describe_arguments(entry, info.implicit_offset);

    let (b, groups) = (&Builder::at_end(entry.append_block()), entry.parameter(1));
    let field = |ty, offset: usize| b.load(ty, b.offset(groups, offset as u64), 4);
    let mut count = field(cx.int(32), offset_of!(HostGroups, count));
    let size = match item::fixed_size(info) {
        Some(size) => size.map(|extent| cx.i32(extent)),
        None => load_xyz(b, groups, offset_of!(HostGroups, local_size)),
    };
    let may_use_lanes = if has_sub_groups {
        b.and(fits_sub_groups(b, info, size), fits_sub_groups(b, info, enqueued_size(b, info, entry)))
    } else if info.autotunes {
        b.is_zero(field(cx.int(8), offset_of!(HostGroups, use_scalar_clone)))
    } else {
        cx.bool(true)
    };
    let first = Group {
        b,
        arguments: entry.parameter(0),
        local_memory: field(cx.pointer(space::LOCAL), offset_of!(HostGroups, local_memory)),
        barrier_state: field(cx.pointer(space::PRIVATE), offset_of!(HostGroups, barrier_state)),
        size,
        id: load_xyz(b, groups, offset_of!(HostGroups, first)),
        may_use_lanes,
        has_sub_groups,
        is_specialised,
    };
    let mut row_length = b.resize(size[0], 64);
    if scalar.ignores_groups && !has_sub_groups {
        // Neighbouring groups run as one long row. The exception is tiles, which are groups of several rows, if
        // their rows fill the lanes: running those one by one keeps their data in the cache.
        let is_tile = b.compare(IntPredicate::LLVMIntNE, b.mul(size[1], size[2]), cx.i32(1));
        let keeps_tiles =
            if widest.is_streaming { cx.bool(false) } else { b.and(is_tile, first.fits(widest)) };
        row_length = b.select(keeps_tiles, row_length, b.mul(row_length, b.resize(count, 64)));
        count = b.select(keeps_tiles, count, cx.i32(1));
    }
    let has_barriers = clones.iter().any(|clone| clone.state_size.is_some());
    b.for_loop(first.id[0], b.add(first.id[0], count), 1, |x| {
        let group = Group { id: [x, first.id[1], first.id[2]], ..first };
        if has_sub_groups || has_barriers {
            group.run_with_one_clone(clones)
        } else {
            group.run_with_all_clones(row_length, clones)
        }
    });
    b.ret_void();
    entry.add_subprogram();
}

/// Emits the size of a sub-group in a group of the enqueued size. The function must take the argument block.
pub fn enqueued_lanes(b: &Builder, info: &KernelInfo) -> Value {
    let size = enqueued_size(b, info, b.block().function());
    b.select(fits_sub_groups(b, info, size), b.cx.i32(info.sub_group_size), b.cx.i32(1))
}

/// Emits the test of [`KernelInfo::sub_group_size_in`]: the group is one row, or its rows fill the lanes.
fn fits_sub_groups(b: &Builder, info: &KernelInfo, [x, y, z]: [Value; 3]) -> Value {
    let is_one_row = b.compare(IntPredicate::LLVMIntEQ, b.mul(y, z), b.cx.i32(1));
    b.or(is_one_row, b.is_zero(b.and(x, b.cx.i32(info.sub_group_size - 1))))
}

fn enqueued_size(b: &Builder, info: &KernelInfo, function: Value) -> [Value; 3] {
    let offset = info.implicit_offset as usize + offset_of!(Implicit, enqueued_local_size);
    load_xyz(b, function.parameter(item::parameter::ARGUMENTS), offset)
}

/// Loads a `[u32; 3]`.
fn load_xyz(b: &Builder, base: Value, offset: usize) -> [Value; 3] {
    [0, 4, 8].map(|field| b.load(b.cx.int(32), b.offset(base, (offset + field) as u64), 1))
}

/// The values that describe one work-group in the entry point. Its methods emit code.
#[derive(Clone, Copy)]
struct Group<'a> {
    b: &'a Builder,
    arguments: Value,
    local_memory: Value,
    barrier_state: Value,
    size: [Value; 3],
    id: [Value; 3],
    /// An `i1` that says whether vector clones may run it.
    may_use_lanes: Value,
    has_sub_groups: bool,
    is_specialised: bool,
}

impl Group<'_> {
    /// Whether `clone` can run the group's rows by itself. A masked clone is used if a row fills at least
    /// half its lanes, or if the lanes are a sub-group, whose size must not change.
    fn fits(self, clone: &SimdClone) -> Value {
        let (b, row_length) = (self.b, self.size[0]);
        if !clone.is_masked {
            b.is_zero(b.and(row_length, b.cx.i32(clone.lanes - 1)))
        } else if self.has_sub_groups {
            b.cx.bool(true)
        } else {
            b.compare(IntPredicate::LLVMIntUGE, row_length, b.cx.i32(clone.lanes / 2))
        }
    }

    /// Runs the whole group with the first of `clones` that fits it.
    fn run_with_one_clone(self, clones: &[SimdClone]) {
        let (clone, narrower) = (&clones[0], &clones[1..]);
        let run = || match clone.state_size {
            Some(state_size) => self.run_with_barriers(clone, state_size),
            None => self.for_each_call(clone, |local_id| {
                self.call(clone, local_id, &[]);
            }),
        };
        if narrower.is_empty() {
            run()
        } else {
            let is_usable = self.b.and(self.may_use_lanes, self.fits(clone));
            self.b.if_else(is_usable, run, || self.run_with_one_clone(narrower))
        }
    }

    /// Runs each row with the widest clone while it fills the lanes, and the remainder with the next ones.
    fn run_with_all_clones(self, row_length: Value, clones: &[SimdClone]) {
        let b = self.b;
        let guard =
            clones.last().filter(|_| self.is_specialised).and_then(|scalar| Guard::of(scalar.function));
        self.for_each_row(|y, z| {
            let (mut start, mut row_length) = (b.cx.i64(0), row_length);
            if let Some(guard) = &guard {
                let arguments = self.arguments_at(start, b.cx.i32(0), [y, z]);
                let [first, end] = guard.passing_offsets(b, &arguments, row_length);
                // The widest clone keeps the lanes that it would have had.
                let last_lane = u64::from(clones[0].lanes - 1);
                let round_down = |offset| b.and(offset, b.cx.i64(!last_lane));
                let least = |one, other| b.simple_intrinsic("llvm.umin", &[one, other]);
                row_length = least(row_length, round_down(b.add(end, b.cx.i64(last_lane))));
                start = round_down(least(first, row_length));
            }
            for clone in clones {
                let rounded_down = b.and(row_length, b.cx.i64(!u64::from(clone.lanes - 1)));
                let end = if clone.lanes == 1 {
                    rounded_down
                } else {
                    b.select(self.may_use_lanes, rounded_down, start)
                };
                b.if_then(b.compare(IntPredicate::LLVMIntNE, start, end), || {
                    b.for_loop(start, end, clone.lanes, |x| {
                        self.call(clone, [x, y, z], &[]);
                    });
                });
                start = end;
            }
        });
    }

    /// Runs every work-item to its next barrier, again and again until all have returned. The first word of
    /// each call's state holds the number of the barrier that it has reached.
    fn run_with_barriers(self, clone: &SimdClone, state_size: u64) {
        let (b, word) = (self.b, self.b.cx.int(32));
        let size = clone.function.instructions().len() * clone.barriers as usize;
        let own_loops =
            if self.is_specialised && size <= BARRIER_LOOPS_LIMIT { clone.barriers + 1 } else { 0 };
        // The loop carries the number of the barrier that all calls have reached, or `DONE` if they differ.
        b.do_while(b.cx.i32(START), |common| {
            let [any_barrier, after] = [b.new_block(), b.new_block()];
            let choice = b.switch(common, any_barrier);
            let mut passes = Vec::new();
            for number in (START..START + own_loops).map(|number| b.cx.i32(number)) {
                b.move_to_end(b.new_block());
                choice.add_case(number, b.block());
                passes.push((self.run_to_barriers(clone, state_size, |_| number), b.jump(after).block()));
            }
            b.move_to_end(any_barrier);
            let is_first_pass = if own_loops == 0 { b.is_zero(common) } else { b.cx.bool(false) };
            let own_barrier = |state| b.select(is_first_pass, b.cx.i32(START), b.aligned_load(word, state));
            passes.push((self.run_to_barriers(clone, state_size, own_barrier), b.jump(after).block()));

            b.move_to_end(after);
            let merge = |index: usize| Vec::from_iter(passes.iter().map(|(bits, from)| (bits[index], *from)));
            let [in_all, in_any] = [0, 1].map(|index| b.phi_of(&merge(index)));
            let done = b.cx.i32(DONE);
            let agree = b.and(b.cx.bool(own_loops > 0), b.compare(IntPredicate::LLVMIntEQ, in_all, in_any));
            // `DONE` has all bits set, so they are in all numbers only if every call has returned.
            (b.select(agree, in_all, done), b.compare(IntPredicate::LLVMIntNE, in_all, done))
        });
    }

    /// Resumes each call from the barrier that `resume_from` gives for its state. The results are the bitwise AND and
    /// the bitwise OR of the numbers of the barriers that the calls reach.
    fn run_to_barriers(
        self,
        clone: &SimdClone,
        state_size: u64,
        resume_from: impl Fn(Value) -> Value,
    ) -> [Value; 2] {
        let (b, word, pointer) = (self.b, self.b.cx.int(32), self.barrier_state.ty());
        let (next_state, in_all, in_any) = (b.alloca(pointer, 8), b.alloca(word, 4), b.alloca(word, 4));
        b.aligned_store(self.barrier_state, next_state);
        b.aligned_store(word.all_ones(), in_all);
        b.aligned_store(word.zero(), in_any);
        self.for_each_call(clone, |local_id| {
            let state = b.aligned_load(pointer, next_state);
            b.aligned_store(b.offset(state, state_size), next_state);
            let reached = self.call(clone, local_id, &[state, state, resume_from(state)]);
            b.aligned_store(reached, state);
            b.aligned_store(b.and(b.aligned_load(word, in_all), reached), in_all);
            b.aligned_store(b.or(b.aligned_load(word, in_any), reached), in_any);
        });
        [in_all, in_any].map(|slot| b.aligned_load(word, slot))
    }

    /// Loops over the whole group, by the lanes of `clone`. `body` gets the local ID of the first lane.
    fn for_each_call(self, clone: &SimdClone, body: impl FnOnce([Value; 3])) {
        let (b, last_lane) = (self.b, u64::from(clone.lanes - 1));
        let rounded_up = b.and(b.add(b.resize(self.size[0], 64), b.cx.i64(last_lane)), b.cx.i64(!last_lane));
        self.for_each_row(|y, z| b.for_loop(b.cx.i64(0), rounded_up, clone.lanes, |x| body([x, y, z])));
    }

    /// Loops over the group's rows. `body` gets the local IDs in dimensions 1 and 2.
    fn for_each_row(self, body: impl FnOnce(Value, Value)) {
        let (b, zero) = (self.b, self.b.cx.i32(0));
        b.for_loop(zero, self.size[2], 1, |z| b.for_loop(zero, self.size[1], 1, |y| body(y, z)));
    }

    fn call(self, clone: &SimdClone, [x, y, z]: [Value; 3], barrier_arguments: &[Value]) -> Value {
        let b = self.b;
        // Where groups run as one, `x` is no local ID, but then the clone does not read it.
        let local_x = if clone.function.parameter(item::parameter::LOCAL_ID).is_used() {
            // The mask changes nothing, but it lets LLVM see that the lanes do not wrap.
            b.and(b.resize(x, 32), b.cx.i32(MAX_GROUP_SIZE - clone.lanes))
        } else {
            b.cx.i32(0)
        };
        b.call(clone.function, &[&self.arguments_at(x, local_x, [y, z]), barrier_arguments].concat())
    }

    /// The arguments of the work-item function, for the work-item at the offset `x` in a row.
    fn arguments_at(self, x: Value, local_x: Value, [y, z]: [Value; 2]) -> Vec<Value> {
        let (b, mut arguments) = (self.b, vec![self.arguments, self.local_memory]);
        for (axis, (offset, local_id)) in [(x, local_x), (y, y), (z, z)].into_iter().enumerate() {
            let (size, group) = (self.size[axis], self.id[axis]);
            let item = b.add(b.mul(b.resize(group, 64), b.resize(size, 64)), b.resize(offset, 64));
            arguments.extend([item, local_id, size, group]);
        }
        arguments
    }
}
