//! Keeps `volatile` accesses volatile in widened code.
//!
//! LLVM's masked loads, stores, gathers and scatters cannot be volatile, so a volatile access becomes one
//! volatile vector access if all lanes are active and adjacent, and a scalar access for each lane otherwise.
//!
//! A volatile private variable would make every value that passes through it varying, since it stays in
//! memory. Programs use such variables to keep the optimiser from seeing through a value, as in compensated
//! summation. So the variable is made plain, and each value that enters or leaves it goes through an *opaque
//! copy*: a call that has the shape of its operand, and is emitted as a volatile store and a volatile load.

use super::emitter::{Emitter, WideValue};
use super::linear::LinearForm;
use super::memory::Access;
use super::shapes::Shape;
use crate::llvm::{Builder, Opcode, Value};

/// The prefix of the functions that stand for opaque copies. There is one for each type.
const OPAQUE_COPY: &str = "ochre.opaque_copy.";

pub fn is_opaque_copy(instruction: Value) -> bool {
    instruction.calls(OPAQUE_COPY)
}

/// Whether this is a volatile load or store of a whole private variable.
pub fn accesses_private_variable(instruction: Value) -> bool {
    instruction.is_volatile_access()
        && instruction.address().is_some_and(|address| address.is(Opcode::LLVMAlloca))
}

/// Makes such an access plain, and passes its value through an opaque copy.
pub fn replace_with_opaque_copy(access: Value) {
    let b = Builder::before(access);
    let opaque_copy = |value: Value| {
        let name = format!("{OPAQUE_COPY}{}", value.ty().print());
        b.call_named(&name, value.ty(), &[value])
    };
    access.set_volatile(false);
    if access.is(Opcode::LLVMStore) {
        access.set_operand(0, opaque_copy(access.operand(0)));
    } else {
        let plain = b.insert_copy(access, []);
        access.replace_with(opaque_copy(plain));
    }
}

impl Emitter<'_> {
    /// Emits a call that [`is_opaque_copy`].
    pub fn opaque_copy(&self, call: Value) -> WideValue {
        let through_memory = |value: Value| {
            let slot = self.temporary(value.ty());
            self.b.store(value, slot, 1).set_volatile(true);
            let copy = self.b.load(value.ty(), slot, 1);
            copy.set_volatile(true);
            copy
        };
        let operand = call.operand(0);
        match self.shapes.get(call) {
            Shape::Uniform => WideValue::Uniform(through_memory(self.linear_form(operand).first)),
            Shape::Varying => WideValue::Varying(through_memory(self.vector(operand))),
            Shape::Linear(_) => {
                let LinearForm { first, is_exact } = self.linear_form(operand);
                let form = LinearForm { first: through_memory(first), is_exact };
                WideValue::Linear(through_memory(self.vector(operand)), form)
            }
        }
    }

    /// Emits a volatile load or store that is not uniform.
    pub fn volatile_access(&self, Access { old, address, ty, value }: Access) -> Option<Value> {
        let lane_size = self.size_of(ty.scalar()) * u64::from(ty.components());
        if self.shapes.get(address) != Shape::Linear(lane_size as i64) {
            return self.scalarize(old);
        }
        let LinearForm { first, is_exact } = self.linear_form(address);
        let whole_vector = || {
            let access = match value {
                Some(value) => self.b.store(value, first, 1),
                None => self.b.load(self.wide_type(ty), first, 1),
            };
            access.set_volatile(true);
            value.is_none().then_some(access)
        };
        let is_contiguous = self.all([self.has_all(self.active_mask()), is_exact]);
        self.b.if_else_value(is_contiguous, whole_vector, || self.scalarize(old))
    }
}
