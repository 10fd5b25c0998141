//! The entry point of a kernel: the loops over work-groups and their work-items.

use std::mem::offset_of;

use ochre_abi::{HostGroups, Implicit, KernelInfo, MAX_GROUP_SIZE};

use super::barriers::{DONE, START, Step};
use super::item;
use crate::llvm::{Builder, Compare, Place, Value};
use crate::program::space;

/// Makes the [`HostEntry`](ochre_abi::HostEntry) of a kernel. Its `steps` come widest first, and
/// the last runs a single work-item. If it has `sub_groups`, they decide which step runs a group.
pub fn build(info: &KernelInfo, steps: &[Step], sub_groups: bool) {
    let single = &steps[steps.len() - 1];
    let (module, cx) = (single.function.module(), single.function.context());
    let entry = module.add_function(&info.symbol, cx.void().function(&[cx.pointer(space::PRIVATE); 2]));
    entry.add_attribute(Place::Function, "nounwind");
    item::describe_arguments(entry, info.implicit_offset);

    let b = &Builder::at_end(entry.append_block());
    let field = |ty, offset: usize| b.load(ty, b.offset(entry.parameter(1), offset as u64), 4);
    let mut count = field(cx.int(32), offset_of!(HostGroups, count));
    let size = match item::fixed_size(info) {
        Some(size) => size.map(|extent| cx.i32(extent)),
        None => triple(b, entry.parameter(1), offset_of!(HostGroups, local_size)),
    };
    let in_lanes = if sub_groups {
        b.and(holds_sub_groups(b, info, size), holds_sub_groups(b, info, enqueued_size(b, info, entry)))
    } else if info.lanes_in_doubt {
        b.is_zero(field(cx.int(8), offset_of!(HostGroups, without_lanes)))
    } else {
        cx.bool(true)
    };
    let first = Group {
        b,
        arguments: entry.parameter(0),
        local_memory: field(cx.pointer(space::LOCAL), offset_of!(HostGroups, local_memory)),
        state: field(cx.pointer(space::PRIVATE), offset_of!(HostGroups, barrier_state)),
        size,
        id: triple(b, entry.parameter(1), offset_of!(HostGroups, first)),
        in_lanes,
        sub_groups,
    };
    let mut row = b.resize(first.size[0], 64);
    if single.ignores_groups && !sub_groups {
        // Run the groups as one, unless they are tiles that fill the lanes and keep their data in the cache.
        let is_tile = b.compare(Compare::LLVMIntNE, b.mul(first.size[1], first.size[2]), cx.i32(1));
        let apart = if steps[0].streams { cx.bool(false) } else { b.and(is_tile, first.fills(&steps[0])) };
        row = b.select(apart, row, b.mul(row, b.resize(count, 64)));
        count = b.select(apart, count, cx.i32(1));
    }
    b.count(first.id[0], b.add(first.id[0], count), 1, |x| {
        let group = Group { id: [x, first.id[1], first.id[2]], ..first };
        if sub_groups || steps.iter().any(|step| step.state.is_some()) {
            group.run_widest(steps)
        } else {
            group.run_through(row, steps)
        }
    });
    b.ret_void();
}

/// The lanes of a sub-group in a group of the enqueued size, in a function that takes the argument block.
pub fn enqueued_lanes(b: &Builder, info: &KernelInfo) -> Value {
    let size = enqueued_size(b, info, b.block().function());
    b.select(holds_sub_groups(b, info, size), b.cx.i32(info.sub_group_size), b.cx.i32(1))
}

/// The rule of [`KernelInfo::sub_group_size_in`].
fn holds_sub_groups(b: &Builder, info: &KernelInfo, [x, y, z]: [Value; 3]) -> Value {
    let one_row = b.compare(Compare::LLVMIntEQ, b.mul(y, z), b.cx.i32(1));
    b.or(one_row, b.is_zero(b.and(x, b.cx.i32(info.sub_group_size - 1))))
}

fn enqueued_size(b: &Builder, info: &KernelInfo, function: Value) -> [Value; 3] {
    let offset = info.implicit_offset as usize + offset_of!(Implicit, enqueued_local_size);
    triple(b, function.parameter(item::parameter::ARGUMENTS), offset)
}

fn triple(b: &Builder, base: Value, offset: usize) -> [Value; 3] {
    [0, 4, 8].map(|at| b.load(b.cx.int(32), b.offset(base, (offset + at) as u64), 1))
}

