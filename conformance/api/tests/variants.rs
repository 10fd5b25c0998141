//! Code that is made when it is needed, and the variants that are specialised to launches.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use ochre_test_support::seeds;
use ochre_tool::{KERNEL, OTHER};

use crate::support::*;
use crate::tools::Listener;

const NO_CACHE: (&str, &str) = ("OCHRE_CACHE", "off");

/// What each compilation has made, in the order of their ends.
fn compilations(tool: &Listener) -> Vec<String> {
    tool.ends().into_iter().filter(|heard| heard.name == "compile").map(|heard| heard.reason).collect()
}

/// The variant of each launch that has ended.
fn variants(tool: &Listener) -> Vec<String> {
    tool.ends().into_iter().filter(|heard| heard.name == "k").map(|heard| heard.path).collect()
}

/// Runs `body` with specialisation off and with it forced. Both must print the same. The second also says how many
/// of its launches were specialised, which is the result.
pub fn compare_with_general(body: impl Fn()) -> usize {
    let [general, specialised] = ["off", "forced"].map(|setting| {
        in_new_process(&[NO_CACHE, ("OCHRE_SPECIALISE", setting)], || {
            let tool = Listener::start(KERNEL);
            body();
            eprint!("{}", variants(&tool).iter().filter(|variant| *variant == "specialised").count());
        })
    });
    same(&Vec::from_iter(specialised.out.lines()), &Vec::from_iter(general.out.lines()));
    assert!(!general.out.is_empty() && general.err == "0", "{}", general.err);
    specialised.err.parse().unwrap()
}

#[test]
fn only_a_kernel_that_is_created_is_compiled() {
    in_new_process(&[NO_CACHE, ("OCHRE_SPECIALISE", "auto")], || {
        let (rig, tool) = (Rig::new(), Listener::start(OTHER | KERNEL));
        let source = format!("kernel void before() {{}} {ADD} kernel void after() {{}}");
        let program = from_binary(&rig, &binary_of(&rig.build(rig.source(&source), "")));
        let program = rig.build(program, "");
        assert_eq!(ask!(clGetProgramInfo(*program, CL_PROGRAM_KERNEL_NAMES)).text(), "before;k;after");
        assert_eq!(compilations(&tool), [""; 0]);
        assert_eq!(
            rig.run(kernel_of(&program).set(1, 2), &[1; 12], &[6, 1], &[3, 1])[..7],
            [3, 3, 3, 3, 3, 3, 1]
        );
        assert_eq!(compilations(&tool), ["k, general"]);
        let launch = tool.ends().into_iter().find(|heard| heard.name == "k").unwrap();
        assert_eq!([launch.path, launch.reason], ["general", "6 x 1 in groups of 3 x 1"]);
    });
}

#[test]
fn creating_kernels_in_order_has_the_next_one_compiled() {
    if std::thread::available_parallelism().unwrap().get() == 1 {
        return skip("nothing is compiled ahead on one core");
    }
    in_new_process(&[NO_CACHE], || {
        let (rig, tool) = (Rig::new(), Listener::start(OTHER));
        let source: String = ('a'..='z').map(|name| format!("kernel void {name}() {{}}")).collect();
        let program = rig.build(rig.source(&source), "");
        let _kernels = ["a", "b"].map(|name| kernel_named(&program, name));
        while compilations(&tool).len() < 3 {
            std::thread::yield_now();
        }
        let mut made = compilations(&tool);
        made.sort();
        assert_eq!(made, ["a, general", "b, general", "c, general"]);
    });
}

#[test]
fn an_enqueue_does_not_wait_for_the_compiler() {
    in_new_process(&[NO_CACHE], || {
        let rig = Rig::new();
        let (program, values) = (rig.build(rig.source(ADD), ""), rig.buffer(&[1; 64]));
        let tool = Listener::start(OTHER);
        let stall = tool.stall();
        let kernel = kernel_of(&program);
        let launches = [(); 2].map(|()| launch_after(&rig.queue, kernel.set(0, *values).set(1, 2), 64, &[]));
        assert_eq!(launches.each_ref().map(Owned::status), [CL_QUEUED; 2]);
        drop((kernel, program, stall));
        assert_eq!(rig.read::<u32>(&values), [5; 64]);
    });
}

