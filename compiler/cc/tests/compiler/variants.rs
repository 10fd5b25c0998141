//! Builds that defer their code, and what each target makes of a variant's facts.

use fastrand::Rng;
use ochre_abi::{ArgumentFact, Contents, DeviceCode, Target};
use ochre_compiler::protocol::{Goal, Input, Job};

use crate::client::specialised;
use crate::launch::{Argument, Program, Range, buffer, value};

const DISTINCT: ArgumentFact = ArgumentFact::Pointer { is_distinct: true, is_aligned: true };
const NVIDIA: Target = Target::Nvidia { sm: 90 };

fn integer(value: i32) -> ArgumentFact {
    ArgumentFact::value(&value.to_le_bytes())
}

/// What an application's build makes, or its log.
fn checked(source: &str, options: &str, target: &Target) -> Result<DeviceCode, String> {
    let input = Input::source(source.as_bytes(), &[], options).unwrap();
    let response = ochre_cc::respond(&Job { goal: Goal::DeferredCode, ..Job::build(input, target) }, None);
    response.product.ok().and_then(|product| product.code).ok_or(response.log)
}

#[test]
fn code_is_deferred_only_if_the_log_is_complete_and_the_kernels_share_nothing() {
    let contents = |before: &str, body: &str, options| {
        let source = format!("{before} kernel void k(global int *p) {{ {body} }}");
        checked(&source, options, &Target::Host).map(|code| code.contents)
    };
    assert_eq!(
        contents("constant int t[] = {1, 2};", "*p = t[*p] + sin(1.f * *p);", ""),
        Ok(Contents::Deferred)
    );
    for (before, body, options) in [
        ("global int n;", "*p = n++;", "-cl-std=CL3.0"),
        ("", "*p = 1;", "-cl-ochre-explain"),
        ("", "volatile int large[20000]; large[*p] = 1;", ""),
        ("", "*p = __builtin_popcount(*p) + __builtin_elementwise_add_sat(*p, 1);", ""),
        ("int f(int);", "int never = 0; if (never) *p = f(1);", ""),
    ] {
        assert_eq!(contents(before, body, options), Ok(Contents::Program), "{body}");
    }
    for (before, body, cause) in [
        ("int f(int);", "*p = f(1);", "never defined"),
        ("int f(int n) { return n > 1 ? f(n - 1) / f(n - 2) : n; }", "*p = f(*p);", "recursive"),
        ("", "__asm__ volatile(\"nonsense\");", "nonsense"),
    ] {
        assert!(contents(before, body, "").is_err_and(|log| log.contains(cause)), "{body}");
    }
}

#[test]
fn a_kernel_is_specialised_only_where_that_cannot_change_its_bits() {
    for (body, options, expected) in [
        (
            "*p = sqrt(*p) / 3 + fma(*p, *p, 1) + clamp(*p, 0.f, 1.f) + dot(vload4(0, p), (float4)2);",
            "",
            [true, true],
        ),
        ("*p = *p * 3 + 1;", "-cl-mad-enable", [true, true]),
        ("*p = exp(*p);", "", [true, false]),
        ("*p = sub_group_reduce_add(*p);", "-cl-std=CL3.0", [false, true]),
        ("*p = *p * 3 + 1;", "-cl-fast-relaxed-math", [false, false]),
        ("*p = 1;", "-cl-opt-disable", [false, false]),
        ("printf(\"%f\", *p);", "", [false, false]),
    ] {
        let source = format!("kernel void k(global float *p) {{ {body} }}");
        let specialises = |target| checked(&source, options, &target).unwrap().kernels[0].specialises;
        assert_eq!([Target::Host, NVIDIA].map(specialises), expected, "{body} {options}");
    }
}

#[test]
fn ptx_keeps_a_sum_in_a_register_and_loads_vectors_through_the_read_only_cache() {
    let source = "kernel void k(global float *out, const global float *in, int n) {
        int x = get_global_id(0);
        if (x >= 4096) return;
        out[x] = 0;
        for (int i = 0; i < n; i++) out[x] += in[x * n + i];
    }";
    let code = specialised(source, &NVIDIA, &[DISTINCT, DISTINCT, integer(8)], Range::line(64, 64).facts());
    let text = String::from_utf8(code.image).unwrap();
    let (body, _epilogue) = text.split_once("bar").unwrap();
    let counts =
        ["ld.global.nc.v", "st.global", "%ntid", ".maxntid 64"].map(|word| body.matches(word).count());
    assert_eq!(counts, [2, 1, 0, 1], "{text}");
}

#[test]
fn a_variant_builds_for_amd() {
    let source = "kernel void k(global float *out, int n, read_only image2d_t image, sampler_t sampler) {
        out[get_global_id(n) / (n - 1)] = read_imagef(image, sampler, (float2)n).x + get_num_groups(*out);
    }";
    let (target, facts) =
        (Target::Amd { processor: "gfx1030".into() }, [DISTINCT, integer(1), integer(0x205), integer(0x12)]);
    let code = specialised(source, &target, &facts, Range::line(4, 512).facts());
    assert_eq!((code.contents, code.kernels[0].required_group_size), (Contents::Kernel, Some([512, 1, 1])));
}

