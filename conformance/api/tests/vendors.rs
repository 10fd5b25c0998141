//! The vendors' own extensions, strings and code. Each test runs on the devices that have them.

use std::ffi::c_void;

use crate::support::*;

const NVIDIA: u32 = 0x10de;
const AMD: u32 = 0x1002;
const CL_DEVICE_PCI_BUS_INFO_KHR: cl_device_info = 0x410f;

/// Stores a number for the kind of device plus twice the lane, by the means that the compiler says it has.
const LANE: &str = r#"kernel void k(global int *p) {
    #if __has_builtin(__nvvm_read_ptx_sreg_laneid) && defined __NV_CL_C_VERSION && !defined __CUDA_ARCH__
        uint lane;
        asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
        p[get_global_id(0)] = 1000 + lane + __nvvm_read_ptx_sreg_laneid();
    #elif __has_builtin(__builtin_amdgcn_mbcnt_lo) && defined __AMDGCN__
        uint lane = __builtin_amdgcn_mbcnt_lo(~0u, 0u), twice;
        __asm("v_lshlrev_b32 %0, 1, %1" : "=v"(twice) : "v"(lane));
        p[get_global_id(0)] = 2000 + twice + __builtin_amdgcn_readfirstlane(lane);
    #elif !defined __NVPTX__ && !defined __AMDGCN__
        uint twice = get_local_id(0);
        asm("addl %0, %0" : "+r"(twice));
        p[get_global_id(0)] = 3000 + twice;
    #endif
}"#;

fn vendor_id(device: cl_device_id) -> u32 {
    ask!(clGetDeviceInfo(device, CL_DEVICE_VENDOR_ID)).get()
}

fn number(name: cl_device_info) -> u32 {
    device_info(name).get()
}

#[test]
fn each_device_has_its_own_macros_built_in_functions_and_assembly() {
    let rig = Rig::new();
    let first = match vendor_id(rig.device) {
        NVIDIA => 1000,
        AMD => 2000,
        _ => 3000,
    };
    let from_source = rig.build(rig.source(LANE), "");
    let object = binary_of(&compiled(&rig, LANE));
    for program in [rig.build(from_binary(&rig, &object), ""), from_source] {
        same(
            &rig.run(&kernel_of(&program), &[0; 32], &[32], &[32]),
            &Vec::from_iter((0..32).map(|lane| first + 2 * lane)),
        );
    }
}

#[test]
fn only_a_binary_with_a_vendors_code_is_refused_by_other_kinds_of_device() {
    let Some(other) = devices().into_iter().find(|&other| vendor_id(other) != vendor_id(device())) else {
        return skip("there is only one kind of device");
    };
    let (rig, other) = (Rig::new(), Rig::with(&[other]));
    let portable = binary_of(&rig.build(rig.source("kernel void k(global int *p) { *p = 7; }"), ""));
    assert_eq!(other.result(&other.build(from_binary(&other, &portable), "")), 7);
    let (tied, mut status) = (binary_of(&rig.build(rig.source(LANE), "")), 0);
    creates!(
        CL_INVALID_BINARY,
        clCreateProgramWithBinary(*other.context, 1, &other.device, &tied.len(), &tied.as_ptr(), &mut status)
    );
    assert_eq!(status, CL_INVALID_BINARY);
}

#[test]
fn the_setting_chooses_which_strings_name_the_maker() {
    let strings = |setting| {
        let printed = in_new_process(&[("OCHRE_VENDOR", setting)], || {
            let of_platform = |name| ask!(clGetPlatformInfo(platform(), name)).text();
            let of_device = |name| ask!(clGetDeviceInfo(devices()[0], name)).text();
            println!("{}\n{}", of_platform(CL_PLATFORM_VENDOR), of_device(CL_DEVICE_VENDOR));
            println!("{}", of_device(CL_DRIVER_VERSION));
        });
        Vec::from_iter(printed.out.lines().map(String::from))
    };
    let [ochre, by_default, platform] = ["ochre", "", "platform"].map(strings);
    let (maker, least_version) = match vendor_id(devices()[0]) {
        NVIDIA => ("NVIDIA Corporation", 515),
        AMD => ("Advanced Micro Devices, Inc.", 2117),
        _ => ("Ochre", 0),
    };
    assert_eq!(ochre, ["Ochre", "Ochre", env!("CARGO_PKG_VERSION")]);
    assert_eq!([&by_default[..2], &platform[..2]], [["Ochre", maker], [maker, maker]]);
    assert!(by_default[2].ends_with(&ochre[2]));
    assert!(by_default[2].split('.').next().unwrap().parse::<u32>().unwrap() >= least_version);
}

