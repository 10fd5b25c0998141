//! The functions that only compute: maths, conversions and integer functions, in scalars and vectors.

use super::{Line, Sweep};
use crate::Result;

/// `x` and `y` are from 0.1 to 1 if they are real, and any bits if they are integers.
const KERNEL: &str = "
kernel void k(global T *out, global const T *zeros) {
    uint id = get_global_id(0), bits = id * 2654435761u;
    T x = zeros[id] + FIRST(bits), y = zeros[id] + FIRST(bits * 40503), sum = 0, other;
    int count;
    ushort stored;
    for (int step = 0; step < STEPS; step++) {
        sum += CALL;
        x = NEXT;
    }
    out[id] = sum;
}";

const REALS: &str = "
#define FIRST(bits) (T)(S)(0.1f + ((bits) >> 8) * (0.7f / 16777216))
#define NEXT x + (S)0.001f
#define POINT (V3)(x, y, x - y)
#define STORED(store) (store(x, 0, (private half *)&stored), stored)";

const INTEGERS: &str = "
#define FIRST(bits) (T)(S)((bits) | 1)
#define NEXT x * (S)0x9e3779b97f4a7c15 + (S)1";

const OF_ONE: &str = "acos acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi erf erfc exp exp10 \
    exp2 expm1 lgamma log log10 log1p log2 logb rint round rsqrt sin sinh sinpi sqrt tan tanh tanpi tgamma";
const OF_TWO: &str = "atan2 fdim fmax fmod hypot nextafter pow powr remainder";
const APPROXIMATE: &str = "cos exp log recip rsqrt sin sqrt tan";
const OF_TWO_INTEGERS: &str = "abs_diff add_sat hadd mul_hi rhadd rotate sub_sat";

/// The other calls of floats and doubles, each with its name.
const OTHER_REALS: &[(&str, &str)] = &[
    ("acosh", "acosh(x + 1)"),
    ("division", "y / x"),
    ("sincos", "sincos(x, &other) + other"),
    ("sin of 1e5", "sin(x * (S)1e5f)"),
    ("sin of 1e20", "sin(x * (S)1e20f)"),
    ("tgamma of 30", "tgamma(x * 30)"),
    ("lgamma of 30", "lgamma(x * 30)"),
    ("fmod of 1e20", "fmod(x * (S)1e20f, y)"),
    ("pown, small", "pown(x, step & 7)"),
    ("pown, any", "pown(x, step - 64)"),
    ("rootn", "rootn(x, step + 1)"),
    ("ldexp", "ldexp(x, step - 64)"),
    ("frexp", "frexp(x, &count) + count"),
    ("fract", "fract(x * 9, &other) + other"),
    ("modf", "modf(x * 9, &other) + other"),
    ("smoothstep", "smoothstep((S)0, y, x)"),
    ("length", "length(POINT)"),
    ("normalize", "normalize(POINT).y"),
    ("convert_int_sat", "convert_int_sat(x * 1000)"),
    ("convert_int_rte", "convert_int_rte(x * 1000)"),
    ("convert_long_sat_rtn", "convert_long_sat_rtn(x * 1000)"),
    ("convert_uchar_sat_rte", "convert_uchar_sat_rte(x * 300)"),
    ("convert_float_rtz of int", "convert_float_rtz((int)(bits + step * 40503))"),
    ("convert_float_rtp", "convert_float_rtp(x * y)"),
    ("vstore_half", "STORED(vstore_half)"),
    ("vstore_half_rte", "STORED(vstore_half_rte)"),
    ("vstore_half_rtz", "STORED(vstore_half_rtz)"),
    ("vstore_half_rtp", "STORED(vstore_half_rtp)"),
];

const OTHER_FLOATS: &[(&str, &str)] = &[
    ("native_divide", "native_divide(y, x)"),
    ("native_powr", "native_powr(x, y)"),
    ("fast_length", "fast_length(POINT)"),
    ("fast_normalize", "fast_normalize(POINT).y"),
];

