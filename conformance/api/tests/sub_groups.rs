//! Sub-groups, at whatever size the device gives a kernel.

use crate::support::*;

fn kernel(rig: &Rig, source: &str) -> Owned {
    kernel_of(&rig.build(rig.source(source), "-cl-std=CL3.0"))
}

fn query(kernel: &Owned, name: cl_kernel_sub_group_info, numbers: &[usize]) -> usize {
    ask!(clGetKernelSubGroupInfo(**kernel, device(), name, size_of_val(numbers), input(numbers))).get()
}

const PLACES: &str = "kernel void k(global uint *p) {
    p += 6 * get_global_linear_id();
    p[0] = get_sub_group_id(), p[1] = get_sub_group_local_id(), p[2] = get_sub_group_size();
    p[3] = get_max_sub_group_size(), p[4] = get_num_sub_groups(), p[5] = get_enqueued_num_sub_groups();
}";

#[test]
fn work_items_fill_sub_groups_in_order_as_the_queries_say() {
    let rig = Rig::new();
    let kernel = kernel(&rig, PLACES);
    let largest = device_info(CL_DEVICE_MAX_WORK_GROUP_SIZE).get();
    for group in [&[1][..], &[7], &[100], &[largest], &[16, 3], &[8, 8], &[10, 7], &[5, 3, 4], &[32, 2, 2]] {
        let lanes = query(&kernel, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, group);
        let (count, items) =
            (query(&kernel, CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, group), group.iter().product::<usize>());
        assert!(lanes.is_power_of_two() && count == items.div_ceil(lanes), "{group:?}");
        assert!(count <= device_info(CL_DEVICE_MAX_NUM_SUB_GROUPS).get::<u32>() as usize);
        let place = |item: usize, items: usize| {
            let size = lanes.min(items - item / lanes * lanes);
            [item / lanes, item % lanes, size, lanes, items.div_ceil(lanes), count].map(|n| n as u32)
        };
        // A range of one dimension ends with a smaller group.
        let rest = if group.len() == 1 { items / 3 } else { 0 };
        let expected: Vec<_> = [items, rest]
            .into_iter()
            .flat_map(|items| (0..items).map(move |item| place(item, items)))
            .collect();
        let size = [&[group[0] + rest], &group[1..]].concat();
        same(&rig.run(&kernel, &vec![[0; 6]; items + rest], &size, group), &expected);
    }
}

#[test]
fn a_group_is_found_for_each_possible_count_of_sub_groups() {
    let rig = Rig::new();
    let kernel = kernel(&rig, PLACES);
    let most = query(&kernel, CL_KERNEL_MAX_NUM_SUB_GROUPS, &[]);
    let group_for = |count: usize| {
        let (name, mut group, mut size) = (CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, [9_usize; 3], 0);
        ok!(clGetKernelSubGroupInfo(
            *kernel,
            null_mut(),
            name,
            8,
            input(&count),
            16,
            output(&mut group),
            &mut size
        ));
        assert_eq!((size, group[2]), (16, 9));
        [group[0], group[1]]
    };
    for count in [1, 3, most] {
        let group = group_for(count);
        assert_eq!(group, [count * query(&kernel, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, &group), 1]);
    }
    assert_eq!([0, most + 1, usize::MAX].map(group_for), [[0; 2]; 3]);
    assert_eq!(query(&kernel, CL_KERNEL_COMPILE_NUM_SUB_GROUPS, &[]), 0);
    for (size, numbers) in
        [(8, null_mut()), (0, input(&[1_usize])), (12, input(&[1_usize; 2])), (32, input(&[1_usize; 4]))]
    {
        unanswered!(
            CL_INVALID_VALUE,
            clGetKernelSubGroupInfo(
                *kernel,
                rig.device,
                CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE,
                size,
                numbers
            )
        );
    }
    unanswered!(
        CL_INVALID_VALUE,
        clGetKernelSubGroupInfo(*kernel, rig.device, CL_KERNEL_NUM_ARGS, 0, null())
    );
}

/// What one work-item's call has to go by.
struct Call<'a> {
    /// The `x` of each work-item in its sub-group.
    values: &'a [i64],
    /// The lanes that make the call.
    running: u64,
    me: usize,
    /// The size of a full sub-group.
    most: usize,
}

