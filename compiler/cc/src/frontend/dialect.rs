//! The arguments that give clang a version of the language, with one device's extensions.
//!
//! People write what their vendor's compiler took, which is more than the version that they name. So a program that
//! fails is tried in other dialects. The first is always the standard one, so a valid program keeps its meaning.

use ochre_abi::Architecture;
use ochre_compiler::options::Standard;
use ochre_compiler::support::{self, LANGUAGE};

/// Prefixes of the *additions*: the extensions and features that add built-in functions to older versions.
const ADDITIONS: [&str; 6] = [
    "cl_amd_media_ops",
    "cl_khr_extended_bit_ops",
    "cl_khr_integer_dot_product",
    "cl_khr_subgroup",
    "__opencl_c_integer_dot_product_",
    SUB_GROUPS,
];

const SUB_GROUPS: &str = "__opencl_c_subgroups";

/// Substrings of the names of the functions that they add.
const ADDED_FUNCTIONS: [&str; 6] =
    ["amd_", "bit_reverse", "bitfield_", "dot_4x8packed_", "dot_acc_sat", "sub_group"];

/// Prefixes of the features whose functions and types have names that a program without them is free to use.
const OPTIONAL: [&str; 4] =
    ["__opencl_c_device_enqueue", "__opencl_c_kernel_clock_", "__opencl_c_pipes", "cl_khr_kernel_clock"];

/// Substrings of those names.
const OPTIONAL_NAMES: [&str; 9] = [
    "_event",
    "_pipe",
    "clock_read_",
    "enqueue_kernel",
    "enqueue_marker",
    "get_default_queue",
    "get_kernel_",
    "ndrange_",
    "is_valid_reserve_id",
];

/// The keywords of GNU C that standard OpenCL C leaves to programs.
const GNU_KEYWORDS: [&str; 2] = ["asm", "typeof"];

/// Prefixes of the extensions and features whose macros clang does not define.
const MACROS_CLANG_LACKS: [&str; 5] =
    ["__opencl_c_kernel_clock_", "cl_amd_", "cl_intel_", "cl_khr_kernel_clock", "cl_nv_"];

/// One way to read a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    standard: Standard,
    architecture: Architecture,
    has_additions: bool,
    /// Whether it has pipes, child launches and clocks.
    has_optional: bool,
    has_gnu_keywords: bool,
    /// A program for OpenCL C 1.x may use all that 3.0 has. It still sees the macros of its own version.
    is_lax: bool,
}

impl Dialect {
    /// The dialect to try first.
    pub fn new(standard: Option<Standard>, architecture: Architecture) -> Self {
        let (major, minor, _) = LANGUAGE.default_version;
        let standard = standard.unwrap_or(Standard::C(major, minor));
        Self {
            standard,
            architecture,
            has_additions: true,
            has_optional: true,
            has_gnu_keywords: true,
            is_lax: false,
        }
    }

    /// The dialects that might take a program for which this one gave these diagnostics.
    pub fn alternatives(self, diagnostics: &str) -> Vec<Self> {
        let mut found = Vec::new();
        // 3.1 made the additions mandatory.
        if self.has_additions && self.standard != Standard::C(3, 1) && redefines_an_addition(diagnostics) {
            found.push(Self { has_additions: false, ..self });
        }
        if self.has_optional && OPTIONAL_NAMES.iter().any(|name| diagnostics.contains(name)) {
            found.push(Self { has_optional: false, ..self });
        }
        let mut words = diagnostics.split(|c: char| !c.is_alphanumeric() && c != '_');
        if self.has_gnu_keywords && words.any(|word| GNU_KEYWORDS.contains(&word)) {
            found.push(Self { has_gnu_keywords: false, ..self });
        }
        if matches!(self.standard, Standard::C(1, _)) && !self.is_lax {
            found.push(Self { is_lax: true, ..self });
        }
        found
    }

    pub fn arguments(self) -> Vec<String> {
        let is_addition = |name: &str| ADDITIONS.iter().any(|start| name.starts_with(start));
        let names = support::extensions(self.architecture).chain(LANGUAGE.features.iter().copied());
        let names = names.map(|(name, _)| name).filter(|name| self.has_additions || !is_addition(name));
        let names =
            names.filter(|name| self.has_optional || !OPTIONAL.iter().any(|start| name.starts_with(start)));
        let mut list = names.clone().fold("-cl-ext=-all".to_owned(), |list, name| list + ",+" + name);
        let mut arguments = vec!["-DCL_VERSION_3_1=310".to_owned()];
        let parsed_as = match self.standard {
            // Clang knows no 3.1, which is 3.0 with some extensions made mandatory.
            Standard::C(major, minor) if self.is_lax || (major, minor) == (3, 1) => {
                arguments.push("-U__OPENCL_C_VERSION__".to_owned());
                arguments.push(format!("-D__OPENCL_C_VERSION__={major}{minor}0"));
                Standard::C(3, 0)
            }
            standard => standard,
        };
        arguments.push(match parsed_as {
            Standard::C(major, minor) => format!("-cl-std=CL{major}.{minor}"),
            Standard::Cxx1 => "-cl-std=CLC++1.0".to_owned(),
            Standard::Cxx2021 => "-cl-std=CLC++2021".to_owned(),
        });
        for name in names {
            // Before 3.0, clang defines few of the additions' macros, but declares the functions of those it finds.
            let is_older = matches!(parsed_as, Standard::C(..3, _) | Standard::Cxx1);
            if is_older && name == SUB_GROUPS {
                arguments.push("-D__opencl_subgroup_builtins=1".to_owned());
            } else if is_older && is_addition(name)
                || MACROS_CLANG_LACKS.iter().any(|start| name.starts_with(start))
            {
                arguments.push(format!("-D{name}=1"));
            }
        }
        if self.has_gnu_keywords {
            arguments.push("-fgnu-keywords".to_owned());
        }
        if self.is_lax {
            list += ",+cl_clang_storage_class_specifiers";
            arguments.extend(["-D__OCHRE_LAX__", "-cl-uniform-work-group-size"].map(String::from));
        }
        if matches!(parsed_as, Standard::Cxx1 | Standard::Cxx2021) {
            // A device has no exit handlers, and no locks to guard an initialisation.
            let options = ["-fc++-static-destructors=none", "-fno-threadsafe-statics", "-fno-rtti"];
            arguments.extend(options.map(String::from));
        }
        if self.architecture == Architecture::Nvptx {
            // Code that is shared with CUDA takes the first for a sign that it is being compiled as CUDA.
            arguments.extend(["-U__CUDA_ARCH__", "-D__NV_CL_C_VERSION=120"].map(String::from));
        }
        arguments.push(list);
        arguments
    }
}

/// Whether the program has its own use for an added function's name, such as a table called `bit_reverse`.
fn redefines_an_addition(diagnostics: &str) -> bool {
    let clashes = ["error: redefinition of '", "error: conflicting types for '"];
    let rests = clashes.iter().flat_map(|clash| diagnostics.split(clash).skip(1));
    let mut names = rests.filter_map(|rest| rest.split('\'').next());
    names.any(|name| ADDED_FUNCTIONS.iter().any(|part| name.contains(part)))
}
