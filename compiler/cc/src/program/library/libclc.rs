//! Opens the parts of libclc that a program needs.
//!
//! Opening the whole library takes some milliseconds, and a program needs it once for its build and
//! once for each kernel. So what a job has taken from it is kept for the process's later jobs, as a small library of
//! its own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::llvm::{Context, Module, Value};

/// What `build/libclc.rs` has kept.
static LIBCLC: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libclc.bc"));

/// For each symbol that has been sought, the bitcode of an excerpt that defines it if libclc does.
static EXCERPTS: Mutex<BTreeMap<String, Arc<[u8]>>> = Mutex::new(BTreeMap::new());

/// Libraries that together define all that libclc has of the `wanted` functions.
pub fn open(cx: Context, wanted: &[Value]) -> Vec<Module> {
    let mut excerpts = EXCERPTS.lock().unwrap_or_else(PoisonError::into_inner);
    let new: Vec<_> = wanted.iter().filter(|function| !excerpts.contains_key(&function.name())).collect();
    if !new.is_empty() {
        let (library, excerpt) = (cx.open_bitcode(LIBCLC), cx.parse(""));
        excerpt.set_layout(library.layout());
        excerpt.copy_triple(library);
        let names = new.iter().map(|function| function.name());
        for name in names.clone() {
            if let Some(function) = library.function(&name) {
                excerpt.add_function(&name, function.value_type());
            }
        }
        assert!(excerpt.link_needed(library), "libclc links into an empty module");
        let bitcode: Arc<[u8]> = excerpt.bitcode().into();
        excerpts.extend(names.map(|name| (name, bitcode.clone())));
    }
    let mut needed: Vec<&Arc<[u8]>> = Vec::new();
    for bitcode in wanted.iter().map(|function| &excerpts[&function.name()]) {
        if !needed.iter().any(|earlier| Arc::ptr_eq(earlier, bitcode)) {
            needed.push(bitcode);
        }
    }
    needed.into_iter().filter_map(|bitcode| cx.open_copy_of_bitcode(bitcode)).collect()
}
