//! Ranges, tasks and native kernels.

use crate::support::*;

/// Stores six facts about each dimension for each work-item.
const FACTS: &str = "
    kernel void k(global uint *p) {
        size_t item = 0;
        for (int d = 2; d >= 0; d--) item = item * get_global_size(d) + get_global_id(d) - get_global_offset(d);
        p += item * 18;
        for (uint d = 0; d < 3; d++) {
            *p++ = get_global_id(d); *p++ = get_local_id(d); *p++ = get_group_id(d);
            *p++ = get_local_size(d); *p++ = get_num_groups(d); *p++ = get_work_dim();
        }
    }";

fn check_facts(rig: &Rig, kernel: &Owned, dimensions: u32, [offset, size, group]: [[usize; 3]; 3]) {
    let items: usize = size.iter().product();
    let buffer = rig.buffer(&vec![u32::MAX; items * 18]);
    enqueue!(clEnqueueNDRangeKernel(
        *rig.queue,
        **kernel.set(0, *buffer),
        dimensions,
        offset.as_ptr(),
        size.as_ptr(),
        group.as_ptr()
    ));
    let expected = (0..items).flat_map(|item| {
        let ids = [item % size[0], item / size[0] % size[1], item / size[0] / size[1]];
        (0..3).flat_map(move |d| {
            let (id, group_id) = (ids[d], ids[d] / group[d]);
            let own_size = group[d].min(size[d] - group_id * group[d]);
            [
                id + offset[d],
                id % group[d],
                group_id,
                own_size,
                size[d].div_ceil(group[d]),
                dimensions as usize,
            ]
        })
    });
    same(&rig.read::<u32>(&buffer), &expected.map(|fact| fact as u32).collect::<Vec<_>>());
}

#[test]
fn work_items_know_their_place() {
    let rig = Rig::new();
    let kernel = rig.kernel(FACTS);
    check_facts(&rig, &kernel, 1, [[1000, 0, 0], [70, 1, 1], [35, 1, 1]]);
    check_facts(&rig, &kernel, 2, [[0, 7, 0], [8, 9, 1], [4, 3, 1]]);
    check_facts(&rig, &kernel, 3, [[1, 2, 3], [6, 4, 6], [3, 2, 2]]);
}

#[test]
fn opencl_c_3_has_smaller_groups_at_the_edges() {
    assert_eq!(device_info(CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT).get::<cl_bool>(), CL_TRUE);
    let rig = Rig::new();
    let [loose, strict] = ["-cl-std=CL3.0", "-cl-std=CL3.0 -cl-uniform-work-group-size"]
        .map(|options| kernel_of(&rig.build(rig.source(FACTS), options)));
    check_facts(&rig, &loose, 1, [[5, 0, 0], [3, 1, 1], [8, 1, 1]]);
    check_facts(&rig, &loose, 3, [[1, 2, 3], [7, 5, 3], [4, 2, 2]]);
    refused!(
        CL_INVALID_WORK_GROUP_SIZE,
        clEnqueueNDRangeKernel(*rig.queue, **strict.set(0, 0_usize), 1, null(), &7, &4)
    );
}

#[test]
fn any_size_runs_each_item_once_when_the_group_is_left_open() {
    let rig = Rig::new();
    let kernel = rig.kernel(ADD);
    for items in [1, 7, 1031, 6000] {
        same(
            &rig.run(kernel.set(1, 1), &vec![0_u32; items + 1], &[items], &[]),
            &[vec![1; items], vec![0]].concat(),
        );
    }
}

#[test]
fn a_task_is_one_item_and_an_empty_range_is_none() {
    let rig = Rig::new();
    let (kernel, buffer) = (rig.kernel(ADD), rig.buffer(&[0_u32; 2]));
    let task = enqueue!(clEnqueueTask(*rig.queue, **kernel.set(0, *buffer).set(1, 1)));
    let empty = launch_after(&rig.queue, &kernel, 0, &[]);
    enqueue!(clEnqueueNDRangeKernel(*rig.queue, *kernel, 1, null(), null(), null()));
    assert_eq!([task.command(), empty.command()], [CL_COMMAND_TASK, CL_COMMAND_NDRANGE_KERNEL]);
    assert_eq!(rig.read::<u32>(&buffer), [1, 0]);
}

