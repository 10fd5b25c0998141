//! The types in which instructions compute.

use half::f16;

pub trait Value: Copy + PartialOrd + Send + Sync + 'static {
    const BITS: u32 = 8 * size_of::<Self>() as u32;
    const SIGNED: bool = false;
    const FLOAT: bool = false;

    /// Takes the low bits.
    fn from_raw(raw: u64) -> Self;

    /// The bits, extended with zeros.
    fn raw(self) -> u64;

    /// The bits of an inline floating-point constant, in an operand of this type.
    fn constant(value: f64) -> u64 {
        if Self::BITS == 64 { value.to_bits() } else { (value as f32).to_bits().into() }
    }

    /// Replaces a single-precision denormal by zero.
    fn flushed(self) -> Self {
        self
    }

    /// Applies a floating-point result's output modifiers.
    fn scaled(self, _factor: f64, _clamp: bool) -> Self {
        self
    }
}

macro_rules! integers {
    ($($type:ty as $unsigned:ty),*) => {$(
        impl Value for $type {
            const SIGNED: bool = <$type>::MIN != 0;

            fn from_raw(raw: u64) -> Self {
                raw as Self
            }

            fn raw(self) -> u64 {
                (self as $unsigned).into()
            }
        }
    )*};
}

integers!(u16 as u16, i16 as u16, u32 as u32, i32 as u32, u64 as u64, i64 as u64);

/// Narrow types compute as `f64`, which is wide enough that rounding twice changes no sum or product.
pub trait Float: Value {
    const MIN_NORMAL: f64;

    fn wide(self) -> f64;

    fn rounded(value: f64) -> Self;

    fn fused(self, factor: Self, addend: Self) -> Self;
}

macro_rules! floats {
    ($($type:ty { bits: $bits:ty, min: $min:expr, wide: $wide:expr, rounded: $rounded:expr, fused: $fused:expr })*) => {$(
        impl Value for $type {
            const FLOAT: bool = true;

            fn from_raw(raw: u64) -> Self {
                Self::from_bits(raw as $bits)
            }

            fn raw(self) -> u64 {
                self.to_bits().into()
            }

            fn constant(value: f64) -> u64 {
                Self::rounded(value).raw()
            }

            fn flushed(self) -> Self {
                let raw = self.raw();
                if size_of::<Self>() == 4 && raw & 0x7f80_0000 == 0 { Self::from_raw(raw & 1 << 31) } else { self }
            }

            fn scaled(self, factor: f64, clamp: bool) -> Self {
                let value = self.wide() * factor;
                Self::rounded(if !clamp { value } else if value > 0.0 { value.min(1.0) } else { 0.0 })
            }
        }

        impl Float for $type {
            const MIN_NORMAL: f64 = $min;

            fn wide(self) -> f64 {
                $wide(self)
            }

            fn rounded(value: f64) -> Self {
                $rounded(value)
            }

            fn fused(self, factor: Self, addend: Self) -> Self {
                $fused(self, factor, addend)
            }
        }
    )*};
}

floats! {
    f16 {
        bits: u16,
        min: f16::MIN_POSITIVE.to_f64_const(),
        wide: f16::to_f64_const,
        rounded: round_to_half,
        fused: |a: f16, b: f16, c: f16| round_to_half(a.wide().mul_add(b.wide(), c.wide()))
    }
    f32 { bits: u32, min: f32::MIN_POSITIVE as f64, wide: f64::from, rounded: |x| x as f32, fused: f32::mul_add }
    f64 { bits: u64, min: f64::MIN_POSITIVE, wide: f64::from, rounded: f64::from, fused: f64::mul_add }
}

/// The `half` crate ignores the low 32 bits of a double, so they are first folded into a sticky bit above them.
fn round_to_half(value: f64) -> f16 {
    let bits = value.to_bits();
    f16::from_f64_const(f64::from_bits(bits | u64::from(bits as u32 != 0) << 32))
}

/// Splits a number into a fraction in [0.5, 1) and a power of two. Zeros and non-numbers keep
/// their value, with the power 0.
pub fn split(value: f64) -> (f64, i32) {
    if value.is_subnormal() {
        let (fraction, power) = split(scale(value, 64));
        (fraction, power - 64)
    } else if value.is_normal() {
        let bits = value.to_bits();
        (f64::from_bits(bits & !(0x7ff << 52) | 1022 << 52), (bits >> 52 & 0x7ff) as i32 - 1022)
    } else {
        (value, 0)
    }
}

/// Multiplies by a power of two, and rounds once.
pub fn scale(value: f64, power: i32) -> f64 {
    unsafe extern "C" {
        safe fn ldexp(value: f64, power: i32) -> f64;
    }
    ldexp(value, power)
}
