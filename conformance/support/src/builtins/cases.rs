//! The maths functions, with the errors that OpenCL allows them and their true values.

use std::f64::consts::PI;

// Rust has none of these, or less exact ones.
unsafe extern "C" {
    safe fn acosh(x: f64) -> f64;
    safe fn asinh(x: f64) -> f64;
    safe fn atanh(x: f64) -> f64;
    safe fn erf(x: f64) -> f64;
    safe fn erfc(x: f64) -> f64;
    safe fn frexp(x: f64, exponent: &mut i32) -> f64;
    safe fn ldexp(x: f64, exponent: i32) -> f64;
    safe fn lgamma_r(x: f64, sign: &mut i32) -> f64;
    safe fn remainder(x: f64, y: f64) -> f64;
    safe fn tgamma(x: f64) -> f64;
}

#[derive(Clone, Copy)]
pub struct Case {
    /// An expression in `x` and `y`, which are of type `T`, and `n`, which is `y` as an `int`.
    pub call: &'static str,
    /// The error that is allowed, in ulps.
    pub limit: f64,
    pub exact: fn(f64, f64) -> f64,
    /// An ulp counts as at least this much, where the error is absolute.
    pub least_ulp: f64,
    /// The sizes of `x` for which the limit holds. With none, it holds for all inputs, and zeros keep their signs.
    pub domain: Option<(f32, f32)>,
}

pub const fn case(call: &'static str, limit: f64, exact: fn(f64, f64) -> f64) -> Case {
    Case { call, limit, exact, least_ulp: 0.0, domain: None }
}

impl Case {
    const fn absolute(self, least_ulp: f64) -> Self {
        Self { least_ulp, ..self }
    }

    const fn within(self, low: f32, high: f32) -> Self {
        Self { domain: Some((low, high)), ..self }
    }
}

/// The ulp of a float from 1 to 2.
const ULP: f64 = f32::EPSILON as f64;

