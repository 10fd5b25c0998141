//! The kernel compiler.
//!
//! A job goes through three stages:
//!
//! 1. `frontend` turns OpenCL C, and `spirv` turns SPIR-V, into *portable IR*: unoptimised LLVM
//!    bitcode for the `nvptx64--` triple, which passes every type directly and numbers the address
//!    spaces as both GPUs do. Program binaries store it, and linking happens on it.
//! 2. `program` describes the kernels, lowers `printf` and links the built-in library.
//! 3. `host` or `gpu` gives each kernel its entry point and makes the code.
//!
//! `docs/compiler.md` follows a kernel through all of them, file by file.

mod frontend;
mod gpu;
mod host;
mod listing;
mod llvm;
mod program;
mod spirv;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ochre_abi::{DeviceCode, Target};
use ochre_compiler::options::CompileOptions;
use ochre_compiler::protocol::{Failure, Input, Job, Machine, Product, Response};

use crate::listing::Listing;
use crate::llvm::{Module, Processor, Session};
use crate::program::{legality, vendor_code};

/// Builds a program in this process. The error is the build log.
///
/// A fault in LLVM ends the process, so an application goes through `ochre_compiler` instead.
pub fn compile_source(source: &str, options: &str, target: &Target) -> Result<DeviceCode, String> {
    let options = CompileOptions::parse(options).map_err(|error| error.to_string())?;
    let input = Input::Source { text: source.into(), headers: Vec::new(), options };
    let job = Job::build(input, target);
    let Response { log, product, .. } = respond(&job, Some(b"."));
    product.ok().and_then(|product| product.code).ok_or(log)
}

/// Does one job of the client's protocol. Relative paths start at `directory`.
pub fn respond(job: &Job, directory: Option<&[u8]>) -> Response {
    let directory = directory.map(|bytes| Path::new(OsStr::from_bytes(bytes)));
    let (session, mut log, mut listing) = (Session::new(), String::new(), Listing::new(job.listing));
    let product = run(&session, job, directory, &mut log, &mut listing);
    let errors = session.take_errors();
    let product = product.and_then(|made| if errors.is_empty() { Ok(made) } else { Err(Failure::Program) });
    Response { log: log + &listing.remarks + &errors, listing: listing.text, product }
}

fn run(
    session: &Session,
    job: &Job,
    directory: Option<&Path>,
    log: &mut String,
    listing: &mut Listing,
) -> Result<Product, Failure> {
    let (cx, target) = (session.context(), &job.machine.target);
    let (module, dependencies) = match &job.input {
        Input::Source { text, headers, options } => {
            let processor = logged(processor(target), log)?;
            let mut files = frontend::Sources::new(text, headers, directory);
            let module = frontend::compile(cx, &mut files, options, (target.architecture(), &processor), log);
            (module.ok_or(Failure::Program)?, files.dependencies(options))
        }
        Input::Il { module, options } => {
            let module = spirv::translate(cx, module, options, log);
            (module.ok_or(Failure::Program)?, Some(Vec::new()))
        }
        Input::Modules(modules) => (link(session, modules, log)?, Some(Vec::new())),
    };
    if let Input::Source { options, .. } | Input::Il { options, .. } = &job.input {
        frontend::record_options(module, options);
    }
    let (ir, tied_to) = (module.bitcode(), vendor_code::tied_to(module));
    listing.capture_portable(module);
    if !job.makes_code {
        return Ok(Product { ir, tied_to, code: None, dependencies });
    }
    let code = generate(module, &job.machine, listing).or_else(|errors| {
        // Optimisation may remove the code that was refused, so simplify and try again.
        let module = cx.read_bitcode(&ir).ok_or(errors)?;
        listing.remarks.clear();
        session.take_errors();
        legality::simplify(module);
        generate(module, &job.machine, listing)
    });
    Ok(Product { code: Some(logged(code, log)?), ir, tied_to, dependencies })
}

fn logged<T>(outcome: Result<T, String>, log: &mut String) -> Result<T, Failure> {
    outcome.map_err(|errors| {
        *log += &errors;
        Failure::Program
    })
}

fn processor(target: &Target) -> Result<Processor, String> {
    match target {
        Target::Host | Target::HostBaseline => Ok(host::processor("")),
        Target::Nvidia { sm } => gpu::nvidia::processor(*sm),
        Target::Amd { processor } => gpu::amd::processor(processor),
    }
}

fn link(session: &Session, modules: &[Vec<u8>], log: &mut String) -> Result<Module, Failure> {
    let mut whole: Option<Module> = None;
    for bytes in modules {
        let module = session.context().read_bitcode(bytes).ok_or(Failure::Module)?;
        if let Err(fault) = module.verify() {
            *log += &format!("error: the binary holds invalid IR: {fault}\n");
            return Err(Failure::Module);
        }
        match whole {
            Some(whole) if whole.link_fails(module) => return Err(Failure::Program),
            Some(_) => {}
            None => whole = Some(module),
        }
    }
    whole.ok_or(Failure::Module)
}

fn generate(module: Module, machine: &Machine, listing: &mut Listing) -> Result<DeviceCode, String> {
    match &machine.target {
        Target::Host | Target::HostBaseline => host::generate(module, &machine.cpu_features, listing),
        Target::Nvidia { sm } => gpu::nvidia::generate(module, *sm, listing),
        Target::Amd { processor } => gpu::amd::generate(module, processor, listing),
    }
}
