//! Kernels as people write them: what the vendors' compilers take beyond the version that a program names.

use crate::support::*;

#[test]
fn opencl_c_2_0_has_all_its_features() {
    let rig = Rig::new();
    let source = "global atomic_int calls;
        int twice(int *p) { return 2 * *p; }
        kernel void k(global int *p) {
        #if !defined __opencl_c_pipes || !defined __opencl_c_device_enqueue
        #error
        #endif
            int own = 5;
            int (^add)(int) = ^(int x) { return x + own; };
            atomic_fetch_add(&calls, 1);
            *p = __OPENCL_C_VERSION__ + add(twice(&own)) + twice(p) + work_group_reduce_add(atomic_load(&calls));
        }";
    assert_eq!(rig.evaluate(source, "-cl-std=CL2.0 -Werror"), 200 + 15 - 2 + 1);
}

#[test]
fn a_program_that_needs_no_optional_feature_may_use_its_names() {
    let rig = Rig::new();
    for name in ["ndrange_t", "enqueue_kernel", "read_pipe", "release_event", "clock_read_device"] {
        let source = format!(
            "int {name}(int x) {{ return x + 8; }} kernel void k(global int *p) {{ *p = {name}(*p); }}"
        );
        for options in ["", "-cl-std=CL3.0", "-cl-std=CL3.1"] {
            assert_eq!(rig.evaluate(&source, options), 7, "{name} with {options}");
        }
    }
}

#[test]
fn cxx_has_templates_lambdas_and_constructors() {
    let rig = Rig::new();
    let source = "namespace n { template <int N, class T> T times(T x) { return N * x; } }
        struct Counter {
            int count;
            Counter(int first) : count(first + 1) {}
            ~Counter() {}
            Counter &operator++() { count++; return *this; }
        };
        Counter shared(9);
        kernel void k(global int *p) {
            Counter own(2);
            auto sum = [&](int x) { return x + (++own).count + (++shared).count; };
            *p = sum(n::times<3>(max(*p, 7)));
        }";
    for options in ["-cl-std=CLC++", "-cl-std=CLC++2021"] {
        assert_eq!(rig.evaluate(source, options), 21 + 4 + 11);
    }
    assert_eq!(device_info(0x4230).get::<u32>(), 1 << 22);
}

#[test]
fn a_program_for_1_2_may_use_what_came_later_and_still_sees_its_own_version() {
    let rig = Rig::new();
    let source = "const int gain = 3;
        static const int steps[2] = {10, 20};
        int calls = 100;
        void add(int *to, int x) { static int unused; register int y = x; *to += y; }
        kernel void k(global int *p) {
            add(p, gain * steps[1 + get_global_linear_id()] + ++calls + ctz(8) + 1000 * __OPENCL_C_VERSION__);
        }";
    for options in ["", "-cl-std=CL1.2 -Werror"] {
        assert_eq!(rig.evaluate(source, options), -1 + 60 + 101 + 3 + 120_000);
    }
    // Such a program still has uniform groups, and its log has only its real errors.
    let kernel = rig.kernel(source);
    let buffer = rig.buffer(&[0; 3]);
    kernel.set(0, *buffer);
    refused!(CL_INVALID_WORK_GROUP_SIZE, clEnqueueNDRangeKernel(*rig.queue, *kernel, 1, null(), &3, &2));
    let log = rig.refusal(&format!("{source} int typo = tpyo;"), "");
    assert!(log.contains("tpyo") && log.matches("error: ").count() == 1, "{log}");
}

#[test]
fn a_valid_program_keeps_its_own_uses_of_later_and_foreign_names() {
    let source = "int ctz(int x) { return 5; }
        uint amd_bfe(uint x) { return 30; }
        kernel void k(global int *p) { int asm = 200, typeof = 1000; *p = ctz(8) + amd_bfe(0) + asm + typeof; }";
    assert_eq!(Rig::new().evaluate(source, ""), 1235);
}

#[test]
fn halves_inline_kernels_and_gnu_keywords_need_no_ceremony() {
    let source = r#"inline int twice(int x) { return 2 * x; }
        inline kernel void k(global int *p) {
            half h = 1.5h;
            typeof(*p + 0) sum = twice(h * 4);
            asm volatile("" ::: "memory");
            *p = sum;
        }"#;
    assert_eq!(Rig::new().evaluate(source, "-Werror"), 12);
}

