//! OpenCL C to portable IR, through clang.
//!
//! Clang runs in this process. It reads files only through [`Sources`], so that headers can come from memory and
//! the cache learns what a build depended on. It optimises nothing, since the target is not yet known.

mod dialect;
mod overloads;
mod sources;
mod text;

use ochre_compiler::limits::BRACKET_DEPTH;
use ochre_compiler::options::CompileOptions;
use ochre_compiler::support::LANGUAGE;

pub use self::sources::Sources;
use crate::llvm::{Compilation, Context, Linkage, Module};

/// The metadata on functions that were compiled with `-cl-opt-disable`.
pub const UNOPTIMIZED: &str = "ochre.unoptimized";

/// The metadata on functions that were compiled with `-cl-ochre-explain`.
pub const EXPLAINED: &str = "ochre.explained";

/// The metadata that each function gets, for the options that matter after the front end.
pub fn metadata_flags(options: &CompileOptions) -> impl Iterator<Item = &'static str> {
    [options.unoptimized.then_some(UNOPTIMIZED), options.explained.then_some(EXPLAINED)].into_iter().flatten()
}

const ARGUMENTS: &[&[&str]] = &[
    &["-triple", "nvptx64--", "-U__NVPTX__", "-U__PTX__", "-D__OPENCL_VERSION__=310", "-x", "cl"],
    &["-finclude-default-header", "-fdeclare-opencl-builtins", "-nostdsysteminc", "-nobuiltininc"],
    &["-internal-isystem", sources::SYSTEM_FOLDER, "-I", sources::HEADER_FOLDER],
    &["-D__IMAGE_SUPPORT__=1"],
    // A built-in function keeps its overloads for the named address spaces, which are faster.
    &["-D__opencl_c_named_address_space_builtins"],
    // `-O2` leaves out `optnone`, but the passes run only once the target is known.
    &["-O2", "-disable-llvm-passes", "-discard-value-names", "-ferror-limit", "50"],
    &["-cl-kernel-arg-info", "-cl-fp32-correctly-rounded-divide-sqrt"],
    // Real kernels pun types and mix pointers freely.
    &["-relaxed-aliasing", "-Wno-error=incompatible-pointer-types", "-Wno-error=int-conversion"],
    // This warns of a calling convention that Ochre does not use.
    &["-Wno-psabi"],
];

/// Compiles one program, and adds clang's diagnostics to `log`.
pub fn compile(
    cx: Context,
    files: &mut Sources,
    options: &CompileOptions,
    log: &mut String,
) -> Option<Module> {
    let (major, minor) = options.standard.unwrap_or((LANGUAGE.default_version.0, LANGUAGE.default_version.1));
    if !LANGUAGE.versions.contains(&(major, minor, 0)) {
        *log +=
            &format!("error: OpenCL C {major}.{minor} is not supported; use -cl-std=CL1.2, CL3.0 or CL3.1\n");
        return None;
    }
    if let Some(word) = options.arguments.iter().find(|word| word.contains(char::REPLACEMENT_CHARACTER)) {
        *log += &format!("warning: the build option '{word}' is not UTF-8, and has lost some bytes\n");
    }
    let contraction = if options.unoptimized { "-ffp-contract=off" } else { "-ffp-contract=on" };
    let depth = BRACKET_DEPTH.to_string();

    let mut attempt = |with_additions| {
        let dialect = dialect::arguments((major, minor), with_additions);
        let mut arguments = ARGUMENTS.concat();
        arguments.extend([contraction, "-fbracket-depth", &depth]);
        arguments.extend(dialect.iter().chain(&options.arguments).map(String::as_str));
        arguments.push(sources::PROGRAM);
        overloads::hiding_fewest(|hidden| cx.clang(&arguments, files, hidden))
    };
    let mut compilation = attempt(true);
    if compilation.module.is_none() && dialect::clashes_with_additions((major, minor), &compilation.log) {
        compilation = attempt(false);
    }
    let Compilation { module, log: diagnostics, .. } = compilation;
    if let Err(excess) = files.check_size() {
        *log += &excess;
        return None;
    }
    *log += &diagnostics;
    if module.is_none()
        && let Some(note) = text::encoding_note(&diagnostics)
    {
        *log += note;
    }

    for function in module?.definitions() {
        // C99 leaves a plain `inline` function without a definition, but kernels expect one.
        if function.linkage() == Linkage::LLVMAvailableExternallyLinkage {
            function.set_linkage(Linkage::LLVMWeakODRLinkage);
        }
        for flag in metadata_flags(options) {
            function.add_metadata_flag(flag);
        }
    }
    module
}