#[test]
fn the_cpus_lanes_lie_along_the_dimension_with_neighbouring_addresses() {
    let range = Range { groups: [3, 2, 2], local: [4, 16, 8], offset: [0; 3] };
    for (index, barrier, axis) in [
        ("(z * 32 + y) * 12 + x", "", 0),
        ("(z * 12 + x) * 32 + y", "", 1),
        ("(x * 32 + y) * 16 + z", "", 2),
        ("(z * 12 + x) * 32 + y", "barrier(CLK_LOCAL_MEM_FENCE);", 1),
    ] {
        let source = format!(
            "kernel void k(global uint *p, uint n) {{
                uint x = get_global_id(0), y = get_global_id(1), z = get_global_id(2), own = p[{index}];
                {barrier}
                p[{index}] = own + n * (x + 100 * y + 10000 * z);
            }}"
        );
        let variant =
            Program::new(specialised(&source, &Target::Host, &[DISTINCT, integer(3)], range.facts()));
        assert_eq!(variant.code.kernels[0].lane_axis, axis, "{index}");
        let [found, expected] = [variant, Program::build(&source, "")].map(|program| {
            let mut words = vec![1_u32; range.items()];
            program.run("k", range, &mut [buffer(&mut words), value(&3)]);
            words
        });
        assert!(found == expected, "{index}");
    }
}

#[test]
fn a_variant_runs_every_work_item_that_its_guard_lets_through() {
    let (mut random, range) =
        (Rng::with_seed(1), Range { groups: [10, 2, 1], local: [15, 3, 1], offset: [0; 3] });
    for round in 0..60 {
        let mut comparison = || {
            let id = ["(int)x", "(uint)x", "x", "(long)x", "(char)x", "y"][random.usize(..6)];
            let bound =
                ["a", "b", "(uint)a", "(char)b", "(ulong)a << 32", "a - y * 9", "b - a"][random.usize(..7)];
            let operator = ["<", "<=", ">", ">=", "!="][random.usize(..5)];
            if random.bool() {
                format!("{id} {operator} ({bound})")
            } else {
                format!("({bound}) {operator} {id}")
            }
        };
        let [first, second, third] = [(); 3].map(|()| comparison());
        let body = match round % 4 {
            0 => format!("if ({first} && {second}) *p += x;"),
            1 => format!("if ({first} || {second}) return; if ({third}) *p += x;"),
            2 => format!("if ({first} || {second}) *p += x;"),
            _ => format!("if ({first}) {{ *p += 1; if ({second}) *p *= x; }}"),
        };
        let source = format!(
            "kernel void k(global uint *p, int a, int b) {{
                size_t x = get_global_id(0); int y = get_global_id(1); p += y * 150 + x; {body}
            }}"
        );
        let facts = [DISTINCT, ArgumentFact::Unknown, ArgumentFact::Unknown];
        let variant = Program::new(specialised(&source, &Target::Host, &facts, range.facts()));
        let programs = [variant, Program::build(&source, "-cl-opt-disable")];
        for _ in 0..60 {
            let [a, b] =
                [(); 2].map(|()| [-1, 0, 15, 16, 17, 32, 47, 64, 149, 150, 1 << 20][random.usize(..11)]);
            let [found, expected] = programs.each_ref().map(|program| {
                let mut words = vec![1_u32; range.items()];
                program.run("k", range, &mut [buffer(&mut words), value(&a), value(&b)]);
                words
            });
            assert!(found == expected, "{body} with a = {a} and b = {b}");
        }
    }
}

#[test]
fn a_gpus_variant_keeps_a_store_whose_value_overflows() {
    for value in ["a / b", "a % b", "(int)(b < 0 ? 3e9f : 1.f)", "(uint)(b < 0 ? -2.0 : 1.0)"] {
        let source = format!("kernel void k(global int *out, int a, int b) {{ *out = {value}; }}");
        let facts = [DISTINCT, integer(i32::MIN), integer(-1)];
        let ptx = String::from_utf8(specialised(&source, &NVIDIA, &facts, Range::line(1, 1).facts()).image)
            .unwrap();
        let (body, _epilogue) = ptx.split_once("bar").unwrap();
        assert!(body.contains("st.global"), "{value}: {ptx}");
    }
}

#[test]
fn a_variants_barriers_hold_if_some_work_items_return_or_wait_at_another() {
    let source = "kernel void k(global int *out, local int *shared, int n) {
        int id = get_local_id(0);
        if (id >= n) return;
        shared[id] = id;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < 16) { shared[id] += 100; barrier(CLK_LOCAL_MEM_FENCE); out[id] = shared[n - 1 - id]; }
        else { shared[id] += 200; barrier(CLK_LOCAL_MEM_FENCE); out[id] = -shared[n - 1 - id]; }
    }";
    for n in [16, 48, 64] {
        let (range, mut out) = (Range::line(1, 64), vec![0; n as usize]);
        let facts = [DISTINCT, ArgumentFact::Unknown, integer(n)];
        let variant = Program::new(specialised(source, &Target::Host, &facts, range.facts()));
        variant.run("k", range, &mut [buffer(&mut out), Argument::Local(256), value(&n)]);
        let stored = |id| id + if id < 16 { 100 } else { 200 };
        assert!(
            out.into_iter().eq((0..n).map(|id| stored(n - 1 - id) * if id < 16 { 1 } else { -1 })),
            "{n}"
        );
    }
}

#[test]
fn an_atomic_minimum_of_halves_is_computed_inside_its_loop_at_an_aligned_address() {
    let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global half *least, global half *p) { __atomic_fetch_min(least, p[get_global_id(0)], 0); }";

    let code = specialised(source, &NVIDIA, &[DISTINCT; 2], Range::line(1, 256).facts());
    let ptx = String::from_utf8(code.image).unwrap();
    assert!(ptx.find("$L__BB").unwrap() < ptx.find("min.f16").unwrap(), "{ptx}");
}