#[test]
fn every_device_takes_the_vendors_options() {
    let options = "-cl-nv-verbose -cl-nv-maxrregcount=40 -cl-nv-opt-level 3 -fno-bin-llvmir";
    assert_eq!(Rig::new().evaluate("kernel void k(global int *p) { *p = 7; }", options), 7);
}

#[test]
fn a_kernel_gets_each_sub_group_size_that_the_device_lists() {
    const SIZES: cl_device_info = 0x4108;
    const REQUIRED_SIZE: cl_kernel_sub_group_info = 0x410a;
    extension_functions! {
        clGetKernelSubGroupInfoKHR(kernel: cl_kernel, device: cl_device_id, name: cl_uint, input_size: usize,
            input: *const c_void, size: usize, value: *mut c_void, size_ret: *mut usize) -> cl_int;
    }
    let rig = Rig::new();
    for size in device_info(SIZES).list::<usize>() {
        let kernel = rig.kernel(&format!(
            "#pragma OPENCL EXTENSION cl_intel_required_subgroup_size : enable
             __attribute__((intel_reqd_sub_group_size({size})))
             kernel void k(global int *p) {{ p[get_global_id(0)] = sub_group_reduce_add(1); }}"
        ));
        assert_eq!(rig.run(&kernel, &[0; 64], &[64], &[64]), [size as i32; 64]);
        assert_eq!(
            ask!(clGetKernelSubGroupInfoKHR(*kernel, rig.device, REQUIRED_SIZE, 0, null())).get::<usize>(),
            size
        );
    }
}

#[test]
fn a_sub_group_may_wait_for_another_where_the_device_promises_that() {
    if !has_extension("cl_khr_subgroups") {
        return;
    }
    let rig = Rig::new();
    let source = "#pragma OPENCL EXTENSION cl_khr_subgroups : enable
        kernel void k(global atomic_int *turn) {
            int mine = get_num_sub_groups() - 1 - get_sub_group_id();
            while (atomic_load(turn) != mine) {}
            sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
            if (get_sub_group_local_id() == 0) atomic_store(turn, mine + 1);
        }";
    let kernel = kernel_of(&rig.build(rig.source(source), "-cl-std=CL2.0 -Werror"));
    let lanes = device_info(0x4108).get::<usize>();
    assert_eq!(rig.run(&kernel, &[0], &[4 * lanes], &[4 * lanes]), [4]);
}

#[test]
fn a_kernel_that_requires_a_group_of_1024_gets_it() {
    let rig = Rig::new();
    let source = "__attribute__((reqd_work_group_size(512, 2, 1)))
        kernel void k(global int *p) { p[get_local_linear_id()] = work_group_scan_inclusive_add(1); }";
    let kernel = kernel_of(&rig.build(rig.source(source), "-cl-std=CL2.0"));
    assert_eq!(
        ask!(clGetKernelWorkGroupInfo(*kernel, rig.device, CL_KERNEL_WORK_GROUP_SIZE)).get::<usize>(),
        1024
    );
    same(&rig.run(&kernel, &[0; 1024], &[512, 2], &[512, 2]), &Vec::from_iter(1..=1024));
}

#[test]
fn a_queue_can_be_created_through_the_extension() {
    extension_functions! {
        clCreateCommandQueueWithPropertiesKHR(context: cl_context, device: cl_device_id, properties: *const u64,
            code: *mut cl_int) -> cl_command_queue;
    }
    let (rig, properties) = (Rig::new(), [CL_QUEUE_PROPERTIES.into(), CL_QUEUE_PROFILING_ENABLE, 0]);
    let queue = new!(
        clCreateCommandQueueWithPropertiesKHR(*rig.context, rig.device, properties.as_ptr()),
        clReleaseCommandQueue
    );
    assert_eq!(
        ask!(clGetCommandQueueInfo(*queue, CL_QUEUE_PROPERTIES)).get::<u64>(),
        CL_QUEUE_PROFILING_ENABLE
    );
}

