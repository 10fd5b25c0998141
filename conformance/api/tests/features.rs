//! The optional features of OpenCL C 3.0.

use crate::support::*;

fn program(rig: &Rig, source: &str) -> Owned {
    rig.build(rig.source(source), "-cl-std=CL3.0")
}

fn largest_group() -> usize {
    device_info(CL_DEVICE_MAX_WORK_GROUP_SIZE).get()
}

#[test]
fn atomics_take_every_order_and_scope() {
    let rig = Rig::new();
    let source = "
        void count(atomic_uint *counter) {
            uint seen = atomic_load_explicit(counter, memory_order_acquire);
            while (!atomic_compare_exchange_weak(counter, &seen, seen + 1)) {}
        }
        kernel void k(global atomic_uint *p) {
            local atomic_uint arrived;
            uint me = get_global_id(0);
            if (get_local_id(0) == 0) atomic_init(&arrived, 0);
            barrier(CLK_LOCAL_MEM_FENCE);
            count(&arrived);
            count(&p[0]);
            barrier(CLK_LOCAL_MEM_FENCE);
            atomic_fetch_add(&p[1], atomic_load(&arrived));
            atomic_fetch_max_explicit(&p[2], me, memory_order_acq_rel, memory_scope_all_devices);
            if (!atomic_flag_test_and_set((global atomic_flag *)&p[3])) atomic_fetch_sub(&p[4], 1);
            atomic_store_explicit((global atomic_float *)&p[5], 2.0f, memory_order_release);
            atomic_fetch_add((global atomic_ulong *)&p[6], 1ul << 31);
        }";
    let found = rig.run(&kernel_of(&program(&rig, source)), &[0_u32; 8], &[120], &[40]);
    assert_eq!(found, [120, 120 * 40, 119, 1, u32::MAX, 2_f32.to_bits(), 0, 60]);
}

#[test]
fn floating_point_atomics_count_every_item() {
    let rig = Rig::new();
    let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global double *p) {
            local atomic_TYPE shared[3];
            global atomic_TYPE *sums = (global atomic_TYPE *)&p[8];
            int me = get_local_id(0);
            if (me < 3) atomic_store(&shared[me], (TYPE)20);
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int space = 0; space < 2; space++) {
                atomic_TYPE *any = space ? (atomic_TYPE *)&sums[2] : (atomic_TYPE *)&shared[2];
                atomic_fetch_sub_explicit(any, (TYPE)0.5f, memory_order_relaxed);
            }
            atomic_fetch_add(&sums[0], (TYPE)me);
            atomic_fetch_max(&sums[1], me == 7 ? (TYPE)NAN : (TYPE)me);
            atomic_fetch_add(&shared[0], (TYPE)2);
            atomic_fetch_min(&shared[1], (TYPE)(5 - me));
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            if (me < 3) p[me] = atomic_exchange(&sums[me], (TYPE)0), p[3 + me] = atomic_load(&shared[me]);
        }";
    for kind in ["half", "float", "double"] {
        let found =
            rig.run(&kernel_of(&program(&rig, &source.replace("TYPE", kind))), &[0_f64; 11], &[40], &[40]);
        assert_eq!(found[..6], [780.0, 39.0, -20.0, 100.0, -34.0, 0.0], "{kind}");
    }
}

#[test]
fn an_atomic_sum_keeps_denormals() {
    let rig = Rig::new();
    let source = "kernel void k(global atomic_float *p) {
        atomic_fetch_add(&p[0], as_float(3));
        atomic_fetch_add(&p[1], 0.0f);
    }";
    assert_eq!(rig.run(&kernel_of(&program(&rig, source)), &[1_u32, 5], &[200], &[50]), [601, 5]);
}

#[test]
fn an_atomic_sum_of_halves_has_the_hosts_nan() {
    let rig = Rig::new();
    let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global half *p) {
            p += 2 * get_global_id(0);
            p[1] = atomic_fetch_add((global atomic_half *)p, p[1]);
        }";
    let (one, two, infinity, nan) = (0x3c00_u16, 0x4000, 0x7c00, 0xfe55);
    let terms = [[one, one], [nan, one], [one, nan], [infinity, 0x8000 | infinity], [infinity, one]];
    let sums_and_old = [[two, one], [nan, nan], [nan, one], [0xfe00, infinity], [infinity, infinity]];
    assert_eq!(rig.run(&kernel_of(&program(&rig, source)), &terms, &[5], &[]), sums_and_old);
}

