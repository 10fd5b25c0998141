//! Interleaves the lanes' copies of a private array, so that one element of all lanes is one vector.

use crate::llvm::{Builder, Opcode, Value};
use crate::program::address;

/// The metadata on an array whose type has become `[length x [lanes x element]]`.
const INTERLEAVED: &str = "ochre.interleaved";

/// The most elements that are cleared one by one so that their array can be interleaved.
const CLEAR_LIMIT: u64 = 64;

/// The distance between the lanes' copies of a private array, and the bytes that they take in all.
pub fn extent(array: Value, lanes: u32) -> (u64, u64) {
    let (layout, ty) = (array.block().function().module().layout(), array.allocated_type());
    if array.is_marked(INTERLEAVED) {
        return (layout.size(ty.element().element()), layout.size(ty));
    }
    let stride = layout.size(ty).next_multiple_of(array.alignment().into());
    (stride, stride * u64::from(lanes))
}

/// Interleaves each array that is only ever read and written in whole elements of one size.
pub fn interleave(function: Value, lanes: u32) {
    let arrays = function.instructions().into_iter().filter(|instruction| instruction.is(Opcode::LLVMAlloca));
    for array in arrays.collect::<Vec<_>>() {
        let mut uses = Uses::default();
        if uses.collect(array).is_some()
            && let Some(size) = uses.element_size()
        {
            uses.rewrite(array, size, lanes.into());
        }
    }
}

/// Whether this is a `memset` to zero that is not volatile.
fn is_plain_clear(call: Value) -> bool {
    call.calls("llvm.memset") && [1, 3].iter().all(|&index| call.operand(index).as_int() == Some(0))
}

#[derive(Default)]
struct Uses {
    offsets: Vec<Value>,
    /// Calls that write zeros, with their lengths.
    clears: Vec<(Value, u64)>,
    /// The bytes that each load and store moves.
    sizes: Vec<u64>,
}

impl Uses {
    /// Gives none if `pointer` is used in any other way.
    fn collect(&mut self, pointer: Value) -> Option<()> {
        let layout = pointer.block().function().module().layout();
        for user in pointer.users() {
            match user.opcode() {
                Opcode::LLVMLoad => self.sizes.push(layout.size(user.ty())),
                Opcode::LLVMStore if user.operand(0) != pointer => {
                    self.sizes.push(layout.size(user.operand(0).ty()))
                }
                Opcode::LLVMGetElementPtr => {
                    self.offsets.push(user);
                    self.collect(user)?;
                }
                _ if is_plain_clear(user) => {
                    self.clears.push((user, user.operand(2).as_int()? as u64));
                }
                _ => return None,
            }
        }
        Some(())
    }

    fn element_size(&self) -> Option<u64> {
        let size = *self.sizes.first().filter(|size| size.is_power_of_two())?;
        let mut steps =
            self.offsets.iter().map(|&offset| address::terms(offset)).flat_map(|(constant, scaled)| {
                let steps = scaled
                    .into_iter()
                    .map(|(index, step)| step.wrapping_mul(index.as_int().unwrap_or(1) as u64));
                steps.chain([constant])
            });
        let whole = self.sizes.iter().all(|&other| other == size)
            && steps.all(|step| step % size == 0)
            && self.clears.iter().all(|(_, length)| length % size == 0 && length / size <= CLEAR_LIMIT);
        whole.then_some(size)
    }

    fn rewrite(self, old: Value, size: u64, lanes: u64) {
        let b = Builder::before(old);
        let length = b.module().layout().size(old.allocated_type()).div_ceil(size);
        let array = b.alloca(b.cx.bytes(size).array(lanes).array(length), old.alignment().max(64));
        array.mark(INTERLEAVED);
        old.replace_with(array);
        let element = b.cx.int(8 * size.min(8) as u32).vector(size.div_ceil(8) as u32);
        for (clear, length) in self.clears {
            b.move_before(clear);
            for offset in (0..length).step_by(size as usize) {
                b.store(element.zero(), b.offset(clear.operand(0), offset * lanes), 1);
            }
            clear.erase();
        }
        for offset in self.offsets {
            b.move_before(offset);
            offset.replace_with(
                b.offset_by(offset.operand(0), b.mul(address::bytes(&b, offset), b.cx.i64(lanes))),
            );
        }
    }
}