impl Call<'_> {
    /// The values of those running lanes that are `counted`.
    fn among(&self, counted: impl Fn(usize) -> bool) -> impl Iterator<Item = i64> {
        (0..self.values.len()).filter(move |&lane| counted(lane)).filter_map(|lane| self.of(lane))
    }

    fn all(&self) -> impl Iterator<Item = i64> {
        self.among(|_| true)
    }

    fn before(&self) -> impl Iterator<Item = i64> {
        self.among(|lane| lane < self.me)
    }

    fn so_far(&self) -> impl Iterator<Item = i64> {
        self.among(|lane| lane <= self.me)
    }

    fn cluster(&self) -> impl Iterator<Item = i64> {
        self.among(|lane| lane / 4 == self.me / 4)
    }

    fn of(&self, lane: usize) -> Option<i64> {
        self.values.get(lane).copied().filter(|_| self.running >> lane & 1 == 1)
    }

    fn odd_lanes(&self) -> u64 {
        (0..self.values.len())
            .filter(|&lane| self.of(lane).is_some_and(|x| x & 1 == 1))
            .map(|lane| 1 << lane)
            .sum()
    }
}

/// An expression, and its value unless that is undefined.
type Case = (&'static str, fn(&Call) -> Option<i64>);

/// Has the lanes of each mask work out the cases, in groups that are whole and in ones that are not.
fn check(cases: &[Case], masks: &[u64]) {
    let rig = Rig::new();
    let (width, lines) =
        (cases.len(), cases.iter().enumerate().map(|(at, (text, _))| format!("p[{at}] = {text};\n")));
    let source = format!(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
         kernel void k(global long *p, ulong mask) {{
             p += {width} * get_global_id(0);
             uint me = get_sub_group_local_id(), most = get_max_sub_group_size(), four = min(most, 4u);
             int x = p[0];
             if (mask >> me & 1) {{ {} }}
         }}",
        lines.collect::<String>()
    );
    let kernel = kernel(&rig, &source);
    let values: Vec<_> = noise(128 + 75, 1).into_iter().map(|byte| i64::from(byte as i8)).collect();
    let rows: Vec<_> = values.iter().flat_map(|&x| vec![x; width]).collect();
    let most = query(&kernel, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, &[128]);
    for &running in masks {
        let found = rig.run(kernel.set(1, running), &rows, &[values.len()], &[128]);
        for (item, row) in found.chunks(width).enumerate() {
            let call = Call {
                values: values.chunks(most).nth(item / most).unwrap(),
                running,
                me: item % most,
                most,
            };
            for ((text, model), &got) in cases.iter().zip(row) {
                let expected = if call.of(call.me).is_some() { model(&call) } else { Some(values[item]) };
                assert_eq!(
                    got,
                    expected.unwrap_or(got),
                    "{text}, in item {item} under the mask {running:#x}"
                );
            }
        }
    }
}

const MASKS: &[u64] = &[u64::MAX, 0xaaaa_aaaa_aaaa_aaaa, 0x8001_0000_8000_0400, 0x7f4a_7c15_9e37_79b9, !1];

#[test]
fn a_whole_sub_group_reduces_scans_votes_and_broadcasts() {
    let cases: &[Case] = &[
        ("sub_group_reduce_add(x)", |c| Some(c.all().sum())),
        ("sub_group_reduce_add((float)x)", |c| Some(c.all().sum())),
        ("sub_group_reduce_add((long)x << 30)", |c| Some(c.all().sum::<i64>() << 30)),
        ("sub_group_reduce_add((char)x)", |c| Some((c.all().sum::<i64>() as i8).into())),
        ("sub_group_reduce_min((short)x)", |c| c.all().min()),
        ("sub_group_reduce_min((uint)x)", |c| c.all().map(|x| (x as u32).into()).min()),
        ("sub_group_reduce_max((uchar)x)", |c| c.all().map(|x| x & 255).max()),
        ("sub_group_reduce_max(x)", |c| c.all().max()),
        ("sub_group_reduce_max((half)x)", |c| c.all().max()),
        ("sub_group_scan_inclusive_add((double)x)", |c| Some(c.so_far().sum())),
        ("sub_group_scan_exclusive_add(x)", |c| Some(c.before().sum())),
        ("sub_group_scan_exclusive_min(x)", |c| Some(c.before().fold(i32::MAX.into(), i64::min))),
        ("fmax(sub_group_scan_exclusive_max((float)x), -999)", |c| Some(c.before().fold(-999, i64::max))),
        ("!!sub_group_any(x > 120)", |c| Some(c.all().any(|x| x > 120).into())),
        ("!!sub_group_all(x < 120)", |c| Some(c.all().all(|x| x < 120).into())),
        ("sub_group_broadcast((long)x, get_sub_group_size() - 1)", |c| c.all().last()),
        ("sub_group_broadcast((char3)(1, 2, x), 0).z", |c| c.of(0)),
        ("sub_group_broadcast((float8)x, most / 2).s7", |c| c.of(c.most / 2)),
    ];
    check(cases, &[u64::MAX]);
}

#[test]
fn arithmetic_counts_only_the_lanes_that_call() {
    let cases: &[Case] = &[
        ("sub_group_non_uniform_reduce_add(x)", |c| Some(c.all().sum())),
        ("sub_group_non_uniform_reduce_min((double)x)", |c| c.all().min()),
        ("sub_group_non_uniform_reduce_mul((long)x | 1)", |c| {
            c.all().map(|x| x | 1).reduce(i64::wrapping_mul)
        }),
        ("sub_group_non_uniform_reduce_and(x | 0x7e)", |c| c.all().map(|x| x | 0x7e).reduce(|a, b| a & b)),
        ("sub_group_non_uniform_reduce_or((short)(x & x / 2))", |c| {
            c.all().map(|x| x & (x / 2)).reduce(|a, b| a | b)
        }),
        ("sub_group_non_uniform_reduce_xor((char)x)", |c| c.all().reduce(|a, b| a ^ b)),
        ("sub_group_non_uniform_scan_inclusive_add((float)x)", |c| Some(c.so_far().sum())),
        ("sub_group_non_uniform_scan_exclusive_and(x)", |c| Some(c.before().fold(-1, |a, b| a & b))),
        ("sub_group_non_uniform_scan_exclusive_max((long)x)", |c| Some(c.before().fold(i64::MIN, i64::max))),
        ("sub_group_clustered_reduce_add(x, four)", |c| Some(c.cluster().sum())),
        ("sub_group_clustered_reduce_max((half)x, four)", |c| c.cluster().max()),
        ("!!sub_group_clustered_reduce_logical_or(x > 64, four)", |c| {
            Some(c.cluster().any(|x| x > 64).into())
        }),
        ("!!sub_group_non_uniform_reduce_logical_xor(x & 1)", |c| Some(c.all().sum::<i64>() & 1)),
        ("!!sub_group_non_uniform_scan_exclusive_logical_and(x < 99)", |c| {
            Some(c.before().all(|x| x < 99).into())
        }),
    ];
    check(cases, MASKS);
}

#[test]
fn votes_and_ballots_count_only_the_lanes_that_call() {
    let cases: &[Case] = &[
        ("!!sub_group_elect()", |c| Some((c.before().count() == 0).into())),
        ("!!sub_group_non_uniform_any(x > 120)", |c| Some(c.all().any(|x| x > 120).into())),
        ("!!sub_group_non_uniform_all(x < 120)", |c| Some(c.all().all(|x| x < 120).into())),
        ("!!sub_group_non_uniform_all_equal((float)(x > 120))", |c| {
            Some((c.all().all(|x| x > 120) || c.all().all(|x| x <= 120)).into())
        }),
        ("as_long(sub_group_ballot(x & 1).xy)", |c| Some(c.odd_lanes() as i64)),
        ("!!sub_group_inverse_ballot(sub_group_ballot(x & 1))", |c| Some(c.of(c.me)? & 1)),
        ("sub_group_ballot_bit_count((uint4)-1)", |c| Some(c.most as i64)),
        ("sub_group_ballot_inclusive_scan(sub_group_ballot(x & 1))", |c| {
            Some(c.so_far().map(|x| x & 1).sum())
        }),
        ("sub_group_ballot_exclusive_scan(sub_group_ballot(1))", |c| Some(c.before().count() as i64)),
        ("sub_group_ballot_find_lsb(sub_group_ballot(1))", |c| Some(c.running.trailing_zeros().into())),
        ("sub_group_ballot_find_msb(sub_group_ballot(x & 1))", |c| {
            c.odd_lanes().checked_ilog2().map(i64::from)
        }),
        ("as_long((get_sub_group_le_mask() ^ get_sub_group_lt_mask()).xy)", |c| Some(1 << c.me)),
        ("as_long(get_sub_group_gt_mask().xy)", |c| Some((c.me + 1..c.most).map(|lane| 1 << lane).sum())),
    ];
    check(cases, MASKS);
}

#[test]
fn shuffles_fetch_from_any_lane_that_calls() {
    let cases: &[Case] = &[
        ("sub_group_shuffle(x, (7 * me + 2) % most)", |c| c.of((7 * c.me + 2) % c.most)),
        ("sub_group_shuffle_xor((double)x, 2)", |c| c.of(c.me ^ 2)),
        ("sub_group_shuffle_xor((char)x, x & 7)", |c| c.of(c.me ^ (c.of(c.me)? & 7) as usize)),
        ("sub_group_shuffle_up((half)x, 2)", |c| c.of(c.me.checked_sub(2)?)),
        ("sub_group_shuffle_down((long)x, me % 3)", |c| c.of(c.me + c.me % 3)),
        ("sub_group_rotate((float)x, -2)", |c| c.of(c.me.wrapping_sub(2) % c.most)),
        ("sub_group_clustered_rotate((short)x, 6, four)", |c| {
            c.of(c.me / 4 * 4 + (c.me + 6) % c.most.min(4))
        }),
        ("sub_group_broadcast_first(x)", |c| c.all().next()),
        ("sub_group_non_uniform_broadcast((short4)x, most - 1).w", |c| c.of(c.most - 1)),
    ];
    check(cases, MASKS);
}

#[test]
fn lanes_leave_a_loop_one_by_one_and_meet_again_after_it() {
    let rig = Rig::new();
    let source = "kernel void k(global int *p) {
        int rounds = p[get_global_id(0)], met = 0;
        for (int round = 0; round < rounds; round++) met += sub_group_non_uniform_reduce_add(1);
        p[get_global_id(0)] = 1000 * met + sub_group_ballot_bit_count(sub_group_ballot(1));
    }";
    let kernel = kernel(&rig, source);
    let rounds: Vec<_> = noise(100, 2).into_iter().map(|byte| i32::from(byte % 6)).collect();
    let expected =
        rounds.chunks(query(&kernel, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, &[100])).flat_map(|all| {
            all.iter()
                .map(|&own| 1000 * all.iter().map(|&other| other.min(own)).sum::<i32>() + all.len() as i32)
        });
    same(&rig.run(&kernel, &rounds, &[100], &[100]), &expected.collect::<Vec<_>>());
}

