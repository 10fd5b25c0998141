//! Widens the reads and writes of images.
//!
//! The code for all formats is too long to repeat at each of a kernel's reads. So the lanes hand
//! their indices to one function of `builtins/pixel_rows.cl`, which the whole program shares.

use super::emitter::Emitter;
use super::shapes::Shapes;
use super::{TIDY, Unit, control, prepare};
use crate::llvm::{Machine, Module, Value};
use crate::program::{calls, library};

/// The pixels that one call of those functions takes.
const ROW: u32 = 16;

/// Whether this calls a function of `builtins/pixels.h`.
pub fn is_access(call: Value) -> bool {
    call.calls("__ochre_read_") || call.calls("__ochre_write_")
}

impl Emitter<'_> {
    /// Emits a call that [`is_access`], and gives the colours if it reads.
    pub fn pixels(&self, call: Value) -> Option<Value> {
        let (b, cx) = (&self.b, self.b.cx);
        let [Some(pixels), Some(format)] = [0, 1].map(|index| self.uniform(call.operand(index))) else {
            return self.lane_by_lane(call);
        };
        let written = call.ty().is_void().then(|| call.operand(3));
        let (colour, index) = (written.unwrap_or(call).ty(), cx.int(64));
        let count = self.lanes.max(ROW);
        let [indices, colours] =
            [index.vector(count), colour.scalar().vector(4 * count)].map(|ty| self.temporary(ty));

        // Lanes that are masked off, or that only fill up the row, are outside the image.
        let outside = self.wide_type(index).ones();
        let wanted = self.blend(self.running(), self.vector(call.operand(2)), outside);
        b.store(b.shuffle(wanted, outside, (0..count).map(|lane| lane.min(self.lanes))), indices, 1);
        written.map(|value| b.store(self.vector(value), colours, 1));
        let name = call.called().name() + "_row";
        for first in (0..u64::from(count)).step_by(ROW as usize) {
            let arguments = [pixels, format, b.offset(indices, 8 * first), b.offset(colours, 16 * first)];
            b.call_named(&name, cx.void(), &arguments);
        }
        written.is_none().then(|| b.load(self.wide_type(colour), colours, 1))
    }
}

/// Defines the functions that widened accesses call.
pub fn link_rows(machine: &Machine, module: Module, unit: Unit) -> Result<(), String> {
    let functions = library::link_late(module, library::PIXEL_ROWS)?;
    for function in functions.into_iter().filter(|f| calls::source_name(&f.name()).starts_with("each_")) {
        let tree =
            prepare::flatten(machine, function).and_then(|()| prepare::nest(machine, function, ROW))?;
        control::emit(function, &tree, &Shapes::of(function, &tree, ROW), unit, false);
        machine.run_on(function, TIDY);
    }
    Ok(())
}