const OTHER_INTEGERS: &[(&str, &str)] = &[
    ("clz", "clz(x)"),
    ("popcount", "popcount(x)"),
    ("mad_sat", "mad_sat(x, y, x)"),
    ("division", "x / y"),
    ("bitselect", "bitselect(x, y, sum)"),
];

/// These also run in vectors, and all but the last two in halves.
const OF_VECTORS: &[(&str, &str)] = &[
    ("fma", "fma(x, y, x)"),
    ("clamp", "clamp(x, y, (T)(S)0.5f)"),
    ("floor", "floor(x * (S)9)"),
    ("sqrt", "sqrt(x)"),
    ("exp", "exp(x)"),
    ("sin", "sin(x)"),
    ("pow", "pow(x, y)"),
    ("convert_uchar_sat_rte", "CONVERT(float, )(CONVERT(uchar, _sat_rte)(x * 300))"),
];

pub fn run(sweep: &Sweep) -> Result<()> {
    let plain = |names: &'static str, arguments: &'static str| {
        names.split_whitespace().map(move |name| (name.to_owned(), format!("{name}({arguments})")))
    };
    let listed =
        |calls: &'static [(&str, &str)]| calls.iter().map(|&(name, call)| (name.to_owned(), call.to_owned()));
    let measure = |scalar, width, calls: &mut dyn Iterator<Item = (String, String)>| {
        calls.map(|(name, call)| line(scalar, width, &name, &call)).try_for_each(|line| sweep.measure(&line))
    };
    for scalar in ["float", "double"] {
        measure(scalar, 1, &mut plain(OF_ONE, "x").chain(plain(OF_TWO, "x, y")).chain(listed(OTHER_REALS)))?;
    }
    for prefix in ["native_", "half_"] {
        let prefixed = |(name, call)| (format!("{prefix}{name}"), format!("{prefix}{call}"));
        measure("float", 1, &mut plain(APPROXIMATE, "x").map(prefixed))?;
    }
    measure("float", 1, &mut listed(OTHER_FLOATS))?;
    for (name, call) in
        plain("sin exp log sqrt", "x").chain(plain("pow", "x, y")).chain(listed(&OTHER_REALS[1..2]))
    {
        let line = line("float", 1, &format!("{name}, relaxed"), &call);
        sweep.measure(&Line { options: "-cl-fast-relaxed-math", ..line })?;
    }
    for width in [2, 4, 16] {
        measure("float", width, &mut listed(OF_VECTORS))?;
    }
    for width in [1, 2, 8] {
        measure("half", width, &mut listed(&OF_VECTORS[..OF_VECTORS.len() - 2]))?;
    }
    for (scalar, width) in [("uint", 1), ("ulong", 1), ("uchar", 4), ("ushort", 8)] {
        measure(scalar, width, &mut plain(OF_TWO_INTEGERS, "x, y").chain(listed(OTHER_INTEGERS)))?;
    }
    for (scalar, width) in [("uint", 4), ("ulong", 2), ("uchar", 16)] {
        measure(scalar, width, &mut listed(&[("shuffle", "shuffle(sum + y, x)")]))?;
    }
    Ok(())
}

fn line(scalar: &str, width: usize, name: &str, call: &str) -> Line<'static> {
    let suffix = if width == 1 { String::new() } else { width.to_string() };
    let is_half = scalar == "half";
    let source = format!(
        "{pragma}
         typedef {scalar} S;
         typedef {scalar}{suffix} T;
         typedef {scalar}3 V3;
         #define CONVERT(to, how) convert_##to##{width}##how
         #define STEPS {steps}
         #define CALL {call}
         {values}{KERNEL}",
        pragma = if is_half { "#pragma OPENCL EXTENSION cl_khr_fp16 : enable" } else { "" },
        steps = 128 / width,
        values = if scalar.starts_with('u') { INTEGERS } else { REALS },
    );
    Line { name: format!("{scalar}{suffix} {name}"), source, is_optional: is_half, ..Line::default() }
}
