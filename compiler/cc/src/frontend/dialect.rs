//! The arguments that give clang a version of OpenCL C, with Ochre's extensions.

use ochre_compiler::support::LANGUAGE;

/// Prefixes of the *additions*: the extensions and features that add built-in functions to older versions.
const ADDITIONS: [&str; 5] = [
    "cl_khr_extended_bit_ops",
    "cl_khr_integer_dot_product",
    "cl_khr_subgroup_",
    "__opencl_c_integer_dot_product_",
    SUB_GROUPS,
];

const SUB_GROUPS: &str = "__opencl_c_subgroups";

/// Substrings of the names of the functions that they add.
const ADDED_FUNCTIONS: [&str; 5] = ["bit_reverse", "bitfield_", "dot_4x8packed_", "dot_acc_sat", "sub_group"];

pub fn arguments(version: (u32, u32), with_additions: bool) -> Vec<String> {
    let is_addition = |name: &str| ADDITIONS.iter().any(|start| name.starts_with(start));
    let names = LANGUAGE.extensions.iter().chain(LANGUAGE.features).map(|&(name, _)| name);
    let names = names.filter(|name| with_additions || !is_addition(name));
    // Clang knows no 3.1, which is 3.0 with some extensions made mandatory.
    let (major, minor) = version.min((3, 0));
    let mut arguments = vec![
        format!("-cl-std=CL{major}.{minor}"),
        names.clone().fold("-cl-ext=-all".to_owned(), |list, name| list + ",+" + name),
        "-DCL_VERSION_3_1=310".to_owned(),
    ];
    if version == (3, 1) {
        arguments.extend(["-U__OPENCL_C_VERSION__", "-D__OPENCL_C_VERSION__=310"].map(String::from));
    } else if major == 1 {
        // Here clang defines none of these macros, but it declares the functions of those that it finds.
        let defined = |name| if name == SUB_GROUPS { "__opencl_subgroup_builtins" } else { name };
        arguments.extend(names.filter(|name| is_addition(name)).map(|name| format!("-D{}", defined(name))));
    }
    arguments
}

/// Whether a program for a version before 3.1 failed because it has its own use for an added function's
/// name, such as a table called `bit_reverse`. It is then compiled without the additions.
pub fn clashes_with_additions(version: (u32, u32), diagnostics: &str) -> bool {
    let clashes = ["error: redefinition of '", "error: conflicting types for '"];
    let rests = clashes.iter().flat_map(|clash| diagnostics.split(clash).skip(1));
    let mut names = rests.filter_map(|rest| rest.split('\'').next());
    version < (3, 1) && names.any(|name| ADDED_FUNCTIONS.iter().any(|part| name.contains(part)))
}