#[test]
fn long_long_has_all_arithmetic() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global long *p) {
             p += 8 * get_global_id(0);
             long long x = p[0] * 48271LL, by = p[1];
             p[0] = x / by, p[1] = x % by, p[2] = x % 2147483647ULL, p[3] = (unsigned long long)x / (unsigned long long)(by * by);
             p[4] = as_long((double)x), p[5] = as_int((float)x), p[6] = (long long)(double)by * by >> 3, p[7] = x >> 64;
         }",
    );
    let pairs = noise(64 * 16, 3);
    let pairs = pairs.as_chunks::<16>().0.iter().map(|bytes| bytemuck::cast::<_, [i64; 2]>(*bytes));
    let inputs: Vec<_> = pairs.map(|[x, by]| [x, by >> 20 | 1, 0, 0, 0, 0, 0, 0]).collect();
    let expected = inputs.iter().map(|input| {
        let (x, by) = (i128::from(input[0]) * 48271, i128::from(input[1]));
        let unsigned = [x as u128 % 2147483647, x as u128 / (by * by) as u128].map(|value| value as i128);
        let floats = [(x as f64).to_bits() as i128, ((x as f32).to_bits() as i32).into()];
        [x / by, x % by, unsigned[0], unsigned[1], floats[0], floats[1], (by * by) >> 3, x >> 64]
            .map(|value| value as i64)
    });
    same(&rig.run(&kernel, &inputs, &[64], &[]), &expected.collect::<Vec<_>>());
}

#[test]
fn the_compilers_own_maths_functions_are_opencls() {
    let one = "acos asin atan cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor lgamma log log10 log1p log2 logb \
        rint round sin sinh sqrt tan tanh tgamma trunc asinh atanh ilogb";
    let two = "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder";
    let mut body = String::new();
    for (names, arguments) in [(one, "x"), (two, "x, y")] {
        for name in names.split(' ') {
            body += &format!("wrong += F(__builtin_{name})({arguments}) != {name}({arguments});\n");
        }
    }
    let source = format!(
        "kernel void k(global int *p) {{
             T x = *p / -3.0f, y = x * 0.37f, whole;
             int wrong = 0, power, quotient;
             {body}
             wrong += F(__builtin_powi)(x, *p - 2) != pown(x, -3) || F(__builtin_ldexp)(x, 2) != 4 * x;
             wrong += F(__builtin_lround)(8 * x) != 3 || F(__builtin_lrint)(-8 * x) != -3;
             wrong += F(__builtin_frexp)(x, &power) != 2 * x || power != -1;
             wrong += F(__builtin_modf)(8 * x, &whole) != 8 * x - 2 || whole != 2;
             wrong += F(__builtin_remquo)(x, y, &quotient) != remainder(x, y) || quotient != 3;
             wrong += any(__builtin_elementwise_pow((float4)x, (float4)y) != pow((float4)x, (float4)y));
             *p = wrong;
         }}"
    );
    let rig = Rig::new();
    for options in ["-DT=float -DF(name)=name##f", "-DT=double -DF(name)=name"] {
        assert_eq!(rig.evaluate(&source, options), 0, "{options}");
    }
}

#[test]
fn what_only_the_optimiser_makes_legal_builds() {
    let source = "int nowhere(int);
        int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }
        int factorial(int n) { return n ? n * factorial(n - 1) : 1; }
        int choose(bool other, int x) { return other ? nowhere(x) : x; }
        kernel void k(global int *restrict p) { *p = choose(false, gcd(84, 59 - *p)) + factorial(4 - *p); }";
    assert_eq!(Rig::new().evaluate(source, ""), 12 + 120);
}

#[test]
fn what_no_device_can_run_is_refused_with_its_reason() {
    let rig = Rig::new();
    let cases = [
        ("int fib(int n) { return n < 2 ? n : fib(n - 1) * fib(n - 2) + 1; }", "fib(*p)", "is recursive"),
        ("int nowhere(int);", "nowhere(*p)", "'nowhere' is used but never defined"),
        (
            "int at(int n) { int *all = __builtin_alloca(n); all[n & 3] = n; return all[1]; }",
            "at(*p)",
            "at run time",
        ),
        ("", "(size_t)__builtin_frame_address(0)", "llvm.frameaddress"),
        ("", "__builtin_sinl(*p)", "long double"),
    ];
    for (before, expression, reason) in cases {
        let log = rig.refusal(&format!("{before} kernel void k(global int *p) {{ *p = {expression}; }}"), "");
        assert!(log.contains(reason), "{log}");
    }
}

#[test]
fn a_trap_on_the_cpu_ends_only_its_work_item() {
    in_new_process(ON_THE_CPU, || {
        let rig = Rig::new();
        let kernel = rig.kernel(
            "void check(int x) { if (x == 2) __builtin_trap(); }
             kernel void k(global int *p) { check(p[get_global_id(0)]); p[get_global_id(0)] = 9; }",
        );
        assert_eq!(rig.run(&kernel, &[1, 2, 3], &[3], &[]), [9, 2, 9]);
    });
}

