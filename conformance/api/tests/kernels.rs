//! Kernel objects and their arguments.

use crate::support::*;

const MIXED: &str = "
    __attribute__((reqd_work_group_size(2, 1, 1)))
    kernel void k(global int *restrict out, constant float4 *table, local volatile int *scratch, uint n) {
        local int own[16];
        own[get_local_id(0)] = n;
        scratch[get_local_id(0)] = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = own[1 - get_local_id(0)] + scratch[0] + (table ? (int)table->w : 0);
    }";

#[test]
fn kernels_are_found_by_their_exact_name() {
    let (rig, mut kernels, mut count) = (Rig::new(), [null_mut(); 2], 0);
    let program = rig.build(rig.source("kernel void k_1() {} void helper() {} kernel void k(int a) {}"), "");
    assert_eq!(ask!(clGetProgramInfo(*program, CL_PROGRAM_KERNEL_NAMES)).text(), "k_1;k");
    creates!(CL_INVALID_KERNEL_NAME, clCreateKernel(*program, c"helper".as_ptr()));
    creates!(CL_INVALID_VALUE, clCreateKernel(*program, null()));
    gives!(CL_INVALID_VALUE, clCreateKernelsInProgram(*program, 1, kernels.as_mut_ptr(), null_mut()));
    ok!(clCreateKernelsInProgram(*program, 2, kernels.as_mut_ptr(), &mut count));
    let described = kernels.map(|kernel| Owned::new(kernel, clReleaseKernel)).map(|kernel| {
        assert_eq!(ask!(clGetKernelInfo(*kernel, CL_KERNEL_PROGRAM)).handle(), *program);
        (
            ask!(clGetKernelInfo(*kernel, CL_KERNEL_FUNCTION_NAME)).text(),
            ask!(clGetKernelInfo(*kernel, CL_KERNEL_NUM_ARGS)).get(),
        )
    });
    assert_eq!((count, described), (2, [("k_1".into(), 0_u32), ("k".into(), 1)]));
}

#[test]
fn arguments_describe_themselves() {
    let rig = Rig::new();
    let kernel = kernel_of(&rig.build(rig.source(MIXED), "-cl-kernel-arg-info"));
    let expected = [
        ("out", "int*", CL_KERNEL_ARG_ADDRESS_GLOBAL, CL_KERNEL_ARG_TYPE_RESTRICT),
        ("table", "float4*", CL_KERNEL_ARG_ADDRESS_CONSTANT, CL_KERNEL_ARG_TYPE_CONST),
        ("scratch", "int*", CL_KERNEL_ARG_ADDRESS_LOCAL, CL_KERNEL_ARG_TYPE_VOLATILE),
        ("n", "uint", CL_KERNEL_ARG_ADDRESS_PRIVATE, CL_KERNEL_ARG_TYPE_NONE),
    ];
    for (index, (name, type_name, space, qualifier)) in (0..).zip(expected) {
        let info = |query| ask!(clGetKernelArgInfo(*kernel, index, query));
        assert_eq!(
            [info(CL_KERNEL_ARG_NAME).text(), info(CL_KERNEL_ARG_TYPE_NAME).text()],
            [name, type_name]
        );
        assert_eq!(info(CL_KERNEL_ARG_ADDRESS_QUALIFIER).get::<u32>(), space);
        assert_eq!(info(CL_KERNEL_ARG_ACCESS_QUALIFIER).get::<u32>(), CL_KERNEL_ARG_ACCESS_NONE);
        assert_eq!(info(CL_KERNEL_ARG_TYPE_QUALIFIER).get::<u64>(), qualifier);
    }
    unanswered!(CL_INVALID_ARG_INDEX, clGetKernelArgInfo(*kernel, 4, CL_KERNEL_ARG_NAME));
}

