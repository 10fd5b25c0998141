//! The calls that make, specialize, link and describe programs of SPIR-V.

use std::ffi::{CStr, c_char, c_void};

use super::*;

const CL_DEVICE_ILS_WITH_VERSION: cl_uint = 0x1061;
const CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS: cl_uint = 0x12b9;
const CL_DEVICE_SPIRV_EXTENSIONS: cl_uint = 0x12ba;
const CL_DEVICE_SPIRV_CAPABILITIES: cl_uint = 0x12bb;
const CL_INVALID_SPEC_ID: cl_int = -71;

unsafe extern "system" {
    fn clSetProgramSpecializationConstant(
        program: cl_program,
        id: cl_uint,
        size: usize,
        value: *const c_void,
    ) -> cl_int;
}

extension_functions! {
    clCreateProgramWithILKHR(context: cl_context, il: *const c_void, size: usize, code: *mut cl_int) -> cl_program;
}

#[test]
fn a_device_lists_what_a_module_may_declare() {
    let versions: Vec<_> = (0..=6).map(|minor| format!("SPIR-V_1.{minor}")).collect();
    assert_eq!(device_info(CL_DEVICE_IL_VERSION).text(), versions.join(" "));
    assert_eq!(versioned_names(&device_info(CL_DEVICE_ILS_WITH_VERSION).0), ["SPIR-V"; 7]);
    let lists = |query, name: &CStr| {
        let strings = device_info(query).handles().into_iter();
        strings.map(|string| call!(CStr::from_ptr(string as *const c_char))).any(|listed| listed == name)
    };
    assert!(lists(CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS, c"OpenCL.std"));
    for name in [c"SPV_KHR_bit_instructions", c"SPV_KHR_integer_dot_product", c"SPV_KHR_subgroup_rotate"] {
        assert!(lists(CL_DEVICE_SPIRV_EXTENSIONS, name), "{name:?}");
    }
    let capabilities = device_info(CL_DEVICE_SPIRV_CAPABILITIES).list::<cl_uint>();
    let [shader, kernel, pipes, shuffle] = [1, 6, 17, 65].map(|number| capabilities.contains(&number));
    assert!(kernel && shuffle && pipes && !shader);
}

#[test]
fn a_program_gives_back_its_module_and_a_binary() {
    let (rig, module) = (Rig::new(), module!("constants"));
    let program = new!(clCreateProgramWithILKHR(*rig.context, input(module), module.len()), clReleaseProgram);
    let program = rig.build(program, "-DIGNORED -cl-std=CL2.0");
    assert_eq!(ask!(clGetProgramInfo(*program, CL_PROGRAM_IL)).0, module);
    assert_eq!(ask!(clGetProgramInfo(*program, CL_PROGRAM_SOURCE)).text(), "");
    assert_eq!(ask!(clGetProgramInfo(*rig.source(ADD), CL_PROGRAM_IL)).0, []);

    let again = from_binary(&rig, &binary_of(&program));
    assert_eq!(rig.run(&kernel_of(&rig.build(again, "")), &[0; 5], &[1], &[1]), [8, -56, 2, 5, 5]);
}

#[test]
fn each_build_takes_the_specialization_constants_of_its_time() {
    let rig = Rig::new();
    let mut program = program(&rig, module!("constants"));
    let set = |program: &Owned, id, bytes: &[u8]| {
        call!(clSetProgramSpecializationConstant(**program, id, bytes.len(), input(bytes)))
    };
    // What the kernel writes, and the group size that it needs.
    let outcome = |program: &Owned| {
        let kernel = kernel_of(program);
        let query = CL_KERNEL_COMPILE_WORK_GROUP_SIZE;
        let [width, ..] = ask!(clGetKernelWorkGroupInfo(*kernel, rig.device, query)).get::<[usize; 3]>();
        (rig.run(&kernel, &[0; 5], &[width], &[width]), width)
    };
    program = rig.build(program, "");
    let values: [&[u8]; 6] =
        [&[0x80], &[100], &[9; 4], &(3_u64 << 32).to_ne_bytes(), &3_f32.to_ne_bytes(), &2_u32.to_ne_bytes()];
    (1..).zip(values).for_each(|(id, bytes)| assert_eq!(set(&program, id, bytes), CL_SUCCESS));
    assert_eq!(set(&program, 3, &10_u32.to_ne_bytes()), CL_SUCCESS);
    assert_eq!([set(&program, 7, &[0]), set(&program, 3, &[0])], [CL_INVALID_SPEC_ID, CL_INVALID_VALUE]);
    gives!(CL_INVALID_VALUE, clSetProgramSpecializationConstant(*program, 3, 4, null()));
    assert_eq!(set(&rig.source(ADD), 1, &[0]), CL_INVALID_PROGRAM);
    assert_eq!(outcome(&program), (vec![8, -56, 2, 5, 5], 1));
    assert_eq!(outcome(&rig.build(program, "")), (vec![7, 100, 9, 3, 12], 2));
}

