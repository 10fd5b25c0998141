//! Queues on the device, and the kernels that kernels enqueue.

use crate::support::*;

/// Builds the kernel `k`, in whose source `ENQUEUE(items, ...)` goes to the default queue.
fn parent(rig: &Rig, source: &str, options: &str) -> Owned {
    let text = format!(
        "#define ENQUEUE(n, ...) enqueue_kernel(get_default_queue(), 0, ndrange_1D(n), __VA_ARGS__)\n{source}"
    );
    kernel_of(&rig.build(rig.source(&text), &format!("-cl-std=CL2.0 {options}")))
}

/// Launches a kernel that must fail, and checks that a command which waits for it does too. Gives its buffer.
fn fails(rig: &Rig, kernel: &Owned) -> Vec<i32> {
    let (buffer, gate) = (rig.buffer(&[0; 2]), rig.gate());
    let launch = launch_after(&rig.queue, kernel.set(0, *buffer), 1, &[*gate]);
    let marker = enqueue!(clEnqueueMarkerWithWaitList(*rig.queue), [*launch]);
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    gives!(CL_OUT_OF_RESOURCES, clFinish(*rig.queue));
    assert!(launch.status() == CL_OUT_OF_RESOURCES && marker.status() < 0);
    rig.read(&buffer)
}

#[test]
fn a_parent_is_complete_only_when_its_descendants_are() {
    let rig = Rig::new();
    let source = "void split(global int *p, int first, int count, int depth) {
            if (count <= 8)
                ENQUEUE(count, ^{ p[first + get_global_id(0)] += 100 * depth + first + get_global_id(0); });
            else
                ENQUEUE(2, ^{ split(p, first + count / 2 * get_global_id(0), count / 2, depth + 1); });
        }
        kernel void k(global int *p) { split(p, 0, 64, 0); }";
    let (_default, queue) =
        (rig.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT, 1 << 14), rig.queue_with(CL_QUEUE_PROFILING_ENABLE));
    let (kernel, buffer) = (parent(&rig, source, ""), rig.buffer(&[1; 64]));
    let launch = launch_after(&queue, kernel.set(0, *buffer), 1, &[]);
    same(&read_through::<i32>(&queue, &buffer), &Vec::from_iter(301..365));
    let time = |name| ask!(clGetEventProfilingInfo(*launch, name)).get::<u64>();
    let [start, end, complete] =
        [CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_COMPLETE].map(time);
    assert!(start <= end && end < complete);
    let program = ask!(clGetKernelInfo(*kernel, CL_KERNEL_PROGRAM)).handle();
    assert_eq!(ask!(clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES)).text(), "k");
}

#[test]
fn children_keep_the_order_of_their_events_which_are_used_again() {
    let rig = Rig::new();
    // Each round takes 3,003 events, so six of them take more than a device has.
    let source = "void play(global int *p, queue_t queue, int left) {
            clk_event_t gate = create_user_event(), first, marker;
            enqueue_kernel(queue, 1, ndrange_1D(1), 1, &gate, &first, ^{ ENQUEUE(1, ^{ *p *= 2; }); });
            enqueue_marker(queue, 1, &first, &marker);
            ENQUEUE(1, 1, &marker, NULL, ^{ *p += 1; if (left) ENQUEUE(1, ^{ play(p, queue, left - 1); }); });
            ENQUEUE(1, ^{ *p += 10; set_user_event_status(gate, CL_COMPLETE); release_event(gate); });
            release_event(first);
            release_event(marker);
            ENQUEUE(3000, ^{
                clk_event_t unused = create_user_event();
                if (!is_valid_event(unused))
                    p[1] = 1;
                release_event(unused);
            });
        }
        kernel void k(global int *p, queue_t queue) { play(p, queue, 5); }";
    let queues = [CL_QUEUE_ON_DEVICE_DEFAULT, 0].map(|flags| rig.device_queue(flags, 1 << 14));
    let found = rig.run(parent(&rig, source, "").set(1, *queues[1]), &[0; 2], &[1], &[]);
    assert_eq!(found, [(0..6).fold(0, |sum, _| 2 * (sum + 10) + 1), 0]);
}