#[test]
fn a_kernel_reports_its_groups_and_local_memory() {
    let rig = Rig::new();
    let kernel = rig.kernel(MIXED);
    let info = |name| ask!(clGetKernelWorkGroupInfo(*kernel, null_mut(), name));
    assert_eq!(info(CL_KERNEL_COMPILE_WORK_GROUP_SIZE).list::<usize>(), [2, 1, 1]);
    assert_eq!(info(CL_KERNEL_WORK_GROUP_SIZE).get::<usize>(), 2);
    assert!(
        ask!(clGetKernelInfo(*kernel, CL_KERNEL_ATTRIBUTES)).text().contains("reqd_work_group_size(2,1,1)")
    );
    let own: u64 = info(CL_KERNEL_LOCAL_MEM_SIZE).get();
    ok!(clSetKernelArg(*kernel, 2, 1000, null()));
    assert!(own >= 8 && info(CL_KERNEL_LOCAL_MEM_SIZE).get::<u64>() >= own + 1000);
    unanswered!(CL_INVALID_VALUE, clGetKernelWorkGroupInfo(*kernel, rig.device, CL_KERNEL_GLOBAL_WORK_SIZE));
}

#[test]
fn a_kernel_reports_the_group_that_it_requires_or_else_the_largest_that_it_runs_well() {
    let rig = Rig::new();
    let reported = |source| {
        let kernel = rig.kernel(source);
        ask!(clGetKernelWorkGroupInfo(*kernel, null_mut(), CL_KERNEL_WORK_GROUP_SIZE)).get::<usize>()
    };
    assert_eq!(reported("kernel __attribute__((reqd_work_group_size(3, 5, 2))) void k() {}"), 30);
    assert_eq!(reported(ADD), device_info(CL_DEVICE_MAX_WORK_GROUP_SIZE).get::<usize>());
}

