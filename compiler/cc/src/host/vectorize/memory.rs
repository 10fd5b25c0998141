//! Widens loads and stores whose address is linear.
//!
//! A gather costs about as much as a scalar load for each lane. If the lanes are adjacent, or only a few
//! elements apart, one *block access* to all the memory that they span is much faster, with a shuffle to drop
//! the gaps. The address's `is_exact` flag chooses at run time between that and the general code in `gathers`.
//!
//! A block access must not fault on memory past the active lanes, and must not write between them, since that
//! memory may be another thread's. So under a mask it uses masked instructions where the CPU has fast ones.

use ochre_abi::LOCAL_MARGIN;

use super::compute::memory_type;
use super::cost;
use super::emitter::Emitter;
use super::linear::LinearForm;
use super::shapes::Shape;
use crate::llvm::{IntPredicate, Opcode, Type, Value};
use crate::program::space;

/// The most elements from one lane to the next for which a block access beats a gather.
const PITCH_LIMIT: u32 = 4;

/// One load or store, in all lanes.
#[derive(Clone, Copy)]
pub struct Access {
    pub old: Value,
    /// The old address.
    pub address: Value,
    /// The type that each lane loads or stores.
    pub ty: Type,
    /// The vector of the lanes' values, if it is a store.
    pub value: Option<Value>,
}

/// The memory that a block access spans.
#[derive(Clone, Copy)]
struct Span {
    /// The lowest address.
    start: Value,
    /// The elements from one lane to the next.
    pitch: u32,
}

