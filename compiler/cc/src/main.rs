//! `ochre-cc`: the compiler process that Ochre starts, and a command to see what it makes.

mod server;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs, thread};

use ochre_abi::Target;
use ochre_compiler::protocol::{Input, Job, Response, SERVE};

const USAGE: &str = "\
usage: ochre-cc TARGET SOURCE OUTPUT [BUILD-OPTIONS...]
TARGET is host, baseline, sm_90 or the like, or gfx1030 or the like.
SOURCE is OpenCL C or a SPIR-V module.";

/// Clang and LLVM recurse as deeply as a program's expressions nest.
const STACK_SIZE: usize = 256 << 20;

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let outcome = match arguments.as_slice() {
        [flag] if flag == SERVE => {
            server::detach();
            on_large_stack(|| server::serve().map_err(|error| format!("error: {error}")))
        }
        [target, source, output, options @ ..] => {
            on_large_stack(|| build(&target.to_string_lossy(), source.as_ref(), output.as_ref(), options))
        }
        _ => Err(USAGE.to_owned()),
    };
    let Err(message) = outcome else { return ExitCode::SUCCESS };
    eprintln!("{}", message.trim_end());
    ExitCode::FAILURE
}

fn on_large_stack(work: impl FnOnce() -> Result<(), String> + Send) -> Result<(), String> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work);
        let worker =
            worker.map_err(|error| format!("error: ochre-cc has no memory for its stack: {error}"))?;
        worker.join().unwrap_or_else(|_| Err("error: this is a fault in ochre-cc".to_owned()))
    })
}

fn build(target: &str, source: &Path, output: &Path, options: &[OsString]) -> Result<(), String> {
    let target = match (target, target.strip_prefix("sm_").map(str::parse)) {
        ("host", _) => Target::Host,
        ("baseline", _) => Target::HostBaseline,
        (_, Some(Ok(sm))) => Target::Nvidia { sm },
        (processor, _) if processor.starts_with("gfx") => Target::Amd { processor: processor.to_owned() },
        _ => return Err(USAGE.to_owned()),
    };
    let options: Vec<_> = options.iter().map(|word| word.to_string_lossy()).collect();
    let bytes =
        fs::read(source).map_err(|error| format!("error: cannot read {}: {error}", source.display()))?;
    let input = Input::file(&bytes, &options.join(" ")).map_err(|error| error.to_string())?;
    let job = Job::build(input, &target);
    let Response { log, product, .. } = ochre_cc::respond(&job, Some(b"."));
    let Some(code) = product.ok().and_then(|product| product.code) else { return Err(log) };
    eprint!("{log}");
    fs::write(output, code.image)
        .map_err(|error| format!("error: cannot write {}: {error}", output.display()))
}