#[test]
fn nvidias_queries_agree_with_the_standard_ones() {
    if !has_extension("cl_nv_device_attribute_query") {
        return unanswered!(CL_INVALID_VALUE, clGetDeviceInfo(device(), 0x4000));
    }
    let [domain, bus, slot, function] = device_info(CL_DEVICE_PCI_BUS_INFO_KHR).get::<[u32; 4]>();
    assert_eq!([0x400a, 0x4008, 0x4009].map(number), [domain, bus, slot << 3 | function]);
    assert!(number(0x4000) >= 6 && number(0x4001) < 10 && number(0x4002) >= 32768);
    assert_eq!([number(0x4003), number(0x4004)], [32, CL_TRUE]);
}

#[test]
fn inline_ptx_multiplies_halves_on_the_tensor_cores() {
    if !has_extension("cl_nv_device_attribute_query") {
        return;
    }
    if number(0x4000) < 8 {
        return skip("the GPU is older than sm_80");
    }
    // Both multiply A, of 16 by 16, by B. Each stores the 16 by 8 left half of the product, row by row.
    let wmma = r#"
        uint a[8], b[8];
        float c[8] = {0};
        local float product[256];
        #define EIGHT(constraint, x) constraint(x[0]), constraint(x[1]), constraint(x[2]), constraint(x[3]), \
            constraint(x[4]), constraint(x[5]), constraint(x[6]), constraint(x[7])
        asm("wmma.load.a.sync.aligned.row.m16n16k16.shared.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, [%8], 16;"
            : EIGHT("=r", a) : "l"(A) : "memory");
        asm("wmma.load.b.sync.aligned.row.m16n16k16.shared.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, [%8], 16;"
            : EIGHT("=r", b) : "l"(B) : "memory");
        asm("wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32 {%0,%1,%2,%3,%4,%5,%6,%7}, "
            "{%8,%9,%10,%11,%12,%13,%14,%15}, {%16,%17,%18,%19,%20,%21,%22,%23}, {%0,%1,%2,%3,%4,%5,%6,%7};"
            : EIGHT("+f", c) : EIGHT("r", a), EIGHT("r", b));
        asm("wmma.store.d.sync.aligned.row.m16n16k16.shared.f32 [%8], {%0,%1,%2,%3,%4,%5,%6,%7}, 16;"
            :: EIGHT("f", c), "l"(product) : "memory");
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = lane; i < 128; i += 32) p[i] = product[i / 8 * 16 + i % 8];"#;
    let mma = r#"
        int row = lane / 4, pair = lane % 4 * 2;
        float4 c = 0;
        #define OF_A(r, k) as_uint(vload2(0, A + 16 * (r) + (k)))
        #define OF_B(k) as_uint((half2)(B[16 * (k) + row], B[16 * (k + 1) + row]))
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
            : "r"(OF_A(row, pair)), "r"(OF_A(row + 8, pair)), "r"(OF_A(row, pair + 8)), "r"(OF_A(row + 8, pair + 8)),
              "r"(OF_B(pair)), "r"(OF_B(pair + 8)));
        vstore2(c.lo, 0, p + 8 * row + pair);
        vstore2(c.hi, 0, p + 8 * (row + 8) + pair);"#;
    let inputs: Vec<f32> = noise(512, 5).into_iter().map(|byte| f32::from(byte % 16) - 7.0).collect();
    let dot =
        |at: usize| (0..16).map(|k| inputs[at / 8 * 16 + k] * inputs[256 + 16 * k + at % 8]).sum::<f32>();
    let rig = Rig::new();
    for body in [wmma, mma] {
        let kernel = rig.kernel(&format!(
            "kernel void k(global float *p) {{
                 local half A[256] __attribute__((aligned(32))), B[256] __attribute__((aligned(32)));
                 int lane = get_local_id(0);
                 for (int i = lane; i < 256; i += 32) A[i] = p[i], B[i] = p[256 + i];
                 barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
                 {body}
             }}"
        ));
        same(&rig.run(&kernel, &inputs, &[32], &[32])[..128], &Vec::from_iter((0..128).map(dot)));
    }
}