impl Emitter<'_> {
    /// Emits a load or a store that is not uniform. Here and below, the result is the vector that was loaded.
    pub fn load_or_store(&self, old: Value) -> Option<Value> {
        let (b, address) = (&self.b, old.address()?);
        let stored = old.is(Opcode::LLVMStore).then(|| old.operand(0));
        let ty = stored.unwrap_or(old).ty();
        if old.is_atomic() || memory_type(ty) != ty {
            return self.scalarize(old);
        }
        let access = Access { old, address, ty, value: stored.map(|value| self.vector(value)) };
        if old.is_volatile_access() {
            return self.volatile_access(access);
        }
        let Shape::Linear(stride) = self.shapes.get(address) else { return self.fastest_gather(access) };
        let form = self.form_of_active_lanes(address, stride);
        let strided = || self.strided_access(access, form.first, stride);
        if form.is_exact == b.cx.bool(true) {
            strided()
        } else if cost::spans_matrix_rows(old, self.shapes) && self.shapes.is_speculative(address) {
            b.if_else_value(form.is_exact, strided, || self.fastest_gather(access))
        } else {
            // Lanes seldom straddle a wrap or an edge, so the code for those that do should be small rather than fast.
            let is_exact =
                b.intrinsic("llvm.expect", &[form.is_exact.ty()], &[form.is_exact, b.cx.bool(true)]);
            b.if_else_value(is_exact, strided, || self.smallest_gather(access))
        }
    }

    /// The linear form of an address. A speculation is tested for all lanes where its value is made. But a kernel that works on a
    /// tile in local memory clamps its indices in lanes that are inactive at the access, so there only the others are tested.
    fn form_of_active_lanes(&self, address: Value, stride: i64) -> LinearForm {
        let (b, form) = (&self.b, self.linear_form(address));
        let is_in_tile = address.ty().points_into(space::LOCAL) && self.shapes.is_speculative(address);
        let Some(mask) = self.mask.filter(|_| is_in_tile) else { return form };
        let (first, int) = (b.freeze(form.first), b.cx.int(64));
        let found = b.freeze(b.cast(Opcode::LLVMPtrToInt, self.vector(address), self.wide_type(int)));
        let expected = self.linear_vector(b.cast(Opcode::LLVMPtrToInt, first, int), stride);
        let differs = b.and(b.compare(IntPredicate::LLVMIntNE, found, expected), mask);
        LinearForm { first, is_exact: b.not(self.has_any(differs)) }
    }

    pub fn size_of(&self, ty: Type) -> u64 {
        self.b.module().layout().size(ty)
    }

    /// Emits an access whose lanes are known to be `stride` bytes apart, from `first` on.
    fn strided_access(&self, access: Access, first: Value, stride: i64) -> Option<Value> {
        let (b, components) = (&self.b, access.ty.components());
        let element_size = self.size_of(access.ty.scalar()) as i64;
        let block_pitches = components..=components.next_power_of_two().max(PITCH_LIMIT);
        let pitch = u32::try_from(stride.abs() / element_size)
            .ok()
            .filter(|pitch| stride % element_size == 0 && block_pitches.contains(pitch));
        match pitch {
            _ if stride == 0 && access.value.is_none() => Some(self.splat(b.load(access.ty, first, 1))),
            Some(pitch) if stride > 0 => self.block_access(access, Span { start: first, pitch }),
            _ if self.mask.is_some() => self.strided_gather(access, first, stride),
            // The lanes go down in memory, so the last one has the lowest address.
            Some(pitch) => {
                let start = b.offset(first, (stride * i64::from(self.lanes - 1)) as u64);
                let value = access.value.map(|value| self.reverse_lanes(value));
                let loaded = self.unmasked_block(Access { value, ..access }, Span { start, pitch })?;
                Some(self.reverse_lanes(loaded))
            }
            None => self.unrolled_access(access, |lane| b.offset(first, (i64::from(lane) * stride) as u64)),
        }
    }

    fn reverse_lanes(&self, vector: Value) -> Value {
        let components = vector.ty().components() / self.lanes;
        let indices = (0..self.lanes).rev().flat_map(|lane| lane * components..(lane + 1) * components);
        self.b.swizzle(vector, indices)
    }

    /// Chooses the fastest block access that obeys the mask on this CPU.
    fn block_access(&self, access: Access, span: Span) -> Option<Value> {
        let (b, is_store, element_size) = (&self.b, access.value.is_some(), self.size_of(access.ty.scalar()));
        let unmasked = || self.unmasked_block(access, span);
        let masked = || self.masked_block(access, span);
        let Some(mask) = self.mask else { return unmasked() };
        if self.isa.has_mask_registers() || (!is_store && self.isa.can_gather(element_size)) {
            masked()
        } else if self.may_touch_inactive_lanes(access, element_size * u64::from(span.pitch)) {
            // A store writes the inactive lanes' old contents back.
            let contents = self.unmasked_block(Access { value: None, ..access }, span)?;
            let Some(value) = access.value else { return Some(contents) };
            self.unmasked_block(Access { value: Some(self.blend(mask, value, contents)), ..access }, span)
        } else if self.isa.can_gather(element_size) && span.pitch == access.ty.components() {
            b.if_else_value(self.has_all(mask), unmasked, masked)
        } else {
            b.if_else_value(self.has_all(mask), unmasked, || self.smallest_gather(access))
        }
    }

    /// Whether the inactive lanes are sure to point at memory that exists and that only this thread uses.
    fn may_touch_inactive_lanes(&self, access: Access, stride: u64) -> bool {
        let base = access.address.base();
        if base.is(Opcode::LLVMAlloca) {
            // With the array's own stride, every lane is at the same offset in its own copy.
            return self.shapes.get(base) == self.shapes.get(access.address);
        }
        base.ty().points_into(space::LOCAL) && stride * u64::from(self.lanes) <= LOCAL_MARGIN as u64
    }

    /// Accesses every lane. It reads nothing past the last one, and writes nothing between them.
    fn unmasked_block(&self, access: Access, span: Span) -> Option<Value> {
        let (b, Span { start, pitch }) = (&self.b, span);
        let has_gaps = pitch != access.ty.components();
        match access.value {
            None if has_gaps => Some(self.load_with_gaps(access.ty, span)),
            None => Some(b.load(self.wide_type(access.ty), start, 1)),
            Some(value) if !has_gaps => {
                b.store(value, start, 1);
                None
            }
            Some(_) if self.isa.has_mask_registers() => self.masked_block(access, span),
            Some(_) => {
                let stride = u64::from(pitch) * self.size_of(access.ty.scalar());
                self.unrolled_access(access, |lane| b.offset(start, u64::from(lane) * stride))
            }
        }
    }

    /// Loads the span in whole registers, and shuffles the lanes' elements out of them. The last register
    /// overlaps the one before it, so that it ends where the last lane does.
    fn load_with_gaps(&self, ty: Type, Span { start, pitch }: Span) -> Value {
        let (b, components, element_size) = (&self.b, ty.components(), self.size_of(ty.scalar()));
        let length = (self.lanes - 1) * pitch + components;
        let per_register = ((self.isa.register_size / element_size) as u32).min(1 << length.ilog2());
        let (last_register, last_start) = ((length - 1) / per_register, length - per_register);
        let load_register = |register: u32| {
            let first_element = last_start.min(register * per_register);
            b.load(
                ty.scalar().vector(per_register),
                b.offset(start, u64::from(first_element) * element_size),
                1,
            )
        };
        let registers = b.concatenate((0..=last_register).map(load_register).collect());
        let overlap = last_register * per_register - last_start;
        let position =
            |element| if element < last_register * per_register { element } else { element + overlap };
        let elements = (0..self.lanes).flat_map(|lane| lane * pitch..lane * pitch + components);
        b.swizzle(registers, elements.map(position))
    }

    /// One masked access to the whole span, which leaves out the inactive lanes and the gaps.
    fn masked_block(&self, access: Access, Span { start, pitch }: Span) -> Option<Value> {
        let (b, components) = (&self.b, access.ty.components());
        let (elements, span_type) = (0..self.lanes * pitch, access.ty.scalar().vector(self.lanes * pitch));
        let is_in_lane = |element: u32| element % pitch < components;
        let without_gaps = b.cx.int(1).constants(elements.clone().map(|element| is_in_lane(element).into()));
        let mask = b.and(self.replicate(self.active_mask(), pitch), without_gaps);
        let overloads = [span_type, start.ty()];
        if let Some(value) = access.value {
            // A gap takes any component of its lane, since it is not stored.
            let source = |element| element / pitch * components + element % pitch % components;
            let spaced = b.swizzle(value, elements.map(source));
            b.intrinsic("llvm.masked.store", &overloads, &[spaced, start, mask]);
            return None;
        }
        let spaced = b.intrinsic("llvm.masked.load", &overloads, &[start, mask, span_type.poison()]);
        Some(b.swizzle(spaced, elements.filter(|&element| is_in_lane(element))))
    }
}
