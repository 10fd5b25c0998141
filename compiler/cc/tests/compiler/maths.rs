//! The accuracy of the maths functions that Ochre defines or repairs, against the C library's doubles.

use ochre_abi::Target;

use crate::launch::{Program, Range, buffer};

const SPECIAL: [f32; 13] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -2.0,
    -3.0,
    f32::INFINITY,
    f32::NEG_INFINITY,
    f32::NAN,
    f32::MAX,
    f32::MIN_POSITIVE,
    1e-45,
];

/// Each function as a kernel calls it, the error that OpenCL allows it, and its true value.
type Case = (&'static str, f64, fn(f64, f64) -> f64);

const CASES: &[Case] = &[
    ("exp(x)", 3.0, |x, _| x.exp()),
    ("exp2(x)", 3.0, |x, _| x.exp2()),
    ("exp10(x)", 3.0, |x, _| 10f64.powf(x)),
    ("log(x)", 3.0, |x, _| x.ln()),
    ("log2(x)", 3.0, |x, _| x.log2()),
    ("log10(x)", 3.0, |x, _| x.log10()),
    ("sin(x)", 4.0, |x, _| x.sin()),
    ("cos(x)", 4.0, |x, _| x.cos()),
    ("tan(x)", 5.0, |x, _| x.tan()),
    ("sincos(x, &other)", 4.0, |x, _| x.sin()),
    ("(sincos(x, &other), other)", 4.0, |x, _| x.cos()),
    ("asin(x)", 4.0, |x, _| x.asin()),
    ("acos(x)", 4.0, |x, _| x.acos()),
    ("atan(x)", 5.0, |x, _| x.atan()),
    ("atan2(x, y)", 6.0, f64::atan2),
    ("expm1(x)", 3.0, |x, _| x.exp_m1()),
    ("tanh(x)", 5.0, |x, _| x.tanh()),
    ("pow(x, y)", 16.0, f64::powf),
    ("pow(x, (__typeof__(x))2)", 16.0, |x, _| x * x),
    ("powr(fabs(x), (__typeof__(x))1.5f)", 16.0, |x, _| x.abs().powf(1.5)),
    ("erf(x)", 16.0, |x, _| erf(x)),
    ("erfc(x)", 16.0, |x, _| erfc(x)),
    ("rsqrt(x)", 2.0, |x, _| x.sqrt().recip()),
    ("sqrt(x)", 0.5, |x, _| x.sqrt()),
    ("fmod(x, y)", 0.0, |x, y| x % y),
    ("ldexp(x, -130)", 0.5, |x, _| x * 2f64.powi(-130)),
    ("ldexp(ldexp((double)x, -900), 901)", 0.5, |x, _| x * 2.0),
    ("mad24(convert_short_sat(x), -300, 7)", 0.0, |x, _| f64::from(i32::from(x as i16) * -300 + 7)),
    ("rootn(x, 1)", 16.0, |x, _| x),
    ("remquo(x, INFINITY, &unused)", 0.0, |x, _| if x.is_finite() { x } else { f64::NAN }),
    ("sinpi(trunc(x))", 0.0, |x, _| x * 0.0),
    ("pow(2.0, x * 1e300)", 0.0, |x, _| 2f64.powf(x * 1e300)),
    ("tgamma(x)", 1.0, |x, _| tgamma(x)),
    ("sinh((double)x)", 1.0, |x, _| x.sinh()),
    ("convert_int_sat(x)", 0.5, |x, _| f64::from(x as i32)),
];

unsafe extern "C" {
    safe fn erf(x: f64) -> f64;
    safe fn erfc(x: f64) -> f64;
    safe fn tgamma(x: f64) -> f64;
}

/// How many of the cases, from the first, also hold for doubles.
const IN_BOTH: usize = 20;

/// Pairs of floats: the special ones, some of every size, many small ones, those nearest to multiples
/// of pi/2, and numbers near 1 with the exponents that take them near the ends of the range.
fn inputs() -> (Vec<f32>, Vec<f32>) {
    let spread = (0..1 << 16).map(|i: u32| f32::from_bits(i.wrapping_mul(0x9e37_79b9)));
    let small = (-1 << 14..1 << 14).map(|i| i as f32 / if i % 2 == 0 { 101.0 } else { 4001.0 });
    let quarters = (1..1 << 16).map(|i| (f64::from(i) * std::f64::consts::FRAC_PI_2) as f32);
    let xs: Vec<_> = spread.chain(small).chain(quarters).collect();
    let mixed = (0..xs.len()).map(|index| (xs[index], xs[(index * 7 + index % 2 * 70_001) % xs.len()]));
    let steep =
        (1..1 << 13).map(|i| 0.5 + i as f32 / 5003.0).zip([85.0, -85.0, 700.0, -700.0].into_iter().cycle());
    let special = SPECIAL.into_iter().flat_map(|x| SPECIAL.map(|y| (x, y)));
    special.chain(steep.map(|(x, power)| (x, power / x.ln()))).chain(mixed).take(167 << 10).unzip()
}

fn error_in_ulps(found: f32, exact: f64) -> f64 {
    let nearest = exact as f32;
    if found.to_bits() == nearest.to_bits() || found.is_nan() && exact.is_nan() {
        return 0.0;
    }
    let (below, wrong_zero) = (nearest.abs().min(f32::MAX).next_down().max(0.0), exact == 0.0);
    if wrong_zero {
        f64::INFINITY
    } else {
        (f64::from(found) - exact).abs() / f64::from(below.next_up() - below)
    }
}

/// A kernel for each case, whose result replaces `x`.
fn build(ty: &str, cases: &[Case]) -> Program {
    let kernels = cases.iter().enumerate().map(|(index, (call, ..))| {
        format!(
            "kernel void k{index}(global {ty} *xs, global {ty} *ys) {{
                 {ty} x = xs[get_global_id(0)], y = ys[get_global_id(0)], other;
                 int unused;
                 xs[get_global_id(0)] = {call};
             }}"
        )
    });
    Program::build(&kernels.collect::<String>(), "")
}

