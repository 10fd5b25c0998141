//! What stands for each old value in the widened code, and which lanes are running.

use std::collections::HashMap;

use super::linear::Line;
use super::shapes::Shapes;
use super::unit::Unit;
use crate::llvm::{Builder, Compare, Type, Value};

/// What stands for one value of the old code in the new.
#[derive(Clone, Copy)]
pub enum Wide {
    Uniform(Value),
    Linear(Value, Line),
    Varying(Value),
}

pub struct Emitter<'a> {
    pub b: Builder,
    pub lanes: u32,
    pub shapes: &'a Shapes,
    pub unit: Unit,
    /// The lanes that are running, or none if they all are. Code with effects always has one.
    pub mask: Option<Value>,
    /// How many more instructions may be emitted twice, to have a copy without a mask.
    pub spare: usize,
    pub has_barriers: bool,
    pub values: HashMap<Value, Wide>,
}

impl Emitter<'_> {
    fn get(&self, old: Value) -> Wide {
        self.values.get(&old).copied().unwrap_or(Wide::Uniform(old))
    }

    /// The new value of one that is the same in all lanes.
    pub fn uniform(&self, old: Value) -> Option<Value> {
        if let Wide::Uniform(value) = self.get(old) { Some(value) } else { None }
    }

    /// A value in all lanes.
    pub fn vector(&self, old: Value) -> Value {
        match self.get(old) {
            Wide::Uniform(value) => self.splat(value),
            Wide::Linear(vector, _) | Wide::Varying(vector) => vector,
        }
    }

    /// The line of a value that is not varying.
    pub fn line(&self, old: Value) -> Line {
        match self.get(old) {
            Wide::Linear(_, line) => line,
            Wide::Uniform(first) => Line { first, exact: self.b.cx.bool(true) },
            Wide::Varying(_) => unreachable!("a linear value has a varying operand"),
        }
    }

    pub fn wide_type(&self, ty: Type) -> Type {
        ty.scalar().vector(ty.components() * self.lanes)
    }

    /// Puts a value into every lane.
    pub fn splat(&self, value: Value) -> Value {
        let components = value.ty().components();
        self.b.pick(value, (0..components * self.lanes).map(|index| index % components))
    }

    /// Repeats each lane's one element, to match a value that has `components` in each lane.
    pub fn spread(&self, vector: Value, components: u32) -> Value {
        if components == 1 {
            vector
        } else {
            self.b.pick(vector, (0..components * self.lanes).map(|i| i / components))
        }
    }

    /// `then` in the lanes where `condition` holds, and `otherwise` in the rest.
    pub fn blend(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.b.select(self.spread(condition, then.ty().components() / self.lanes), then, otherwise)
    }

    pub fn running(&self) -> Value {
        self.mask.unwrap_or(self.b.cx.int(1).vector(self.lanes).ones())
    }

    /// A mask as an integer with a bit for each lane.
    pub fn bits(&self, mask: Value) -> Value {
        self.b.bitcast(mask, self.b.cx.int(self.lanes))
    }

    pub fn has_any(&self, mask: Value) -> Value {
        self.b.is_nonzero(self.bits(mask))
    }

    pub fn has_all(&self, mask: Value) -> Value {
        self.b.compare(Compare::LLVMIntEQ, self.bits(mask), self.b.cx.int(self.lanes).ones())
    }
}
