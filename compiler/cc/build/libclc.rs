//! Cuts libclc down to the functions that Ochre does not supply itself.
//!
//! Opening bitcode takes time in proportion to its functions, and two in three of libclc's would never be used.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::llvm::Llvm;
use crate::output;

/// The starts of the names of the functions that the compiler emits.
const EMITTED: [&str; 5] = ["convert_", "vload_half", "vloada_half", "vstore_half", "vstorea_half"];

/// Writes `libclc.bc` in `out`, which must have the maths library.
pub fn trim(llvm: &Llvm, out: &Path) {
    let symbols = |bitcode: &Path| {
        output(
            Command::new(llvm.tool("llvm-nm")).args(["--defined-only", "--extern-only", "-j"]).arg(bitcode),
        )
    };
    let (all, maths) = (symbols(&llvm.libclc), symbols(&out.join("maths.bc")));
    // The compiler makes all other forms of a function from its scalar form. Some, such as `length`, have none here.
    let scalar_forms: Vec<_> =
        maths.lines().filter(|symbol| !symbol.contains("Dv")).filter_map(name_and_precision).collect();
    let is_supplied = |symbol: &str| {
        name_and_precision(symbol).is_some_and(|function| {
            EMITTED.iter().any(|start| function.0.starts_with(start)) || scalar_forms.contains(&function)
        })
    };
    let list = out.join("libclc-symbols");
    let kept: Vec<_> = all.lines().filter(|symbol| !is_supplied(symbol)).collect();
    fs::write(&list, kept.join("\n")).expect("OUT_DIR can be written");
    output(
        Command::new(llvm.tool("opt"))
            .args(["-passes=internalize,globaldce", "-internalize-public-api-file"])
            .args([&list, &llvm.libclc])
            .arg("-o")
            .arg(out.join("libclc.bc")),
    );
}

/// The name in an overloaded function's symbol, and the letter for the scalar type of its first parameter.
/// `_Z3powDv4_fS_` gives `pow` and `f`.
fn name_and_precision(symbol: &str) -> Option<(&str, char)> {
    let rest = symbol.strip_prefix("_Z")?;
    let (length, rest) = rest.split_at(rest.find(char::is_alphabetic)?);
    let (name, parameters) = rest.split_at_checked(length.parse().ok()?)?;
    let scalar = if parameters.starts_with("Dv") { parameters.split_once('_')?.1 } else { parameters };
    Some((name, scalar.chars().next()?))
}
