//! Interleaves the lanes' copies of a private array.
//!
//! Each lane needs its own copy. If the copies lay one after another, even an access at a uniform index would
//! be a gather. So an array that is only accessed in whole elements of one size is laid out as
//! `[length x [lanes x element]]`, and every offset into it is multiplied by the number of lanes. One element of
//! all lanes is then one vector in memory. Any other array keeps its layout.

use crate::llvm::{Builder, Opcode, Value};
use crate::program::address;

/// The metadata on an array that has been interleaved.
const INTERLEAVED: &str = "ochre.interleaved";

/// The most elements of a `memset` that is unrolled so that its array can be interleaved.
const CLEAR_LIMIT: u64 = 64;

/// How the lanes' copies of a private array lie in memory.
pub struct Layout {
    /// The bytes from one lane's first element to the next lane's.
    pub lane_stride: u64,
    /// The bytes of all copies together.
    pub total_size: u64,
}

pub fn layout(array: Value, lanes: u32) -> Layout {
    let (layout, ty) = (array.block().function().module().layout(), array.allocated_type());
    if array.has_metadata(INTERLEAVED) {
        return Layout { lane_stride: layout.size(ty.element().element()), total_size: layout.size(ty) };
    }
    let lane_stride = layout.size(ty).next_multiple_of(array.alignment().into());
    Layout { lane_stride, total_size: lane_stride * u64::from(lanes) }
}

/// Interleaves each array of `function` that allows it.
pub fn interleave(function: Value, lanes: u32) {
    for array in
        function.instructions().into_iter().filter(|value| value.is(Opcode::LLVMAlloca)).collect::<Vec<_>>()
    {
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
    call.calls("llvm.memset") && call.operand(1).as_int() == Some(0) && call.operand(3).as_int() == Some(0)
}

/// All uses of one array.
#[derive(Default)]
struct Uses {
    /// The `getelementptr` instructions.
    geps: Vec<Value>,
    /// The calls that write zeros, with their lengths in bytes.
    clears: Vec<(Value, u64)>,
    /// The bytes that each load and store accesses.
    access_sizes: Vec<u64>,
}

impl Uses {
    /// Adds the uses of `pointer`. Gives none if one is of any other kind.
    fn collect(&mut self, pointer: Value) -> Option<()> {
        let layout = pointer.block().function().module().layout();
        for user in pointer.users() {
            match user.opcode() {
                Opcode::LLVMLoad => self.access_sizes.push(layout.size(user.ty())),
                Opcode::LLVMStore if user.operand(0) != pointer => {
                    self.access_sizes.push(layout.size(user.operand(0).ty()))
                }
                Opcode::LLVMGetElementPtr => {
                    self.geps.push(user);
                    self.collect(user)?;
                }
                _ if is_plain_clear(user) => self.clears.push((user, user.operand(2).as_int()? as u64)),
                _ => return None,
            }
        }
        Some(())
    }

    /// The size of every access, if they all have one size and every offset is a multiple of it.
    fn element_size(&self) -> Option<u64> {
        let size = *self.access_sizes.first().filter(|size| size.is_power_of_two())?;
        let is_whole_elements = |&gep: &Value| {
            let address::Terms { constant, scaled } = address::terms(gep);
            let known_factor =
                |&(index, scale): &(Value, u64)| scale.wrapping_mul(index.as_int().unwrap_or(1) as u64);
            scaled.iter().map(known_factor).chain([constant]).all(|bytes| bytes % size == 0)
        };
        let is_regular = self.access_sizes.iter().all(|&other| other == size)
            && self.geps.iter().all(is_whole_elements)
            && self.clears.iter().all(|(_, length)| length % size == 0 && length / size <= CLEAR_LIMIT);
        is_regular.then_some(size)
    }

    /// Replaces the array `old`, whose elements have `size` bytes, with an interleaved one.
    fn rewrite(self, old: Value, size: u64, lanes: u64) {
        let b = Builder::before(old);
        let length = b.module().layout().size(old.allocated_type()).div_ceil(size);
        let array = b.alloca(b.cx.bytes(size).array(lanes).array(length), old.alignment().max(64));
        array.add_metadata_flag(INTERLEAVED);
        old.replace_with(array);
        let element = b.cx.int(8 * size.min(8) as u32).vector(size.div_ceil(8) as u32);
        for (clear, length) in self.clears {
            b.move_before(clear);
            for offset in (0..length).step_by(size as usize) {
                b.store(element.zero(), b.offset(clear.operand(0), offset * lanes), 1);
            }
            clear.erase();
        }
        for gep in self.geps {
            b.move_before(gep);
            let offset = b.mul(address::emit_byte_offset(&b, gep), b.cx.i64(lanes));
            gep.replace_with(b.offset_by(gep.operand(0), offset));
        }
    }
}
