//! Constants, with the values that the application chose for its specialization constants.

use ochre_compiler::il::Instruction;
use spirv::{Decoration, Op};

use super::body::Body;
use super::code::{Value, ZERO, list};
use super::scope::Global;
use super::types::{BOOL, Type};
use super::{Result, Scope, read, refuse};
use crate::llvm::{Session, TargetMachine};

impl<'a> Scope<'a> {
    pub fn read_constant(&self, instruction: Instruction<'a>) -> Result<Global<'a>> {
        let ty = || self.ty(instruction.word(0)?);
        let chosen =
            || self.il.chosen(self.annotations.number(instruction.word(1).ok()?, Decoration::SpecId)?);
        let literal = || -> Result<u64> {
            Ok(u64::from(instruction.word(2)?) | u64::from(instruction.word(3).unwrap_or(0)) << 32)
        };
        let truth = |default| Value::new(&BOOL, chosen().map_or(default, |byte| byte != 0));
        Ok(Global::Constant(match instruction.op {
            Op::Undef => Value::new(&ty()?, "undef"),
            Op::ConstantNull => Value::new(&ty()?, ZERO),
            Op::ConstantTrue | Op::SpecConstantTrue => truth(true),
            Op::ConstantFalse | Op::SpecConstantFalse => truth(false),
            Op::Constant | Op::SpecConstant => number(&ty()?, chosen().map_or_else(literal, Ok)?)?,
            Op::ConstantComposite | Op::SpecConstantComposite => {
                self.composite(&ty()?, instruction.rest(2))?
            }
            Op::ConstantSampler => return Ok(Global::Computed(instruction)),
            Op::SpecConstantOp => return self.evaluate(instruction),
            _ => refuse!("it is not supported outside a function"),
        }))
    }

    fn composite(&self, ty: &Type, parts: &[u32]) -> Result<Value> {
        let parts = list(parts.iter().map(|&part| self.constant(part)).collect::<Result<Vec<_>>>()?);
        match ty {
            Type::Vector(..) => Ok(Value::new(ty, format_args!("<{parts}>"))),
            Type::Array(..) => Ok(Value::new(ty, format_args!("[{parts}]"))),
            Type::Struct(id) => Ok(Value::new(ty, self.braces(*id, &parts))),
            _ => refuse!("{ty} has no parts"),
        }
    }

    /// Translates the operation as in a function, and has LLVM fold what that gives.
    fn evaluate(&self, instruction: Instruction<'a>) -> Result<Global<'a>> {
        let body = Body::new(self);
        let value = body.compute(instruction)?;
        if body.has_locals() {
            return Ok(Global::Computed(instruction));
        }
        if value.is_constant() {
            return Ok(Global::Constant(value));
        }
        let function = format!("define {} @\" \"() {{\n{}ret {value}\n}}\n", value.ty, body.code.finish());
        let needs_scope = function.contains("%struct") || function.matches('@').count() > 1;
        let session = Session::new();
        let module =
            read(session.context(), &[if needs_scope { &self.text } else { "" }, &function].concat())?;
        let function = module.function(" ").ok_or("it cannot be evaluated")?;
        TargetMachine::portable().run_on(function, "instsimplify");
        let result = function.entry_block().terminator().operand(0);
        match result.print().strip_prefix(&format!("{} ", value.ty)) {
            Some(text) if result.is_constant() => Ok(Global::Constant(Value::new(&value.ty, text))),
            // LLVM prints a variable as its definition, and cannot fold arithmetic on an address before linking.
            _ => Ok(Global::Computed(instruction)),
        }
    }
}

fn number(ty: &Type, bits: u64) -> Result<Value> {
    let width = ty.bits()?;
    let bits = bits & u64::MAX >> (64 - width);
    match ty {
        Type::Float(_) => Ok(Value::new(ty, format_args!("bitcast (i{width} {bits} to {ty})"))),
        _ => Ok(Value::new(ty, bits)),
    }
}