#[test]
fn a_barrier_orders_one_sub_group_while_the_others_go_their_own_way() {
    let rig = Rig::new();
    let source = "kernel void k(global int *p) {
        local int shared[100];
        uint me = get_local_id(0), lane = get_sub_group_local_id(), next = me - lane + (lane + 1) % get_sub_group_size();
        int x = me;
        for (uint round = 0; round < get_sub_group_id() % 3; round++) {
            shared[me] = x;
            sub_group_barrier(CLK_LOCAL_MEM_FENCE);
            x = shared[next];
            sub_group_barrier(CLK_LOCAL_MEM_FENCE, memory_scope_sub_group);
        }
        p[me] = x;
    }";
    let kernel = kernel(&rig, source);
    let mut expected: Vec<i32> = (0..100).collect();
    for (id, all) in
        expected.chunks_mut(query(&kernel, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, &[100])).enumerate()
    {
        all.rotate_left(id % 3 % all.len());
    }
    same(&rig.run(&kernel, &[0; 100], &[100], &[100]), &expected);
}

#[test]
fn opencl_c_1_2_has_the_extensions_too() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global int *p) {
             int part = sub_group_reduce_add(cl_khr_subgroup_non_uniform_vote * (int)get_global_id(0));
             if (sub_group_elect()) atomic_add(p, part);
         }",
    );
    assert_eq!(rig.run(&kernel, &[0], &[300], &[100]), [299 * 150]);
}