#[derive(Clone, Copy)]
struct Group<'a> {
    b: &'a Builder,
    arguments: Value,
    local_memory: Value,
    state: Value,
    size: [Value; 3],
    id: [Value; 3],
    /// Whether steps with lanes may run it.
    in_lanes: Value,
    sub_groups: bool,
}

impl Group<'_> {
    /// Whether the group's rows leave none of a step's lanes empty, or few enough if it masks them off.
    fn fills(self, step: &Step) -> Value {
        let (b, row) = (self.b, self.size[0]);
        match step.partial {
            true if self.sub_groups => b.cx.bool(true),
            true => b.compare(Compare::LLVMIntUGE, row, b.cx.i32(step.lanes / 2)),
            false => b.is_zero(b.and(row, b.cx.i32(step.lanes - 1))),
        }
    }

    /// Runs the whole group with the first of `steps` that it fills.
    fn run_widest(self, steps: &[Step]) {
        let run = || match steps[0].state {
            Some(_) => self.run_in_turns(&steps[0]),
            None => self.each_call(&steps[0], |x, y, z| _ = self.call(&steps[0], x, y, z, &[])),
        };
        if steps.len() == 1 {
            run()
        } else {
            self.b.either(self.b.and(self.in_lanes, self.fills(&steps[0])), run, || {
                self.run_widest(&steps[1..])
            })
        }
    }

    /// Runs each work-item to its end, in rows of `row`. Each step takes what the last one left.
    fn run_through(self, row: Value, steps: &[Step]) {
        let b = self.b;
        self.each_row(|y, z| {
            let mut start = b.cx.i64(0);
            for step in steps {
                let whole = b.and(row, b.cx.i64(!u64::from(step.lanes - 1)));
                let end = if step.lanes == 1 { whole } else { b.select(self.in_lanes, whole, start) };
                b.when(b.compare(Compare::LLVMIntNE, start, end), || {
                    b.count(start, end, step.lanes, |x| _ = self.call(step, x, y, z, &[]));
                });
                start = end;
            }
        });
    }

    /// Runs every work-item to its next barrier, again and again until all have returned.
    fn run_in_turns(self, step: &Step) {
        let (b, cx) = (self.b, self.b.cx);
        let (next_state, all_reached) = (b.alloca(self.state.ty(), 8), b.alloca(cx.int(32), 4));
        b.repeat(cx.bool(true), |starting| {
            b.aligned_store(self.state, next_state);
            b.aligned_store(cx.i32(DONE), all_reached);
            self.each_call(step, |x, y, z| {
                let state = b.aligned_load(self.state.ty(), next_state);
                b.aligned_store(b.offset(state, step.state.unwrap_or(0)), next_state);
                let resume = b.select(starting, cx.i32(START), b.aligned_load(cx.int(32), state));
                let reached = self.call(step, x, y, z, &[state, state, resume]);
                b.aligned_store(reached, state);
                b.aligned_store(b.and(b.aligned_load(cx.int(32), all_reached), reached), all_reached);
            });
            (
                cx.bool(false),
                b.compare(Compare::LLVMIntNE, b.aligned_load(cx.int(32), all_reached), cx.i32(DONE)),
            )
        });
    }

    /// Goes over the whole group, by the lanes of a step.
    fn each_call(self, step: &Step, body: impl FnOnce(Value, Value, Value)) {
        let (b, spare) = (self.b, u64::from(step.lanes - 1));
        let end = b.and(b.add(b.resize(self.size[0], 64), b.cx.i64(spare)), b.cx.i64(!spare));
        self.each_row(|y, z| b.count(b.cx.i64(0), end, step.lanes, |x| body(x, y, z)));
    }

    fn each_row(self, body: impl FnOnce(Value, Value)) {
        let (b, zero) = (self.b, self.b.cx.i32(0));
        b.count(zero, self.size[2], 1, |z| b.count(zero, self.size[1], 1, |y| body(y, z)));
    }

    fn call(self, step: &Step, x: Value, y: Value, z: Value, more: &[Value]) -> Value {
        let b = self.b;
        let item_x = b.add(b.mul(b.resize(self.id[0], 64), b.resize(self.size[0], 64)), x);
        // Where groups are run together, `x` is no local ID, and nothing reads it.
        let local_x = if step.function.parameter(item::parameter::LOCAL_ID).is_used() {
            // LLVM needs these bits to see that the lanes do not wrap.
            b.and(b.resize(x, 32), b.cx.i32(MAX_GROUP_SIZE - step.lanes))
        } else {
            b.cx.i32(0)
        };
        let place = [self.arguments, self.local_memory, item_x, local_x, y, z];
        b.call(step.function, &[&place[..], &self.size, &self.id, more].concat())
    }
}
