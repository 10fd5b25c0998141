//! The accesses of memory that an instruction makes.

use ochre_abi::Action;

use super::MAX_ALIGN;
use crate::llvm::{AttributeLoc, Builder, Opcode, Type, Value};

/// One instruction's use of one pointer.
#[derive(Clone, Copy)]
pub struct Access {
    pub instruction: Value,
    /// The index of the pointer among the operands.
    operand: u32,
    pub action: Action,
    pub align: u32,
}

impl Access {
    /// A copy makes two, and most instructions make none.
    pub fn all_of(instruction: Value) -> Vec<Self> {
        let one = |operand, plain, atomic| {
            let action = if instruction.is_atomic() { atomic } else { plain };
            vec![Self { instruction, operand, action, align: instruction.alignment().min(MAX_ALIGN) }]
        };
        let argument = |operand, action| {
            let align = instruction.number_attribute(AttributeLoc::Parameter(operand), "align").unwrap_or(1);
            Self { instruction, operand, action, align: align.min(MAX_ALIGN.into()) as u32 }
        };
        match instruction.opcode() {
            Opcode::LLVMLoad if is_only_updated(instruction) => {
                one(0, Action::ReadToUpdate, Action::AtomicRead)
            }
            Opcode::LLVMLoad => one(0, Action::Read, Action::AtomicRead),
            Opcode::LLVMStore => one(1, Action::Write, Action::AtomicWrite),
            Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => {
                let update = Action::AtomicUpdate { uses_result: instruction.is_used() };
                one(0, update, update)
            }
            _ if instruction.calls("llvm.memset") => vec![argument(0, Action::Write)],
            _ if is_copy(instruction) => vec![argument(0, Action::Write), argument(1, Action::Read)],
            _ => Vec::new(),
        }
    }

    pub fn pointer(self) -> Value {
        self.instruction.operand(self.operand)
    }

    pub fn set_pointer(self, pointer: Value) {
        self.instruction.set_operand(self.operand, pointer);
    }

    /// Emits the number of bytes.
    pub fn length(self, b: &Builder) -> Value {
        match self.ty() {
            Some(ty) => b.cx.i64(b.module().layout().stored_size(ty)),
            None => b.resize(self.instruction.operand(2), 64),
        }
    }

    /// Emits a pointer to the bytes that a plain write stores, or null.
    pub fn value(self, b: &Builder) -> Value {
        let generic = b.cx.pointer(0);
        if self.action != Action::Write || self.instruction.calls("llvm.memset") {
            generic.zero()
        } else if is_copy(self.instruction) {
            b.cast_pointer(self.instruction.operand(1), generic)
        } else {
            let copy = b.alloca(self.instruction.operand(0).ty(), 1);
            b.store(self.instruction.operand(0), copy, 1);
            copy
        }
    }

    /// Whether it is at a constant offset in a variable, and that is a valid one.
    pub fn is_plainly_valid(self) -> bool {
        let (base, offset) = self.pointer().constant_base();
        let layout = self.instruction.block().function().module().layout();
        let size = match base {
            _ if base.is(Opcode::LLVMAlloca) => layout.size(base.allocated_type()),
            _ if base.is_variable() && !(self.action.writes() && base.is_constant_variable()) => {
                layout.size(base.value_type())
            }
            _ => return false,
        };
        let length = match self.ty() {
            Some(ty) => Some(layout.stored_size(ty)),
            None => self.instruction.operand(2).as_int().map(i64::cast_unsigned),
        };
        let is_aligned = offset.is_multiple_of(self.align.into());
        is_aligned && length.and_then(|length| offset.checked_add(length)).is_some_and(|end| end <= size)
    }

    /// The type that it reads or writes, unless it is a call.
    fn ty(self) -> Option<Type> {
        match self.instruction.opcode() {
            Opcode::LLVMLoad => Some(self.instruction.ty()),
            Opcode::LLVMStore => Some(self.instruction.operand(0).ty()),
            Opcode::LLVMCall => None,
            _ => Some(self.instruction.operand(1).ty()),
        }
    }
}

fn is_copy(instruction: Value) -> bool {
    instruction.calls("llvm.memcpy") || instruction.calls("llvm.memmove")
}

/// Clang assigns to a component by loading the vector, changing it and storing it back.
fn is_only_updated(load: Value) -> bool {
    let is_stored_back = |user: &Value| user.is(Opcode::LLVMStore) && user.operand(1) == load.operand(0);
    load.ty().is_vector()
        && matches!(load.users()[..], [change] if change.users().iter().any(is_stored_back)
        && (change.is(Opcode::LLVMInsertElement) || change.is(Opcode::LLVMShuffleVector)))
}
