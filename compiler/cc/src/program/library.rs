//! Links the built-in functions that a program calls: Ochre's own, and libclc's for the rest.
//!
//! The libraries are bitcode that is embedded in `ochre-cc`. Opening one takes time in proportion to its size, so
//! each comes with a test of whether it may define a symbol, and is opened only if a missing symbol passes it.

use std::collections::HashSet;

use super::{PRIMITIVE, calls};
use crate::llvm::{Builder, Linkage, Module, Opcode, Value};

macro_rules! built {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".bc"))
    };
}

/// Whether a library may define a symbol.
type MayDefine = fn(&str) -> bool;

/// An earlier library's definition wins, so libclc comes last. The small and common libraries come first.
static LIBRARIES: &[(MayDefine, &[u8])] = &[
    (|_| true, built!("workitem")),
    (|symbol| takes_image(symbol) || symbol == "__translate_sampler_initializer", built!("images")),
    (is_float_atomic, built!("float_atomics")),
    (|symbol| calls::source_name(symbol).starts_with("atom"), built!("atomics")),
    (|symbol| calls::source_name(symbol).starts_with("work_group_"), built!("collectives")),
    (is_sub_group_arithmetic, built!("sub_group_arithmetic")),
    (|symbol| symbol.contains("sub_group"), built!("sub_groups")),
    (is_dot_or_bit_field, built!("integers")),
    (|symbol| calls::source_name(symbol).starts_with("amd_"), built!("media")),
    (computes_with_halves, built!("halves")),
    (|_| true, built!("maths")),
    (|_| true, include_bytes!(env!("OCHRE_LIBCLC"))),
];

/// Defines the optional primitives that a target's own files leave out.
static FALLBACKS: &str = include_str!("../../builtins/fallbacks.ll");

/// The functions of `builtins/pixels.h`.
pub static PIXELS: &[u8] = built!("pixels");

/// The same for the CPU's vector lanes.
pub static PIXEL_ROWS: &[u8] = built!("pixel_rows");

/// Whether an overloaded function has an image among its parameters.
pub fn takes_image(symbol: &str) -> bool {
    symbol.contains("ocl_image")
}

fn is_float_atomic(symbol: &str) -> bool {
    let fetches = calls::source_name(symbol).starts_with("atomic_fetch_");
    symbol.contains("_AtomicDh") || fetches && ["_Atomicf", "_Atomicd"].iter().any(|ty| symbol.contains(ty))
}

fn is_sub_group_arithmetic(symbol: &str) -> bool {
    symbol.contains("sub_group") && (symbol.contains("_reduce_") || symbol.contains("_scan_"))
}

fn is_dot_or_bit_field(symbol: &str) -> bool {
    let name = calls::source_name(symbol);
    // These two are `dot` of a `char4` and of a `uchar4`.
    ["_Z3dotDv4_c", "_Z3dotDv4_h"].iter().any(|start| symbol.starts_with(start))
        || ["dot_", "bitfield_", "bit_reverse"].iter().any(|start| name.starts_with(start))
}

fn computes_with_halves(symbol: &str) -> bool {
    let name = calls::source_name(symbol);
    // `Dh` is how a symbol spells `half`. `vload_half` and the like only convert halves, and are libclc's.
    name == "nan" || name.starts_with("convert_half") || symbol.contains("Dh") && !name.contains("_half")
}

