//! Supplies the built-in functions that a program calls. They come from three places, in this order:
//!
//! 1. The compiler emits the conversions itself (`conversions`, `half_accesses`). There are thousands of them.
//! 2. Ochre's own libraries are written in OpenCL C, in `builtins`. `components` makes the vector forms of their
//!    maths functions, and `relaxed` chooses approximations where the build options allow them.
//! 3. libclc has the rest (`libclc`).
//!
//! The libraries are bitcode that is embedded in `ochre-cc`. Opening one takes time in proportion to its size, so
//! each comes with a test of whether it may define a symbol, and is opened only if a missing symbol passes it.

mod components;
pub mod conversions;
mod half_accesses;
mod libclc;
mod relaxed;

use std::collections::HashSet;

use self::conversions::{Converter, Instructions};
use super::{PRIMITIVE, blocks, calls};
use crate::llvm::{AttributeLoc, Builder, Linkage, Module, Type, Value};

macro_rules! built {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".bc"))
    };
}

/// Whether a library may define a symbol.
type MayDefine = fn(&str) -> bool;

static MATHS: &[u8] = built!("maths");

/// An earlier library's definition wins, and libclc comes after them all. The small and common libraries come first.
static LIBRARIES: &[(MayDefine, &[u8])] = &[
    (is_pipe_function, built!("pipes")),
    (is_child_function, built!("children")),
    (|_| true, built!("workitem")),
    (|symbol| takes_image(symbol) || symbol == "__translate_sampler_initializer", built!("images")),
    (is_float_atomic, built!("float_atomics")),
    (|symbol| calls::source_name(symbol).starts_with("atom"), built!("atomics")),
    (|symbol| calls::source_name(symbol).starts_with("work_group_"), built!("collectives")),
    (is_sub_group_arithmetic, built!("sub_group_arithmetic")),
    (|symbol| symbol.contains("sub_group"), built!("sub_groups")),
    (is_integer_function, built!("integers")),
    (|symbol| calls::source_name(symbol).starts_with("amd_"), built!("media")),
    (computes_with_halves, built!("halves")),
    (|_| true, MATHS),
];

/// Defines the optional primitives that a target's own files leave out.
static FALLBACKS: &str = include_str!("../../../builtins/fallbacks.ll");

/// The functions of `builtins/pixels.h`.
pub static PIXELS: &[u8] = built!("pixels");

/// The same for the CPU's vector lanes.
pub static PIXEL_ROWS: &[u8] = built!("pixel_rows");

/// The attribute of the functions that `builtins/maths.cl` calls `RARE`.
pub const RARE: &str = "ochre.rare";

/// What a target provides to the library.
#[derive(Clone, Copy)]
pub struct Primitives<'a> {
    /// Modules of textual IR that define parts of `builtins/target.h`. An earlier definition wins.
    pub texts: &'a [&'a str],
    pub conversions: Instructions<'a>,
    /// Whether a fused multiply-add of this scalar type is as fast as a product and a sum.
    pub fuses: &'a dyn Fn(Type) -> bool,
}

/// Whether an overloaded function has an image among its parameters.
pub fn takes_image(symbol: &str) -> bool {
    symbol.contains("ocl_image")
}

fn is_pipe_function(symbol: &str) -> bool {
    symbol.starts_with("__") && symbol.contains("_pipe") || symbol.ends_with("ocl_reserveid")
}

fn is_child_function(symbol: &str) -> bool {
    let name = calls::source_name(symbol);
    blocks::needs_parent(symbol) || name == "is_valid_event" || name.starts_with("ndrange_")
}

fn is_float_atomic(symbol: &str) -> bool {
    let fetches = calls::source_name(symbol).starts_with("atomic_fetch_");
    symbol.contains("_AtomicDh") || fetches && ["_Atomicf", "_Atomicd"].iter().any(|ty| symbol.contains(ty))
}

fn is_sub_group_arithmetic(symbol: &str) -> bool {
    symbol.contains("sub_group") && (symbol.contains("_reduce_") || symbol.contains("_scan_"))
}

fn is_integer_function(symbol: &str) -> bool {
    let name = calls::source_name(symbol);
    // These two are `dot` of a `char4` and of a `uchar4`.
    ["_Z3dotDv4_c", "_Z3dotDv4_h"].iter().any(|start| symbol.starts_with(start))
        || ["dot_", "bitfield_", "bit_reverse", "mul24", "mad24", "mad_sat", "abs_diff"]
            .iter()
            .any(|start| name.starts_with(start))
}

