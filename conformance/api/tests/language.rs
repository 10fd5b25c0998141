//! The parts of OpenCL C that need something of the device and the launch.

use crate::support::*;

#[test]
fn barriers_order_a_reduction_in_local_memory() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global uint *p, local uint *sums) {
             size_t me = get_local_id(0);
             sums[me] = p[get_global_id(0)];
             for (size_t span = get_local_size(0) / 2; span; span /= 2) {
                 barrier(CLK_LOCAL_MEM_FENCE);
                 if (me < span) sums[me] += sums[me + span];
             }
             barrier(CLK_LOCAL_MEM_FENCE);
             p[get_global_id(0)] = sums[0];
         }",
    );
    for group in [1, 8, 128, device_info(CL_DEVICE_MAX_WORK_GROUP_SIZE).get()] {
        let values: Vec<u32> = noise(3 * group, 1).into_iter().map(u32::from).collect();
        let sums: Vec<u32> = values.chunks(group).flat_map(|chunk| vec![chunk.iter().sum(); group]).collect();
        ok!(clSetKernelArg(*kernel, 1, 4 * group, null()));
        same(&rig.run(&kernel, &values, &[3 * group], &[group]), &sums);
    }
}

#[test]
fn local_variables_and_arguments_do_not_overlap() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global int *p, local char *bytes, local int4 *vectors) {
             local int tile[6][5];
             int x = get_local_id(0), y = get_local_id(1), me = y * 5 + x;
             tile[y][x] = me; bytes[me] = 2 * me; vectors[me] = (int4)(0, 0, 0, 3 * me);
             barrier(CLK_LOCAL_MEM_FENCE);
             p[get_group_id(1) * 30 + me] = tile[5 - y][4 - x] + 100 * bytes[29 - me] + 10000 * vectors[29 - me].w;
         }",
    );
    ok!(clSetKernelArg(*kernel, 1, 30, null()));
    ok!(clSetKernelArg(*kernel, 2, 30 * 16, null()));
    let expected: Vec<i32> = (0..60).map(|item| (29 - item % 30) * 30201).collect();
    same(&rig.run(&kernel, &[0; 60], &[5, 12], &[5, 6]), &expected);
}

#[test]
fn a_local_argument_may_be_empty() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global int *p, local int *before, local int *used, local int *after) {
             used[get_local_id(0)] = p[get_local_id(0)];
             barrier(CLK_LOCAL_MEM_FENCE);
             p[get_local_id(0)] = used[2 - get_local_id(0)];
         }",
    );
    for (index, size) in [(1, 0), (2, 12), (3, 0)] {
        ok!(clSetKernelArg(*kernel, index, size, null()));
    }
    assert_eq!(
        ask!(clGetKernelWorkGroupInfo(*kernel, rig.device, CL_KERNEL_LOCAL_MEM_SIZE)).get::<u64>(),
        12
    );
    assert_eq!(rig.run(&kernel, &[1, 2, 3], &[3], &[3]), [3, 2, 1]);
}

#[test]
fn each_version_of_the_language_names_itself() {
    let rig = Rig::new();
    let source = "kernel void k(global int *p) { *p = 1000 * CL_VERSION_3_1 + __OPENCL_C_VERSION__; }";
    for (options, version) in [("", 120), ("-cl-std=CL3.0", 300), ("-cl-std=CL3.1 -Werror", 310)] {
        assert_eq!(rig.result(&rig.build(rig.source(source), options)), 310_000 + version);
    }
}

#[test]
fn a_group_can_use_all_of_local_memory() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global uint *p, local uint *all, uint words) {
             all[words - 1 - get_local_id(0)] = get_local_id(0) + 1;
             barrier(CLK_LOCAL_MEM_FENCE);
             p[get_global_id(0)] = all[words - 4 + get_local_id(0)];
         }",
    );
    let size: usize = device_info(CL_DEVICE_LOCAL_MEM_SIZE).get();
    ok!(clSetKernelArg(*kernel, 1, size, null()));
    assert_eq!(rig.run(kernel.set(2, size as u32 / 4), &[0; 8], &[8], &[4]), [4, 3, 2, 1, 4, 3, 2, 1]);
}