#[test]
fn a_kernel_of_many_registers_runs_at_its_reported_size_and_at_the_device_limit() {
    const SOURCE: &str = "kernel void k(global uint *p, uint n) {
        uint r[128], sum = 0;
        _Pragma(\"unroll\") for (int i = 0; i < 128; i++) r[i] = n * i;
        _Pragma(\"unroll 1\") for (uint j = 0; j < n; j++)
            _Pragma(\"unroll\") for (int i = 0; i < 128; i++) r[i] += r[(i + 7) % 128] * r[(i + 31) % 128];
        _Pragma(\"unroll\") for (int i = 0; i < 128; i++) sum += r[i];
        p[get_global_id(0)] = sum + get_local_size(0);
    }";
    let mut values: [u32; 128] = std::array::from_fn(|i| 2 * i as u32);
    for i in (0..128).chain(0..128) {
        values[i] = values[i].wrapping_add(values[(i + 7) % 128].wrapping_mul(values[(i + 31) % 128]));
    }
    let sum = values.into_iter().fold(0, u32::wrapping_add);

    let rig = Rig::new();
    let (kernel, limit) = (rig.kernel(SOURCE), device_info(CL_DEVICE_MAX_WORK_GROUP_SIZE).get::<usize>());
    let reported: usize =
        ask!(clGetKernelWorkGroupInfo(*kernel, null_mut(), CL_KERNEL_WORK_GROUP_SIZE)).get();
    assert!(reported.is_power_of_two() && reported <= limit);
    let buffer = rig.buffer(&vec![0_u32; limit]);
    kernel.set(0, *buffer).set(1, 2_u32);
    for group in [reported, limit] {
        ok!(clEnqueueNDRangeKernel(*rig.queue, *kernel, 1, null(), &limit, &group, 0, null(), null_mut()));
        assert_eq!(rig.read::<u32>(&buffer), vec![sum.wrapping_add(group as u32); limit]);
    }
}

#[test]
fn bad_arguments_are_refused() {
    let rig = Rig::new();
    let (kernel, buffer) = (rig.kernel(MIXED), rig.buffer(&[0]));
    let cases = [
        (CL_INVALID_ARG_INDEX, 4, 4, input(&0)),
        (CL_INVALID_ARG_SIZE, 0, 4, input(&*buffer)),
        (CL_INVALID_MEM_OBJECT, 0, 8, input(&*kernel)),
        (CL_INVALID_ARG_VALUE, 2, 4, input(&0)),
        (CL_INVALID_ARG_SIZE, 3, 8, input(&0_u64)),
        (CL_INVALID_ARG_VALUE, 3, 4, null_mut()),
    ];
    for (code, index, size, value) in cases {
        gives!(code, clSetKernelArg(*kernel, index, size, value));
    }
}

#[test]
fn a_launch_needs_every_argument() {
    let rig = Rig::new();
    let (kernel, buffer) = (rig.kernel(ADD), rig.buffer(&[0]));
    refused!(CL_INVALID_KERNEL_ARGS, clEnqueueTask(*rig.queue, **kernel.set(0, *buffer)));
    drop(buffer);
    refused!(CL_INVALID_KERNEL_ARGS, clEnqueueTask(*rig.queue, **kernel.set(1, 1)));
}

#[test]
fn a_buffer_argument_may_be_null() {
    let rig = Rig::new();
    let (kernel, table) = (rig.kernel(MIXED), rig.buffer(&[0.0, 0.0, 0.0, 100.0_f32]));
    ok!(clSetKernelArg(**kernel.set(3, 5), 2, 8, null()));
    assert_eq!(rig.run(kernel.set(1, *table), &[0; 4], &[4], &[]), [106; 4]);
    assert_eq!(rig.run(kernel.set(1, 0_usize), &[0; 4], &[4], &[]), [6; 4]);
    ok!(clSetKernelArg(**kernel.set(1, *table), 1, 8, null()));
    assert_eq!(rig.run(&kernel, &[0; 4], &[4], &[]), [6; 4]);
}

#[test]
fn values_of_every_size_and_alignment_arrive() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "typedef struct { char c; long l; short s[3]; } record;
         kernel void k(global long *p, char a, long16 b, short c, float3 d, record e, uchar2 f, double g) {
             p[0] = a; p[1] = b.sf; p[2] = c; p[3] = d.z; p[4] = e.c + e.l + e.s[2]; p[5] = f.y; p[6] = g;
         }",
    );
    kernel
        .set(1, -1_i8)
        .set(2, std::array::from_fn::<_, 16, _>(|n| n as i64))
        .set(3, -3_i16)
        .set(4, [0.0, 0.0, 4.0_f32, 0.0]);
    kernel.set(5, [1, 20, 300_i64 << 32]).set(6, [0, 6_u8]).set(7, 7e10_f64);
    assert_eq!(rig.run(&kernel, &[0_i64; 7], &[1], &[]), [-1, 15, -3, 4, 321, 6, 70_000_000_000]);
}

#[test]
fn the_largest_argument_list_arrives() {
    let rig = Rig::new();
    let count = device_info(CL_DEVICE_MAX_PARAMETER_SIZE).get::<usize>() as u32 / 8 - 1;
    let list = |pattern: &str| (1..=count).map(|n| pattern.replace('#', &n.to_string())).collect::<String>();
    let kernel = rig.kernel(&format!(
        "kernel void k(global ulong *p{}) {{ *p = 0{}; }}",
        list(", ulong a#"),
        list(" + a# * #")
    ));
    for index in 1..=count {
        kernel.set(index, u64::from(index));
    }
    assert_eq!(rig.run(&kernel, &[0_u64], &[1], &[]), [(1..=count.into()).map(|n: u64| n * n).sum()]);
}

#[test]
fn a_clone_starts_with_the_same_arguments_and_then_has_its_own() {
    let rig = Rig::new();
    let (kernel, buffer) = (rig.kernel(ADD), rig.buffer(&[0_u32]));
    let clone = new!(clCloneKernel(**kernel.set(0, *buffer).set(1, 1)), clReleaseKernel);
    rig.launch(kernel.set(1, 10), &[1], &[]);
    drop(kernel);
    rig.launch(&clone, &[1], &[]);
    assert_eq!(rig.read::<u32>(&buffer), [11]);
}
