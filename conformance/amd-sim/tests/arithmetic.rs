//! The same expressions on the GPU and on the CPU. This checks the interpreter and the compiler's
//! AMD target against each other, and both against x86.

use crate::simulator::simulated;
use crate::support::*;

const CASES: usize = 1024;

/// With a work-item's ID the compiler uses vector instructions, and with a group's, scalar ones.
const INDICES: [(&str, usize); 2] = [("get_global_id(0)", 64), ("get_group_id(0)", 1)];

/// Expressions of `a`, `b` and `c`, which have type `T`. `TO(type)` converts to a vector of its width.
const INTEGER: &str = "a + b; a - b; a * b + c; a / (b >> 1 & (T)61 | (T)2); a % (b & ~(T)4 | (T)2); a / (T)7; a % (T)10;
    a << b; a >> b; a << 3 | b; a >> 5 & (T)3; a & b | ~c; a ^ b ^ c; ~(a ^ b); a < b ? a : c; a >= c && b != c;
    min(min(a, b), c); max(a, b); clamp(a, min(b, c), max(b, c)); abs(a); abs_diff(a, b); add_sat(a, b);
    sub_sat(a, b); hadd(a, b); rhadd(a, b); mul_hi(a, b); mad_sat(a, b, c); rotate(a, b); clz(a); ctz(a);
    popcount(a); bitselect(a, b, c); TO(char)(a); TO(ushort)(a); SATURATE(uchar)(a); SATURATE(short)(a);
    TO(float)(a >> 2); TO(double)(a >> 2)";

const EXACT: &str = "a + b; a - b; a * b; fma(a, b, c); a / b; sqrt(a); -fabs(a) * (T)2; copysign(a, b); floor(a); ceil(a);
    trunc(a); rint(a); round(a); fdim(a, b); nextafter(a, b); ldexp(a, SATURATE(int)(b) % 99); a < b ? a : c;
    isnan(a) || isinf(b) ? b : c; isnormal(a) ? b : c; fmin(fabs(a), (T)1); fmax(a, (T)0.5f); SATURATE(int)(a);
    SATURATE(uint)(a); SATURATE(long)(a); SATURATE(uchar)(a); TO(float)(a); logb(a); ilogb(a)";

const APPROXIMATE: &str =
    "sin(a); cos(a); tan(a); asin(a); acos(a); atan2(a, b); sinh(a); tanh(a); asinh(a); exp(a);
    exp2(a); expm1(a); log(a); log2(a); log1p(a); pow(fabs(a), b); cbrt(a); rsqrt(a); hypot(a, b); erf(a);
    fmod(a, b); sinpi(a)";

/// Evaluates the expressions on both devices, and compares each element of the results.
fn compare(scalar: &str, width: &str, expressions: &str, input: &[u8], agree: impl Fn(&[u8], &[u8]) -> bool) {
    let (lanes, expressions) =
        (width.parse().unwrap_or(1), expressions.split(';').map(str::trim).collect::<Vec<_>>());
    let size = input.len() / (3 * CASES);
    assert_eq!(device_info(CL_DEVICE_TYPE).get::<cl_device_type>(), CL_DEVICE_TYPE_GPU);
    let stores: String = expressions.iter().map(|e| format!("*out++ = TO({scalar})({e});\n")).collect();
    for (index, group) in INDICES {
        let source = format!(
            "#pragma OPENCL FP_CONTRACT OFF
            #define TO(type) convert_##type##{width}
            #define SATURATE(type) convert_##type##{width}##_sat
            typedef {scalar}{width} T;
            kernel void k(global T *restrict out, global const T *restrict in) {{
                size_t i = {index};
                T a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2];
                out += i * {};
                {stores}
            }}",
            expressions.len()
        )
        .replace("####", "##")
        .replace("##\n", "\n");
        let [gpu, cpu] = [device(), *devices().last().unwrap()].map(|device| {
            let rig = Rig::with(&[device]);
            let options = "-cl-std=CL3.0 -cl-fp32-correctly-rounded-divide-sqrt";
            let (kernel, input) = (kernel_of(&rig.build(rig.source(&source), options)), rig.buffer(input));
            let output = vec![0u8; size * CASES * expressions.len()];
            rig.run(kernel.set(1, *input), &output, &[CASES / lanes], &[group])
        });
        let differences: Vec<_> = (gpu.chunks(size).zip(cpu.chunks(size)).enumerate())
            .filter(|(_, (gpu, cpu))| !agree(gpu, cpu))
            .map(|(at, results)| {
                let (case, expression) =
                    (at / lanes / expressions.len(), expressions[at / lanes % expressions.len()]);
                let operands =
                    [0, 1, 2].map(|n| &input[((3 * case + n) * lanes + at % lanes) * size..][..size]);
                format!("{expression} of {operands:02x?} gives {results:02x?}")
            })
            .collect();
        assert!(
            differences.is_empty(),
            "{scalar}{width} by {index}: {:#?}",
            &differences[..differences.len().min(9)]
        );
    }
}

