//! Builds the action of a vector instruction from a function that computes one lane.

use std::array;

use super::text::Text;
use super::value::Value;
use super::wave::{LANES, PerLane};
use super::{Action, compute};

pub trait ThreadSafe: Send + Sync + 'static {}

impl<T: Send + Sync + 'static> ThreadSafe for T {}

pub fn unary<A: Value, R: Value>(
    text: &mut Text<'_>,
    operation: impl Fn(A) -> R + ThreadSafe,
) -> Option<Action> {
    let (target, a) = (text.target()?, text.source()?);
    compute(move |wave| target.write(wave, &mut a.row(wave).map(&operation)))
}

pub fn binary<A: Value, B: Value, R: Value>(
    text: &mut Text<'_>,
    operation: impl Fn(A, B) -> R + ThreadSafe,
) -> Option<Action> {
    let (target, a, b) = (text.target()?, text.source()?, text.source()?);
    compute(move |wave| {
        let (a, b) = (a.row(wave), b.row(wave));
        target.write(wave, &mut array::from_fn(|lane| operation(a[lane], b[lane])));
    })
}

pub fn ternary<A: Value, B: Value, C: Value, R: Value>(
    text: &mut Text<'_>,
    operation: impl Fn(A, B, C) -> R + ThreadSafe,
) -> Option<Action> {
    let (target, a, b, c) = (text.target()?, text.source()?, text.source()?, text.source()?);
    compute(move |wave| {
        let (a, b, c) = (a.row(wave), b.row(wave), c.row(wave));
        target.write(wave, &mut array::from_fn(|lane| operation(a[lane], b[lane], c[lane])));
    })
}

/// An instruction of three sources that also sets a bit in a lane mask.
pub fn flagging<A: Value, C: Value>(
    text: &mut Text<'_>,
    operation: impl Fn(A, A, C) -> (C, bool) + ThreadSafe,
) -> Option<Action> {
    let (target, flags) = (text.target()?, text.scalar_register()?);
    let (a, b, c) = (text.source()?, text.source()?, text.source()?);
    compute(move |wave| {
        let (a, b, mut c) = (a.row(wave), b.row(wave), c.row(wave));
        let mut set = [false; LANES];
        for lane in 0..LANES {
            (c[lane], set[lane]) = operation(a[lane], b[lane], c[lane]);
        }
        target.write(wave, &mut c);
        wave.set_mask(flags, set);
    })
}

pub fn unpack(mask: u32) -> PerLane<bool> {
    array::from_fn(|lane| mask & 1 << lane != 0)
}