#[test]
fn a_block_captures_images_samplers_and_structures_and_gets_local_memory() {
    let rig = Rig::new();
    let source = "typedef struct { char tag; int numbers[2000]; } Large;
        kernel void k(global uint *p, read_only image2d_t image, sampler_t sampler) {
            Large large = {3};
            large.numbers[1999] = 1000;
            enqueue_kernel(get_default_queue(), 2, ndrange_1D(4, 4), ^(local void *bytes) {
                local uint *shared = bytes;
                int i = get_local_id(0);
                shared[i] = read_imageui(image, sampler, (int2)(i, 0)).x;
                barrier(CLK_LOCAL_MEM_FENCE);
                p[i] = shared[3 - i] + large.tag + large.numbers[1999];
            }, 16u);
        }";
    let (_default, image) = (
        rig.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT, 1 << 14),
        rig.image(0, RGBA8, flat(4, 1), &[10_u32, 20, 30, 40]),
    );
    let sampler =
        new!(clCreateSampler(*rig.context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST), clReleaseSampler);
    let kernel = parent(&rig, source, "");
    assert_eq!(
        rig.run(kernel.set(1, *image).set(2, *sampler), &[0_u32; 4], &[1], &[]),
        [1043, 1033, 1023, 1013]
    );
}

#[test]
fn a_childs_group_may_have_any_shape() {
    let rig = Rig::new();
    // The last groups are short in both dimensions.
    let source = "kernel void k(global uint *p) {
            size_t size[] = {1, 5, 150}, group[] = {1, 3, 80};
            enqueue_kernel(get_default_queue(), 0, ndrange_3D(size, group), ^{
                uchar4 fields = (uchar4)(get_local_id(1), get_local_id(2), get_local_size(1), get_local_size(2));
                p[get_global_linear_id()] = as_uint(fields);
            });
        }";
    let _default = rig.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT, 4096);
    let fields = |y: u8, z: u8| [y % 3, z % 80, [3, 2][usize::from(y / 3)], [80, 70][usize::from(z / 80)]];
    let expected: Vec<_> = (0..150).flat_map(|z| (0..5).map(move |y| fields(y, z))).collect();
    assert_eq!(rig.run(&parent(&rig, source, ""), &[[0_u8; 4]; 750], &[1], &[]), expected);
}

#[test]
fn a_request_that_cannot_be_met_gets_its_error_and_runs_nothing() {
    let rig = Rig::new();
    let source = "kernel void k(global int *p) {
            void (^count)(void) = ^{ atomic_inc(p); };
            clk_event_t none = CLK_NULL_EVENT;
            queue_t nowhere = CLK_NULL_QUEUE;
            p[2] = enqueue_kernel(nowhere, 0, ndrange_1D(1), count);
            p[3] = enqueue_kernel(get_default_queue(), 0, ndrange_1D(1 << 20, 1 << 20), count);
            p[4] = ENQUEUE(1, 1, &none, NULL, count);
            p[5] = ENQUEUE(1, ^(local void *bytes) { atomic_inc(p); }, 0u);
            p[6] = ENQUEUE(1, ^(local void *bytes) { atomic_inc(p); }, 1u << 30);
            while ((p[7] = ENQUEUE(1, count)) == CLK_SUCCESS)
                p[1]++;
        }";
    let _default = rig.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT, 4096);
    for (options, errors) in [("", [-101; 6]), ("-g", [-102, -160, -57, -51, -5, -161])] {
        // Each request has 104 bytes, and a literal of 24.
        assert_eq!(
            rig.run(&parent(&rig, source, options), &[0; 8], &[1], &[]),
            [&[31, 31][..], &errors].concat()
        );
    }
}

#[test]
fn a_failed_user_event_fails_the_parent_and_spares_the_other_children() {
    let rig = Rig::new();
    let source = "kernel void k(global int *p) {
            clk_event_t gate = create_user_event();
            ENQUEUE(1, 1, &gate, NULL, ^{ p[0] = 1; });
            ENQUEUE(1, ^{ ENQUEUE(1, ^{ p[1] = 2; SET }); });
        }";
    let _default = rig.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT, 1 << 14);
    // A user event that is never set must not hang the application.
    for set in ["set_user_event_status(gate, -1);", ""] {
        assert_eq!(fails(&rig, &parent(&rig, &source.replace("SET", set), "")), [0, 2]);
    }
}

