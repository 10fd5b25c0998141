//! What a SPIR-V module may declare. The device queries and the translator both read these lists.

use std::ffi::CStr;

use spirv::Capability::{self, *};

use crate::support::{LANGUAGE, Version};

/// The versions of SPIR-V.
pub const VERSIONS: [Version; 7] =
    [(1, 0, 0), (1, 1, 0), (1, 2, 0), (1, 3, 0), (1, 4, 0), (1, 5, 0), (1, 6, 0)];

/// The instruction set of OpenCL's built-in functions.
pub const OPENCL_SET: &CStr = c"OpenCL.std";

/// The instruction sets of debugging information, which is accepted and dropped.
pub const DEBUG_SETS: [&CStr; 3] = [c"OpenCL.DebugInfo.100", c"DebugInfo", c"SPIRV.debug"];

/// Extensions and capabilities of SPIR-V that come together.
type Part = (&'static [&'static CStr], &'static [Capability]);

/// The forerunner of `SPV_INTEL_global_variable_host_access`, which DPC++ writes. Khronos has not registered its capability.
const OLDER_VARIABLE_DECORATIONS: (&CStr, u32) = (c"SPV_INTEL_global_variable_decorations", 6146);

const ALWAYS: &[Part] = &[
    (&[], &[Addresses, Kernel, Linkage, GenericPointer, Groups, UniformDecoration]),
    (&[], &[Int8, Int16, Int64, Int64Atomics, Float16, Float16Buffer, Float64, Vector16]),
    (&[], &[ImageBasic, ImageReadWrite, LiteralSampler, Image1D, Sampled1D, ImageBuffer, SampledBuffer]),
    (&[c"SPV_KHR_expect_assume"], &[ExpectAssumeKHR]),
    (&[c"SPV_KHR_fma"], &[FMAKHR]),
    (&[c"SPV_KHR_untyped_pointers"], &[UntypedPointersKHR]),
    (&[c"SPV_KHR_linkonce_odr", c"SPV_KHR_no_integer_wrap_decoration", c"SPV_KHR_non_semantic_info"], &[]),
    (&[c"SPV_INTEL_fp_fast_math_mode"], &[FPFastMathModeINTEL]),
    (&[c"SPV_KHR_uniform_group_instructions"], &[GroupUniformArithmeticKHR]),
    (
        &[c"SPV_INTEL_global_variable_host_access", OLDER_VARIABLE_DECORATIONS.0],
        &[GlobalVariableHostAccessINTEL],
    ),
    // These are only hints.
    (&[c"SPV_EXT_optnone", c"SPV_INTEL_optnone"], &[OptNoneEXT]),
    (&[c"SPV_INTEL_memory_access_aliasing"], &[MemoryAccessAliasingINTEL]),
    (&[c"SPV_INTEL_unstructured_loop_controls"], &[UnstructuredLoopControlsINTEL]),
];

/// The parts whose instructions call the built-in functions of an extension or a feature of OpenCL C.
const WITH_LANGUAGE: &[(&str, Part)] = &[
    ("__opencl_c_subgroups", (&[], &[SubgroupDispatch])),
    ("__opencl_c_pipes", (&[], &[Pipes])),
    ("__opencl_c_device_enqueue", (&[], &[DeviceEnqueue])),
    ("cl_khr_kernel_clock", (&[c"SPV_KHR_shader_clock"], &[ShaderClockKHR])),
    ("cl_khr_subgroup_non_uniform_vote", (&[], &[GroupNonUniform, GroupNonUniformVote])),
    ("cl_khr_subgroup_ballot", (&[], &[GroupNonUniformBallot])),
    ("cl_khr_subgroup_non_uniform_arithmetic", (&[], &[GroupNonUniformArithmetic])),
    ("cl_khr_subgroup_clustered_reduce", (&[], &[GroupNonUniformClustered])),
    ("cl_khr_subgroup_shuffle", (&[c"SPV_INTEL_subgroups"], &[GroupNonUniformShuffle, SubgroupShuffleINTEL])),
    ("cl_khr_subgroup_shuffle_relative", (&[], &[GroupNonUniformShuffleRelative])),
    ("cl_khr_subgroup_rotate", (&[c"SPV_KHR_subgroup_rotate"], &[GroupNonUniformRotateKHR])),
    ("cl_khr_extended_bit_ops", (&[c"SPV_KHR_bit_instructions"], &[BitInstructions])),
    (
        "cl_khr_integer_dot_product",
        (
            &[c"SPV_KHR_integer_dot_product"],
            &[DotProduct, DotProductInputAll, DotProductInput4x8Bit, DotProductInput4x8BitPacked],
        ),
    ),
    (
        "cl_ext_float_atomics",
        (
            &[c"SPV_EXT_shader_atomic_float_add", c"SPV_EXT_shader_atomic_float_min_max"],
            &[AtomicFloat32AddEXT, AtomicFloat64AddEXT, AtomicFloat32MinMaxEXT, AtomicFloat64MinMaxEXT],
        ),
    ),
    (
        "__opencl_c_ext_fp16_global_atomic_add",
        (&[c"SPV_EXT_shader_atomic_float16_add"], &[AtomicFloat16AddEXT, AtomicFloat16MinMaxEXT]),
    ),
];

fn parts() -> impl Iterator<Item = &'static Part> {
    let has = |wanted| LANGUAGE.extensions.iter().chain(LANGUAGE.features).any(|(name, _)| *name == wanted);
    ALWAYS.iter().chain(WITH_LANGUAGE.iter().filter(move |(name, _)| has(*name)).map(|(_, part)| part))
}

/// The extensions of SPIR-V.
pub fn extensions() -> impl Iterator<Item = &'static CStr> {
    parts().flat_map(|(extensions, _)| extensions.iter().copied())
}

/// The numbers of the capabilities.
pub fn capabilities() -> impl Iterator<Item = u32> {
    let registered =
        parts().flat_map(|(_, capabilities)| capabilities.iter().map(|&capability| capability as u32));
    registered.chain([OLDER_VARIABLE_DECORATIONS.1])
}