#[test]
fn each_item_keeps_its_own_private_array_across_a_barrier() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global uint *p, uint count) {
             uint own[300], me = get_global_id(0);
             for (uint i = 0; i < count; i++) own[(i * 7 + me) % 300] = i * me;
             barrier(CLK_GLOBAL_MEM_FENCE);
             p[me] = own[(p[me] * 7 + me) % 300];
         }",
    );
    let picks: Vec<u32> = noise(192, 1).into_iter().map(u32::from).collect();
    let expected: Vec<u32> = (0..).zip(&picks).map(|(me, pick)| me * pick).collect();
    same(&rig.run(kernel.set(1, 300), &picks, &[192], &[96]), &expected);
}

#[test]
fn atomics_count_every_item() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
         kernel void k(global uint *p) {
             local uint arrived;
             uint me = get_global_id(0);
             if (get_local_id(0) == 0) arrived = 0;
             barrier(CLK_LOCAL_MEM_FENCE);
             atomic_inc(&arrived);
             barrier(CLK_LOCAL_MEM_FENCE);
             atomic_add(&p[0], arrived);
             atomic_max(&p[1], me);
             atomic_or(&p[2], 1u << me % 20);
             if (atomic_cmpxchg(&p[3], 0, 1) == 0) atomic_add(&p[3], 10);
             atom_add((global ulong *)&p[4], 1ul << 31);
         }",
    );
    assert_eq!(rig.run(&kernel, &[0_u32; 6], &[640], &[64]), [640 * 64, 639, 0xf_ffff, 11, 0, 320]);
}

#[test]
fn doubles_are_rounded_correctly() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global double *p) { p += get_global_id(0); *p = fma(sqrt(*p), 0.1, 1 / *p); }",
    );
    let values: Vec<f64> = (1..=100).map(|n| f64::from(n).powi(7) / 3e6).collect();
    let expected: Vec<f64> = values.iter().map(|x| x.sqrt().mul_add(0.1, 1.0 / x)).collect();
    same(&rig.run(&kernel, &values, &[100], &[]), &expected);
}

#[test]
fn maths_functions_and_constant_tables_work() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "constant float weights[] = {0.5f, 2, 3};
         kernel void k(global float *p) { size_t me = get_global_id(0); p[me] = weights[me % 3] * exp(sin(p[me])); }",
    );
    let values: Vec<f32> = (0..48_u8).map(|n| f32::from(n) * 0.37 - 9.0).collect();
    for (me, got) in rig.run(&kernel, &values, &[48], &[]).into_iter().enumerate() {
        let expected = [0.5, 2.0, 3.0][me % 3] * f64::from(values[me]).sin().exp();
        assert!((f64::from(got) / expected - 1.0).abs() < 2e-6, "item {me} is {got}, not {expected}");
    }
}

#[test]
fn printf_has_written_when_the_kernel_completes() {
    let printed = in_new_process(&[], || {
        let rig = Rig::new();
        let kernel = rig.kernel(
            r#"kernel void k(float x) {
                   printf("%d: %s %5.2f %#lx %v2hd %zx %td 100%%\n", (int)get_global_id(0), "text", x, 1ul << 40,
                          (short2)(-1, 2), (size_t)1 << 32, (ptrdiff_t)-5000000000);
               }"#,
        );
        launch_after(&rig.queue, kernel.set(0, 1.5_f32), 3, &[]).wait();
        println!("done");
    });
    let mut lines: Vec<_> = printed.out.lines().collect();
    assert_eq!(lines.pop(), Some("done"));
    lines.sort();
    assert_eq!(
        lines,
        [0, 1, 2].map(|item| format!("{item}: text  1.50 0x10000000000 -1,2 100000000 -5000000000 100%"))
    );
}

#[test]
fn a_variable_that_one_branch_sets_keeps_its_value() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global uint *p, uint rounds) {
             uint me = get_global_id(0), word = p[me], even, odd = 0;
             if (me & 1) odd = ((word * word + 5) * word + 1) * word + 7; else even = word;
             for (uint i = 0; i < rounds; i++) p[me] += me & 1 ? odd : even * i;
         }",
    );
    let expected = |me: u32| if me & 1 == 1 { me + 4 * (((me * me + 5) * me + 1) * me + 7) } else { 7 * me };
    let words: Vec<u32> = (0..64).collect();
    same(&rig.run(kernel.set(1, 4), &words, &[64], &[16]), &(0..64).map(expected).collect::<Vec<_>>());
}

