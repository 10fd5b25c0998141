//! The client crate over the real `ochre-cc`, and the smallest program that shows a build's result.

use std::env;
use std::path::Path;

use ochre_abi::{ArgumentFact, DeviceCode, Facts, RangeFacts, Target, VariantKind};
use ochre_compiler::protocol::{Input, Job};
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

/// The variant of this source's kernel `k` that assumes these facts. It is made in this process.
#[track_caller]
pub fn specialised(
    source: &str,
    target: &Target,
    arguments: &[ArgumentFact],
    range: RangeFacts,
) -> DeviceCode {
    let make = |job: Job| {
        let response = ochre_cc::respond(&job, None);
        response.product.unwrap_or_else(|_| panic!("{}", response.log))
    };
    let ir = make(Job::compile(Input::source(source.as_bytes(), &[], "-w").unwrap(), target)).ir;
    let variant =
        VariantKind::Specialised(Box::new(Facts { arguments: arguments.into(), range: Some(range) }));
    make(Job::build(Input::Kernel { ir, name: "k".into(), variant }, target)).code.unwrap()
}
