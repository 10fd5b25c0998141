//! The three instructions around a division's Newton iteration. The first scales the operands away
//! from the ends of the range, the second undoes that in the last step, and the third handles the
//! special cases.

use std::array;

use super::lanes::{flagging, ternary, unpack};
use super::text::Text;
use super::value::{Float, scale, split};
use super::wave::VCC;
use super::{Action, compute};

pub fn bind<T: Float>(operation: &str, text: &mut Text<'_>) -> Option<Action> {
    match operation {
        "div_scale" => flagging(text, prescale::<T>),
        "div_fixup" => ternary(text, fix_up::<T>),
        "div_fmas" => {
            let (target, a, b, c) = (text.target::<T>()?, text.source()?, text.source()?, text.source()?);
            compute(move |wave| {
                let (a, b, c, scaled) = (a.row(wave), b.row(wave), c.row(wave), unpack(wave.mask(VCC)));
                target.write(
                    wave,
                    &mut array::from_fn(|lane| last_step(a[lane], b[lane], c[lane], scaled[lane])),
                );
            })
        }
        _ => None,
    }
}

/// The power of two by which operands are scaled.
fn step<T: Float>() -> i32 {
    2 * T::BITS as i32
}

/// Scales `value`, which is one of the other two. The flag says that their quotient has changed.
fn prescale<T: Float>(value: T, denominator: T, numerator: T) -> (T, bool) {
    let (wide_gap, digits) = if T::BITS == 64 { (768, 53) } else { (96, 23) };
    let (n, d) = (numerator.wide(), denominator.wide());
    if n == 0.0 || d == 0.0 {
        return (T::rounded(f64::NAN), false);
    }
    let tiny = |value: f64| value.abs() < T::MIN_NORMAL;
    let (up, down) = (step::<T>(), -step::<T>());
    let (numerator_by, denominator_by) = match (tiny(d.recip()), tiny(n / d)) {
        _ if split(n).1 - split(d).1 >= wide_gap => (0, up),
        _ if tiny(d) => (up, up),
        (true, true) => (0, down),
        (true, false) => (down, down),
        (false, true) => (up, 0),
        (false, false) if tiny(scale(n, -digits)) => (up, up),
        (false, false) => (0, 0),
    };
    let power = if value == denominator { denominator_by } else { numerator_by };
    (T::rounded(scale(value.wide(), power)), numerator_by != denominator_by)
}

fn last_step<T: Float>(error: T, reciprocal: T, quotient: T, scaled: bool) -> T {
    if !scaled {
        return error.fused(reciprocal, quotient);
    }
    // The power goes into the operands, so that a denormal result is rounded once.
    let power = if quotient.wide().abs() >= 2.0 { step::<T>() } else { -step::<T>() };
    let [error, reciprocal, quotient] = [error, reciprocal, quotient].map(T::wide);
    let moved = scale(quotient, power);
    T::rounded(if scale(moved, -power) == quotient {
        error.mul_add(scale(reciprocal, power), moved)
    } else {
        scale(error.mul_add(reciprocal, quotient), power)
    })
}

fn fix_up<T: Float>(quotient: T, denominator: T, numerator: T) -> T {
    let (n, d) = (numerator.wide(), denominator.wide());
    let exact = T::rounded(n / d);
    let ordinary = |value: f64| value.is_finite() && value != 0.0;
    if ordinary(exact.wide()) { T::rounded(quotient.wide().copysign(n / d)) } else { exact }
}