#[test]
fn a_loop_with_two_entries_keeps_its_variables() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global uint *p, uint bound) {
             uint me = get_global_id(0), word = p[me];
             int left = 3;
             if (me < bound) { inside:; } else word = 5 * word + 2;
             if (bound > 4 && left-- > 0) goto inside;
             p[me] = word;
         }",
    );
    let words: Vec<u32> = (100..164).collect();
    let expected: Vec<_> = words.iter().map(|&word| if word < 121 { word } else { 5 * word + 2 }).collect();
    same(&rig.run(kernel.set(1, 21), &words, &[64], &[16]), &expected);
}

#[test]
fn a_broadcast_takes_a_variable_that_only_one_item_has_set() {
    let rig = Rig::new();
    let source = "uint from_first(uint word) { return work_group_broadcast(word, 0); }
        kernel void k(global uint *p) {
            uint start;
            if (get_local_id(0) == 0) start = atomic_add(p, 10);
            p[1 + get_local_id(0)] = from_first(start);
        }";
    let kernel = kernel_of(&rig.build(rig.source(source), "-cl-std=CL3.0"));
    same(&rig.run(&kernel, &[5; 33], &[32], &[32]), &[vec![15], vec![5; 32]].concat());
}

#[test]
fn a_volatile_variable_rounds_a_sum_even_with_relaxed_maths() {
    let rig = Rig::new();
    let source = "kernel void k(global float *p) {
        p += get_global_id(0);
        volatile float sum = *p + 0x1p23f;
        *p = sum - 0x1p23f;
    }";
    let kernel = kernel_of(&rig.build(rig.source(source), "-cl-fast-relaxed-math"));
    same(&rig.run(&kernel, &[2.25_f32; 32], &[32], &[32]), &[2.0; 32]);
}

#[test]
fn a_branch_to_both_entries_of_a_loop_keeps_its_variables() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global int *p, int skipping) {
             int me = get_global_id(0), left = 9, i = 0, sum = 0;
             if (me != skipping) goto inner;
         outer:
             sum += left;
             if (skipping < 99)
                 for (i = 0; i < me % 5; i++) {
                     if (p[me] % 3 && left-- > 4) goto outer;
         inner:;
                 }
             p[me] = 100 * sum + left;
         }",
    );
    let expected = |me: i32| {
        let (mut left, mut i, mut sum) = if me == 7 { (9, 0, 9) } else { (9, 1, 0) };
        while i < me % 5 {
            let jumps = me % 3 != 0 && left > 4;
            left -= i32::from(me % 3 != 0);
            (i, sum) = if jumps { (0, sum + left) } else { (i + 1, sum) };
        }
        100 * sum + left
    };
    let words: Vec<i32> = (0..64).collect();
    same(&rig.run(kernel.set(1, 7), &words, &[64], &[16]), &(0..64).map(expected).collect::<Vec<_>>());
}

#[test]
fn a_statement_that_two_branches_reach_sets_its_variable_for_both() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global uint *p, ulong base) {
             uint me = get_global_id(0), word = p[me], result;
             ulong wide = base * (word + 1);
             p[128 + me] = wide >> 32;
             if (word & 1) {
                 result = p[me ^ 2] / word;
                 if (word % 3 == 0) goto store;
                 if (p[me ^ 4] > 50) return;
             }
             result = wide;
         store:
             p[64 + me] = result;
         }",
    );
    let expected = |me: u32| match me {
        _ if me & 1 == 1 && me.is_multiple_of(3) => (me ^ 2) / me,
        _ if me & 1 == 1 && me ^ 4 > 50 => 64 + me,
        _ => 777 * (me + 1),
    };
    let words: Vec<u32> = (0..192).collect();
    let found = rig.run(kernel.set(1, (1_u64 << 40) + 777), &words, &[64], &[32]);
    same(&found[64..128], &(0..64).map(expected).collect::<Vec<_>>());
}