/// The C library's own error, which is under 1 ulp, counts against the limit.
#[test]
fn functions_of_doubles_meet_their_limits() {
    let (program, (xs, ys)) = (build("double", &CASES[..IN_BOTH]), inputs());
    // Fill the low bits of the fractions, but leave the whole numbers alone.
    let lengthen = |x: f32| f64::from(x) * if x == x.trunc() { 1.0 } else { 1.000_000_012_345_679 };
    let [xs, mut ys] = [xs, ys].map(|floats| floats.into_iter().map(lengthen).collect::<Vec<_>>());
    for (index, (call, limit, exact)) in CASES[..IN_BOTH].iter().enumerate() {
        let mut found = xs.clone();
        program.run(
            &format!("k{index}"),
            Range::line(xs.len() as u32 / 64, 64),
            &mut [buffer(&mut found), buffer(&mut ys)],
        );
        for ((&x, &y), found) in xs.iter().zip(&ys).zip(found) {
            let steps = found.to_bits().abs_diff(exact(x, y).to_bits());
            assert!(
                steps as f64 <= *limit || found.is_nan() && exact(x, y).is_nan(),
                "{call} is {found:e} at {x:e}, {y:e}"
            );
        }
    }
}

#[test]
fn functions_meet_their_limits() {
    let (program, (xs, mut ys)) = (build("float", CASES), inputs());
    for (index, (call, limit, exact)) in CASES.iter().enumerate() {
        let mut found = xs.clone();
        let range = Range::line(xs.len() as u32 / 64, 64);
        program.run(&format!("k{index}"), range, &mut [buffer(&mut found), buffer(&mut ys)]);
        for ((&x, &y), found) in xs.iter().zip(&ys).zip(found) {
            let error = error_in_ulps(found, exact(x.into(), y.into()));
            assert!(error <= *limit, "{call} is {found:e} at {x:e}, {y:e}: {error} ulp");
        }
    }
}

/// A function must not need a library that the target lacks, whatever LLVM makes of it.
#[test]
fn every_function_builds_for_every_target() {
    const UNARY: &str = "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi erf erfc exp
        exp2 exp10 expm1 floor ilogb lgamma log log2 log10 log1p logb rint round rsqrt sin sinh sinpi sqrt tan tanh
        tanpi tgamma trunc normalize convert_long_sat_rte convert_float_rtz";
    const BINARY: &str = "atan2 atan2pi fdim fmax fmin fmod hypot maxmag nextafter pow powr remainder";
    const QUICK: &str = "cos exp exp2 exp10 log log2 log10 recip rsqrt sin sqrt tan";
    let unary = UNARY.split_whitespace().map(|name| format!("{name}(x)"));
    let calls: Vec<_> = unary.chain(BINARY.split(' ').map(|name| format!("{name}(x, y)"))).collect();
    let quick: String =
        QUICK.split(' ').map(|name| format!("*f++ = native_{name}(x) + half_{name}(x);")).collect();
    let stores = |to| calls.iter().map(|call| format!("*{to}++ = {call};")).collect::<String>();
    let source = format!(
        "kernel void floats(global float *f, float x, float y) {{ {} {quick} }}
         kernel void doubles(global double *d, double x, double y) {{ {} }}",
        stores("f"),
        stores("d"),
    );
    assert_eq!(Program::build_for(&Target::HostBaseline, &source, "").code.kernels.len(), 2);
    for target in [Target::Nvidia { sm: 60 }, Target::Amd { processor: "gfx906".into() }] {
        let code = ochre_cc::compile_source(&source, "", &target).unwrap_or_else(|log| panic!("{log}"));
        assert!(!String::from_utf8_lossy(&code.image).contains(".extern .func"));
    }
}

#[test]
fn halves_are_stored_with_directed_rounding() {
    let source = "kernel void k(global float4 *x, global half *out) {
        vstore_half4_rtp(*x, 0, out);
        vstorea_half4_rtn(convert_double4(*x), 1, out);
    }";
    let (mut x, mut out) = ([1e-30f32, -1e-30, 1e9, 1.0], [0u16; 8]);
    Program::build(source, "").run("k", Range::line(1, 1), &mut [buffer(&mut x), buffer(&mut out)]);
    assert_eq!(out, [0x0001, 0x8000, 0x7c00, 0x3c00, 0x0000, 0x8001, 0x7bff, 0x3c00]);
}