pub const IN_BOTH_PRECISIONS: &[Case] = &[
    case("acos(x)", 4.0, |x, _| x.acos()),
    case("acosh(x)", 4.0, |x, _| acosh(x)),
    case("acospi(x)", 5.0, |x, _| x.acos() / PI),
    case("asin(x)", 4.0, |x, _| x.asin()),
    case("asinh(x)", 4.0, |x, _| asinh(x)),
    case("asinpi(x)", 5.0, |x, _| x.asin() / PI),
    case("atan(x)", 5.0, |x, _| x.atan()),
    case("atan2(x, y)", 6.0, f64::atan2),
    case("atan2pi(x, y)", 6.0, |x, y| x.atan2(y) / PI),
    case("atanh(x)", 5.0, |x, _| atanh(x)),
    case("atanpi(x)", 5.0, |x, _| x.atan() / PI),
    case("cbrt(x)", 2.0, |x, _| cube_root(x)),
    case("cos(x)", 4.0, |x, _| x.cos()),
    case("cosh(x)", 4.0, |x, _| x.cosh()),
    case("cospi(x)", 4.0, |x, _| cospi(x)),
    case("cospi(rint(x))", 0.0, |x, _| cospi(x.round_ties_even())),
    case("erf(x)", 16.0, |x, _| erf(x)),
    case("erfc(x)", 16.0, |x, _| erfc(x)),
    case("exp(x)", 3.0, |x, _| x.exp()),
    case("exp10(x)", 3.0, |x, _| 10f64.powf(x)),
    case("exp2(x)", 3.0, |x, _| x.exp2()),
    case("expm1(x)", 3.0, |x, _| x.exp_m1()),
    case("fdim(x, y)", 0.5, |x, y| if x <= y { 0.0 } else { x - y }),
    case("fmod(x, y)", 0.0, |x, y| x % y),
    case("frexp(x, &count)", 0.0, |x, _| frexp(x, &mut 0)),
    case("(frexp(x, &count), count)", 0.0, |x, _| exponent(x).into()),
    case("hypot(x, y)", 4.0, f64::hypot),
    case("ldexp(x, n)", 0.5, |x, y| ldexp(x, y as i32)),
    case("length((T3)(x, y, 0))", 2.0, |x, y| if (x + y).is_nan() { x.abs() + y.abs() } else { x.hypot(y) }),
    case("log(x)", 3.0, |x, _| x.ln()),
    case("log10(x)", 3.0, |x, _| x.log10()),
    case("log1p(x)", 2.0, |x, _| x.ln_1p()),
    case("log2(x)", 3.0, |x, _| x.log2()),
    case("logb(x)", 0.0, |x, _| {
        if x.is_normal() || x.is_subnormal() { (exponent(x) - 1).into() } else { x.abs().ln() }
    }),
    // OpenCL sets no limit. Near its negative zeros, the error is absolute.
    case("lgamma(fabs(x))", 8.0, |x, _| lgamma_r(x.abs(), &mut 0)),
    case("lgamma(x)", 48.0, |x, _| lgamma_r(x, &mut 0)).absolute(ULP),
    case("(lgamma_r(x, &count), x == x ? count : x)", 0.0, |x, _| gamma_sign(x)),
    case("normalize((T2)(x, y)).x", 4.0, direction),
    case("pow(x, y)", 16.0, f64::powf),
    case("pow(x, (T)2)", 16.0, |x, _| x * x),
    case("pown(x, n)", 16.0, |x, y| x.powf((y as i32).into())),
    case("powr(fabs(x), (T)1.5f)", 16.0, |x, _| x.abs().powf(1.5)),
    case("remainder(x, y)", 0.0, |x, y| remainder(x, y)),
    case("(remquo(x, y, &count), count)", 0.0, low_bits_of_quotient),
    case("rootn(x, 2)", 16.0, |x, _| (x + 0.0).sqrt()),
    case("rootn(x, -4)", 16.0, |x, _| (x + 0.0).sqrt().sqrt().recip()),
    case("rootn(x, -3)", 16.0, |x, _| cube_root(x).recip()),
    case("round(x)", 0.0, |x, _| x.round()),
    case("rsqrt(x)", 2.0, |x, _| x.sqrt().recip()),
    case("sin(x)", 4.0, |x, _| x.sin()),
    case("sincos(x, &other)", 4.0, |x, _| x.sin()),
    case("(sincos((T3)(y, x, y), &others), others.y)", 4.0, |x, _| x.cos()),
    case("sinh(x)", 4.0, |x, _| x.sinh()),
    case("sinpi(x)", 4.0, |x, _| sinpi(x)),
    case("smoothstep((T)0, fabs(x), fabs(x) / 4)", 4.0, |_, _| 0.15625).within(1e-37, f32::MAX),
    case("sqrt(x)", 0.5, |x, _| x.sqrt()),
    case("tan(x)", 5.0, |x, _| x.tan()),
    case("tanh(x)", 5.0, |x, _| x.tanh()),
    case("tanpi(x)", 6.0, |x, _| sinpi(x) / cospi(x)),
    case("tgamma(x)", 16.0, |x, _| tgamma(x)),
];

/// The `half_` functions have OpenCL's limit, and the others those that docs/built-ins.md gives.
pub const APPROXIMATE: &[Case] = &[
    case("half_cos(x)", 8192.0, |x, _| x.cos()).within(0.0, 65536.0),
    case("half_exp(x)", 8192.0, |x, _| x.exp()).within(0.0, 87.0),
    case("half_exp10(x)", 8192.0, |x, _| 10f64.powf(x)).within(0.0, 37.0),
    case("half_exp2(x)", 8192.0, |x, _| x.exp2()).within(0.0, 126.0),
    case("half_log(x)", 8192.0, |x, _| x.ln()),
    case("half_log10(x)", 8192.0, |x, _| x.log10()),
    case("half_log2(x)", 8192.0, |x, _| x.log2()),
    case("half_powr(fabs(x), (T)30)", 8192.0, |x, _| x.powi(30)).within(0.06, 18.0),
    case("half_recip(x)", 8192.0, |x, _| x.recip()).within(f32::MIN_POSITIVE, 1.0 / f32::MIN_POSITIVE),
    case("half_divide(x, y)", 8192.0, |x, y| x / y).within(0.0, 1e30).absolute(1e-44),
    case("fabs(half_sin(x)) < 1.001f && fabs(half_cos(x)) < 1.001f && !isnan(half_tan(x))", 0.0, |x, _| {
        x.is_finite().into()
    }),
    case("half_rsqrt(x)", 8192.0, |x, _| x.sqrt().recip()).within(f32::MIN_POSITIVE, f32::INFINITY),
    case("half_sin(x)", 8192.0, |x, _| x.sin()).within(0.0, 65536.0),
    case("half_sqrt(x)", 8192.0, |x, _| x.sqrt()),
    case("half_tan(x)", 8192.0, |x, _| x.tan()).within(0.0, 65536.0),
    case("native_cos(x)", 8.0, |x, _| x.cos()).within(0.0, 3.2).absolute(ULP),
    case("native_exp(x)", 128.0, |x, _| x.exp()).within(0.0, 87.0),
    case("native_exp2(x)", 3.0, |x, _| x.exp2()).within(0.0, 126.0),
    case("native_log(x)", 4.0, |x, _| x.ln()).absolute(ULP),
    case("native_log2(x)", 4.0, |x, _| x.log2()).absolute(ULP),
    case("native_recip(x)", 2.0, |x, _| x.recip()).within(f32::MIN_POSITIVE, 4e37),
    case("native_rsqrt(x)", 4.0, |x, _| x.sqrt().recip()).within(f32::MIN_POSITIVE, f32::INFINITY),
    case("native_sin(x)", 8.0, |x, _| x.sin()).within(0.0, 3.2).absolute(ULP),
    case("native_sqrt(x)", 2.0, |x, _| x.sqrt()),
];

