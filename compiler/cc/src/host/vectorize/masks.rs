//! Keeps masks as wide as the values that were compared, on CPUs that have no mask registers.
//!
//! SSE and AVX2 hold a mask as a vector whose elements are all ones or all zeros. But where a vector of `i1`
//! passes from one block to another, LLVM packs it into bytes, and unpacks it again at each use. So this pass
//! sign-extends each mask where it is made, repeats the logic operations and phis on the extended vectors, and
//! turns the result back into `i1` right before each use, where instruction selection folds that away. It must
//! run after all other passes, which would undo it.

use std::collections::{HashMap, HashSet};

use crate::llvm::{Builder, IntPredicate, Opcode, Value};

/// The most logic operations that are searched for the comparison that a mask comes from.
const SEARCH_LIMIT: usize = 64;

pub fn extend(function: Value) {
    let mut masks = function.instructions();
    masks.retain(|&value| is_mask(value));
    let mut extended = ExtendedMasks::default();
    for mask in masks {
        let mut users = mask.users();
        users.retain(|&user| !is_logic(user) && !extended.extensions.contains(&user));
        for user in users {
            if user.block() == mask.block() && !is_logic(mask) {
                continue;
            }
            let (b, wide) = (Builder::before(user), extended.of(mask));
            let signs = b.compare(IntPredicate::LLVMIntSLT, wide, wide.ty().zero());
            user.replace_operand(mask, signs);
        }
    }
    extended.complete_phis();
}

fn is_mask(value: Value) -> bool {
    let ty = value.ty();
    ty.components() >= 4 && ty.scalar() == value.context().int(1)
}

/// Whether this makes a mask out of other masks.
fn is_logic(value: Value) -> bool {
    use Opcode::*;
    is_mask(value)
        && [LLVMAnd, LLVMOr, LLVMXor, LLVMSelect, LLVMFreeze, LLVMPHI].iter().any(|&opcode| value.is(opcode))
}

/// The bits in each element of a comparison that `mask` comes from, or 32 if none is found.
fn element_bits(mask: Value) -> u32 {
    let (mut pending, mut seen) = (vec![mask], HashSet::new());
    while seen.len() < SEARCH_LIMIT
        && let Some(value) = pending.pop()
    {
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
struct ExtendedMasks {
    /// The extended form of each mask.
    values: HashMap<Value, Value>,
    /// The `sext` instructions that this pass has added, which must go on using the masks themselves.
    extensions: HashSet<Value>,
    /// Old phis whose extended forms have no incoming values yet.
    incomplete_phis: Vec<Value>,
}

impl ExtendedMasks {
    /// The extended form of `mask`. It is emitted on first use, right where the mask is made.
    fn of(&mut self, mask: Value) -> Value {
        if let Some(&known) = self.values.get(&mask) {
            return known;
        }
        let ty = mask.context().int(element_bits(mask)).vector(mask.ty().components());
        let b =
            Builder::before(if is_logic(mask) { mask } else { mask.next().expect("a mask ends no block") });
        let mut operand = |index| self.resized(&b, mask.operand(index), ty.scalar().bits());
        let wide = match mask.opcode() {
            _ if !is_logic(mask) => {
                let extension = b.resize_int(mask, ty, true);
                self.extensions.insert(extension);
                extension
            }
            Opcode::LLVMPHI => {
                self.incomplete_phis.push(mask);
                b.phi(ty)
            }
            // Frozen poison may mix ones and zeros in an element, but no active lane depends on it.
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

    /// The extended form of `mask`, with this many bits in each element.
    fn resized(&mut self, b: &Builder, mask: Value, bits: u32) -> Value {
        let wide = if mask.is_instruction() { self.of(mask) } else { mask };
        b.resize_int(wide, b.cx.int(bits).vector(mask.ty().components()), true)
    }

    fn complete_phis(&mut self) {
        while let Some(old) = self.incomplete_phis.pop() {
            let new = self.values[&old];
            // A predecessor that is listed twice must give the same value both times.
            let mut by_predecessor = HashMap::new();
            for (value, from) in old.incoming() {
                let resize =
                    || self.resized(&Builder::before(from.terminator()), value, new.ty().scalar().bits());
                new.add_incoming(*by_predecessor.entry(from).or_insert_with(resize), from);
            }
        }
    }
}