#[test]
fn bad_ranges_are_refused() {
    let rig = Rig::new();
    let (queue, kernel) = (*rig.queue, rig.kernel("kernel void k() {}"));
    let most: usize = device_info(CL_DEVICE_MAX_WORK_GROUP_SIZE).get();
    let deepest = device_info(CL_DEVICE_MAX_WORK_ITEM_SIZES).list::<usize>()[2];
    let cases = [
        (CL_INVALID_WORK_DIMENSION, 0, [0; 3], [1; 3], [1; 3]),
        (CL_INVALID_WORK_DIMENSION, 4, [0; 3], [1; 3], [1; 3]),
        (CL_INVALID_GLOBAL_OFFSET, 1, [usize::MAX; 3], [2; 3], [1; 3]),
        (CL_INVALID_GLOBAL_WORK_SIZE, 3, [0; 3], [1 << 30; 3], [1; 3]),
        (CL_INVALID_WORK_GROUP_SIZE, 2, [0; 3], [4; 3], [2, 3, 1]),
        (CL_INVALID_WORK_GROUP_SIZE, 1, [0; 3], [4; 3], [0; 3]),
        (CL_INVALID_WORK_GROUP_SIZE, 2, [0; 3], [most; 3], [most, 2, 1]),
        (CL_INVALID_WORK_ITEM_SIZE, 3, [0; 3], [1, 1, 2 * deepest], [1, 1, 2 * deepest]),
    ];
    for (code, dimensions, offset, size, group) in cases {
        refused!(
            code,
            clEnqueueNDRangeKernel(
                queue,
                *kernel,
                dimensions,
                offset.as_ptr(),
                size.as_ptr(),
                group.as_ptr()
            )
        );
    }
    let fixed = rig.kernel("kernel __attribute__((reqd_work_group_size(4, 1, 1))) void k(local int *p) {}");
    ok!(clSetKernelArg(*fixed, 0, 4, null()));
    refused!(CL_INVALID_WORK_GROUP_SIZE, clEnqueueNDRangeKernel(queue, *fixed, 1, null(), &8, &2));
    refused!(CL_INVALID_WORK_GROUP_SIZE, clEnqueueNDRangeKernel(queue, *fixed, 1, null(), &6, null()));
    for size in [device_info(CL_DEVICE_LOCAL_MEM_SIZE).get::<usize>() + 1, usize::MAX] {
        ok!(clSetKernelArg(*fixed, 0, size, null()));
        refused!(CL_OUT_OF_RESOURCES, clEnqueueNDRangeKernel(queue, *fixed, 1, null(), &8, &4));
    }
}

#[test]
fn arguments_are_captured_at_enqueue() {
    let rig = Rig::new();
    let (kernel, buffer, gate) = (rig.kernel(ADD), rig.buffer(&[0_u32; 4]), rig.gate());
    launch_after(&rig.queue, kernel.set(0, *buffer).set(1, 0), 4, &[*gate]);
    for n in 1..=300 {
        rig.launch(kernel.set(1, n), &[4], &[]);
    }
    drop(kernel);
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    assert_eq!(rig.read::<u32>(&buffer), [45_150; 4]);
}

#[repr(C)]
struct Scale {
    factor: u32,
    words: *mut c_void,
}

extern "C" fn scale(arguments: *mut c_void) {
    // SAFETY: the test passes a `Scale` whose buffer has eight words.
    let (factor, words) = unsafe {
        let arguments = &*arguments.cast::<Scale>();
        (arguments.factor, &mut *arguments.words.cast::<[u32; 8]>())
    };
    for word in words {
        *word *= factor;
    }
}

#[test]
fn a_native_kernel_runs_between_kernels_on_a_copy_of_its_arguments() {
    let rig = Rig::new();
    let (kernel, buffer, gate) = (rig.kernel(ADD), rig.buffer(&[1_u32; 8]), rig.gate());
    launch_after(&rig.queue, kernel.set(0, *buffer).set(1, 2), 8, &[*gate]);
    let mut arguments = [Scale { factor: 10, words: *buffer }];
    let (block, place) = (output(&mut arguments), input(&arguments[0].words).cast_const());
    let native = enqueue!(clEnqueueNativeKernel(*rig.queue, Some(scale), block, 16, 1, &*buffer, &place));
    arguments[0].factor = 0;
    rig.launch(&kernel, &[8], &[]);
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    assert_eq!(rig.read::<u32>(&buffer), [32; 8]);
    assert_eq!((native.command(), arguments[0].words), (CL_COMMAND_NATIVE_KERNEL, *buffer));

    let queue = *rig.queue;
    refused!(CL_INVALID_VALUE, clEnqueueNativeKernel(queue, None, block, 16, 0, null(), null()));
    refused!(CL_INVALID_VALUE, clEnqueueNativeKernel(queue, Some(scale), block, 0, 0, null(), null()));
    refused!(CL_INVALID_VALUE, clEnqueueNativeKernel(queue, Some(scale), block, 16, 1, &*buffer, null()));
    refused!(CL_INVALID_VALUE, clEnqueueNativeKernel(queue, Some(scale), block, 12, 1, &*buffer, &place));
    refused!(CL_INVALID_MEM_OBJECT, clEnqueueNativeKernel(queue, Some(scale), block, 16, 1, &queue, &place));
}

