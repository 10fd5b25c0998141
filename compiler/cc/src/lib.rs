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
//! An application's build usually ends after stage 2. Each kernel that it uses is then a job of its own, which takes
//! that kernel from the portable IR through stages 2 and 3.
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

use ochre_abi::{CheckLevel, DeviceCode, Target};
use ochre_compiler::options::CompileOptions;
use ochre_compiler::protocol::{Failure, Goal, Input, Job, Machine, Product, Response};

use crate::listing::Listing;
use crate::llvm::{Module, Processor, Session};
use crate::program::{CodeRequest, Purpose, extraction, legality, vendor_code};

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
            let (device, is_checked) =
                ((target.architecture(), &processor), job.machine.checks != CheckLevel::Off);
            let module = frontend::compile(cx, &mut files, options, device, is_checked, log);
            (module.ok_or(Failure::Program)?, files.dependencies(options))
        }
        Input::Il { module, options } => {
            let module = spirv::translate(cx, module, options, log);
            (module.ok_or(Failure::Program)?, Some(Vec::new()))
        }
        Input::Modules(modules) => (link(session, modules, log)?, Some(Vec::new())),
        Input::Kernel { ir, name, variant } => {
            let extract = || extraction::kernel(cx, ir, name);
            let (module, purpose) = (extract().ok_or(Failure::Module)?, Purpose::Kernel(variant));
            let code = generate_or_simplify(session, module, extract, &job.machine, purpose, listing);
            return Ok(Product {
                code: Some(logged(code, log)?),
                ir: Vec::new(),
                tied_to: None,
                dependencies: None,
            });
        }
    };
    if let Input::Source { options, .. } | Input::Il { options, .. } = &job.input {
        frontend::record_options(module, options);
    }
    // The cache finds a kernel's code by these bytes, so those of a single module are kept as they are.
    let ir = match &job.input {
        Input::Modules(modules) if modules.len() == 1 => modules[0].clone(),
        _ => module.bitcode(),
    };
    let tied_to = vendor_code::tied_to(module);
    listing.capture_portable(module);
    let purpose = match job.goal {
        Goal::PortableIr => return Ok(Product { ir, tied_to, code: None, dependencies }),
        Goal::DeferredCode => Purpose::Validate,
        Goal::AllCode => Purpose::Program,
    };
    let code = generate_or_simplify(session, module, || cx.read_bitcode(&ir), &job.machine, purpose, listing);
    Ok(Product { code: Some(logged(code, log)?), ir, tied_to, dependencies })
}

/// Optimisation may remove code that was refused, so after a failure this simplifies a new copy and tries again.
fn generate_or_simplify(
    session: &Session,
    module: Module,
    read_again: impl FnOnce() -> Option<Module>,
    machine: &Machine,
    purpose: Purpose,
    listing: &mut Listing,
) -> Result<DeviceCode, String> {
    generate(module, machine, purpose, listing).or_else(|errors| {
        let module = read_again().ok_or(errors)?;
        listing.remarks.clear();
        session.take_errors();
        legality::simplify(module);
        // A kernel by itself might not simplify as far as it does in the whole program.
        let purpose = if let Purpose::Validate = purpose { Purpose::Program } else { purpose };
        generate(module, machine, purpose, listing)
    })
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

fn generate(
    module: Module,
    machine: &Machine,
    purpose: Purpose,
    listing: &mut Listing,
) -> Result<DeviceCode, String> {
    let request = CodeRequest { purpose, checks: machine.checks };
    match &machine.target {
        Target::Host | Target::HostBaseline => {
            host::generate(module, &machine.cpu_features, request, listing)
        }
        Target::Nvidia { sm } => gpu::nvidia::generate(module, *sm, request, listing),
        Target::Amd { processor } => gpu::amd::generate(module, processor, request, listing),
    }
}
