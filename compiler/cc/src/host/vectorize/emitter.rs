//! The state of code emission: what stands for each old value in the widened code, and which lanes are active.
//!
//! The other files of this folder add the methods that emit each kind of instruction. In all of them, an *old*
//! value is one of the scalar function that is being widened.

use std::collections::HashMap;

use super::isa::VectorIsa;
use super::linear::LinearForm;
use super::shapes::Shapes;
use crate::llvm::{Block, Builder, IntPredicate, Type, Value};

/// What stands for one old value in the new code.
#[derive(Clone, Copy)]
pub enum WideValue {
    /// A scalar.
    Uniform(Value),
    /// A vector, and its scalar description. LLVM later removes whichever is unused.
    Linear(Value, LinearForm),
    /// A vector.
    Varying(Value),
}

pub struct Emitter<'a> {
    pub b: Builder,
    pub lanes: u32,
    pub shapes: &'a Shapes,
    pub isa: VectorIsa,
    /// The active lanes, or none if all are. At least one lane is active wherever code has side effects.
    pub mask: Option<Value>,
    /// How many more instructions may be emitted a second time, without a mask.
    pub versioning_budget: usize,
    pub has_barriers: bool,
    pub values: HashMap<Value, WideValue>,
}

impl<'a> Emitter<'a> {
    /// An emitter at the end of `entry`, with all lanes active.
    pub fn new(entry: Block, shapes: &'a Shapes, isa: VectorIsa) -> Self {
        let (b, lanes, values) = (Builder::at_end(entry), shapes.lanes, HashMap::new());
        Self { b, lanes, shapes, isa, mask: None, versioning_budget: 0, has_barriers: false, values }
    }

    /// Constants and uniform parameters stand for themselves.
    fn get(&self, old: Value) -> WideValue {
        self.values.get(&old).copied().unwrap_or(WideValue::Uniform(old))
    }

    /// The scalar that stands for `old`, if it is uniform.
    pub fn uniform(&self, old: Value) -> Option<Value> {
        if let WideValue::Uniform(value) = self.get(old) { Some(value) } else { None }
    }

    /// The vector that holds `old` for all lanes.
    pub fn vector(&self, old: Value) -> Value {
        match self.get(old) {
            WideValue::Uniform(value) => self.splat(value),
            // An ID is made again at each use, so that the paths which do not need its vector do not pay for it.
            WideValue::Linear(_, form) if form.is_exact == self.b.cx.bool(true) && old.ty().is_int() => {
                self.linear_vector(form.first, self.shapes.stride(old).expect("it is linear"))
            }
            WideValue::Linear(vector, _) | WideValue::Varying(vector) => vector,
        }
    }

    /// The scalar description of `old`, which must not be varying.
    pub fn linear_form(&self, old: Value) -> LinearForm {
        match self.get(old) {
            WideValue::Linear(_, form) => form,
            WideValue::Uniform(first) => LinearForm { first, is_exact: self.b.cx.bool(true) },
            WideValue::Varying(_) => unreachable!("a linear value has a varying operand"),
        }
    }

    /// The vector type that holds a value of `ty` for each lane.
    pub fn wide_type(&self, ty: Type) -> Type {
        ty.scalar().vector(ty.components() * self.lanes)
    }

    /// Puts a value into every lane.
    pub fn splat(&self, value: Value) -> Value {
        if value.ty() == self.b.cx.int(1) && self.isa.has_mask_registers() {
            // LLVM may fill a mask register from a shuffle one bit at a time.
            let mask = self.wide_type(value.ty());
            return self.b.select(value, mask.all_ones(), mask.zero());
        }
        let components = value.ty().components();
        self.b.swizzle(value, (0..components * self.lanes).map(|index| index % components))
    }

    /// Repeats each lane's one element, to match a value that has `components` in each lane.
    pub fn replicate(&self, vector: Value, components: u32) -> Value {
        if components == 1 {
            vector
        } else {
            self.b.swizzle(vector, (0..components * self.lanes).map(|index| index / components))
        }
    }

    /// Takes `then` in the lanes of `mask`, and `otherwise` in the rest.
    pub fn blend(&self, mask: Value, then: Value, otherwise: Value) -> Value {
        self.b.select(self.replicate(mask, then.ty().components() / self.lanes), then, otherwise)
    }

    pub fn active_mask(&self) -> Value {
        self.mask.unwrap_or(self.b.cx.int(1).vector(self.lanes).all_ones())
    }

    /// A mask as an integer with a bit for each lane.
    pub fn mask_bits(&self, mask: Value) -> Value {
        self.b.bitcast(mask, self.b.cx.int(self.lanes))
    }

    pub fn has_any(&self, mask: Value) -> Value {
        self.b.is_nonzero(self.mask_bits(mask))
    }

    pub fn has_all(&self, mask: Value) -> Value {
        self.b.compare(IntPredicate::LLVMIntEQ, self.mask_bits(mask), self.b.cx.int(self.lanes).all_ones())
    }

    /// The short-circuit conjunction of scalar `flags`. One may be poison where an earlier one is false.
    pub fn all(&self, flags: impl IntoIterator<Item = Value>) -> Value {
        let [no, yes] = [false, true].map(|value| self.b.cx.bool(value));
        let unknown = flags.into_iter().filter(|&flag| flag != yes);
        unknown.reduce(|earlier, flag| self.b.select(earlier, flag, no)).unwrap_or(yes)
    }
}
