//! Vector instructions on floating-point numbers. Those that hardware approximates are correctly
//! rounded here.

use std::f64::consts::TAU;

use half::f16;

use super::lanes::{ThreadSafe, binary, ternary, unary};
use super::text::Text;
use super::value::{Float, Value, scale, split};
use super::{Action, division};

pub fn bind(name: &str, text: &mut Text<'_>) -> Option<Action> {
    let name = name.strip_prefix("v_")?;
    if let Some(types) = name.strip_prefix("cvt_") {
        return conversion(types, text);
    }
    match name.rsplit_once('_')? {
        (operation, "f16") => typed::<f16, i16>(operation, text),
        (operation, "f32") => typed::<f32, i32>(operation, text),
        (operation, "f64") => typed::<f64, i32>(operation, text),
        _ => None,
    }
}

/// `Power` is the type of an exponent operand.
fn typed<T: Float, Power: Value + Into<i32>>(operation: &str, t: &mut Text<'_>) -> Option<Action> {
    match operation {
        "add" => of_two::<T>(t, |a, b| a + b),
        "sub" => of_two::<T>(t, |a, b| a - b),
        "subrev" => of_two::<T>(t, |a, b| b - a),
        "mul" => of_two::<T>(t, |a, b| a * b),
        "min" => of_two::<T>(t, min),
        "max" => of_two::<T>(t, max),
        "min3" => of_three::<T>(t, |a, b, c| min(min(a, b), c)),
        "max3" => of_three::<T>(t, |a, b, c| max(max(a, b), c)),
        "minmax" => of_three::<T>(t, |a, b, c| max(min(a, b), c)),
        "maxmin" => of_three::<T>(t, |a, b, c| min(max(a, b), c)),
        "med3" => of_three::<T>(t, median),
        "fma" | "fmaak" | "fmamk" => ternary(t, T::fused),
        "fmac" => ternary(t.accumulate()?, T::fused),
        "mad" | "madak" | "madmk" => ternary(t, unfused::<T>),
        "mac" => ternary(t.accumulate()?, unfused::<T>),
        "floor" => of_one::<T>(t, f64::floor),
        "ceil" => of_one::<T>(t, f64::ceil),
        "trunc" => of_one::<T>(t, f64::trunc),
        "rndne" => of_one::<T>(t, f64::round_ties_even),
        "fract" => unary(t, |a: T| {
            let (fraction, one) = (T::rounded(a.wide() - a.wide().floor()), T::rounded(1.0));
            if fraction == one { T::from_raw(one.raw() - 1) } else { fraction }
        }),
        "ldexp" => binary(t, |a: T, power: Power| T::rounded(scale(a.wide(), power.into()))),
        "frexp_mant" => of_one::<T>(t, |a| split(a).0),
        "frexp_exp_i32" | "frexp_exp_i16" => unary(t, |a: T| Power::from_raw(split(a.wide()).1 as u64)),
        "rcp" | "rcp_iflag" => approximate::<T>(t, f64::recip),
        "rsq" => approximate::<T>(t, |a| a.sqrt().recip()),
        "sqrt" => approximate::<T>(t, f64::sqrt),
        "exp" => approximate::<T>(t, f64::exp2),
        "log" => approximate::<T>(t, f64::log2),
        "sin" => of_one::<T>(t, |turns| (turns.fract() * TAU).sin()),
        "cos" => of_one::<T>(t, |turns| (turns.fract() * TAU).cos()),
        _ => division::bind::<T>(operation, t),
    }
}

fn of_one<T: Float>(text: &mut Text<'_>, operation: fn(f64) -> f64) -> Option<Action> {
    unary(text, move |a: T| T::rounded(operation(a.wide())))
}

fn of_two<T: Float>(text: &mut Text<'_>, operation: impl Fn(f64, f64) -> f64 + ThreadSafe) -> Option<Action> {
    binary(text, move |a: T, b: T| T::rounded(operation(a.wide(), b.wide())))
}

fn of_three<T: Float>(text: &mut Text<'_>, operation: fn(f64, f64, f64) -> f64) -> Option<Action> {
    ternary(text, move |a: T, b: T, c: T| T::rounded(operation(a.wide(), b.wide(), c.wide())))
}

/// gfx9's multiply-add, which rounds the product and flushes single-precision denormals in every mode.
fn unfused<T: Float>(a: T, b: T, c: T) -> T {
    let [a, b, c] = [a, b, c].map(|value| value.flushed().wide());
    T::rounded(T::rounded(a * b).flushed().wide() + c).flushed()
}

/// These flush single-precision denormals in every mode.
fn approximate<T: Float>(text: &mut Text<'_>, operation: fn(f64) -> f64) -> Option<Action> {
    unary(text, move |a: T| T::rounded(operation(a.flushed().wide())).flushed())
}

/// Prefers a number to a NaN, and -0 to +0.
pub fn min(a: f64, b: f64) -> f64 {
    if a == b && a.is_sign_negative() || a < b || b.is_nan() { a } else { b }
}

pub fn max(a: f64, b: f64) -> f64 {
    -min(-a, -b)
}

fn median(a: f64, b: f64, c: f64) -> f64 {
    if [a, b, c].iter().any(|value| value.is_nan()) {
        min(min(a, b), c)
    } else {
        max(min(a, b), min(max(a, b), c))
    }
}

/// The bits of the half that is next to `a`, towards zero.
fn truncated_half(a: f32) -> u32 {
    let nearest = f16::rounded(a.into());
    u32::from(nearest.to_bits()) - u32::from(nearest.wide().abs() > f64::from(a).abs())
}

/// Conversions to integers saturate and turn a NaN into 0, as Rust's do.
fn conversion(types: &str, t: &mut Text<'_>) -> Option<Action> {
    match types {
        "f16_f32" => unary(t, |a: f32| f16::rounded(a.into())),
        "f16_i16" => unary(t, |a: i16| f16::rounded(a.into())),
        "f16_u16" => unary(t, |a: u16| f16::rounded(a.into())),
        "pkrtz_f16_f32" | "pk_rtz_f16_f32" => {
            binary(t, |low: f32, high: f32| truncated_half(low) | truncated_half(high) << 16)
        }
        "f32_f16" => unary(t, f16::to_f32_const),
        "f32_f64" => unary(t, |a: f64| a as f32),
        "f32_i32" => unary(t, |a: i32| a as f32),
        "f32_u32" => unary(t, |a: u32| a as f32),
        "f64_f32" => unary::<f32, _>(t, f64::from),
        "f64_i32" => unary::<i32, _>(t, f64::from),
        "f64_u32" => unary::<u32, _>(t, f64::from),
        "i16_f16" => unary(t, |a: f16| a.wide() as i16),
        "u16_f16" => unary(t, |a: f16| a.wide() as u16),
        "i32_f32" => unary(t, |a: f32| a as i32),
        "u32_f32" => unary(t, |a: f32| a as u32),
        "i32_f64" => unary(t, |a: f64| a as i32),
        "u32_f64" => unary(t, |a: f64| a as u32),
        "flr_i32_f32" => unary(t, |a: f32| a.floor() as i32),
        "rpi_i32_f32" => unary(t, |a: f32| (a + 0.5).floor() as i32),
        _ => {
            let byte: u32 = types.strip_prefix("f32_ubyte")?.parse().ok()?;
            unary(t, move |a: u32| f32::from((a >> (8 * byte)) as u8))
        }
    }
}