#[test]
fn integers_agree_with_the_cpu() {
    simulated(&[], || {
        let types =
            [("char", 1, "4"), ("uchar", 1, ""), ("short", 2, ""), ("short", 2, "2"), ("ushort", 2, "2")];
        let wide = [("int", 4, ""), ("uint", 4, ""), ("long", 8, ""), ("ulong", 8, "")];
        for (scalar, size, width) in [&types[..], &wide].concat() {
            // Most bytes are extremes, so that carries and limits come up often.
            let extreme =
                |byte: u8| *[0, 0, 0, 0xff, 0xff, 0x80, 0x7f].get(usize::from(byte % 11)).unwrap_or(&byte);
            let input: Vec<_> = noise(3 * CASES * size, 1).into_iter().map(extreme).collect();
            compare(scalar, width, INTEGER, &input, |gpu, cpu| gpu == cpu);
        }
    });
}

/// Compares `float` and `double` results, which may differ by this many units in the last place.
fn compare_reals(expressions: &str, ulps: f64, make: impl Fn(u64, u32) -> f64) {
    let seeds: Vec<u64> = noise(8 * 3 * CASES, 2).chunks(8).map(bytemuck::pod_read_unaligned).collect();
    let close = |a: f64, b: f64, epsilon: f64| {
        a == b || a.is_nan() && b.is_nan() || (a / b - 1.0).abs() < ulps * epsilon
    };
    let floats: Vec<_> = seeds.iter().map(|&seed| make(seed, 32) as f32).collect();
    compare("float", "", expressions, bytemuck::cast_slice(&floats), |gpu, cpu| {
        let [gpu, cpu] = [gpu, cpu].map(bytemuck::pod_read_unaligned::<f32>);
        close(gpu.into(), cpu.into(), f32::EPSILON.into())
    });
    let doubles: Vec<_> = seeds.iter().map(|&seed| make(seed, 64)).collect();
    compare("double", "", expressions, bytemuck::cast_slice(&doubles), |gpu, cpu| {
        close(bytemuck::pod_read_unaligned(gpu), bytemuck::pod_read_unaligned(cpu), f64::EPSILON)
    });
}

/// A number between -16 and 16.
fn moderate(seed: u64) -> f64 {
    seed as i64 as f64 / 2f64.powi(59 + (seed % 5) as i32)
}

#[test]
fn exact_floating_point_agrees_with_the_cpu() {
    const SPECIAL: [f64; 7] = [0.0, -0.0, 1.0, -2.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    simulated(&[], || {
        compare_reals(EXACT, 0.0, |seed, bits| match (seed % 4, bits) {
            (0, _) => SPECIAL[seed as usize / 4 % SPECIAL.len()],
            (1, _) => moderate(seed),
            (_, 32) => f32::from_bits((seed >> 32) as u32).into(),
            _ => f64::from_bits(seed),
        });
    });
}

#[test]
fn maths_functions_agree_with_the_cpu() {
    simulated(&[], || compare_reals(APPROXIMATE, 16.0, |seed, _| moderate(seed)));
}
