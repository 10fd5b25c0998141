//! OpenCL C to portable IR, through clang.
//!
//! Clang runs in this process. It reads files only through [`Sources`], so that headers can come from memory and
//! the cache learns what a build depended on. It knows the device's own built-in functions and assembly
//! (`shim/target.cpp`), but it optimises nothing, so the IR of a program that uses neither suits every device.

mod casts;
mod dialect;
mod overloads;
mod sources;
mod text;

use ochre_abi::Architecture;
use ochre_compiler::limits::BRACKET_DEPTH;
use ochre_compiler::options::CompileOptions;

use self::dialect::Dialect;
pub use self::sources::Sources;
use crate::llvm::{Compilation, Context, Linkage, Module, Processor};
use crate::program::{blocks, vendor_code};

/// The metadata on functions that were compiled with `-cl-opt-disable`.
pub const UNOPTIMIZED: &str = "ochre.unoptimized";

/// The metadata on functions that were compiled with `-cl-ochre-explain`.
pub const EXPLAINED: &str = "ochre.explained";

/// The metadata on functions that were compiled with `-g`.
pub const DEBUGGED: &str = "ochre.debugged";

/// The metadata on functions whose options let the texture units filter.
pub const HARDWARE_FILTERING: &str = "ochre.hardware_filtering";

/// The metadata on functions that were compiled with `-cl-nv-verbose`.
pub const VERBOSE: &str = "ochre.verbose";

/// The attribute that holds the number of `-cl-nv-maxrregcount`. Only NVIDIA's back end reads it.
pub const MAX_REGISTERS: &str = "nvvm.maxnreg";

/// Marks each function with the options that matter after the front end.
pub fn record_options(module: Module, options: &CompileOptions) {
    let flags = [
        (options.unoptimized, UNOPTIMIZED),
        (options.explained, EXPLAINED),
        (options.debugged, DEBUGGED),
        (options.hardware_filtering, HARDWARE_FILTERING),
        (options.verbose, VERBOSE),
    ];
    for function in module.definitions() {
        for (_, flag) in flags.into_iter().filter(|&(is_given, _)| is_given) {
            function.add_metadata_flag(flag);
        }
        if let Some(count) = options.max_registers {
            function.set_string_attribute(MAX_REGISTERS, &count.to_string());
        }
    }
}

const ARGUMENTS: &[&[&str]] = &[
    &["-triple", "nvptx64--", "-D__OPENCL_VERSION__=310", "-x", "cl"],
    &["-finclude-default-header", "-fdeclare-opencl-builtins", "-nostdsysteminc", "-nobuiltininc"],
    &["-internal-isystem", sources::SYSTEM_FOLDER, "-I", sources::HEADER_FOLDER],
    &["-include", sources::PRELUDE],
    // The built-in functions of AMD GPUs then need no hidden kernel arguments.
    &["-mcode-object-version=4"],
    &["-D__IMAGE_SUPPORT__=1"],
    // A built-in function keeps its overloads for the named address spaces, which are faster.
    &["-D__opencl_c_named_address_space_builtins"],
    // `-O2` leaves out `optnone`, but the passes run only once the target is known.
    &["-O2", "-disable-llvm-passes", "-discard-value-names", "-ferror-limit", "50"],
    &["-cl-kernel-arg-info", "-cl-fp32-correctly-rounded-divide-sqrt", casts::SATURATE],
    // Real kernels pun types and mix pointers freely.
    &["-relaxed-aliasing", "-Wno-error=incompatible-pointer-types", "-Wno-error=int-conversion"],
    // `a < b <= c` is C, and only recent versions of clang refuse it.
    &["-Wno-error=parentheses"],
    // These warn of a calling convention that Ochre does not use, and of what CUDA makes of an `inline` kernel.
    &["-Wno-psabi", "-Wno-cuda-compat"],
];

/// Compiles one program for a device, and adds clang's diagnostics to `log`.
pub fn compile(
    cx: Context,
    files: &mut Sources,
    options: &CompileOptions,
    (architecture, processor): (Architecture, &Processor),
    is_checked: bool,
    log: &mut String,
) -> Option<Module> {
    if let Some(word) = options.arguments.iter().find(|word| word.contains(char::REPLACEMENT_CHARACTER)) {
        *log += &format!("warning: the build option '{word}' is not UTF-8, and has lost some bytes\n");
    }
    let contraction = if options.unoptimized { "-ffp-contract=off" } else { "-ffp-contract=on" };
    let depth = BRACKET_DEPTH.to_string();
    let compilation = in_any_dialect(Dialect::new(options.standard, architecture), |dialect| {
        let dialect = dialect.arguments();
        let mut arguments = ARGUMENTS.concat();
        arguments.extend([contraction, "-fbracket-depth", &depth]);
        if options.debugged || is_checked {
            arguments.extend(["-debug-info-kind=limited", "-dwarf-version=4", "-debugger-tuning=gdb"]);
        }
        // The reports of a check quote the source.
        arguments.extend(is_checked.then_some("-gembed-source"));
        arguments.extend(dialect.iter().chain(&options.arguments).map(String::as_str));
        // The working directory is searched last, also for a name in angle brackets.
        arguments.extend(["-I", ".", sources::PROGRAM]);
        overloads::hiding_fewest(|hidden| cx.clang(&arguments, processor, files, hidden))
    });
    let Compilation { module, log: diagnostics, .. } = compilation;
    if let Err(excess) = files.check_size() {
        *log += &excess;
        return None;
    }
    *log += &diagnostics;
    let Some(module) = module else {
        log.extend(text::encoding_note(&diagnostics));
        return None;
    };
    casts::lower(module);
    for function in module.definitions() {
        // C99 leaves a plain `inline` function without a definition, but kernels expect one.
        if function.linkage() == Linkage::LLVMAvailableExternallyLinkage {
            function.set_linkage(Linkage::LLVMWeakODRLinkage);
        }
        // Two objects may each have a static function of one name, with a block in it.
        if blocks::is_clangs_kernel(function) {
            function.set_linkage(Linkage::LLVMInternalLinkage);
        }
        vendor_code::record_architecture(function, architecture);
    }
    Some(module)
}

/// Gives the first compilation that succeeds, or else the first of those with the fewest errors.
fn in_any_dialect(first: Dialect, mut compile: impl FnMut(Dialect) -> Compilation) -> Compilation {
    let mut dialects = vec![first];
    let mut failures = Vec::new();
    while let Some(&dialect) = dialects.get(failures.len()) {
        let compilation = compile(dialect);
        if compilation.module.is_some() {
            return compilation;
        }
        for alternative in dialect.alternatives(&compilation.log) {
            if !dialects.contains(&alternative) {
                dialects.push(alternative);
            }
        }
        failures.push(compilation);
    }
    let closest = failures.into_iter().min_by_key(|failure| failure.log.matches("error: ").count());
    closest.expect("one dialect has been tried")
}