#[test]
fn spirv_links_with_opencl_c() {
    let rig = Rig::new();
    let source = rig.source(
        "typedef struct { int first; long second; } Pair;
         global int base = 20;
         Pair twice(Pair);
         Pair make(int n) {
             Pair own = {n, 2}, doubled = twice(own);
             return (Pair){doubled.first + doubled.second + 100 * own.first};
         }",
    );
    let module = program(&rig, module!("linking"));
    gives!(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(*module, 0, null(), null(), None, null_mut()));
    assert!(rig.build_info(&module, CL_PROGRAM_BUILD_LOG).text().contains("is used but never defined"));

    // For SPIR-V the headers are ignored, and so need not agree with their count.
    for (program, headers) in [(&source, 0), (&module, 3)] {
        let options = c"-cl-std=CL3.0".as_ptr();
        ok!(clCompileProgram(**program, 0, null(), options, headers, null(), null(), None, null_mut()));
    }
    for inputs in [[*source, *module], [*module, *source]] {
        assert_eq!(rig.result(&linked(&rig, &inputs, c"")), 2042);
    }
}

#[test]
fn a_kernel_describes_its_arguments() {
    let rig = Rig::new();
    let program = built(&rig, module!("interface"));
    let (kernel, another) = (kernel_of(&program), kernel_named(&program, "another.name-1"));
    let each =
        |kernel: &Owned, query| [0, 1, 2, 3, 4, 5].map(|at| ask!(clGetKernelArgInfo(**kernel, at, query)));
    let texts = |kernel, query| each(kernel, query).map(|answer| answer.text()).join(",");
    assert_eq!(texts(&kernel, CL_KERNEL_ARG_NAME), "in,shared,both,byte,image,sampler");
    assert_eq!(texts(&kernel, CL_KERNEL_ARG_TYPE_NAME), "int*,int*,struct Pair,uchar,image2d_t,sampler_t");
    assert_eq!(texts(&another, CL_KERNEL_ARG_TYPE_NAME), "count_t*,int*,Pair,uchar,image2d_t,sampler_t");
    let (global, private) = (CL_KERNEL_ARG_ADDRESS_GLOBAL, CL_KERNEL_ARG_ADDRESS_PRIVATE);
    assert_eq!(
        each(&kernel, CL_KERNEL_ARG_ADDRESS_QUALIFIER).map(|answer| answer.get::<cl_uint>()),
        [global, CL_KERNEL_ARG_ADDRESS_LOCAL, private, private, global, private]
    );
    let qualifiers = each(&kernel, CL_KERNEL_ARG_TYPE_QUALIFIER)[0].get::<cl_bitfield>();
    assert_eq!(qualifiers, CL_KERNEL_ARG_TYPE_CONST | CL_KERNEL_ARG_TYPE_RESTRICT);
    assert_eq!(
        each(&kernel, CL_KERNEL_ARG_ACCESS_QUALIFIER)[4].get::<cl_uint>(),
        CL_KERNEL_ARG_ACCESS_READ_ONLY
    );
}

#[test]
fn a_kernel_takes_each_kind_of_argument_and_prints() {
    let printed = in_new_process(&[], || {
        let rig = Rig::new();
        let kernel = kernel_named(&built(&rig, module!("interface")), "another.name-1");
        let format = format(CL_RGBA, CL_UNORM_INT8);
        let (number, image) = (rig.buffer(&[1000]), rig.image(0, format, flat(1, 1), &[0_u32]));
        let sampler = new!(
            clCreateSampler(*rig.context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST),
            clReleaseSampler
        );
        ok!(clSetKernelArg(*kernel, 1, 4, null()));
        kernel.set(0, *number).set(2, [0, -1_i64 << 40]).set(3, 200_u8).set(4, *image).set(5, *sampler);
        rig.launch(&kernel, &[1], &[1]);
        ok!(clFinish(*rig.queue));
    });
    // To SPIR-V the image's order is 5, and its data type 2.
    assert_eq!(printed.out, "1210 -1099511627776\n");
}