#[test]
fn an_operation_on_constants_that_has_no_result_still_gives_one() {
    const SOURCE: &str = "kernel void k(global int *p) {
        int least = FLT_MAX, most = -INFINITY;
        for (int i = 0; i < 3; i++) least = min(least, p[i]), most = max(most, p[i]);
        p[0] = least, p[1] = most, p[2] = (uint)-1.f, p[3] = (short)1e9, p[4] = (int)NAN, p[5] = (ulong)1e30f >> 40;
        float large = 1e30f;
        if ((long)large > 0) p[6] = 1; else p[6] |= 1;
        if (1 / 0) p[7] = 1; else p[7] |= 1;
    }";
    let rig = Rig::new();
    let found = rig.run(&rig.kernel(SOURCE), &[5, -3, 9, 7, 7, 7, 0, 0], &[1], &[]);
    assert_eq!(found, [-3, 9, 0, 32767, 0, 0xff_ffff, 1, 1]);
}

#[test]
fn a_size_t_that_has_wrapped_is_a_negative_offset() {
    const SOURCE: &str = "kernel void k(global int *p) {
        global int *middle = p + 16;
        size_t back = get_global_id(0) - p[0];
        p[12] = 1, middle[back] = 2, p[1] = p[12];
        p[8] = 3, vstore2((int2)(4, 5), back, middle), p[2] = p[8];
        p[3] = middle + back < middle;
        p[4] = vload2((p[0] & 3) - 4, middle).y + vload3((p[0] & 3) - 4, middle).z;
    }";
    let rig = Rig::new();
    let found = rig.run(&rig.kernel(SOURCE), &Vec::from_iter(4..24), &[1], &[]);
    assert_eq!(found[1..5], [2, 4, 1, 5 + 10]);
}

#[test]
fn a_built_in_function_reads_what_another_has_written_as_a_different_type() {
    const SOURCE: &str = "kernel void k(global int *p) {
        global float *floats = (global float *)p + p[0];
        int before = vload3(1, p).z;
        fract(4.5f, floats + 2);
        int after = vload3(1, p).z;
        vstore3((float3)(1, 2, 8), 0, floats);
        int between = vload3(1, p).z;
        vstore3((float3)0, 0, floats);
        p[0] = before, p[1] = after, p[2] = between;
    }";
    let rig = Rig::new();
    let found = rig.run(&rig.kernel(SOURCE), &[3, 0, 0, 7, 7, 7], &[1], &[]);
    assert_eq!(found, [7, 4_f32.to_bits(), 8_f32.to_bits(), 0, 0, 0]);
}

#[test]
fn an_index_that_wraps_in_a_narrow_type_may_be_negative() {
    const SOURCE: &str = "kernel void k(global int *p) {
        global int *middle = p + 256;
        int wide = (p[0] & 63) + 100;
        p[2] = middle[(char)(p[1] * 2 + 107)], p[3] = middle[(char)wide], p[4] = wide;
    }";
    let rig = Rig::new();
    let found = rig.run(&rig.kernel(SOURCE), &Vec::from_iter(40..552), &[1], &[]);
    assert_eq!(found[2..5], [296 + 189 - 256, 296 + 140 - 256, 140]);
}

#[test]
fn the_geometric_functions_take_scalars() {
    const SOURCE: &str = "kernel void k(global float *p) {
        float x = p[0], y = p[1];
        p[0] = length(x), p[1] = distance(x, y), p[2] = normalize(x), p[3] = dot(x, y);
        p[4] = fast_length(x), p[5] = fast_distance(x, y), p[6] = fast_normalize(y);
        p[7] = length((double)x), p[8] = distance((double)x, (double)y), p[9] = normalize((double)y);
    }";
    let rig = Rig::new();
    let found = rig.run(&rig.kernel(SOURCE), &[[-2_f32, 4.0]; 5].concat(), &[1], &[]);
    assert_eq!(found, [2.0, 6.0, -1.0, -8.0, 2.0, 6.0, 1.0, 2.0, 6.0, 1.0]);
}
