//! A program's own `overloadable` functions that have the names of built-in ones.
//!
//! `shim/overloads.cpp` lets calls choose among both. That can make a call ambiguous which has only one
//! candidate in compilers where the program's overloads hide the built-in ones. Such a program is compiled
//! again with the built-in functions of that name hidden, and its log says so.

use crate::llvm::Compilation;

/// Runs `compile`, which takes the built-in names to hide, with as few of them as the program needs.
pub fn hiding_fewest(mut compile: impl FnMut(&[String]) -> Compilation) -> Compilation {
    let first = compile(&[]);
    if first.module.is_some() {
        return first;
    }
    let mut hidden = Vec::new();
    let mut suspects = suspects_in(&first);
    while !suspects.is_empty() {
        hidden.extend(suspects);
        let mut next = compile(&hidden);
        if next.module.is_some() {
            for name in &hidden {
                next.log += &format!(
                    "warning: the program's own overloads of '{name}' hide the built-in ones, since it does \
                     not compile with both\n"
                );
            }
            return next;
        }
        suspects = suspects_in(&next);
    }
    first
}

/// The overloaded built-in names that a failed compilation's log quotes, or else all of them.
fn suspects_in(failed: &Compilation) -> Vec<String> {
    let mut quoted = failed.overloaded_built_ins.clone();
    quoted.retain(|name| failed.log.contains(&format!("'{name}'")));
    if quoted.is_empty() { failed.overloaded_built_ins.clone() } else { quoted }
}