#[test]
fn amds_queries_agree_with_the_standard_ones() {
    if !has_extension("cl_amd_device_attribute_query") {
        return unanswered!(CL_INVALID_VALUE, clGetDeviceInfo(device(), 0x4043));
    }
    for name in [0x4030, 0x4031, 0x4033, 0x4034].into_iter().chain(0x4036..=0x4039).chain(0x4040..=0x404e) {
        assert!(!device_info(name).0.is_empty());
    }
    let [_, bus, slot, function] = device_info(CL_DEVICE_PCI_BUS_INFO_KHR).get::<[u32; 4]>();
    assert_eq!(device_info(0x4037).0[21..], [bus, slot, function].map(|part| part as u8));
    let name = device_info(CL_DEVICE_NAME).text();
    assert!(name.starts_with(&device_info(0x4038).text()));
    assert!(name.contains(&format!("gfx{}{}", number(0x404a), number(0x404b))));
    assert_eq!(number(0x4043) as usize, device_info(0x4108).get::<usize>());
    let free = device_info(0x4039).get::<[u64; 2]>()[0] << 10;
    assert!((1..=device_info(CL_DEVICE_GLOBAL_MEM_SIZE).get()).contains(&free));
}

#[test]
fn amds_media_functions_give_what_their_extensions_say() {
    if !has_extension("cl_amd_media_ops2") {
        return;
    }
    let cases: [(&str, u32); 22] = [
        ("amd_pack((float4)(1, 2, 3, x >> 24))", 0x8003_0201),
        (
            "amd_unpack0(x) + amd_unpack1(x) + amd_unpack2(x) + amd_unpack3((uint2)x).y",
            0x80 + 0x40 + 0x07 + 0xff,
        ),
        ("amd_bitalign(x, y, 36u)", 0xf010_0092),
        ("amd_bytealign((uint4)x, (uint4)y, (uint4)5).w", 0xff01_0009),
        ("amd_lerp(x, y, 0x01000001u)", 0x4120_0890),
        ("amd_sad(x, y, 1u)", 1 + 0x7f + 0x40 + 2 + 0xdf),
        ("amd_sadhi(x, y, 1u)", 1 + (416 << 16)),
        ("amd_sad4((uint4)x, (uint4)(y, x, x, y), 1u)", 1 + 2 * 416),
        ("amd_msad(x, y, 1u)", 1 + 0x7f + 2 + 0xdf),
        ("amd_sadw(x, y, 1u)", 1 + (0x8040 - 0x0100) + (0x0920 - 0x07ff)),
        ("amd_sadd(y, x, 1u)", 1 + 0x8040_07ff - 0x0100_0920),
        ("amd_qsad((ulong)x << 8, y, 5ul << 16) >> 16 & 0xffff", 5 + 416),
        ("amd_mqsad((ulong)x << 24, y, 0ul) >> 48", 352),
        ("amd_bfm(y + 3, 4u)", 0x70),
        ("amd_bfe(x, 8u, 4u)", 7),
        ("amd_bfe(x, 28u, 9u)", 8),
        ("amd_bfe(x, 3u, y)", 0),
        ("amd_bfe((int)x, 8u, 3u)", u32::MAX),
        ("amd_bfe((int3)x, (uint3)28, (uint3)9).z", -8_i32 as u32),
        ("amd_min3((int)x, (int)y, 5) + amd_min3(x, y, 5u)", 0x8040_07ff + 5),
        ("amd_max3((int)x, (int)y, 5)", 0x0100_0920),
        ("amd_median3(2.0f, (float)x, -(float)y) + amd_median3(x, 7u, 9u)", 11),
    ];
    let stores = cases.iter().enumerate().map(|(at, (call, _))| format!("p[{at}] = {call};\n"));
    let rig = Rig::new();
    let kernel = rig.kernel(&format!(
        "kernel void k(global uint *p, uint x, uint y) {{ {} }}",
        String::from_iter(stores)
    ));
    kernel.set(1, 0x8040_07ff_u32).set(2, 0x0100_0920_u32);
    same(&rig.run(&kernel, &[0; 22], &[1], &[]), &cases.map(|(_, expected)| expected));
}
