//! The client crate over the real `ochre-cc`, and the smallest program that shows a build's result.

use std::env;
use std::path::Path;

use ochre_compiler::{Compiler, Config, Output, Result};

use crate::launch::{Program, Range, buffer};

pub const STORE: &str = "kernel void k(global int *out) { *out = VALUE; }";

pub fn compiler(cache: Option<&Path>) -> Compiler {
    // Cargo puts a test program in `deps`, below the folder that has `ochre-cc`.
    let search_dir = env::current_exe().unwrap().ancestors().nth(2).unwrap().into();
    Compiler::new(Config { cache_dir: cache.map(Into::into), search_dir })
}

/// What the kernel `k` stores.
#[track_caller]
pub fn stored(output: Result<Output>) -> i32 {
    let (code, mut out) = (output.unwrap().code.unwrap(), [0]);
    Program::new((*code).clone()).run("k", Range::line(1, 1), &mut [buffer(&mut out)]);
    out[0]
}
