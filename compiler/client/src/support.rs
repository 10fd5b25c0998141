//! What the compiler supports. Device queries and the preprocessor both read these lists.

pub use ochre_abi::{AMD_PROCESSORS, OLDEST_NVIDIA_SM};
use ochre_abi::{Architecture, Target};

/// An OpenCL version: major, minor and patch.
pub type Version = (u32, u32, u32);

/// The language that kernels may use.
#[derive(Debug)]
pub struct Language {
    /// For `CL_DEVICE_OPENCL_C_ALL_VERSIONS`.
    pub versions: &'static [Version],
    /// The version without `-cl-std`.
    pub default_version: Version,
    /// The last version that has no optional features, for `CL_DEVICE_OPENCL_C_VERSION`.
    pub compatible_version: Version,
    /// The version of C++ for OpenCL that `-cl-std=CLC++` means.
    pub cxx_version: Version,
    /// The language extensions that every target has.
    pub extensions: &'static [(&'static str, Version)],
    /// The optional features of OpenCL C 3.0, for `CL_DEVICE_OPENCL_C_FEATURES`.
    pub features: &'static [(&'static str, Version)],
    /// Whether `float` arithmetic and maths functions keep denormals (`CL_FP_DENORM`).
    pub float_denormals: bool,
    /// Whether `-cl-fp32-correctly-rounded-divide-sqrt` holds.
    pub correctly_rounded_divide_sqrt: bool,
}

/// What the languages of all targets have in common.
pub static LANGUAGE: Language = Language {
    versions: &[(1, 0, 0), (1, 1, 0), (1, 2, 0), (2, 0, 0), (3, 0, 0), (3, 1, 0)],
    default_version: (1, 2, 0),
    compatible_version: (2, 0, 0),
    cxx_version: (1, 0, 0),
    extensions: &[
        ("cl_ext_float_atomics", (1, 0, 0)),
        ("cl_intel_required_subgroup_size", (1, 0, 0)),
        ("cl_khr_3d_image_writes", (1, 0, 0)),
        ("cl_khr_byte_addressable_store", (1, 0, 0)),
        ("cl_khr_depth_images", (1, 0, 0)),
        ("cl_khr_extended_bit_ops", (1, 0, 0)),
        ("cl_khr_fp16", (1, 0, 0)),
        ("cl_khr_fp64", (1, 0, 0)),
        ("cl_khr_global_int32_base_atomics", (1, 0, 0)),
        ("cl_khr_global_int32_extended_atomics", (1, 0, 0)),
        ("cl_khr_int64_base_atomics", (1, 0, 0)),
        ("cl_khr_int64_extended_atomics", (1, 0, 0)),
        ("cl_khr_integer_dot_product", (2, 0, 0)),
        ("cl_khr_kernel_clock", (1, 0, 0)),
        ("cl_khr_local_int32_base_atomics", (1, 0, 0)),
        ("cl_khr_local_int32_extended_atomics", (1, 0, 0)),
        ("cl_khr_subgroup_ballot", (1, 0, 0)),
        ("cl_khr_subgroup_clustered_reduce", (1, 0, 0)),
        ("cl_khr_subgroup_extended_types", (1, 0, 0)),
        ("cl_khr_subgroup_non_uniform_arithmetic", (1, 0, 0)),
        ("cl_khr_subgroup_non_uniform_vote", (1, 0, 0)),
        ("cl_khr_subgroup_rotate", (1, 0, 0)),
        ("cl_khr_subgroup_shuffle", (1, 0, 0)),
        ("cl_khr_subgroup_shuffle_relative", (1, 0, 0)),
    ],
    features: &[
        ("__opencl_c_3d_image_writes", (3, 0, 0)),
        ("__opencl_c_atomic_order_acq_rel", (3, 0, 0)),
        ("__opencl_c_atomic_order_seq_cst", (3, 0, 0)),
        ("__opencl_c_atomic_scope_all_devices", (3, 0, 0)),
        ("__opencl_c_atomic_scope_device", (3, 0, 0)),
        ("__opencl_c_device_enqueue", (3, 0, 0)),
        ("__opencl_c_ext_fp16_global_atomic_add", (3, 0, 0)),
        ("__opencl_c_ext_fp16_global_atomic_load_store", (3, 0, 0)),
        ("__opencl_c_ext_fp16_global_atomic_min_max", (3, 0, 0)),
        ("__opencl_c_ext_fp16_local_atomic_add", (3, 0, 0)),
        ("__opencl_c_ext_fp16_local_atomic_load_store", (3, 0, 0)),
        ("__opencl_c_ext_fp16_local_atomic_min_max", (3, 0, 0)),
        ("__opencl_c_ext_fp32_global_atomic_add", (3, 0, 0)),
        ("__opencl_c_ext_fp32_global_atomic_min_max", (3, 0, 0)),
        ("__opencl_c_ext_fp32_local_atomic_add", (3, 0, 0)),
        ("__opencl_c_ext_fp32_local_atomic_min_max", (3, 0, 0)),
        ("__opencl_c_ext_fp64_global_atomic_add", (3, 0, 0)),
        ("__opencl_c_ext_fp64_global_atomic_min_max", (3, 0, 0)),
        ("__opencl_c_ext_fp64_local_atomic_add", (3, 0, 0)),
        ("__opencl_c_ext_fp64_local_atomic_min_max", (3, 0, 0)),
        ("__opencl_c_fp64", (3, 0, 0)),
        ("__opencl_c_generic_address_space", (3, 0, 0)),
        ("__opencl_c_images", (3, 0, 0)),
        ("__opencl_c_int64", (3, 0, 0)),
        ("__opencl_c_integer_dot_product_input_4x8bit", (3, 0, 0)),
        ("__opencl_c_integer_dot_product_input_4x8bit_packed", (3, 0, 0)),
        ("__opencl_c_kernel_clock_scope_device", (3, 0, 0)),
        ("__opencl_c_kernel_clock_scope_sub_group", (3, 0, 0)),
        ("__opencl_c_kernel_clock_scope_work_group", (3, 0, 0)),
        ("__opencl_c_pipes", (3, 0, 0)),
        ("__opencl_c_program_scope_global_variables", (3, 0, 0)),
        ("__opencl_c_read_write_images", (3, 0, 0)),
        ("__opencl_c_subgroups", (3, 0, 0)),
        ("__opencl_c_work_group_collective_functions", (3, 0, 0)),
    ],
    float_denormals: true,
    correctly_rounded_divide_sqrt: true,
};