#[test]
fn a_build_with_a_callback_tells_its_outcome_afterwards() {
    let rig = Rig::new();
    for (value, status) in [("7", CL_BUILD_SUCCESS), ("unknown", CL_BUILD_ERROR)] {
        let source = format!("kernel void k(global int *p) {{ *p = {value}; }}");
        let (program, calls) = (rig.source(&source), Calls::new());
        ok!(clBuildProgram(*program, 0, null(), null(), Some(record_handle), calls.data()));
        // These wait for the build, although a program should wait for its callback.
        if status == CL_BUILD_SUCCESS {
            assert_eq!(rig.result(&program), 7);
        } else {
            assert!(rig.build_info(&program, CL_PROGRAM_BUILD_LOG).text().contains("'unknown'"));
        }
        assert_eq!(calls.awaited(1), [program.addr() as i64]);
        assert_eq!(rig.build_info(&program, CL_PROGRAM_BUILD_STATUS).get::<cl_build_status>(), status);
    }
}

#[test]
fn a_hot_kernel_is_specialised_to_what_stays_and_the_next_process_starts_with_that() {
    const SOURCE: &str = "kernel void k(global uint *p, uint rounds, uint step) {
        uint x = get_global_id(0) + step;
        for (uint i = 0; i < rounds; i++) x = x * x + 1;
        p[get_global_id(0)] = x;
    }";
    let cache = tempfile::tempdir().unwrap();
    let settings = [("OCHRE_CACHE_DIR", cache.path().to_str().unwrap()), ("OCHRE_SPECIALISE", "auto")];
    let run = || {
        in_new_process(&settings, || {
            let (rig, tool) = (Rig::new(), Listener::start(OTHER | KERNEL));
            let kernel = rig.kernel(SOURCE);
            for step in 0_u32.. {
                let found = rig.run(kernel.set(1, 300).set(2, step), &[0_u32; 4096], &[4096], &[64]);
                assert_eq!(found[9], (0..300).fold(9 + step, |x, _| x.wrapping_mul(x).wrapping_add(1)));
                if variants(&tool).last().unwrap() == "specialised" {
                    break;
                }
            }
            println!("{} at first; {:?}", variants(&tool)[0], compilations(&tool).last().unwrap());
        })
    };
    assert_eq!(run().out, "general at first; \"k, rounds = 300, groups of [64], distinct buffers: 1\"\n");
    assert_eq!(run().out, "specialised at first; \"k, general\"\n");

    // Without the large entries, which are code, the cache is that of a process which has ended during the compilation.
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries(cache.path()).flat_map(|folder| entries(&folder.path())) {
        if entry.metadata().unwrap().len() > 512 {
            fs::remove_file(entry.path()).unwrap();
        }
    }
    assert!(run().out.starts_with("specialised at first; \"k, rounds = 300"));
}

#[test]
fn a_small_launch_of_a_large_kernel_on_the_cpu_need_not_wait_for_its_lanes() {
    in_new_process(&[ON_THE_CPU, &[NO_CACHE, ("OCHRE_SPECIALISE", "auto")]].concat(), || {
        let (rig, tool) = (Rig::new(), Listener::start(OTHER));
        let steps = "x = x * x + x.yzwx;".repeat(300);
        let source = format!(
            "kernel void k(global uint4 *p) {{ uint4 x = p[get_global_id(0)]; {steps} p[get_global_id(0)] = x; }}"
        );
        let kernel = kernel_of(&rig.build(rig.source(&source), ""));
        let expected = (0..300).fold(3_u32, |x, _| x.wrapping_mul(x).wrapping_add(x));
        for items in [64, 4096] {
            assert_eq!(rig.run(&kernel, &[3_u32; 4 * 4096], &[items], &[])[4 * items - 1], expected);
        }
        let mut made = compilations(&tool);
        made.sort();
        assert_eq!(made, ["k, general", "k, provisional"]);
    });
}

/// Each of its results shows one thing that a variant may assume. A work-item has four words of each buffer.
const PROBE: &str = "kernel void k(global uint *a, global uint *b, const global uint *c, uint n, short2 pair) {
    size_t i = 4 * ((get_global_id(1) - get_global_offset(1)) * get_global_size(0) + get_global_id(0) - get_global_offset(0));
    uint before = c[i];
    a[i] = n + pair.y;
    b[i] = before + 7;
    a[i + 1] = a[i] + 3 * c[i];
    for (uint j = 0; j < n % 4; j++) a[i + 2] += c[i + 2] + j;
    a[i + 3] = get_global_id(0) + 100 * get_local_size(0) + 1000 * get_group_id(1) + 10000 * get_num_groups(0)
        + 100000 * get_work_dim() + 1000000 * get_local_id(1);
}";