/// What OpenCL allows under `-cl-fast-relaxed-math`, which leaves infinities and NaNs undefined.
pub const RELAXED: &[Case] = &[
    case("cos(x)", 4096.0, |x, _| x.cos()).within(0.0, 3.2).absolute(ULP),
    case("exp(x)", 5.0, |x, _| x.exp()).within(0.0, 1.0),
    case("log(fabs(x))", 4.0, |x, _| x.abs().ln()).within(1e-45, f32::MAX).absolute(ULP),
    case("pow(x, (T)5)", 8192.0, |x, _| x.powi(5)).within(0.0, 1e7),
    case("sin(x)", 4096.0, |x, _| x.sin()).within(0.0, 3.2).absolute(ULP),
];

/// The C library's is up to 4 ulp off, so it gets one step of Newton's.
fn cube_root(x: f64) -> f64 {
    if x.abs() < 1e-200 && x != 0.0 {
        return cube_root(x * 2f64.powi(300)) / 2f64.powi(100);
    }
    let (root, square) = (x.cbrt(), x.cbrt() * x.cbrt());
    if root.is_normal() { root - square.mul_add(root, -x) / (3.0 * square) } else { root }
}

fn sinpi(x: f64) -> f64 {
    let rest = x.abs() % 2.0;
    let size = if rest % 1.0 > 0.5 { PI * (1.0 - rest % 1.0) } else { PI * (rest % 1.0) }.sin();
    (if rest > 1.0 { -size } else { size }) * 1f64.copysign(x)
}

fn cospi(x: f64) -> f64 {
    let from_even = (x.abs() % 2.0).min(2.0 - x.abs() % 2.0);
    if from_even < 0.25 { (PI * from_even).cos() } else { sinpi(0.5 - from_even) }
}

fn exponent(x: f64) -> i32 {
    let mut exponent = 0;
    frexp(x, &mut exponent);
    exponent
}

fn gamma_sign(x: f64) -> f64 {
    let mut sign = 0;
    lgamma_r(x, &mut sign);
    if x.is_nan() {
        x
    } else if x <= 0.0 && x == x.floor() {
        0.0
    } else {
        sign.into()
    }
}

/// The first component of a unit vector.
fn direction(x: f64, y: f64) -> f64 {
    let largest = x.abs().max(y.abs());
    if x.is_nan() || y.is_nan() {
        f64::NAN
    } else if largest == 0.0 {
        x
    } else {
        let [x, y] = [x, y].map(|part| if part.is_infinite() { part.signum() } else { part / largest });
        x / x.hypot(y)
    }
}

fn low_bits_of_quotient(x: f64, y: f64) -> f64 {
    if remainder(x, y).is_nan() {
        return 0.0;
    }
    // Scaling by 128 changes nothing modulo 128, even if it overflows.
    let (rest, divisor) = (x.abs() % (128.0 * y.abs()), y.abs());
    let count = (rest / divisor - remainder(rest, divisor) / divisor).round() as i32 % 128;
    (if x.is_sign_negative() == y.is_sign_negative() { count } else { -count }).into()
}