#[test]
fn a_kernel_that_enqueues_without_end_meets_the_limit() {
    let printed = in_new_process(&[("OCHRE_CHILD_LIMIT", "50"), ("OCHRE_LOG", "warn")], || {
        let rig = Rig::new();
        let source = "void again(global int *p) { ENQUEUE(1, ^{ ++*p; again(p); }); } kernel void k(global int *p) { again(p); }";
        let _default = rig.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT, 1 << 14);
        assert_eq!(fails(&rig, &parent(&rig, source, "")), [50, 0]);
    });
    assert!(printed.err.contains("more than 50 commands, which is OCHRE_CHILD_LIMIT"), "{}", printed.err);
}

#[test]
fn objects_with_blocks_of_one_name_link_and_come_back_from_a_binary() {
    let rig = Rig::new();
    let object = |rest: &str, change: &str| {
        let helper = "static void later(global int *p) { enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ CHANGE; }); }";
        let program = rig.source(&(helper.replace("CHANGE", change) + rest));
        ok!(clCompileProgram(
            *program,
            0,
            null(),
            c"-cl-std=CL3.0".as_ptr(),
            0,
            null(),
            null(),
            None,
            null_mut()
        ));
        program
    };
    let one = object("void other(global int *p) { later(p); }", "atomic_add(p, 10)");
    let two = object(
        "void other(global int *); kernel void k(global int *p) { later(p), other(p); }",
        "atomic_add(p, 200)",
    );
    let program = rig.build(from_binary(&rig, &binary_of(&linked(&rig, &[*one, *two], c""))), "");
    let _default = rig.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT, 1 << 14);
    assert_eq!(rig.result(&program), 209);
}

#[test]
fn a_binary_of_version_1_with_blocks_and_pipes_still_runs() {
    let rig = Rig::new();
    let kernel = kernel_of(&rig.build(from_binary(&rig, include_bytes!("stored/version1_children.bin")), ""));
    let _default = rig.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT, 4096);
    let pipe = new!(clCreatePipe(*rig.context, 0, 4, 5, null()), clReleaseMemObject);
    assert_eq!(rig.run(kernel.set(1, *pipe).set(2, *pipe), &[30, 0, 0], &[1], &[]), [30, 30, 35]);
}

#[test]
fn a_device_has_one_default_queue_and_the_host_cannot_enqueue_to_it() {
    let rig = Rig::new();
    let default = || ask!(clGetCommandQueueInfo(*rig.queue, CL_QUEUE_DEVICE_DEFAULT)).handle();
    let kernel =
        parent(&rig, "kernel void k(global int *p, queue_t q) { *p = q == get_default_queue(); }", "");
    assert!(default().is_null());
    let [first, again, other] = [CL_QUEUE_ON_DEVICE_DEFAULT, CL_QUEUE_ON_DEVICE_DEFAULT, 0]
        .map(|flags| rig.device_queue(flags, 5000));
    assert_eq!([*again, default()], [*first; 2]);
    assert_eq!(ask!(clGetCommandQueueInfo(*other, CL_QUEUE_SIZE)).get::<u32>(), 5000);
    assert_eq!(rig.run(kernel.set(1, *other), &[9], &[1], &[]), [0]);
    ok!(clSetDefaultDeviceCommandQueue(*rig.context, rig.device, *other));
    assert_eq!((default(), rig.run(&kernel, &[9], &[1], &[])), (*other, vec![1]));

    refused!(CL_INVALID_COMMAND_QUEUE, clEnqueueMarkerWithWaitList(*first));
    gives!(CL_INVALID_COMMAND_QUEUE, clSetDefaultDeviceCommandQueue(*rig.context, rig.device, *rig.queue));
    gives!(CL_INVALID_DEVICE_QUEUE, clSetKernelArg(*kernel, 1, 8, input(&*rig.queue)));
    let in_order = [CL_QUEUE_PROPERTIES.into(), CL_QUEUE_ON_DEVICE, 0];
    creates!(
        CL_INVALID_VALUE,
        clCreateCommandQueueWithProperties(*rig.context, rig.device, in_order.as_ptr())
    );
}
