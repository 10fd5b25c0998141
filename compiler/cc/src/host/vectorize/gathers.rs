//! Widens loads and stores whose lanes may point anywhere. "Gather" stands for scatters too in this file.
//!
//! x86 has gather instructions only from AVX2 on, scatters only with AVX-512, and both only for elements of 4
//! or 8 bytes. Any other access becomes a scalar access for each lane, either unrolled or in a loop.

use super::emitter::Emitter;
use super::memory::Access;
use crate::host::item::parameter;
use crate::llvm::{Opcode, Value};

impl Emitter<'_> {
    /// Emits the fastest code for any addresses.
    pub fn fastest_gather(&self, access: Access) -> Option<Value> {
        let (b, size) = (&self.b, self.size_of(access.ty));
        if access.ty.is_vector() && access.ty.components().is_power_of_two() && matches!(size, 4 | 8) {
            // A short vector is moved as one integer.
            let ty = b.cx.int(8 * size as u32);
            let value = access.value.map(|value| b.bitcast(value, self.wide_type(ty)));
            return Some(
                b.bitcast(self.fastest_gather(Access { ty, value, ..access })?, self.wide_type(access.ty)),
            );
        }
        // When a speculation fails, the lanes are mostly still a fixed distance apart. Scalar code then needs
        // no vector of indices, and beats AVX2's gather.
        let prefers_scalar = self.mask.is_none()
            && self.shapes.is_speculative(access.address)
            && !self.isa.has_mask_registers();
        let is_masked_store = self.mask.is_some() && access.value.is_some();
        if is_masked_store || (self.has_gather_instruction(access) && !prefers_scalar) {
            return self.smallest_gather(access);
        }
        let Some(mask) = self.mask else {
            return self.unrolled_access(access, |lane| self.scalar_of_lane(access.address, lane));
        };
        // Inactive lanes load from the argument block instead, which is at least as long as any type.
        let arguments = b.block().function().parameter(parameter::ARGUMENTS);
        let safe_address = b.cast_pointer(arguments, access.address.ty());
        let addresses = b.select(mask, self.vector(access.address), self.splat(safe_address));
        self.unrolled_access(access, |lane| b.extract_element(addresses, b.cx.i32(lane)))
    }

    /// Emits the smallest code for any addresses.
    pub fn smallest_gather(&self, access: Access) -> Option<Value> {
        if !self.has_gather_instruction(access) {
            return self.scalarize(access.old);
        }
        self.gather_instruction(access, self.vector(access.address))
    }

    /// Emits the fastest code for lanes that are `stride` bytes apart, from `first` on.
    pub fn strided_gather(&self, access: Access, first: Value, stride: i64) -> Option<Value> {
        if !self.has_gather_instruction(access) || i32::try_from(self.shapes.span(stride)).is_err() {
            return self.fastest_gather(access);
        }
        // An instruction takes twice as many offsets of 32 bits as it takes addresses. Freezing keeps LLVM from
        // moving the offsets into a vector of addresses that it computes before a loop.
        let offsets = self.linear_vector(self.b.cx.i32(0), stride);
        self.gather_instruction(access, self.b.offset_by(self.b.freeze(first), offsets))
    }

    fn gather_instruction(&self, access: Access, addresses: Value) -> Option<Value> {
        let (b, ty) = (&self.b, self.wide_type(access.ty));
        let overloads = [ty, addresses.ty()];
        if let Some(value) = access.value {
            b.intrinsic("llvm.masked.scatter", &overloads, &[value, addresses, self.active_mask()]);
            return None;
        }
        Some(b.intrinsic("llvm.masked.gather", &overloads, &[addresses, self.active_mask(), ty.poison()]))
    }

    fn has_gather_instruction(&self, Access { ty, value, .. }: Access) -> bool {
        let size = self.size_of(ty);
        !ty.is_vector()
            && if value.is_some() { self.isa.can_scatter(size) } else { self.isa.can_gather(size) }
    }

    /// One lane of an address. Scalar code extends the index and adds the base, so that only the narrow indices
    /// need a vector.
    fn scalar_of_lane(&self, old: Value, lane: u32) -> Value {
        if let Some(uniform) = self.uniform(old) {
            uniform
        } else if old.is(Opcode::LLVMGetElementPtr) || old.is(Opcode::LLVMSExt) || old.is(Opcode::LLVMZExt) {
            let operands = old.operands().into_iter().map(|operand| self.scalar_of_lane(operand, lane));
            self.b.insert_copy(old, operands)
        } else {
            self.b.extract_element(self.vector(old), self.b.cx.i32(lane))
        }
    }

    /// Emits one scalar access for each lane, active or not.
    pub fn unrolled_access(&self, access: Access, address_of: impl Fn(u32) -> Value) -> Option<Value> {
        let (b, components) = (&self.b, access.ty.components());
        if let Some(value) = access.value {
            for lane in 0..self.lanes {
                let address = address_of(lane);
                let lane_value = if access.ty.is_vector() {
                    b.swizzle(value, lane * components..(lane + 1) * components)
                } else {
                    b.extract_element(value, b.cx.i32(lane))
                };
                b.store(lane_value, address, 1);
            }
            return None;
        }
        let load = |lane| b.load(access.ty, address_of(lane), 1);
        if access.ty.is_vector() {
            return Some(b.concatenate((0..self.lanes).map(load).collect()));
        }
        let mut vector = self.wide_type(access.ty).poison();
        for lane in 0..self.lanes {
            vector = b.insert_element(vector, load(lane), b.cx.i32(lane));
        }
        Some(vector)
    }
}