#[test]
fn a_name_in_angle_brackets_is_also_sought_in_the_working_directory() {
    in_new_process(&[], || {
        std::env::set_current_dir(std::env::temp_dir()).unwrap();
        std::fs::create_dir("first").unwrap();
        for (path, text) in [("a.h", "1"), ("b.h", "20"), ("first/b.h", "300")] {
            std::fs::write(path, text).unwrap();
        }
        let source = "kernel void k(global int *p) { *p =\n#include <a.h>\n+\n#include <b.h>\n; }";
        assert_eq!(Rig::new().evaluate(source, "-I first"), 301);
    });
}

/// On a GPU, the first `local` variable or argument has the address 0.
#[test]
fn no_local_variable_is_taken_for_null() {
    let rig = Rig::new();
    let chosen = rig.kernel(
        "kernel void k(global int *p) {
            local int first[4];
            local int *mine = p[0] ? first : 0, *none = p[1] ? first : 0;
            first[p[0]] = 7;
            p[0] = mine ? mine[p[0]] : -1, p[1] = none == NULL;
        }",
    );
    assert_eq!(rig.run(&chosen, &[1, 0], &[1], &[]), [7, 1]);
    let zeroed = rig.kernel(
        "kernel void k(global int *p) {
            local int *many[32] = {0};
            p[0] = many[p[0]] == NULL;
        }",
    );
    assert_eq!(rig.run(&zeroed, &[5], &[1], &[]), [1]);
}

#[test]
fn printf_takes_any_text_and_long_long() {
    let printed = in_new_process(&[], || {
        let rig = Rig::new();
        let kernel = rig.kernel(
            r#"constant char names[2][6] = {"slate", "flint"};
            kernel void k(global const char *text, int n) {
                char own[3] = {'a', 'b', n};
                local char shared[2];
                shared[0] = 'L', shared[1] = 0;
                printf("%s|%-9s|%.2s|%.*s|%s|%s|", text, text + 2, own, 3, own, shared, names[n & 1] + 1);
                printf("%s %lld %llx %d\n", n ? 0 : text, n * 1000000000LL, n * 0x100000000ULL, n);
            }"#,
        );
        rig.run(kernel.set(1, 99), b"granite\0", &[1], &[]);
    });
    assert_eq!(printed.out, "granite|anite    |ab|abc|L|lint|(null) 99000000000 6300000000 99\n");
}

#[test]
fn arguments_may_be_as_large_as_the_device_says() {
    let rig = Rig::new();
    let words = (device_info(CL_DEVICE_MAX_PARAMETER_SIZE).get::<usize>() - 24) / 4;
    assert!(words >= 8000);
    let kernel = rig.kernel(&format!(
        "typedef struct {{ uint words[{words}]; }} Large;
         kernel void k(global uint *p, char step, Large large, local uint *shared) {{
             shared[get_local_id(0)] = large.words[p[get_global_id(0)]] + step;
             barrier(CLK_LOCAL_MEM_FENCE);
             p[get_global_id(0)] = shared[1 - get_local_id(0)];
         }}"
    ));
    ok!(clSetKernelArg(*kernel, 3, 8, null()));
    let gate = rig.gate();
    let buffers = [1_u32, 2].map(|round| {
        let (large, buffer) =
            (Vec::from_iter((0..words as u32).map(|at| at * round)), rig.buffer(&[3, words as u32 - 1]));
        ok!(clSetKernelArg(**kernel.set(0, *buffer).set(1, 5_i8), 2, 4 * words, input(&large[..])));
        enqueue!(clEnqueueNDRangeKernel(*rig.queue, *kernel, 1, null(), &2, &2), [*gate]);
        buffer
    });
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    let last = words as u32 - 1;
    assert_eq!(buffers.map(|buffer| rig.read::<u32>(&buffer)), [[last + 5, 8], [2 * last + 5, 11]]);
}

#[test]
fn all_of_local_memory_can_be_variables_or_arguments() {
    let rig = Rig::new();
    let all = device_info(CL_DEVICE_LOCAL_MEM_SIZE).get::<u64>() as usize / 4;
    for declared in [64, all / 2, all - 64] {
        let kernel = rig.kernel(&format!(
            "kernel void k(global uint *p, local uint *given, uint count) {{
                 local uint declared[{declared}];
                 uint me = get_local_id(0), sum = 0;
                 for (uint i = me; i < {declared}; i += 64) declared[i] = i;
                 for (uint i = me; i < count; i += 64) given[i] = {declared} + i;
                 barrier(CLK_LOCAL_MEM_FENCE);
                 for (uint i = 63 - me; i < {declared}; i += 64) sum += declared[i];
                 for (uint i = 63 - me; i < count; i += 64) sum += given[i];
                 atomic_add(p, sum);
             }}"
        ));
        ok!(clSetKernelArg(**kernel.set(2, (all - declared) as u32), 1, 4 * (all - declared), null()));
        assert_eq!(rig.run(&kernel, &[0_u32], &[64], &[64]), [(all * (all - 1) / 2) as u32], "{declared}");
    }
}