#[test]
fn a_kernel_that_depends_on_an_impossible_size_is_not_built() {
    let rig = Rig::new();
    let source =
        "__attribute__((intel_reqd_sub_group_size(128))) kernel void k(global int *p) { *p = VALUE; }";
    assert_eq!(rig.result(&rig.build(rig.source(source), "-cl-std=CL3.0 -DVALUE=5")), 5);
    let (program, options) = (rig.source(source), c"-cl-std=CL3.0 -DVALUE=get_sub_group_size()");
    gives!(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(*program, 0, null(), options.as_ptr(), None, null_mut()));
    assert!(rig.build_info(&program, CL_PROGRAM_BUILD_LOG).text().contains("requires sub-groups of 128"));
}

#[test]
fn a_spirv_kernel_gets_the_count_of_sub_groups_that_it_requires() {
    let rig = Rig::new();
    let module = include_bytes!(concat!(env!("OUT_DIR"), "/three_sub_groups.spv"));
    let program = new!(clCreateProgramWithIL(*rig.context, input(module), module.len()), clReleaseProgram);
    let kernel = kernel_of(&rig.build(program, ""));
    assert_eq!(query(&kernel, CL_KERNEL_COMPILE_NUM_SUB_GROUPS, &[]), 3);
    let lanes = query(&kernel, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, &[1]);
    let (size, buffer) = (12 * lanes, rig.buffer(&[0]));
    refused!(
        CL_INVALID_WORK_GROUP_SIZE,
        clEnqueueNDRangeKernel(*rig.queue, **kernel.set(0, *buffer), 1, null(), &size, &(2 * lanes))
    );
    for group in [&[][..], &[3 * lanes]] {
        assert_eq!(rig.run(&kernel, &[0], &[size], group), [3]);
    }
}
