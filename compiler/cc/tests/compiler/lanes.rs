//! Widened kernels must give what the same kernels give one work-item at a time.

use ochre_abi::Target;
use ochre_compiler::options::CompileOptions;
use ochre_compiler::protocol::{Input, Job};

use crate::launch::{Program, Range, buffer, value};

const SOURCE: &str = include_str!("kernels/lanes.cl");

#[test]
fn lanes_agree_with_single_work_items() {
    let mut input: Vec<_> =
        std::iter::successors(Some(1u32), |x| Some(x.wrapping_mul(1_664_525).wrapping_add(1_013_904_223)))
            .map(|x| x ^ x >> 15)
            .take(4096)
            .collect();
    for target in [Target::Host, Target::HostBaseline] {
        let [wide, single] =
            ["", "-cl-opt-disable"].map(|options| Program::build_for(&target, SOURCE, options));
        for kernel in &wide.code.kernels {
            for range in [Range::line(4, 64), Range::line(4, 51)] {
                let [found, expected] = [&wide, &single].map(|program| {
                    let mut output = vec![0u32; 2048];
                    program.run(
                        &kernel.name,
                        range,
                        &mut [buffer(&mut input), buffer(&mut output), value(&13)],
                    );
                    output
                });
                assert!(expected.iter().any(|&word| word != 0));
                assert!(found == expected, "{} differs on {target:?} in {range:?}", kernel.name);
            }
        }
    }
}

/// Lanes run in lockstep, so every one of them reads the word before any has written it.
#[test]
fn each_kind_of_kernel_is_widened() {
    let probed =
        SOURCE.replace(") {\n    ", ") {\n    PROBE;\n    ").replace("    PROBE;\n        ", "        ");
    let program = Program::build(&probed, "-DPROBE=((volatile\\ global\\ uint*)out)[2047]+=1+(ID>>20)");
    for kernel in &program.code.kernels {
        let (mut input, mut output) = (vec![1u32; 4096], vec![0u32; 2048]);
        program.run(
            &kernel.name,
            Range::line(1, 64),
            &mut [buffer(&mut input), buffer(&mut output), value(&13)],
        );
        assert!((1..=32).contains(&output[2047]), "{} ran in {} steps", kernel.name, output[2047]);
    }
}

#[test]
fn the_log_says_why_a_kernel_has_no_lanes_but_only_if_asked() {
    let source = "kernel void sums(global int *p) { p[get_global_id(0)] += 1; }
        kernel void locks(global int *p) { while (atomic_xchg(p, get_global_id(0) + 1)) {} p[1]++; atomic_xchg(p, 0); }";
    let log = |options| {
        let options = CompileOptions::parse(options).unwrap();
        let input = Input::Source { text: source.into(), headers: Vec::new(), options };
        ochre_cc::respond(&Job::build(input, &Target::Host), None).log
    };
    let expected = "remark: kernel 'sums' runs in 16 lanes\nremark: kernel 'locks' runs one work-item at a time: \
        it has an atomic exchange or compare-exchange, which may be a lock\n";
    assert_eq!([log("-cl-ochre-explain"), log("")], [expected, ""]);
}

#[test]
fn a_retry_loop_keeps_its_lanes_but_nothing_that_may_be_a_lock() {
    let release = "p[1] += 1; atomic_xchg(p, 0);";
    for (body, has_lanes) in [
        ("do old = *p; while (atomic_cmpxchg(p, old, old + one) != old); p[1] = 64;", true),
        (
            "uint seen = *p; do old = seen; while ((seen = atomic_cmpxchg(p, old, old + one)) != old); p[1] = 64;",
            true,
        ),
        ("atomic_cmpxchg(p + 2 + get_global_id(0), 0, one); atomic_xchg(p + 1, 64);", true),
        (&format!("while (atomic_cmpxchg(p, 0, one)); {release}"), false),
        (&format!("do old = *p; while (old || atomic_cmpxchg(p, old, one) != old); {release}"), false),
        (&format!("do old = *p & 2; while (atomic_cmpxchg(p, old, one) != old); {release}"), false),
        (
            &format!(
                "do {{ do old = *p; while (atomic_cmpxchg(p, old, one) != old); }} while (old); {release}"
            ),
            false,
        ),
        (&format!("while (atomic_or(p, one)); {release}"), false),
    ] {
        let source = format!(
            "kernel void k(volatile global uint *p) {{ uint old, one = 1 + (get_global_id(0) >> 20); {body} }}"
        );
        let (program, mut words) = (Program::build(&source, ""), [0_u32; 66]);
        assert_eq!(program.code.kernels[0].sub_group_size > 1, has_lanes, "{body}");
        program.run("k", Range::line(1, 64), &mut [buffer(&mut words)]);
        let counted = words[0] + words[2..].iter().sum::<u32>();
        assert_eq!((counted, words[1]), (if has_lanes { 64 } else { 0 }, 64), "{body}");
    }
}

#[test]
fn dot_products_are_right_in_any_number_of_lanes() {
    let source =
        "kernel __attribute__((reqd_work_group_size(SIZE, 1, 1))) void k(global uint *in, global int *out) {
        size_t i = get_group_id(0) * SIZE + get_local_id(0);
        out[i] = dot_4x8packed_uu_uint(in[0], in[1]);
        for (int j = 0; j < in[2] % 2 + 1; j++) out[i] += dot_4x8packed_ss_int(in[i], in[i + 1]);
        if (i % 3) out[i] += dot_4x8packed_us_int(in[i], in[1]);
    }";
    let mut random = fastrand::Rng::with_seed(1);
    let mut input = [vec![0x8080_8080, 0x8080_80ff, 0], (0..62).map(|_| random.u32(..)).collect()].concat();
    let unsigned = |at: usize| input[at].to_le_bytes().map(i32::from);
    let signed = |at| unsigned(at).map(|byte| i32::from(byte as i8));
    let dot = |a: [i32; 4], b: [i32; 4]| a.iter().zip(b).map(|(a, b)| a * b).sum::<i32>();
    let of_item = |i| {
        let masked = if i % 3 == 0 { 0 } else { dot(unsigned(i), signed(1)) };
        dot(unsigned(0), unsigned(1)) + dot(signed(i), signed(i + 1)) + masked
    };
    let expected: Vec<_> = (0..64).map(of_item).collect();
    for target in [Target::Host, Target::HostBaseline] {
        for size in [1, 2, 4, 8, 16, 64] {
            let (program, mut found) =
                (Program::build_for(&target, source, &format!("-DSIZE={size}")), [0; 64]);
            program.run("k", Range::line(64 / size, size), &mut [buffer(&mut input), buffer(&mut found)]);
            assert_eq!(found[..], expected, "groups of {size} on {target:?}");
        }
    }
}