/// The language extensions of one kind of device: its own, and then [`Language::extensions`].
///
/// `cl_khr_subgroups` promises that a group's sub-groups make progress independently. On the CPU they take turns.
pub fn extensions(architecture: Architecture) -> impl Iterator<Item = (&'static str, Version)> + Clone {
    let own: &[_] = match architecture {
        Architecture::X86 => &[],
        Architecture::Nvptx => &[
            "cl_nv_device_attribute_query",
            "cl_nv_compiler_options",
            "cl_nv_pragma_unroll",
            "cl_khr_subgroups",
        ],
        Architecture::Amdgcn => {
            &["cl_amd_device_attribute_query", "cl_amd_media_ops", "cl_amd_media_ops2", "cl_khr_subgroups"]
        }
    };
    own.iter().map(|&name| (name, (1, 0, 0))).chain(LANGUAGE.extensions.iter().copied())
}

/// The largest variable in global memory that every target is said to take.
pub const MAX_VARIABLE_SIZE: usize = 4 << 20;

/// The instruction set extensions that code for `target` may use, in LLVM's notation.
///
/// The process that will run the code must call this: under valgrind it has fewer extensions than `ochre-cc`.
pub fn cpu_features(target: &Target) -> String {
    if *target == Target::Host { host_features().join(",") } else { String::new() }
}

#[cfg(target_arch = "x86_64")]
fn host_features() -> Vec<&'static str> {
    macro_rules! detect {
        ($($rust:tt => $llvm:literal,)*) => {
            [$(std::arch::is_x86_feature_detected!($rust).then_some($llvm)),*]
        };
    }
    let found = detect! {
        "sse3" => "+sse3", "ssse3" => "+ssse3", "sse4.1" => "+sse4.1", "sse4.2" => "+sse4.2",
        "popcnt" => "+popcnt", "lzcnt" => "+lzcnt", "bmi1" => "+bmi", "bmi2" => "+bmi2",
        "movbe" => "+movbe", "avx" => "+avx", "avx2" => "+avx2", "fma" => "+fma",
        "f16c" => "+f16c", "gfni" => "+gfni", "avxvnni" => "+avxvnni", "avx512f" => "+avx512f",
        "avx512cd" => "+avx512cd", "avx512bw" => "+avx512bw", "avx512dq" => "+avx512dq",
        "avx512vl" => "+avx512vl", "avx512vbmi" => "+avx512vbmi", "avx512vnni" => "+avx512vnni",
        "avx512vbmi2" => "+avx512vbmi2", "avx512bitalg" => "+avx512bitalg",
        "avx512ifma" => "+avx512ifma", "avx512vpopcntdq" => "+avx512vpopcntdq",
    };
    found.into_iter().flatten().collect()
}

#[cfg(not(target_arch = "x86_64"))]
fn host_features() -> Vec<&'static str> {
    Vec::new()
}
