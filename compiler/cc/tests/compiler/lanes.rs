//! Widened kernels must give what the same kernels give one work-item at a time.

use ochre_abi::Target;
use ochre_compiler::options::CompileOptions;
use ochre_compiler::protocol::{Input, Job, Machine};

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

/// Lanes run in step, so every one of them reads the word before any has written it.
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
        kernel void locks(global int *p) { atomic_xchg(p, get_global_id(0)); }";
    let log = |options| {
        let options = CompileOptions::parse(options).unwrap();
        let input = Input::Source { text: source.into(), headers: Vec::new(), options };
        ochre_cc::respond(&Job { input, machine: Some(Machine::new(&Target::Host)), listing: None }, None).log
    };
    let expected = "remark: kernel 'sums' runs in 16 lanes\nremark: kernel 'locks' runs one work-item at a time: \
        it has an atomic exchange or compare-exchange, which may be a lock\n";
    assert_eq!([log("-cl-ochre-explain"), log("")], [expected, ""]);
}
