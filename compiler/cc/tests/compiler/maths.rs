//! The built-in functions with each instruction set of the CPU. The API tests check them with its whole set.

use ochre_abi::Target;
use ochre_compiler::options::CompileOptions;
use ochre_compiler::protocol::{Input, Job};
use ochre_test_support::builtins::{GROUP, Runner, conversions, maths};

use crate::launch::{Program, Range, buffer};

/// This CPU, with only those of its extensions whose names pass a test.
struct Cpu(fn(&str) -> bool);

impl Runner for Cpu {
    type Program = Program;

    fn build_source(&self, source: &str, options: &str) -> Program {
        let options = CompileOptions::parse(options).unwrap();
        let mut job =
            Job::build(Input::Source { text: source.into(), headers: Vec::new(), options }, &Target::Host);
        let features: Vec<_> = job.machine.cpu_features.split(',').filter(|name| self.0(name)).collect();
        job.machine.cpu_features = features.join(",");
        let response = ochre_cc::respond(&job, None);
        Program::new(response.product.unwrap_or_else(|_| panic!("{}", response.log)).code.unwrap())
    }

    fn run_on(&self, program: &Program, kernel: &str, items: usize, words: &[u64]) -> Vec<u64> {
        let mut words = words.to_vec();
        program.run(kernel, Range::line((items / GROUP) as u32, GROUP as u32), &mut [buffer(&mut words)]);
        words
    }
}

const UP_TO_AVX2: Cpu = Cpu(|name| !name.contains("512"));

#[test]
fn functions_meet_their_limits_without_avx512() {
    maths::check_floats(&UP_TO_AVX2, 50_000);
    maths::check_doubles(&UP_TO_AVX2, 50_000);
}

#[test]
fn conversions_round_and_saturate_without_avx512() {
    conversions::check(&UP_TO_AVX2, 1000);
}

#[test]
fn a_cast_out_of_range_gives_the_same_value_in_lanes_as_in_the_remainder() {
    for (to, values, expected) in [
        ("uchar", [300.0, -200.0, 1e10], [44, 56, 0]),
        ("short", [7e4, -4e4, f32::NAN], [4464, 25536, 0]),
        ("uint", [3e9, 1e10, f32::NAN], [3_000_000_000, 0, 1 << 31]),
    ] {
        let source =
            format!("kernel void k(global uint *p) {{ p += get_global_id(0); *p = ({to})as_float(*p); }}");
        for cpu in [UP_TO_AVX2, Cpu(|_| false)] {
            let mut words = values.map(f32::to_bits).repeat(7);
            cpu.build_source(&source, "").run("k", Range::line(1, 21), &mut [buffer(&mut words)]);
            assert_eq!(words, expected.repeat(7), "{to}");
        }
    }
}

#[test]
fn functions_of_floats_meet_their_limits_without_any_extension() {
    maths::check_floats(&Cpu(|_| false), 2000);
}

#[test]
fn a_rare_function_brings_those_that_it_calls() {
    let source =
        "kernel void k(global float *p) { p[get_global_id(0)] = remainder(p[get_global_id(0)], 3.0f); }";
    let mut numbers = [2f32.powi(101); 32];
    Program::build(source, "").run("k", Range::line(1, 32), &mut [buffer(&mut numbers)]);
    assert_eq!(numbers, [-1.0; 32]);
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
