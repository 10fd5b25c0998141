//! Keeps the address spaces apart on the CPU, where all of them are ordinary memory.
//!
//! LLVM must be told that local memory is not global memory. And a generic pointer does not say which space it points
//! into. So for `to_local`, `to_private` and `to_global`, its address is compared with the group's local memory, the
//! entry point's stack frame, and the barrier state. Any other address is global.

use std::mem::offset_of;

use ochre_abi::{HostGroups, KernelInfo};

use crate::llvm::{Builder, IntPredicate, Module, Value};
use crate::program::{Kernel, space};

/// The bytes below the stack pointer that a function may use.
const RED_ZONE: u64 = 128;

/// Says that accesses to local memory and to global memory never overlap, so that either can leave a loop that has both.
pub fn separate_accesses(function: Value) {
    for access in function.instructions() {
        let Some(pointer) = access.address().map(Value::ty) else { continue };
        if pointer.points_into(space::LOCAL) {
            access.set_alias_class("local");
        } else if pointer.points_into(space::GLOBAL) || pointer.points_into(space::CONSTANT) {
            access.set_alias_class("global");
        }
    }
}

/// Replaces the calls of the two primitives. Their callers have all been inlined into entry points.
pub fn lower_queries(module: Module, kernels: &[Kernel]) {
    for call in module.calls_of("__ochre_is_local") {
        let query = Query::at(call);
        let bounds = [offset_of!(HostGroups, local_memory), offset_of!(HostGroups, barrier_state)];
        let [start, end] = bounds.map(|offset| query.field(64, offset));
        call.replace_with(query.is_within(start, end));
    }
    for call in module.calls_of("__ochre_is_private") {
        let query = Query::at(call);
        let kernel = kernels.iter().find(|kernel| kernel.info.symbol == query.entry.name());
        let info = &kernel.expect("only entry points ask").info;
        call.replace_with(query.b.or(query.is_in_frame(), query.is_in_state(info)));
    }
}

/// One call of such a primitive. The methods emit code before it.
struct Query {
    b: Builder,
    entry: Value,
    address: Value,
}

impl Query {
    fn at(call: Value) -> Self {
        let b = Builder::before(call);
        Self { address: b.cast_pointer(call.operand(0), b.cx.int(64)), entry: call.block().function(), b }
    }

    /// A field of the entry point's [`HostGroups`].
    fn field(&self, bits: u32, offset: usize) -> Value {
        let b = &self.b;
        b.resize(b.load(b.cx.int(bits), b.offset(self.entry.parameter(1), offset as u64), 4), 64)
    }

    fn is_within(&self, start: Value, end: Value) -> Value {
        let b = &self.b;
        b.and(
            b.compare(IntPredicate::LLVMIntUGE, self.address, start),
            b.compare(IntPredicate::LLVMIntULT, self.address, end),
        )
    }

    fn is_in_frame(&self) -> Value {
        let b = &self.b;
        let [top, base] = ["llvm.stacksave", "llvm.addressofreturnaddress"].map(|name| {
            b.cast_pointer(b.intrinsic(name, &[b.cx.pointer(space::PRIVATE)], &[]), b.cx.int(64))
        });
        self.is_within(b.add(top, b.cx.i64(RED_ZONE.wrapping_neg())), base)
    }

    /// In a kernel with barriers, private arrays are in the barrier state. That has room for a number of
    /// work-items that is rounded up to a multiple of 64.
    fn is_in_state(&self, info: &KernelInfo) -> Value {
        let b = &self.b;
        let [x, y, z] = [0, 4, 8].map(|at| self.field(32, offset_of!(HostGroups, local_size) + at));
        let items = b.and(b.add(b.mul(b.mul(x, y), z), b.cx.i64(63)), b.cx.i64(!63));
        let start = self.field(64, offset_of!(HostGroups, barrier_state));
        self.is_within(start, b.add(start, b.mul(items, b.cx.i64(info.barrier_state))))
    }
}