/// Links the built-in functions that `module` calls, and then the target's `primitives`, which are textual IR.
/// Among those too an earlier definition wins, and a text that the program has no use for is not parsed.
pub fn link(module: Module, primitives: &[&str]) -> Result<(), String> {
    let cx = module.context();
    let own: HashSet<_> = module.definitions().into_iter().collect();
    // The built-in functions call each other, and must not get the program's own overloads instead.
    for overload in own.iter().filter(|function| function.name().starts_with("_Z")) {
        overload.set_linkage(Linkage::LLVMInternalLinkage);
    }
    // A library may call into an earlier one, so the list is searched twice.
    let mut already_sought = HashSet::new();
    for _ in 0..2 {
        for (index, (may_define, bitcode)) in LIBRARIES.iter().enumerate() {
            let mut wanted = Vec::new();
            for name in missing(module) {
                if may_define(&name) && already_sought.insert((index, name.clone())) {
                    wanted.push(name);
                }
            }
            if wanted.is_empty() {
                continue;
            }
            let library = cx.open_bitcode(bitcode);
            let is_libclc = index == LIBRARIES.len() - 1;
            if is_libclc {
                rename_originals(library, &wanted);
            }
            link_one(module, library)?;
        }
    }
    for text in primitives.iter().chain([&FALLBACKS]) {
        if undefined(module).any(|name| name.starts_with(PRIMITIVE) && text.contains(&format!("@{name}("))) {
            link_one(module, cx.parse(text))?;
        }
    }
    for function in module.functions().into_iter().filter(|function| !own.contains(function)) {
        saturate_conversions(function);
    }
    Ok(())
}

/// Links [`PIXELS`] or [`PIXEL_ROWS`] into a program that uses images. Gives the functions that were added.
pub fn link_pixel_functions(module: Module, bitcode: &'static [u8]) -> Result<Vec<Value>, String> {
    let defined = || module.definitions().into_iter();
    let own: HashSet<_> = defined().collect();
    if ["__ochre_read_", "__ochre_write_"].iter().any(|start| declares(module, start)) {
        let library = module.context().open_bitcode(bitcode);
        library.copy_triple(module);
        link_one(module, library)?;
    }
    let added: Vec<_> = defined().filter(|function| !own.contains(function)).collect();
    for &function in &added {
        function.set_linkage(Linkage::LLVMInternalLinkage);
        super::remove_target_attributes(function);
    }
    Ok(added)
}

fn declares(module: Module, start: &str) -> bool {
    module.functions().into_iter().any(|f| f.is_declaration() && f.name().starts_with(start))
}

fn undefined(module: Module) -> impl Iterator<Item = String> {
    module.functions().into_iter().filter(|f| f.is_declaration() && f.is_used()).map(Value::name)
}

/// The functions that only a library can define.
fn missing(module: Module) -> impl Iterator<Item = String> {
    undefined(module).filter(|name| {
        !name.starts_with("llvm.") && (!name.starts_with(PRIMITIVE) || name.starts_with(super::printf::PRINT))
    })
}

/// A function that replaces one of libclc's can still call the original, as `libclc.SYMBOL`. This gives the
/// originals those names.
fn rename_originals(libclc: Module, wanted: &[String]) {
    for name in wanted {
        if let Some(original) = name.strip_prefix("libclc.").and_then(|symbol| libclc.function(symbol)) {
            original.set_name(name);
        }
    }
}

fn link_one(module: Module, library: Module) -> Result<(), String> {
    library.set_layout(module.layout());
    module
        .link_needed(library)
        .then_some(())
        .ok_or_else(|| "error: cannot link the built-in library\n".to_owned())
}

/// Makes the conversions saturate in those functions of libclc that let them overflow.
fn saturate_conversions(function: Value) {
    let symbol = function.name();
    let name = calls::source_name(&symbol);
    if !(matches!(name, "sinh" | "cosh") || name.starts_with("convert_") && name.contains("_sat")) {
        return;
    }
    for instruction in function.instructions() {
        let intrinsic = match instruction.opcode() {
            Opcode::LLVMFPToSI => "llvm.fptosi.sat",
            Opcode::LLVMFPToUI => "llvm.fptoui.sat",
            _ => continue,
        };
        let from = instruction.operand(0);
        let saturated =
            Builder::before(instruction).intrinsic(intrinsic, &[instruction.ty(), from.ty()], &[from]);
        instruction.replace_with(saturated);
    }
}
