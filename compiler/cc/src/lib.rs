//! The kernel compiler.
//!
//! A job goes through three stages:
//!
//! 1. `frontend` turns OpenCL C into *portable IR*: unoptimised LLVM bitcode for the `nvptx64--`
//!    triple, which passes every type directly and numbers the address spaces as both GPUs do.
//!    Program binaries store it, and linking happens on it.
//! 2. `program` describes the kernels, lowers `printf` and links the built-in library.
//! 3. `host` or `gpu` gives each kernel its entry point and makes the code.

mod frontend;
mod gpu;
mod host;
mod llvm;
mod program;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ochre_abi::{DeviceCode, Target};
use ochre_compiler::options::CompileOptions;
use ochre_compiler::protocol::{Failure, Input, Job, Machine, Product, Request, Response};

use crate::llvm::{Module, Session};

/// Builds a program in this process. The error is the build log.
///
/// A fault in LLVM ends the process, so an application goes through `ochre_compiler` instead.
pub fn compile_source(source: &str, options: &str, target: &Target) -> Result<DeviceCode, String> {
    let options = CompileOptions::parse(options).map_err(|error| error.to_string())?;
    let input = Input::Source { text: source.into(), headers: Vec::new(), options };
    let job = Job { input, machine: Some(Machine::new(target)) };
    let Response { log, product } = respond(&Request { directory: b".".to_vec(), job });
    product.ok().and_then(|product| product.code).ok_or(log)
}

/// Does one job of the client's protocol.
pub fn respond(request: &Request) -> Response {
    let (session, mut log) = (Session::new(), String::new());
    let product = run(&session, request, &mut log);
    let errors = session.take_errors();
    let product = product.and_then(|made| if errors.is_empty() { Ok(made) } else { Err(Failure::Program) });
    Response { log: log + &errors, product }
}

fn run(session: &Session, request: &Request, log: &mut String) -> Result<Product, Failure> {
    let (module, dependencies) = match &request.job.input {
        Input::Source { text, headers, options } => {
            let directory = Path::new(OsStr::from_bytes(&request.directory));
            let mut files = frontend::Sources::new(text, headers, directory);
            let module = frontend::compile(session.context(), &mut files, options, log);
            (module.ok_or(Failure::Program)?, files.dependencies())
        }
        Input::Modules(modules) => (link(session, modules, log)?, Some(Vec::new())),
    };
    let ir = module.bitcode();
    let code = request.job.machine.as_ref().map(|machine| generate(module, machine)).transpose();
    let code = code.map_err(|errors| {
        *log += &errors;
        Failure::Program
    })?;
    Ok(Product { ir, code, dependencies })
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

fn generate(module: Module, machine: &Machine) -> Result<DeviceCode, String> {
    match &machine.target {
        Target::Host | Target::HostBaseline => host::generate(module, &machine.cpu_features),
        Target::Nvidia { sm } => gpu::nvidia::generate(module, *sm),
        Target::Amd { processor } => gpu::amd::generate(module, processor),
    }
}