fn computes_with_halves(symbol: &str) -> bool {
    // `Dh` is how a symbol spells `half`.
    calls::source_name(symbol) == "nan" || symbol.contains("Dh")
}

/// Renames the program's own overloaded functions. The built-in functions call each other by name, and must not get
/// those instead.
pub fn rename_overloads(module: Module) {
    for overload in module.definitions().into_iter().filter(|function| function.name().starts_with("_Z")) {
        overload.set_name(&format!("{}.own", overload.name()));
    }
}

/// Links the built-in functions that `module` calls, and then the target's primitives.
pub fn link(module: Module, primitives: Primitives) -> Result<(), String> {
    let cx = module.context();
    let own: HashSet<_> = module.definitions().into_iter().collect();
    relaxed::choose_approximations(module);
    emit_conversions(module, primitives.conversions);
    // A library may call into an earlier one, so the list is searched twice.
    let mut already_sought = HashSet::new();
    for _ in 0..2 {
        let mut wanted_from = |index: usize, may_define: MayDefine| {
            let mut wanted = missing(module);
            wanted.retain(|function| {
                may_define(&function.name()) && already_sought.insert((index, function.name()))
            });
            wanted
        };
        for (index, &(may_define, bitcode)) in LIBRARIES.iter().enumerate() {
            let wanted = wanted_from(index, may_define);
            if wanted.is_empty() {
                continue;
            }
            let library = cx.open_bitcode(bitcode);
            if std::ptr::eq(bitcode, MATHS) {
                components::define_from_scalars(&wanted, library);
            }
            link_one(module, library)?;
            emit_conversions(module, primitives.conversions);
        }
        for library in libclc::open(cx, &wanted_from(LIBRARIES.len(), |_| true)) {
            link_one(module, library)?;
        }
        emit_conversions(module, primitives.conversions);
    }
    // A text that the program has no use for is not parsed.
    for text in primitives.texts.iter().chain([&FALLBACKS]) {
        let mut names = undefined(module).map(Value::name);
        if names.any(|name| name.starts_with(PRIMITIVE) && text.contains(&format!("@{name}("))) {
            link_one(module, cx.parse(text))?;
        }
    }
    // `debugging.cl` counts as the program's own here. Its cold functions have effects, so they must not become rare.
    for function in module.definitions() {
        if own.contains(&function) {
            conversions::replace_slow_casts(function, primitives.conversions);
        } else if function.has_attribute(AttributeLoc::Function, "cold") {
            function.set_string_attribute(RARE, "");
        }
    }
    Ok(())
}

/// Replaces the calls of the functions that convert numbers, also on their way to or from memory.
fn emit_conversions(module: Module, instructions: Instructions) {
    for function in undefined(module) {
        let symbol = function.name();
        let name = calls::source_name(&symbol);
        if !name.starts_with("convert_") && !name.contains("_half") {
            continue;
        }
        for call in calls::callers(function) {
            let converter = Converter { b: &Builder::before(call), instructions };
            if let Some(result) =
                converter.convert(&symbol, call).or_else(|| converter.access_halves(name, call))
            {
                if call.is_used() {
                    call.replace_uses(result);
                }
                call.erase();
            }
        }
    }
}

/// Links all of `builtins/debugging.cl`, before the built-in functions that it calls. Its own calls are added later.
pub fn link_debugging_functions(module: Module) -> Result<(), String> {
    let library = module.context().open_bitcode(built!("debugging"));
    library.set_layout(module.layout());
    if module.link_fails(library) { Err("error: cannot link the checks\n".to_owned()) } else { Ok(()) }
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

fn undefined(module: Module) -> impl Iterator<Item = Value> {
    module.functions().into_iter().filter(|f| f.is_declaration() && f.is_used())
}

/// The functions that only a library can define.
fn missing(module: Module) -> Vec<Value> {
    let is_missing = |function: &Value| {
        let name = function.name();
        !name.starts_with("llvm.") && (!name.starts_with(PRIMITIVE) || name.starts_with(super::printf::PRINT))
    };
    undefined(module).filter(is_missing).collect()
}

fn link_one(module: Module, library: Module) -> Result<(), String> {
    library.set_layout(module.layout());
    module
        .link_needed(library)
        .then_some(())
        .ok_or_else(|| "error: cannot link the built-in library\n".to_owned())
}
