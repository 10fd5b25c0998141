//! Widens loads and stores.

use super::compute::stored;
use super::control::Emitter;
use super::shapes::Shape;
use crate::llvm::{Compare, Opcode, Type, Value};
use crate::program::space;

/// The most elements between lanes for which one long access beats a gather.
const STEP_LIMIT: u32 = 4;

/// One load or store, in all lanes.
struct Access {
    old: Value,
    address: Value,
    /// What each lane moves.
    ty: Type,
    /// The lanes' values, if it is a store.
    value: Option<Value>,
}

impl Emitter<'_> {
    pub fn access(&self, old: Value) -> Option<Value> {
        let (_, address) = old.address()?;
        let written = old.is(Opcode::LLVMStore).then(|| old.operand(0));
        let ty = written.unwrap_or(old).ty();
        if old.is_atomic() || stored(ty) != ty {
            return self.lane_by_lane(old);
        }
        let access = Access { old, address, ty, value: written.map(|value| self.vector(value)) };
        match self.shapes.get(address) {
            Shape::Linear(stride) if self.mask.is_none() || self.step(ty, stride).is_some() => {
                self.linear(&access, stride)
            }
            Shape::Varying if address.ty().points_into(space::GLOBAL) => self.perhaps_in_a_row(&access),
            _ => self.scattered(&access),
        }
    }

    /// Lanes seldom straddle a wrap, so the way for those that do is short and not fast.
    fn linear(&self, access: &Access, stride: i64) -> Option<Value> {
        let (b, line) = (&self.b, self.line(access.address));
        let strided = || self.strided(access, line.first, stride);
        if line.exact == b.cx.bool(true) {
            return strided();
        }
        let exact = b.intrinsic("llvm.expect", &[line.exact.ty()], &[line.exact, b.cx.bool(true)]);
        b.choose(exact, strided, || self.compact(access))
    }

    /// Indices that were clamped or divided often turn out to be in a row, and asking is cheap.
    fn perhaps_in_a_row(&self, access: &Access) -> Option<Value> {
        let (b, size) = (&self.b, self.b.module().layout().size(access.ty));
        let addresses = b.freeze(self.vector(access.address));
        let first = b.extract(addresses, b.cx.i32(0));
        let row =
            b.offset_by(first, b.cx.int(64).constants((0..self.lanes.into()).map(|lane: u64| lane * size)));
        let astray = b.and(b.compare(Compare::LLVMIntNE, addresses, row), self.running());
        let strided = || self.strided(access, first, size as i64);
        b.choose(b.is_zero(self.bits(astray)), strided, || self.scattered(access))
    }

    /// How many elements lie between one lane's address and the next, if they are close together.
    fn step(&self, ty: Type, stride: i64) -> Option<u32> {
        let size = self.b.module().layout().size(ty.scalar()) as i64;
        let close = ty.components()..=ty.components().next_power_of_two().max(STEP_LIMIT);
        u32::try_from(stride / size).ok().filter(|step| stride % size == 0 && close.contains(step))
    }

    fn strided(&self, access: &Access, first: Value, stride: i64) -> Option<Value> {
        match self.step(access.ty, stride) {
            Some(step) => self.in_a_row(access, first, step),
            None => self.unrolled(access, |lane| self.b.offset(first, (i64::from(lane) * stride) as u64)),
        }
    }

    /// One vector access that spans all lanes, with the elements between them masked off.
    fn in_a_row(&self, access: &Access, first: Value, step: u32) -> Option<Value> {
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

    fn can_gather(&self, ty: Type) -> bool {
        self.gathers && !ty.is_vector() && matches!(self.b.module().layout().size(ty), 4 | 8)
    }

    /// The fastest way to any addresses.
    fn scattered(&self, access: &Access) -> Option<Value> {
        if self.mask.is_some() || self.can_gather(access.ty) {
            return self.compact(access);
        }
        let addresses = self.vector(access.address);
        self.unrolled(access, |lane| self.b.extract(addresses, self.b.cx.i32(lane)))
    }

    /// The shortest way to any addresses.
    fn compact(&self, access: &Access) -> Option<Value> {
        if !self.can_gather(access.ty) {
            return self.lane_by_lane(access.old);
        }
        let (b, ty) = (&self.b, self.wide_type(access.ty));
        let addresses = self.vector(access.address);
        let overloads = [ty, addresses.ty()];
        if let Some(value) = access.value {
            b.intrinsic("llvm.masked.scatter", &overloads, &[value, addresses, self.running()]);
            return None;
        }
        Some(b.intrinsic("llvm.masked.gather", &overloads, &[addresses, self.running(), ty.poison()]))
    }

    /// One access for each lane, when all are running.
    fn unrolled(&self, access: &Access, address: impl Fn(u32) -> Value) -> Option<Value> {
        let (b, components) = (&self.b, access.ty.components());
        let addresses = (0..self.lanes).map(|lane| (lane, address(lane)));
        if let Some(value) = access.value {
            for (lane, address) in addresses {
                b.store(b.pick(value, lane * components..(lane + 1) * components), address, 1);
            }
            return None;
        }
        if !access.ty.is_vector() {
            let insert = |vector, (lane, at)| b.replace(vector, b.load(access.ty, at, 1), b.cx.i32(lane));
            return Some(addresses.fold(self.wide_type(access.ty).poison(), insert));
        }
        let mut pieces: Vec<_> = addresses.map(|(_, at)| b.load(access.ty, at, 1)).collect();
        while pieces.len() > 1 {
            let length = 2 * pieces[0].ty().components();
            pieces = pieces.chunks(2).map(|pair| b.shuffle(pair[0], pair[1], 0..length)).collect();
        }
        pieces.pop()
    }
}
