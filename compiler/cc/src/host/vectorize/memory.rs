//! Widens loads and stores whose lanes lie in a row, or nearly so.

use ochre_abi::LOCAL_MARGIN;

use super::compute::stored;
use super::emitter::Emitter;
use super::shapes::Shape;
use crate::llvm::{Opcode, Type, Value};
use crate::program::space;

/// The most elements between lanes for which one long access beats a gather.
const STEP_LIMIT: u32 = 4;

/// One load or store, in all lanes.
#[derive(Clone, Copy)]
pub struct Access {
    pub old: Value,
    pub address: Value,
    /// What each lane moves.
    pub ty: Type,
    /// The lanes' values, if it is a store.
    pub value: Option<Value>,
}

/// Where the lanes of an [`Access`] lie.
#[derive(Clone, Copy)]
struct Row {
    first: Value,
    /// The elements from one lane to the next.
    step: u32,
}

impl Emitter<'_> {
    pub fn access(&self, old: Value) -> Option<Value> {
        let (_, address) = old.address()?;
        let written = old.is(Opcode::LLVMStore).then(|| old.operand(0));
        let ty = written.unwrap_or(old).ty();
        if old.is_atomic() || stored(ty) != ty {
            return self.lane_by_lane(old);
        }
        let (b, access) =
            (&self.b, Access { old, address, ty, value: written.map(|value| self.vector(value)) });
        if old.is_volatile_access() {
            return self.volatile_access(access);
        }
        let Shape::Linear(stride) = self.shapes.get(address) else { return self.scattered(access) };
        let line = self.line(address);
        let strided = || self.strided(access, line.first, stride);
        if line.exact == b.cx.bool(true) {
            strided()
        } else if self.shapes.is_guessed(address) {
            b.choose(line.exact, strided, || self.scattered(access))
        } else {
            // Lanes seldom straddle a wrap, so the way for those that do is short and not fast.
            let exact = b.intrinsic("llvm.expect", &[line.exact.ty()], &[line.exact, b.cx.bool(true)]);
            b.choose(exact, strided, || self.compact(access))
        }
    }

    pub fn size(&self, ty: Type) -> u64 {
        self.b.module().layout().size(ty)
    }

    fn strided(&self, access: Access, first: Value, stride: i64) -> Option<Value> {
        let (b, components, size) = (&self.b, access.ty.components(), self.size(access.ty.scalar()) as i64);
        let close = components..=components.next_power_of_two().max(STEP_LIMIT);
        let step =
            u32::try_from(stride.abs() / size).ok().filter(|step| stride % size == 0 && close.contains(step));
        match step {
            _ if stride == 0 && access.value.is_none() => Some(self.splat(b.load(access.ty, first, 1))),
            Some(step) if stride > 0 => self.in_a_row(access, Row { first, step }),
            _ if self.mask.is_some() => self.scattered(access),
            Some(step) => {
                let row = Row { first: b.offset(first, (stride * i64::from(self.lanes - 1)) as u64), step };
                let value = access.value.map(|value| self.reversed(value));
                self.whole_row(Access { value, ..access }, row).map(|loaded| self.reversed(loaded))
            }
            None => self.unrolled(access, |lane| b.offset(first, (i64::from(lane) * stride) as u64)),
        }
    }

    fn reversed(&self, vector: Value) -> Value {
        let components = vector.ty().components() / self.lanes;
        self.b.pick(vector, (0..self.lanes).rev().flat_map(|lane| lane * components..(lane + 1) * components))
    }

    fn in_a_row(&self, access: Access, row: Row) -> Option<Value> {
        let (b, is_store, element) = (&self.b, access.value.is_some(), self.size(access.ty.scalar()));
        let whole = || self.whole_row(access, row);
        let masked = || self.masked_row(access, row);
        let Some(mask) = self.mask else { return whole() };
        if self.unit.has_masks() || !is_store && self.unit.gathers(element) {
            masked()
        } else if self.owns_row(access, element * u64::from(row.step)) {
            let before = self.whole_row(Access { value: None, ..access }, row)?;
            let Some(value) = access.value else { return Some(before) };
            self.whole_row(Access { value: Some(self.blend(mask, value, before)), ..access }, row)
        } else if self.unit.gathers(element) && row.step == access.ty.components() {
            b.choose(self.has_all(mask), whole, masked)
        } else {
            b.choose(self.has_all(mask), whole, || self.compact(access))
        }
    }

    /// Whether the lanes that are masked off point at memory that only this thread uses.
    fn owns_row(&self, access: Access, stride: u64) -> bool {
        let base = access.address.base();
        if base.is(Opcode::LLVMAlloca) {
            // Every lane is at the same place in its own copy.
            return self.shapes.get(base) == self.shapes.get(access.address);
        }
        base.ty().points_into(space::LOCAL) && stride * u64::from(self.lanes) <= LOCAL_MARGIN as u64
    }

    /// Moves every lane. It reads nothing past the last one, and writes nothing between them.
    fn whole_row(&self, access: Access, row @ Row { first, step }: Row) -> Option<Value> {
        let (b, components, element) = (&self.b, access.ty.components(), access.ty.scalar());
        let at = |index: u32| b.offset(first, u64::from(index) * self.size(element));
        match access.value {
            Some(value) if step == components => return (b.store(value, first, 1), None).1,
            None if step == components => return Some(b.load(self.wide_type(access.ty), first, 1)),
            Some(_) if self.unit.has_masks() => return self.masked_row(access, row),
            Some(_) => return self.unrolled(access, |lane| at(lane * step)),
            None => {}
        }
        // Whole registers, of which the last overlaps the one before it.
        let length = (self.lanes - 1) * step + components;
        let piece = ((self.unit.register / self.size(element)) as u32).min(1 << length.ilog2());
        let (last, last_start) = ((length - 1) / piece, length - piece);
        let load = |index: u32| b.load(element.vector(piece), at(last_start.min(index * piece)), 1);
        let wanted = (0..self.lanes).flat_map(|lane| lane * step..lane * step + components);
        let place = |index| if index < last * piece { index } else { index + last * piece - last_start };
        Some(b.pick(b.concatenate((0..=last).map(load).collect()), wanted.map(place)))
    }

    /// One vector access that spans all lanes, with the elements between them masked off.
    fn masked_row(&self, access: Access, Row { first, step }: Row) -> Option<Value> {
        let (b, components) = (&self.b, access.ty.components());
        let (all, span) = (0..self.lanes * step, access.ty.scalar().vector(self.lanes * step));
        let wanted = b.cx.int(1).constants(all.clone().map(|at| (at % step < components).into()));
        let mask = b.and(self.spread(self.running(), step), wanted);
        let overloads = [span, first.ty()];
        if let Some(value) = access.value {
            let spaced = b.pick(value, all.map(|at| at / step * components + at % step % components));
            b.intrinsic("llvm.masked.store", &overloads, &[spaced, first, mask]);
            return None;
        }
        let spaced = b.intrinsic("llvm.masked.load", &overloads, &[first, mask, span.poison()]);
        Some(b.pick(spaced, all.filter(|at| at % step < components)))
    }
}
