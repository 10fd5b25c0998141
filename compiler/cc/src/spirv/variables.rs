//! Variables: a program's, a function's, and those that stand for the work-item functions.

use ochre_compiler::il::Instruction;
use spirv::{BuiltIn, Decoration, LinkageType, Op};

use super::body::Operation;
use super::code::{Value, ZERO, quote};
use super::scope::Global;
use super::types::{I32, I64, Sign, Type};
use super::{Id, Result, Scope, refuse};
use crate::program::space;
use crate::program::variables::HOST_NAME;

impl<'a> Scope<'a> {
    pub fn read_variable(&mut self, instruction: Instruction<'a>) -> Result<Global<'a>> {
        let (pointer, id) = (self.ty(instruction.word(0)?)?, instruction.word(1)?);
        if self.annotations.has(id, Decoration::BuiltIn) {
            return Ok(Global::Computed(instruction));
        }
        let (ty, initializer) = self.contents(&pointer, instruction.skip(2))?;
        let (symbol, space) = (self.symbol(id)?, pointer.space()?);
        let host_name = self.annotations.host_name(id)?;
        let is_constant = space == space::CONSTANT
            || (self.annotations.has(id, Decoration::Constant) && host_name.is_none());
        let (linkage, contents) = match initializer {
            _ if space == space::PRIVATE => refuse!("its storage class is not one for a program's variables"),
            None if symbol.linkage == Some(LinkageType::Import) => ("external", ty.to_string()),
            _ if space == space::LOCAL => (symbol.keyword(), format!("{ty} undef")),
            None => (symbol.keyword(), format!("{ty} {ZERO}")),
            Some(initializer) => (symbol.keyword(), format!("{ty} {}", self.constant(initializer)?.text)),
        };
        let kind = if is_constant && space != space::LOCAL { "constant" } else { "global" };
        let align = self.annotations.number(id, Decoration::Alignment);
        let align = align.map_or(String::new(), |align| format!(", align {align}"));
        let host_name =
            host_name.map_or(String::new(), |name| format!(", !{HOST_NAME} !{{!{}}}", quote(&name)));
        self.text +=
            &format!("{} = {linkage} addrspace({space}) {kind} {contents}{align}{host_name}\n", symbol.text);
        Ok(Global::Constant(Value::new(&pointer, symbol.text)))
    }

    /// A variable's type and its initializer, from the operands after its result.
    fn contents(&self, pointer: &Type, operands: Instruction) -> Result<(Type, Option<Id>)> {
        Ok(match operands.op {
            Op::UntypedVariableKHR => (self.ty(operands.word(1)?)?, operands.word(2).ok()),
            _ => (self.pointee(pointer)?, operands.word(1).ok()),
        })
    }
}

impl Operation<'_> {
    /// A function's variable. A built-in variable is one too, in each function that uses it.
    pub fn variable(&self) -> Result<Value> {
        let (ty, initializer) = self.scope.contents(&self.ty, self.operands)?;
        let slot = self.code.alloca(&ty, self.scope.annotations.number(self.id, Decoration::Alignment));
        if let Some(decoration) = self.scope.annotations.decoration(self.id, Decoration::BuiltIn) {
            let value = self.built_in(decoration.choice(0, BuiltIn::from_u32)?)?;
            let value = self.code.resize(&value, ty.bits()?, Sign::Unsigned)?;
            self.code.line(format_args!("store {value}, {slot}"));
        } else if let Some(initializer) = initializer {
            self.code.line(format_args!("store {ty} {}, {slot}", self.body.value(initializer)?.text));
        }
        self.code.cast_pointer(&slot, &self.ty)
    }

    fn built_in(&self, variable: BuiltIn) -> Result<Value> {
        let ask = |name, ty| self.code.builtin(name, &ty, []);
        let by_dimension = |name| {
            let sizes =
                (0..3).map(|dimension| self.code.builtin(name, &I64, [Value::i32(dimension).unsigned()]));
            Ok(self.code.construct(&I64.times(3), sizes.collect::<Result<Vec<_>>>()?))
        };
        match variable {
            BuiltIn::WorkDim => ask("get_work_dim", I32),
            BuiltIn::GlobalSize => by_dimension("get_global_size"),
            BuiltIn::GlobalInvocationId => by_dimension("get_global_id"),
            BuiltIn::GlobalOffset => by_dimension("get_global_offset"),
            BuiltIn::GlobalLinearId => ask("get_global_linear_id", I64),
            BuiltIn::WorkgroupSize => by_dimension("get_local_size"),
            BuiltIn::EnqueuedWorkgroupSize => by_dimension("get_enqueued_local_size"),
            BuiltIn::LocalInvocationId => by_dimension("get_local_id"),
            BuiltIn::LocalInvocationIndex => ask("get_local_linear_id", I64),
            BuiltIn::NumWorkgroups => by_dimension("get_num_groups"),
            BuiltIn::WorkgroupId => by_dimension("get_group_id"),
            BuiltIn::SubgroupSize => ask("get_sub_group_size", I32),
            BuiltIn::SubgroupMaxSize => ask("get_max_sub_group_size", I32),
            BuiltIn::NumSubgroups => ask("get_num_sub_groups", I32),
            BuiltIn::NumEnqueuedSubgroups => ask("get_enqueued_num_sub_groups", I32),
            BuiltIn::SubgroupId => ask("get_sub_group_id", I32),
            BuiltIn::SubgroupLocalInvocationId => ask("get_sub_group_local_id", I32),
            BuiltIn::SubgroupEqMask => ask("get_sub_group_eq_mask", I32.times(4)),
            BuiltIn::SubgroupGeMask => ask("get_sub_group_ge_mask", I32.times(4)),
            BuiltIn::SubgroupGtMask => ask("get_sub_group_gt_mask", I32.times(4)),
            BuiltIn::SubgroupLeMask => ask("get_sub_group_le_mask", I32.times(4)),
            BuiltIn::SubgroupLtMask => ask("get_sub_group_lt_mask", I32.times(4)),
            _ => refuse!("the built-in variable {variable:?} is not supported"),
        }
    }
}
