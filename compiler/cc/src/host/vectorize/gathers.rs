//! Widens loads and stores whose lanes may lie anywhere.

use super::emitter::Emitter;
use super::memory::Access;
use crate::host::item::parameter;
use crate::llvm::{Opcode, Value};

impl Emitter<'_> {
    /// The fastest way to any addresses.
    pub fn scattered(&self, access: Access) -> Option<Value> {
        let b = &self.b;
        // A wrong guess mostly leaves lanes a fixed way apart, and scalar code then needs no vector of indices.
        let is_regular =
            self.mask.is_none() && self.shapes.is_guessed(access.address) && !self.unit.has_masks();
        if self.has_instruction(access) && !is_regular || self.mask.is_some() && access.value.is_some() {
            return self.compact(access);
        }
        let Some(mask) = self.mask else {
            return self.unrolled(access, |lane| self.lane_of(access.address, lane));
        };
        // Lanes that are masked off read the argument block, which is as long as any type.
        let harmless =
            b.cast_pointer(b.block().function().parameter(parameter::ARGUMENTS), access.address.ty());
        let addresses = b.select(mask, self.vector(access.address), self.splat(harmless));
        self.unrolled(access, |lane| b.extract(addresses, b.cx.i32(lane)))
    }

    fn has_instruction(&self, Access { ty, value, .. }: Access) -> bool {
        !ty.is_vector()
            && if value.is_some() {
                self.unit.scatters(self.size(ty))
            } else {
                self.unit.gathers(self.size(ty))
            }
    }

    /// The shortest way to any addresses.
    pub fn compact(&self, access: Access) -> Option<Value> {
        if !self.has_instruction(access) {
            return self.lane_by_lane(access.old);
        }
        let (b, ty, addresses) = (&self.b, self.wide_type(access.ty), self.vector(access.address));
        let overloads = [ty, addresses.ty()];
        if let Some(value) = access.value {
            b.intrinsic("llvm.masked.scatter", &overloads, &[value, addresses, self.running()]);
            return None;
        }
        Some(b.intrinsic("llvm.masked.gather", &overloads, &[addresses, self.running(), ty.poison()]))
    }

    /// One lane of an address. Scalar code adds the base, so that the vector holds only narrow indices.
    fn lane_of(&self, old: Value, lane: u32) -> Value {
        if let Some(uniform) = self.uniform(old) {
            uniform
        } else if [Opcode::LLVMGetElementPtr, Opcode::LLVMSExt, Opcode::LLVMZExt].iter().any(|&op| old.is(op))
        {
            let operands: Vec<_> =
                old.operands().into_iter().map(|operand| self.lane_of(operand, lane)).collect();
            self.b.insert_copy(old, operands)
        } else {
            self.b.extract(self.vector(old), self.b.cx.i32(lane))
        }
    }

    /// One access for each lane.
    pub fn unrolled(&self, access: Access, address: impl Fn(u32) -> Value) -> Option<Value> {
        let (b, components) = (&self.b, access.ty.components());
        let addresses = (0..self.lanes).map(|lane| (lane, address(lane)));
        if let Some(value) = access.value {
            for (lane, address) in addresses {
                let own = if access.ty.is_vector() {
                    b.pick(value, lane * components..(lane + 1) * components)
                } else {
                    b.extract(value, b.cx.i32(lane))
                };
                b.store(own, address, 1);
            }
            return None;
        }
        if access.ty.is_vector() {
            return Some(b.concatenate(addresses.map(|(_, at)| b.load(access.ty, at, 1)).collect()));
        }
        let insert = |vector, (lane, at)| b.replace(vector, b.load(access.ty, at, 1), b.cx.i32(lane));
        Some(addresses.fold(self.wide_type(access.ty).poison(), insert))
    }
}
