//! The values of one function, and the instruction that a rule is given.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use ochre_compiler::il::Instruction;
use spirv::{Decoration, Op};

use super::code::{Code, Value};
use super::rules;
use super::scope::Global;
use super::types::Type;
use super::{Id, Result, Scope, refuse};

pub struct Body<'a> {
    pub scope: &'a Scope<'a>,
    pub code: Code<'a>,
    locals: RefCell<HashMap<Id, Value>>,
    /// The pointers that are derived from one with the `Volatile` decoration.
    derived_volatile: RefCell<HashSet<Id>>,
}

impl<'a> Body<'a> {
    pub fn new(scope: &'a Scope<'a>) -> Self {
        let code = Code::new(&scope.declarations);
        Self { scope, code, locals: RefCell::default(), derived_volatile: RefCell::default() }
    }

    /// Whether a pointer leads into a variable or a parameter that has the `Volatile` decoration.
    pub fn is_volatile(&self, pointer: Id) -> bool {
        self.scope.annotations.has(pointer, Decoration::Volatile)
            || self.derived_volatile.borrow().contains(&pointer)
    }

    pub fn has_locals(&self) -> bool {
        !self.locals.borrow().is_empty()
    }

    pub fn define(&self, id: Id, value: Value) -> Result<()> {
        let is_new =
            self.locals.borrow_mut().insert(id, value).is_none() && !self.scope.globals.contains_key(&id);
        if is_new { Ok(()) } else { refuse!("%{id} is defined twice") }
    }

    pub fn value(&self, id: Id) -> Result<Value> {
        if let Some(local) = self.locals.borrow().get(&id) {
            return Ok(local.clone());
        }
        match self.scope.globals.get(&id) {
            Some(Global::Constant(value)) => Ok(value.clone()),
            Some(Global::Computed(instruction)) => {
                let value = self.code.in_prologue(|| self.compute(*instruction))?;
                self.locals.borrow_mut().insert(id, value.clone());
                Ok(value)
            }
            None => refuse!("%{id} is not a value that is defined before its use"),
        }
    }

    /// Translates an instruction that is not control flow.
    pub fn translate(&self, instruction: Instruction) -> Result<()> {
        match rules::effect(instruction.op) {
            Some(rule) => rule(&self.operation(instruction, 0, Type::Void)),
            None => self.define(instruction.word(1).unwrap_or_default(), self.compute(instruction)?),
        }
    }

    /// Translates an instruction that has a result.
    pub fn compute(&self, instruction: Instruction) -> Result<Value> {
        let after_result = match instruction.op {
            Op::SpecConstantOp => {
                Instruction { op: instruction.choice(2, Op::from_u32)?, ..instruction.skip(3) }
            }
            _ => instruction.skip(2),
        };
        let rule = rules::rule(after_result.op).ok_or("it is not supported")?;
        let operation =
            self.operation(after_result, instruction.word(1)?, self.scope.ty(instruction.word(0)?)?);
        let Value { ty, text } = rule(&operation)?;
        if ty != operation.ty && ty.to_string() != operation.ty.to_string() {
            refuse!("its operands give {ty}, and not {}", operation.ty);
        }
        // A literal operand that is taken for such an ID only makes more accesses volatile.
        let derives_pointer = operation.ty.space().is_ok()
            && !matches!(operation.op, Op::Load | Op::Variable | Op::UntypedVariableKHR);
        if derives_pointer && after_result.operands.iter().any(|&operand| self.is_volatile(operand)) {
            self.derived_volatile.borrow_mut().insert(operation.id);
        }
        Ok(Value { ty: operation.ty, text })
    }

    fn operation<'s>(&'s self, operands: Instruction<'s>, id: Id, ty: Type) -> Operation<'s> {
        Operation { op: operands.op, id, ty, operands, body: self, scope: self.scope, code: &self.code }
    }
}

/// One instruction, with all that a rule needs to translate it. Its operands are counted from after its result.
pub struct Operation<'a> {
    pub op: Op,
    /// The result, or 0.
    pub id: Id,
    pub ty: Type,
    pub operands: Instruction<'a>,
    pub scope: &'a Scope<'a>,
    pub code: &'a Code<'a>,
    pub body: &'a Body<'a>,
}

impl Operation<'_> {
    pub fn has(&self, index: usize) -> bool {
        index < self.operands.operands.len()
    }

    pub fn word(&self, index: usize) -> Result<u32> {
        self.operands.word(index)
    }

    pub fn value(&self, index: usize) -> Result<Value> {
        self.body.value(self.word(index)?)
    }

    /// The operands from `index` on.
    pub fn values(&self, index: usize) -> Result<Vec<Value>> {
        self.operands.rest(index).iter().map(|&id| self.body.value(id)).collect()
    }

    pub fn is_decorated(&self, kind: Decoration) -> bool {
        self.scope.annotations.has(self.id, kind)
    }
}