extension_functions! {
    clGetKernelSuggestedLocalWorkSizeKHR(
        queue: cl_command_queue, kernel: cl_kernel, dimensions: cl_uint, offset: *const usize, size: *const usize,
        group: *mut usize
    ) -> cl_int;
}

#[test]
fn the_suggested_group_is_the_one_that_a_launch_gets() {
    let rig = Rig::new();
    let source = "kernel void k(global ulong *p) { for (int d = 0; d < 3; d++) p[d] = get_local_size(d); }";
    let (free, bound) =
        (rig.kernel(source), rig.kernel(&format!("__attribute__((reqd_work_group_size(5, 1, 1))) {source}")));
    let suggest = |kernel: &Owned, size: &[usize], group: *mut usize| {
        call!(clGetKernelSuggestedLocalWorkSizeKHR(
            *rig.queue,
            **kernel,
            size.len() as _,
            null(),
            size.as_ptr(),
            group
        ))
    };
    assert_eq!(suggest(&free, &[8], &mut 0), CL_INVALID_KERNEL_ARGS);
    let buffer = rig.buffer(&[0_usize; 3]);
    for (kernel, size) in
        [(&free, &[4000][..]), (&free, &[1009]), (&free, &[24, 50]), (&free, &[4, 6, 10]), (&bound, &[40])]
    {
        let mut group = [1; 3];
        assert_eq!(suggest(kernel.set(0, *buffer), size, group.as_mut_ptr()), CL_SUCCESS);
        rig.launch(kernel, size, &[]);
        assert_eq!(rig.read::<usize>(&buffer), group, "{size:?}");
    }
    assert_eq!(suggest(&free, &[8], null_mut()), CL_INVALID_VALUE);
    assert_eq!(suggest(&free, &[0], &mut 0), CL_INVALID_GLOBAL_WORK_SIZE);
    assert_eq!(suggest(&free, &[1; 4], &mut 0), CL_INVALID_WORK_DIMENSION);
}

/// A device may gather launches that come quickly, and must keep each one's kernel, arguments and range.
#[test]
fn a_burst_of_different_launches_runs_in_order() {
    const STEP: &str = "kernel void k(global uint *p, uint n, local uint *spare) {
        spare[get_local_id(0)] = p[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        p[get_global_id(0)] = spare[get_local_id(0)] * 3 + n + get_local_size(0);
    }";
    let (rig, mut expected) = (Rig::new(), [0u32; 64]);
    let buffer = rig.buffer(&expected);
    // Each round has new programs, while the device may still remember those of the last.
    for count in [5, 16, 23, 61, 700] {
        let kernels = [ADD, STEP].map(|source| rig.kernel(source));
        for n in 0..count {
            let (steps, group, items) = (n % 3 == 0, 1 << (n % 5), 16 * (1 + n as usize % 4));
            let kernel = kernels[usize::from(steps)].set(0, *buffer).set(1, n);
            if steps {
                ok!(clSetKernelArg(**kernel, 2, 4 * group, null()));
            }
            rig.launch(kernel, &[items], &[group]);
            for word in &mut expected[..items] {
                *word = if steps { word.wrapping_mul(3).wrapping_add(group as u32) } else { *word }
                    .wrapping_add(n);
            }
        }
        same(&rig.read::<u32>(&buffer), &expected);
    }
}

/// A device may let a lone group report its own end, which must come after its slowest work-item's.
#[test]
fn a_wait_for_one_group_ends_after_all_its_work_items() {
    const UNEVEN: &str = "kernel void k(global uint *p, uint rounds) {
        uint id = get_local_id(0), x = p[id];
        if (id < 40) return;
        for (uint i = 0; i < id * rounds; i++) x = x * x + 1;
        p[id] = x;
    }";
    let (rig, mut expected) = (Rig::new(), [3u32; 200]);
    let (buffer, kernel, other) = (rig.buffer(&expected), rig.kernel(UNEVEN), rig.queue_with(0));
    for rounds in [1, 40, 0, 40, 7] {
        rig.launch(kernel.set(0, *buffer).set(1, rounds), &[200], &[200]);
        ok!(clFinish(*rig.queue));
        for (id, word) in (0..).zip(&mut expected).skip(40) {
            *word = (0..id * rounds).fold(*word, |x, _: u32| x.wrapping_mul(x).wrapping_add(1));
        }
        same(&read_through::<u32>(&other, &buffer), &expected);
    }
}
