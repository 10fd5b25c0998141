//! Widens loads and stores.

use super::compute::stored;
use super::control::Emitter;
use super::shapes::Shape;
use crate::llvm::{Opcode, Type, Value};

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
        let Some(step) = self.step(&access) else { return self.scattered(&access) };
        let line = self.line(address);
        if line.exact == self.b.cx.bool(true) {
            return self.in_a_row(&access, line.first, step);
        }
        let likely = self.b.intrinsic("llvm.expect", &[line.exact.ty()], &[line.exact, self.b.cx.bool(true)]);
        self.b.choose(likely, || self.in_a_row(&access, line.first, step), || self.scattered(&access))
    }

    /// How many elements lie between one lane's address and the next, if they are close together.
    fn step(&self, access: &Access) -> Option<u32> {
        let Shape::Linear(stride) = self.shapes.get(access.address) else { return None };
        let size = self.b.module().layout().size(access.ty.scalar()) as i64;
        let (step, components) = (u32::try_from(stride / size).ok()?, access.ty.components());
        (stride % size == 0 && (components..=components.next_power_of_two().max(STEP_LIMIT)).contains(&step))
            .then_some(step)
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

    fn scattered(&self, access: &Access) -> Option<Value> {
        let (b, ty) = (&self.b, self.wide_type(access.ty));
        // x86 gathers only words and double words.
        if access.ty.is_vector() || !matches!(b.module().layout().size(access.ty), 4 | 8) {
            return if self.mask.is_some() { self.lane_by_lane(access.old) } else { self.unrolled(access) };
        }
        let addresses = self.vector(access.address);
        let overloads = [ty, addresses.ty()];
        if let Some(value) = access.value {
            b.intrinsic("llvm.masked.scatter", &overloads, &[value, addresses, self.running()]);
            return None;
        }
        Some(b.intrinsic("llvm.masked.gather", &overloads, &[addresses, self.running(), ty.poison()]))
    }

    /// One access for each lane, when all are running.
    fn unrolled(&self, access: &Access) -> Option<Value> {
        let (b, components) = (&self.b, access.ty.components());
        let addresses = self.vector(access.address);
        let addresses = (0..self.lanes).map(|lane| (lane, b.extract(addresses, b.cx.i32(lane))));
        if let Some(value) = access.value {
            for (lane, address) in addresses {
                b.store(b.pick(value, lane * components..(lane + 1) * components), address, 1);
            }
            return None;
        }
        let mut pieces: Vec<_> =
            addresses.map(|(_, at)| b.load(access.ty.scalar().vector(components), at, 1)).collect();
        while pieces.len() > 1 {
            let length = 2 * pieces[0].ty().components();
            pieces = pieces.chunks(2).map(|pair| b.shuffle(pair[0], pair[1], 0..length)).collect();
        }
        pieces.pop()
    }
}