#[test]
fn the_last_group_to_release_a_counter_sees_what_the_others_wrote() {
    let rig = Rig::new();
    let source = "kernel void k(global uint *p) {
        uint groups = get_num_groups(0), sum = 0;
        p[2 + get_group_id(0)] = get_group_id(0) + 1;
        if (atomic_fetch_add_explicit((global atomic_uint *)p, 1, memory_order_acq_rel) != groups - 1) return;
        for (uint i = 0; i < groups; i++) sum += p[2 + i];
        p[1] = sum;
    }";
    let found = rig.run(&kernel_of(&program(&rig, source)), &[0_u32; 502], &[500], &[1]);
    assert_eq!(found[..2], [500, 500 * 501 / 2]);
}

#[test]
fn a_generic_pointer_reaches_and_names_each_address_space() {
    let rig = Rig::new();
    for wait in ["", "barrier(CLK_LOCAL_MEM_FENCE);"] {
        let source = "kernel void k(global int *p, local int *passed) {
            local int declared[32];
            int me = get_local_id(0), own[2] = {30, 40};
            p += get_global_id(0);
            declared[me] = 10, passed[me] = 20;
            int *choices[] = {p, &declared[me], &passed[me], &own[me & 1]}, *chosen = choices[*p];
            WAIT
            fract(2.5f, (float *)chosen);
            int space = (to_global(chosen) != NULL) + 2 * (to_local(chosen) != NULL) + 4 * !!to_private(chosen);
            int sum = declared[me] % 1024 + passed[me] % 1024 + own[me & 1] % 1024;
            *p = 1000 * space + 100 * (get_fence(chosen) == CLK_LOCAL_MEM_FENCE) + sum;
        }";
        let kernel = kernel_of(&program(&rig, &source.replace("WAIT", wait)));
        ok!(clSetKernelArg(*kernel, 1, 32 * 4, null()));
        let choices: Vec<i32> = (0..64).map(|item| item / 2 % 4).collect();
        // The low bits of 2.0 are 0, so the chosen place drops out of the sum.
        let expected = (0..).zip(&choices).map(|(item, &choice)| {
            let own = 30 + item % 2 * 10;
            [1030 + own, 2120 + own, 2110 + own, 4030][choice as usize]
        });
        same(&rig.run(&kernel, &choices, &[64], &[32]), &expected.collect::<Vec<_>>());
    }
}

#[test]
fn a_null_pointer_stays_null_in_every_address_space() {
    let rig = Rig::new();
    let source = "kernel void k(global int *p) {
        local int first;
        local int *named = p[get_global_id(0)] ? &first : NULL;
        int *volatile any = named;
        p[get_global_id(0)] = !named + 10 * !any + 100 * !(local int *)any + 1000 * !to_local(any);
    }";
    assert_eq!(rig.run(&kernel_of(&program(&rig, source)), &[0, 1], &[2], &[]), [1111, 0]);
    let only_named = "kernel void k(global int *p) { local int *volatile none = NULL; *p = !none; }";
    assert_eq!(rig.result(&program(&rig, only_named)), 1);
}

#[test]
fn collectives_combine_a_group_of_any_size() {
    let rig = Rig::new();
    let source = "kernel void k(global long *p) {
        p += 6 * get_global_id(0);
        long x = p[0];
        p[0] = work_group_scan_inclusive_add(x);
        p[1] = work_group_scan_exclusive_min((int)x);
        p[2] = work_group_reduce_max((float)x);
        p[3] = work_group_broadcast((double)x, get_local_size(0) / 2);
        p[4] = work_group_any(x > 250);
        p[5] = work_group_all(x);
    }";
    let kernel = kernel_of(&program(&rig, source));
    for group in [1, 33, 67, 96, largest_group()] {
        // The last group is smaller.
        let values: Vec<i64> = noise(2 * group - group / 3, 1).into_iter().map(i64::from).collect();
        let expected = values.chunks(group).flat_map(|all| {
            (0..all.len()).map(move |me| {
                [
                    all[..=me].iter().sum(),
                    all[..me].iter().fold(i32::MAX.into(), |least, &x| x.min(least)),
                    *all.iter().max().unwrap(),
                    all[all.len() / 2],
                    all.iter().any(|&x| x > 250).into(),
                    all.iter().all(|&x| x != 0).into(),
                ]
            })
        });
        let rows: Vec<_> = values.iter().map(|&x| [x; 6]).collect();
        same(&rig.run(&kernel, &rows, &[rows.len()], &[group]), &expected.collect::<Vec<_>>());
    }
}

