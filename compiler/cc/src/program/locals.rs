//! Places a kernel's `local` variables in one block of memory.

use std::collections::HashMap;

use super::Kernel;
use crate::llvm::{Builder, Value};

/// The offset of each `local` variable that a kernel can reach.
pub struct LocalLayout {
    offsets: Vec<(Value, u64)>,
    /// The bytes that they take together.
    pub size: u32,
}

impl LocalLayout {
    pub fn of(kernel: &Kernel) -> Self {
        let layout = kernel.function.module().layout();
        let (mut offsets, mut end) = (Vec::new(), 0u64);
        for &variable in &kernel.locals {
            let start = end.next_multiple_of(variable.alignment().max(1).into());
            end = start + layout.size(variable.value_type());
            offsets.push((variable, start));
        }
        Self { offsets, size: end.try_into().unwrap_or(u32::MAX) }
    }

    /// Replaces the variables in `function` with offsets from `memory`. All their users have been inlined into it.
    pub fn bind(&self, function: Value, memory: Value) {
        let b = Builder::at_start(function.entry_block());
        // Inlining may have deleted a variable that only dead code used.
        let live = function.module().variables();
        let mut addresses = HashMap::new();
        for &(variable, offset) in self.offsets.iter().filter(|(variable, _)| live.contains(variable)) {
            variable.expand_constant_users();
            addresses.insert(variable, b.offset(memory, offset));
        }
        for instruction in function.instructions() {
            for (index, operand) in (0..).zip(instruction.operands()) {
                if let Some(&address) = addresses.get(&operand) {
                    instruction.set_operand(index, address);
                }
            }
        }
    }
}
