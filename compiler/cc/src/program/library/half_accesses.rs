//! Emits `vload_half`, `vstore_half` and their forms for vectors, for aligned vectors and for rounding modes.

use super::conversions::{Converter, Rounding};
use crate::llvm::{Type, Value};

impl Converter<'_> {
    /// Emits the load or the store that `call` makes, if `name` is that of such a function.
    pub fn access_halves(&self, name: &str, call: Value) -> Option<Value> {
        let (b, (name, rounding)) = (self.b, Rounding::split(name));
        let name = name.trim_end_matches(char::is_numeric);
        let is_aligned = name.ends_with("a_half");
        match (name, &call.arguments()[..]) {
            ("vload_half" | "vloada_half", &[offset, pointer]) => {
                let (address, ty, align) = self.locate_halves(call.ty(), offset, pointer, is_aligned)?;
                Some(self.between_floats(b.load(ty, address, align), call.ty(), Rounding::Nearest))
            }
            ("vstore_half" | "vstorea_half", &[value, offset, pointer]) if call.ty().is_void() => {
                let (address, ty, align) = self.locate_halves(value.ty(), offset, pointer, is_aligned)?;
                Some(b.store(
                    self.between_floats(value, ty, rounding.unwrap_or(Rounding::Nearest)),
                    address,
                    align,
                ))
            }
            _ => None,
        }
    }

    /// The address, the type and the alignment of the halves that stand for a value of type `wide`.
    fn locate_halves(
        &self,
        wide: Type,
        offset: Value,
        pointer: Value,
        is_aligned: bool,
    ) -> Option<(Value, Type, u32)> {
        let (b, half) = (self.b, self.b.cx.half());
        let is_float = wide.number_bits().is_some() && !wide.scalar().is_int();
        (is_float && offset.ty().is_int() && pointer.ty().is_pointer()).then(|| {
            // An aligned vector of three takes the room of four.
            let stride = if is_aligned { wide.components().next_power_of_two() } else { wide.components() };
            let address = b.element(half.array(stride.into()), pointer, offset);
            (address, wide.with_scalar(half), if is_aligned { 2 * stride } else { 2 })
        })
    }
}
