//! Widens the reads and writes of images.
//!
//! The code that converts every image format is too long to repeat at each of a kernel's accesses. So the lanes
//! store their pixel indices on the stack, and call a *row function* of `builtins/pixel_rows.cl`, which converts
//! 16 pixels at once and is shared by the whole program.

use super::emitter::Emitter;
use super::shapes::Shapes;
use super::{CLEANUP_PASSES, VectorIsa, control, prepare};
use crate::llvm::{Module, TargetMachine, Value};
use crate::program::{calls, library};

/// The pixels that one call of a row function takes.
const ROW: u32 = 16;

/// Whether this calls a function of `builtins/pixels.h`.
pub fn is_access(call: Value) -> bool {
    call.calls("__ochre_read_") || call.calls("__ochre_write_")
}

impl Emitter<'_> {
    /// Emits a call that [`is_access`], and gives the colours if it reads.
    pub fn access_pixels(&self, call: Value) -> Option<Value> {
        let (b, cx) = (&self.b, self.b.cx);
        let [Some(pixels), Some(format)] = [0, 1].map(|index| self.uniform(call.operand(index))) else {
            return self.scalarize(call);
        };
        let written = call.ty().is_void().then(|| call.operand(3));
        let (colour, index) = (written.unwrap_or(call).ty(), cx.int(64));
        let count = self.lanes.max(ROW);
        let [indices, colours] =
            [index.vector(count), colour.scalar().vector(4 * count)].map(|ty| self.temporary(ty));

        // Inactive lanes, and those that only pad the row, get the index of a pixel outside the image.
        let outside = self.wide_type(index).all_ones();
        let wanted = self.blend(self.active_mask(), self.vector(call.operand(2)), outside);
        b.store(b.shuffle(wanted, outside, (0..count).map(|lane| lane.min(self.lanes))), indices, 1);
        if let Some(value) = written {
            b.store(self.vector(value), colours, 1);
        }
        let name = call.called().name() + "_row";
        for first in (0..u64::from(count)).step_by(ROW as usize) {
            let arguments = [pixels, format, b.offset(indices, 8 * first), b.offset(colours, 16 * first)];
            b.call_named(&name, cx.void(), &arguments);
        }
        written.is_none().then(|| b.load(self.wide_type(colour), colours, 1))
    }
}

/// Links the row functions, and widens their per-pixel helpers, whose names start with `each_`.
pub fn link_row_functions(machine: &TargetMachine, module: Module, isa: VectorIsa) -> Result<(), String> {
    let functions = library::link_pixel_functions(module, library::PIXEL_ROWS)?;
    for function in functions.into_iter().filter(|f| calls::source_name(&f.name()).starts_with("each_")) {
        prepare::flatten(machine, function)?;
        let tree = prepare::structurize(machine, function, ROW)?;
        control::emit(function, &tree, &Shapes::of(function, &tree, ROW), isa, false);
        machine.run_on(function, CLEANUP_PASSES);
    }
    Ok(())
}
