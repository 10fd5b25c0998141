//! Keeps masks as wide as the values that were compared, on CPUs that have no mask registers.
//!
//! LLVM packs a vector of bits into bytes wherever it passes from block to block, and unpacks it at
//! each use. This runs after all other passes, which would undo it.

use std::collections::{HashMap, HashSet};

use crate::llvm::{Builder, Compare, Opcode, Value};

pub fn widen(function: Value) {
    let masks: Vec<_> = function.instructions().into_iter().filter(|&value| is_mask(value)).collect();
    let mut wide = Widened::default();
    for &mask in &masks {
        for user in mask
            .users()
            .into_iter()
            .filter(|&user| !is_logic(user) && !wide.made.contains(&user))
            .collect::<Vec<_>>()
        {
            if user.block() != mask.block() || is_logic(mask) {
                let (b, bits) = (Builder::before(user), wide.of(mask));
                let signs = b.compare(Compare::LLVMIntSLT, bits, bits.ty().zero());
                let places = (0..).zip(user.operands()).filter(|&(_, operand)| operand == mask);
                places.for_each(|(index, _)| user.set_operand(index, signs));
            }
        }
    }
    wide.close_phis();
}

fn is_mask(value: Value) -> bool {
    let ty = value.ty();
    ty.components() >= 4 && ty.scalar() == value.context().int(1)
}

/// Whether this makes a mask of other masks.
fn is_logic(value: Value) -> bool {
    use Opcode::*;
    is_mask(value)
        && [LLVMAnd, LLVMOr, LLVMXor, LLVMSelect, LLVMFreeze, LLVMPHI].iter().any(|&op| value.is(op))
}

/// The bits in the components of a comparison that `mask` comes from.
fn width(mask: Value) -> u32 {
    let (mut pending, mut seen) = (vec![mask], HashSet::new());
    while let Some(value) = pending.pop().filter(|_| seen.len() < 64) {
        if value.is(Opcode::LLVMICmp) || value.is(Opcode::LLVMFCmp) {
            let size = value.block().function().module().layout().size(value.operand(0).ty().scalar());
            return 8 * size.min(8) as u32;
        } else if is_logic(value) && seen.insert(value) {
            pending.extend(value.operands().into_iter().filter(|&operand| is_mask(operand)));
        }
    }
    32
}

#[derive(Default)]
struct Widened {
    values: HashMap<Value, Value>,
    /// The extensions of masks that are not logic.
    made: HashSet<Value>,
    /// Old phis whose new ones have no values yet.
    open: Vec<Value>,
}

impl Widened {
    /// A mask with all bits of each component set or clear, right where the mask is made.
    fn of(&mut self, mask: Value) -> Value {
        if let Some(&known) = self.values.get(&mask) {
            return known;
        }
        let ty = mask.context().int(width(mask)).vector(mask.ty().components());
        let b =
            Builder::before(if is_logic(mask) { mask } else { mask.next().expect("a mask ends no block") });
        let mut operand = |index| self.resized(&b, mask.operand(index), ty.scalar().bits());
        let wide = match mask.opcode() {
            _ if !is_logic(mask) => {
                let extended = b.resize_int(mask, ty, true);
                self.made.insert(extended);
                extended
            }
            Opcode::LLVMPHI => {
                self.open.push(mask);
                b.phi(ty)
            }
            // Frozen poison may have mixed bits, but no running lane depends on it.
            Opcode::LLVMFreeze => b.freeze(operand(0)),
            Opcode::LLVMSelect if !is_mask(mask.operand(0)) => {
                b.select(mask.operand(0), operand(1), operand(2))
            }
            Opcode::LLVMSelect => {
                // Poison on the side that is not chosen must not spread.
                let (choice, then, otherwise) = (operand(0), b.freeze(operand(1)), b.freeze(operand(2)));
                b.or(b.and(choice, then), b.and(b.not(choice), otherwise))
            }
            opcode => b.binary(opcode, operand(0), operand(1)),
        };
        self.values.insert(mask, wide);
        wide
    }

    fn resized(&mut self, b: &Builder, mask: Value, bits: u32) -> Value {
        let wide = if mask.is_instruction() { self.of(mask) } else { mask };
        b.resize_int(wide, b.cx.int(bits).vector(mask.ty().components()), true)
    }

    fn close_phis(&mut self) {
        while let Some(old) = self.open.pop() {
            let (new, mut from_block) = (self.values[&old], HashMap::new());
            for (value, from) in old.incoming() {
                let resize =
                    || self.resized(&Builder::before(from.terminator()), value, new.ty().scalar().bits());
                new.add_incoming(*from_block.entry(from).or_insert_with(resize), from);
            }
        }
    }
}