#[test]
fn launches_that_break_a_variants_assumptions_give_the_general_codes_bits() {
    let specialised = compare_with_general(|| {
        let rig = Rig::new();
        for seed in seeds(0..4) {
            let (mut random, kernel) =
                (Rng::with_seed(seed), kernel_of(&rig.build(rig.source(PROBE), "-cl-std=CL3.0")));
            let parents = [1, 2, 3].map(|seed| rig.buffer(&noise(16384, seed)));
            let svm = call!(clSVMAlloc(*rig.context, CL_MEM_READ_WRITE, 16384, 0));
            enqueue!(clEnqueueSVMMemFill(*rig.queue, svm, input(&5_u32), 4, 16384));
            // The launch changes in one way at a time, so each is close to the variants that there are.
            let mut choices = [0, 1, 2, 0, 0, 0, 0, 0];
            for _ in 0..24 {
                let mut parts = Vec::new();
                for (index, &choice) in (0..).zip(&choices[..3]) {
                    match choice {
                        0..3 => _ = kernel.set(index, *parents[choice]),
                        // These are the start of the first buffer, and a part that no launch reaches through it.
                        3 | 4 => {
                            parts.push(sub_buffer(&parents[0], 0, 8192 * (choice - 3), 8192));
                            kernel.set(index, **parts.last().unwrap());
                        }
                        _ => ok!(clSetKernelArgSVMPointer(
                            *kernel,
                            index,
                            svm.wrapping_byte_add(8196 * (choice - 5))
                        )),
                    }
                }
                kernel.set(3, choices[3] as u32).set(4, [1, choices[4] as i16]);
                let size = [[32, 4], [32, 8], [30, 4]][choices[5] % 3];
                let group = [[16, 2], [8, 4], [1, 4]][choices[6] % 3];
                let (offset, dimensions) = ([choices[7] % 2 * 5, 0], 2 - u32::from(choices[7] > 4));
                let [offset, size, group] = [&offset, &size, &group].map(|list| list.as_ptr());
                enqueue!(clEnqueueNDRangeKernel(*rig.queue, *kernel, dimensions, offset, size, group)).wait();

                let mut shared = vec![0_u8; 16384];
                enqueue!(clEnqueueSVMMemcpy(*rig.queue, CL_TRUE, output(&mut shared), svm, 16384));
                let bytes = parents.iter().flat_map(|parent| rig.read::<u8>(parent)).chain(shared);
                let hash = bytes.fold(0_u64, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
                println!("seed {seed}, {choices:?}: {hash:x}");
                choices[random.usize(..8)] = random.usize(..7);
            }
            call!(clSVMFree(*rig.context, svm));
        }
    });
    assert!(specialised >= 8, "{specialised}");
}

#[test]
fn a_variant_has_the_same_bits_under_every_build_option() {
    const SOURCE: &str =
        "kernel void k(global float *out, const global float *in, int n, int zero, uint large) {
        float sum = 0, tenth = n == 7 ? 0.1f : 0;
        for (int i = 0; i < n; i++) sum += in[i] * (i + 0.1f) + in[i + 1] / 3;
        out[0] = sum;
        out[1] = tenth * 10.3f - 1.03f;
        out[2] = (float)zero / zero;
        out[3] = as_float((int)(float)large);
        out[4] = n / zero * 0 + 1;
    #ifdef APPROXIMATE
        out[5] = native_sin((float)n) + exp(tenth) + native_rsqrt(tenth);
    #endif
    }";
    let specialised = compare_with_general(|| {
        let (rig, mut random) = (Rig::new(), Rng::with_seed(1));
        let inputs = rig.buffer(&[(); 8].map(|()| random.f32() * 1000.0));
        let maths = [
            "-cl-mad-enable",
            "-cl-no-signed-zeros",
            "-cl-unsafe-math-optimizations",
            "-cl-fast-relaxed-math",
        ];
        for options in ["", "-DAPPROXIMATE", "-cl-opt-disable", "-cl-denorms-are-zero"].iter().chain(&maths) {
            let kernel = kernel_of(&rig.build(rig.source(SOURCE), options));
            kernel.set(1, *inputs).set(2, 7).set(3, 0).set(4, u32::MAX);
            println!("{options}: {:x?}", rig.run(&kernel, &[0_u32; 6], &[1], &[]));
        }
    });
    assert!(specialised >= 3, "{specialised}");
}

