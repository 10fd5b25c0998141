//! `ochre build`.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use ochre_abi::{AMD_PROCESSORS, ArgKind, KernelInfo, OLDEST_NVIDIA_SM, Registers, Target};
use ochre_compiler::limits::SOURCE_SIZE;
use ochre_compiler::options::quote;
use ochre_compiler::protocol::Input;
use ochre_compiler::{Compiler, Form, Output};
use serde_json::{Value, json};

use crate::installation::Installation;
use crate::output::{print, print_json, settings, size, status};

const MORE: &str = "\
Examples:
  ochre build kernel.cl -D N=16 --options -cl-std=CL3.0
  ochre build kernel.cl --target sm_90 --emit asm
  ochre build kernel.cl --target gfx1100 --emit binary -o kernel.bin
  ochre build kernel.spv --emit portable-ir

The build log goes to standard error. The exit status is 1 if the build fails.";

/// Compile a kernel file for any target, with no device present
#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Arguments {
    /// The OpenCL C source or the SPIR-V module, or - for standard input
    file: PathBuf,
    /// host (this CPU), baseline (any x86-64 CPU), or a GPU such as sm_90 or gfx1030
    #[arg(short, long, default_value = "host", value_parser = target)]
    target: Target,
    /// What to show, instead of the list of kernels
    #[arg(short, long, value_name = "WHAT")]
    emit: Option<Emit>,
    /// Write it to this file instead of standard output
    #[arg(short, long, value_name = "FILE", requires = "emit")]
    output: Option<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// Look for headers here, and then in the source's folder
    #[arg(short = 'I', value_name = "FOLDER")]
    include: Vec<String>,
    /// Build options, as one string for clBuildProgram
    #[arg(long, allow_hyphen_values = true)]
    options: Option<String>,
    /// Print the outcome, the log, and the kernels or the listing as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    /// The LLVM IR that a program binary keeps, before any target's passes
    PortableIr,
    /// The LLVM IR, optimised for the target
    Ir,
    /// The assembly, which for NVIDIA is PTX
    Asm,
    /// A program binary for clCreateProgramWithBinary
    Binary,
}

#[derive(Default)]
struct Built {
    log: String,
    /// `None` if the build failed, or made only a listing.
    kernels: Option<Vec<KernelInfo>>,
    /// What `--emit` asked for.
    emitted: Option<Vec<u8>>,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    if matches!(arguments.emit, Some(Emit::Binary)) && arguments.output.is_none() {
        ensure!(!arguments.json && !io::stdout().is_terminal(), "a binary is not text; name a file with -o");
    }
    let source = arguments.source()?;
    let built = arguments.build(&Installation::find()?.compiler(&settings())?, &source);
    let succeeded = built.is_ok();
    let Built { log, kernels, mut emitted } =
        built.unwrap_or_else(|error| Built { log: error.to_string(), ..Built::default() });
    let log = log.replace("<source>:", &format!("{}:", arguments.file.display()));
    if !arguments.json && !log.is_empty() {
        eprintln!("{}", log.trim_end());
    }
    if let Some(path) = &arguments.output
        && let Some(bytes) = emitted.take()
    {
        fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
    }
    if arguments.json {
        let kernels = kernels.map(|kernels| kernels.iter().map(kernel_json).collect::<Vec<_>>());
        let listing = emitted.as_deref().map(String::from_utf8_lossy);
        print_json(&json!({ "ok": succeeded, "log": log, "kernels": kernels, "listing": listing }))?;
    } else if let Some(bytes) = emitted {
        print(bytes)?;
    } else if let Some(kernels) = kernels.filter(|_| arguments.emit.is_none()) {
        let text: String = kernels.iter().map(kernel_text).collect();
        print(if kernels.is_empty() { "It builds, but has no kernel.\n" } else { &text })?;
    }
    Ok(status(succeeded))
}