#[test]
fn variables_last_between_launches_and_belong_to_one_program() {
    let rig = Rig::new();
    let source = "
        constant int steps[] = {1, 2};
        global int table[3] = {5, 6, 7}, zeros[2000];
        global int *global cursor = &table[1];
        constant int *global stride = &steps[1];
        global atomic_int visits = ATOMIC_VAR_INIT(0);
        kernel void visit(global int *p) { atomic_fetch_add(&visits, *p); }
        kernel void k(global int *p) {
            static int calls;
            *p = 10000 * atomic_load(&visits) + 1000 * ++calls + 100 * zeros[1999]++ + 10 * *stride-- + *cursor++;
        }";
    let [first, second] = [(); 2].map(|()| program(&rig, source));
    assert!(rig.build_info(&first, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE).get::<usize>() > 8000);
    assert_eq!(rig.result(&first), 1026);
    let visit = kernel_named(&first, "visit");
    rig.run(&visit, &[1], &[largest_group()], &[largest_group()]);
    assert_eq!(rig.result(&first), 10000 * largest_group() as i32 + 2117);
    assert_eq!(rig.result(&second), 1026);
}

#[test]
fn halves_are_computed_and_rounded_as_halves() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
         kernel void k(global half *p) {
             half one = p[0], least = p[1], whole;
             half4 four = vload4(0, p);
             p[0] = one + 0x1p-11h;
             p[1] = least * 3;
             p[2] = nextafter(one, -one);
             p[3] = fract(-least, &whole);
             p[4] = convert_half_rtp(2048 + (int)one);
             p[5] = convert_half_rtz(one * 1e9f);
             p[6] = exp(one);
             p[7] = fma(one + 0x1p-10h, one - 0x1p-10h, -one);
             vstore4(select(sqrt(four), four / 3, isnormal(four)), 2, p);
         }",
    );
    let found = rig.run(&kernel, &[0x3c00_u16, 1, 0x4600, 0x8000, 0, 0, 0, 0, 0, 0, 0, 0], &[1], &[]);
    assert_eq!(
        found,
        [0x3c00, 3, 0x3bff, 0x3bff, 0x6801, 0x7bff, 0x4170, 0x8010, 0x3555, 0xc00, 0x4000, 0x8000]
    );
}

#[test]
fn clocks_go_forward() {
    let rig = Rig::new();
    let source = "kernel void k(global int *p) {
            ulong device = clock_read_device(), group = clock_read_work_group();
            while (clock_read_device() == device || as_ulong(clock_read_hilo_sub_group()) == group)
                ;
            p[get_global_id(0)] = clock_read_device() > device && clock_read_work_group() > group;
        }";
    same(&rig.run(&rig.kernel(source), &[0; 100], &[100], &[]), &[1; 100]);
}

#[test]
fn queues_of_every_priority_run() {
    let rig = Rig::new();
    let (kernel, buffer) = (rig.kernel(ADD), rig.buffer(&[0]));
    let properties = |priority| [0x1096, priority, 0];
    for priority in [1, 2, 4, 1] {
        let queue = new!(
            clCreateCommandQueueWithProperties(*rig.context, rig.device, properties(priority).as_ptr()),
            clReleaseCommandQueue
        );
        launch_after(&queue, kernel.set(0, *buffer).set(1, priority as u32), 1, &[]).wait();
    }
    assert_eq!(rig.read::<u32>(&buffer), [8]);
    creates!(
        CL_INVALID_VALUE,
        clCreateCommandQueueWithProperties(*rig.context, rig.device, properties(3).as_ptr())
    );
}