#[test]
fn a_cast_out_of_range_gives_one_value_in_every_lane_and_variant() {
    const SOURCE: &str = "kernel void k(global ulong *out, const global F *in, int n) {
        size_t i = get_global_id(0);
        ((global T *)out)[i] = (T)in[i];
        ((global T *)out)[i + 2048] = (T)(n * (F)-1e9f);
        out[i + 4096] = (T)in[i];
    }";
    const VALUES: [f64; 11] = [-1.5, -200., 300., -4e4, 7e4, -3e9, 3e9, 5e9, -1e19, 2e19, f64::NAN];
    let specialised = compare_with_general(|| {
        // In a row of 31, each value falls both in the lanes and in the remainder.
        let (rig, values) = (Rig::new(), Vec::from_iter(VALUES.into_iter().cycle().take(31)));
        let floats = rig.buffer(&Vec::from_iter(values.iter().map(|&value| value as f32)));
        for (from, inputs) in [("float", floats), ("double", rig.buffer(&values))] {
            for to in ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"] {
                let kernel = kernel_of(&rig.build(rig.source(SOURCE), &format!("-DF={from} -DT={to}")));
                let out = rig.run(kernel.set(1, *inputs).set(2, 7), &[0_u64; 8192], &[31], &[31]);
                let widened = &out[4096..][..31];
                assert_eq!(widened[..20], widened[11..], "{from} to {to}");
                println!("{from} to {to}: {:x?}", Vec::from_iter(out.iter().filter(|&&word| word != 0)));
            }
        }
    });
    assert_eq!(specialised, 16);
}

#[test]
fn a_known_integer_changes_no_root_or_power() {
    const SOURCE: &str = "kernel void k(global float *p, int n) {
        size_t i = 4 * get_global_id(0);
        p[i + 1] = rootn(p[i], n);
        p[i + 2] = pow(p[i], n == 2 ? 2.f : 3.f);
    }";
    let specialised = compare_with_general(|| {
        let (rig, mut random) = (Rig::new(), Rng::with_seed(2));
        let (kernel, inputs) = (rig.kernel(SOURCE), [(); 4096].map(|()| (random.f32() * 1000.0).to_bits()));
        for n in [2, 3] {
            for words in rig.run(kernel.set(1, n), &inputs, &[1024], &[]).chunks(4) {
                println!("{n}: {words:x?}");
            }
        }
    });
    // A GPU's `pow` approximates, so that kernel has no variants.
    assert_eq!(specialised, if on_a_gpu() { 0 } else { 2 });
}

#[test]
fn a_buffer_is_not_distinct_if_a_pointer_in_memory_or_an_integer_can_reach_it() {
    let specialised = compare_with_general(|| {
        let rig = Rig::new();
        for pointer in ["(global int *)table[1]", "((global int *global *)table)[1]"] {
            let source = format!(
                "kernel void note(global int *p, global ulong *table) {{ table[1] = (ulong)p; }}
                kernel void k(global int *p, global ulong *table) {{ p[0] = 1; *{pointer} = 2; p[1] = p[0]; }}"
            );
            let (program, values, table) =
                (rig.build(rig.source(&source), ""), rig.buffer(&[0; 2]), rig.buffer(&[0_u64; 2]));
            for name in ["note", "k"] {
                rig.launch(kernel_named(&program, name).set(0, *values).set(1, *table), &[1], &[]);
            }
            assert_eq!(rig.read::<i32>(&values), [2, 2]);
            println!("{pointer}");
        }
    });
    assert_eq!(specialised, 2);
}

#[test]
fn kernels_share_the_programs_variables_and_only_the_others_are_specialised() {
    const SOURCE: &str = "global int total;
        kernel void add(global int *p, int n) { *p = total += n; }
        kernel void twice(global int *p, int n) { *p = total *= 2; }
        kernel void k(global int *p, int n) { *p = n; }";
    let specialised = compare_with_general(|| {
        let rig = Rig::new();
        let program = rig.build(rig.source(SOURCE), "-cl-std=CL3.0");
        let results = [("add", 3), ("twice", 0), ("k", 9), ("add", 4)]
            .map(|(name, n)| rig.run(kernel_named(&program, name).set(1, n), &[0], &[1], &[])[0]);
        assert_eq!(results, [3, 6, 9, 10]);
        println!("{results:?}");
    });
    assert_eq!(specialised, 1);
}