impl Arguments {
    fn source(&self) -> Result<Vec<u8>> {
        let path = if self.file == Path::new("-") { Path::new("/dev/stdin") } else { &self.file };
        // One byte over the limit is enough for the compiler to refuse a stream that has no end.
        let mut source = Vec::new();
        File::open(path)
            .and_then(|file| file.take(SOURCE_SIZE as u64 + 1).read_to_end(&mut source))
            .with_context(|| format!("cannot read {}", path.display()))?;
        Ok(source)
    }

    fn build(&self, compiler: &Compiler, source: &[u8]) -> ochre_compiler::Result<Built> {
        let input = || Input::file(source, &self.build_options());
        let list = |form| {
            let listing = compiler.list(input()?, &self.target, form)?;
            Ok(Built { log: listing.log, kernels: None, emitted: Some(listing.text.into_bytes()) })
        };
        match self.emit {
            Some(Emit::PortableIr) => list(Form::PortableIr),
            Some(Emit::Ir) => list(Form::Ir),
            Some(Emit::Asm) => list(Form::Assembly),
            Some(Emit::Binary) | None => {
                let Output { binary, code, log, .. } = compiler.build_input(input()?, &self.target)?;
                let kernels =
                    code.map(|code| code.kernels.iter().filter(|kernel| !kernel.is_block).cloned().collect());
                Ok(Built { log, kernels, emitted: self.emit.map(|_| binary.to_bytes().to_vec()) })
            }
        }
    }

    fn build_options(&self) -> String {
        let own_folder = self.file.parent().and_then(Path::to_str).filter(|folder| !folder.is_empty());
        let option = |flag, value: &str| format!("{flag} {}", quote(value));
        let defines = self.define.iter().map(|value| option("-D", value));
        let folders = self.include.iter().map(String::as_str).chain(own_folder);
        let folders = folders.map(|folder| option("-I", folder));
        self.options.iter().cloned().chain(defines).chain(folders).collect::<Vec<_>>().join(" ")
    }
}

fn target(name: &str) -> Result<Target, String> {
    match (name, name.strip_prefix("sm_").map(str::parse)) {
        ("host", _) => Ok(Target::Host),
        ("baseline", _) => Ok(Target::HostBaseline),
        (_, Some(Ok(sm))) if sm >= OLDEST_NVIDIA_SM => Ok(Target::Nvidia { sm }),
        _ if AMD_PROCESSORS.contains(&name) => Ok(Target::Amd { processor: name.to_owned() }),
        _ => Err(format!(
            "the targets are host, baseline, sm_{OLDEST_NVIDIA_SM} and later, {}",
            AMD_PROCESSORS.join(", ")
        )),
    }
}

fn parameters(kernel: &KernelInfo) -> Vec<String> {
    let declare = |argument: &ochre_abi::ArgInfo| {
        let space = match argument.kind {
            ArgKind::Global if argument.is_const => "global const ",
            ArgKind::Global => "global ",
            ArgKind::Constant => "constant ",
            ArgKind::Local => "local ",
            _ => "",
        };
        format!("{space}{} {}", argument.type_name, argument.name).trim_end().to_owned()
    };
    kernel.args.iter().map(declare).collect()
}

fn kernel_text(kernel: &KernelInfo) -> String {
    let (local, private) = (size(kernel.static_local.into()), size(kernel.private_size));
    let parameters = parameters(kernel).join(", ");
    let registers = kernel.registers.map_or_else(String::new, |Registers { vector, scalar, vector_spills, scalar_spills }| {
        format!("    vector registers: {vector}, with {vector_spills} spills; scalar registers: {scalar}, with {scalar_spills}\n")
    });
    format!(
        "{}({parameters})\n    local memory: {local}, private memory: {private}\n{registers}",
        kernel.name
    )
}

fn kernel_json(kernel: &KernelInfo) -> Value {
    json!({
        "name": kernel.name,
        "arguments": parameters(kernel),
        "local_bytes": kernel.static_local,
        "private_bytes": kernel.private_size,
        "registers": kernel.registers,
    })
}
