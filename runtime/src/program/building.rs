//! Building, compiling and linking a program, on the calling thread or in the background.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use ochre_abi::Target;
use ochre_compiler::il::Il;
use ochre_compiler::options::{CompileOptions, LinkOptions};
use ochre_compiler::protocol::Input;
use ochre_compiler::{Binary, BinaryKind, Compiler, Header, Output};
use ochre_os::{self as os, Mutex};

use super::{Build, BuildStatus, Executable, Origin, Program};
use crate::code::{KernelCode, Priority, Source, Toolchain};
use crate::error::{Error, ErrorKind, Result, reject, require};

/// Roughly the number of copies of its inputs that a build makes in this process.
const COPIES: usize = 4;

impl Program {
    /// Makes executables of the source, the SPIR-V or the binaries.
    pub fn build(&self, toolchain: &'static Toolchain, devices: &[usize], options: &str) -> Result<()> {
        let make = self.builder(toolchain.compiler, devices, options)?;
        self.run_for_each_device(toolchain, devices, options, |device_index| make(self, device_index))
    }

    /// Whether a build with these options can fail only in ways that its log and status tell.
    pub fn can_build_in_background(&self, toolchain: &Toolchain, options: &str) -> bool {
        let compiler = toolchain.compiler;
        !matches!(self.origin, Origin::Binaries)
            && CompileOptions::parse(&compiler.complete_options(options)).is_ok()
            && compiler.is_available()
            && toolchain.has_thread()
    }

    /// As [`Self::build`], but on another thread, which calls `on_end` afterwards.
    pub fn build_in_background(
        self: &Arc<Self>,
        toolchain: &'static Toolchain,
        devices: Vec<usize>,
        options: String,
        on_end: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        let (program, make) = (self.clone(), self.builder(toolchain.compiler, &devices, &options)?);
        self.mark_in_progress(&devices, &options)?;
        self.state.lock().background_builds += 1;
        toolchain.run(Priority::Urgent, move || {
            let run = || program.run_marked(toolchain, &devices, &options, |index| make(&program, index));
            if let Some(Err(error)) = os::contain(run) {
                tracing::error!("a build in the background has failed: {error}");
            }
            program.state.lock().background_builds -= 1;
            program.background_build_ended.notify_all();
            on_end();
        });
        Ok(())
    }

    /// The function that builds the program for the device with an index.
    fn builder(
        &self,
        compiler: &'static Compiler,
        devices: &[usize],
        options: &str,
    ) -> Result<impl Fn(&Self, usize) -> Result<Output> + Send + use<>> {
        let mut il = None;
        match &self.origin {
            Origin::Source(source) => require_memory_for_build(source.len() + options.len())?,
            Origin::Il(module) => il = Some(il_input(compiler, module, options)?),
            Origin::Binaries => {
                let binaries = devices.iter().filter_map(|&device_index| self.build_for(device_index).binary);
                require_memory_for_build(size_of_binaries(binaries) + options.len())?;
            }
        }
        let options = options.to_owned();
        Ok(move |program: &Self, device_index| {
            let target = program.target(device_index);
            Ok(match (&il, program.source()) {
                (Some(input), _) => compiler.build_input(input()?, target)?,
                (None, Some(source)) => compiler.build(source, &options, target)?,
                (None, None) => match program.build_for(device_index).binary {
                    Some(binary) => compiler.build_binary(&binary, &options, target)?,
                    None => reject!(InvalidBinary, "error: the device has no binary\n"),
                },
            })
        })
    }

    /// Makes objects of the source or the SPIR-V.
    pub fn compile(
        &self,
        toolchain: &'static Toolchain,
        devices: &[usize],
        headers: &[Header],
        options: &str,
    ) -> Result<()> {
        let compiler = toolchain.compiler;
        match &self.origin {
            Origin::Source(source) => {
                let size_of_headers: usize = headers.iter().map(|header| header.source.len()).sum();
                require_memory_for_build(source.len() + size_of_headers + options.len())?;
                self.run_for_each_device(toolchain, devices, options, |device_index| {
                    Ok(compiler.compile(source, headers, options, self.target(device_index))?)
                })
            }
            Origin::Il(il) => {
                let input = il_input(compiler, il, options)?;
                self.run_for_each_device(toolchain, devices, options, |device_index| {
                    Ok(compiler.compile_input(input()?, self.target(device_index))?)
                })
            }
            Origin::Binaries => Err(Error::new(ErrorKind::NotAllowed, "the program has no source or SPIR-V")),
        }
    }

    /// Links `inputs[device_index]` for each device that has any.
    pub fn link(&self, toolchain: &'static Toolchain, inputs: &[Vec<Binary>], options: &str) -> Result<()> {
        require_memory_for_build(size_of_binaries(inputs.iter().flatten().cloned()) + options.len())?;
        LinkOptions::parse(options)?;
        let devices: Vec<_> =
            (0..inputs.len()).filter(|&device_index| !inputs[device_index].is_empty()).collect();
        self.run_for_each_device(toolchain, &devices, options, |device_index| {
            let inputs: Vec<_> = inputs[device_index].iter().collect();
            Ok(toolchain.compiler.link(&inputs, options, self.target(device_index))?)
        })
    }

    /// The binary that a link for this device can take from the program.
    pub fn linkable(&self, device_index: usize) -> Result<Option<Binary>> {
        let build = self.build_for(device_index);
        if build.status == BuildStatus::InProgress {
            return Err(Error::new(ErrorKind::NotAllowed, "an input program is still being built"));
        }
        Ok(build.binary.filter(|binary| binary.kind() != BinaryKind::Executable))
    }

    fn run_for_each_device(
        &self,
        toolchain: &'static Toolchain,
        devices: &[usize],
        options: &str,
        make: impl Fn(usize) -> Result<Output>,
    ) -> Result<()> {
        self.mark_in_progress(devices, options)?;
        self.run_marked(toolchain, devices, options, make)
    }

    /// Runs `make` for each device with no lock held, records each result, and returns the first error. Devices with
    /// one target share the result of a source or of SPIR-V.
    fn run_marked(
        &self,
        toolchain: &'static Toolchain,
        devices: &[usize],
        options: &str,
        make: impl Fn(usize) -> Result<Output>,
    ) -> Result<()> {
        let (mut outcome, mut by_target) = (Ok(()), HashMap::new());
        for &device_index in devices {
            let output = match self.origin {
                Origin::Binaries => make(device_index),
                _ => by_target.entry(self.target(device_index)).or_insert_with(|| make(device_index)).clone(),
            };
            let made = output.and_then(|output| self.load(toolchain, device_index, output));
            let build = &mut self.state.lock().builds[device_index];
            match made {
                Ok(made) => *build = Build { options: options.into(), ..made },
                Err(error) => {
                    (build.status, build.log) = (BuildStatus::Failed, error.to_string());
                    outcome = outcome.and(Err(error));
                }
            }
        }
        outcome
    }

    /// Marks the builds as in progress, unless the program cannot be built now.
    fn mark_in_progress(&self, devices: &[usize], options: &str) -> Result<()> {
        // Dropping an old build unloads its code. This is declared first, so that happens after the unlock.
        let mut old_builds = Vec::new();
        let mut state = self.settled_state();
        if state.attachments > 0 {
            return Err(Error::new(ErrorKind::NotAllowed, "the program still has kernels"));
        }
        if devices.iter().any(|&device_index| state.builds[device_index].status == BuildStatus::InProgress) {
            return Err(Error::new(ErrorKind::NotAllowed, "the program is already being built"));
        }
        for &device_index in devices {
            let build = &mut state.builds[device_index];
            // For a program of binaries, the binary is the input of this build and of any later one.
            let binary = build.binary.take().filter(|_| matches!(self.origin, Origin::Binaries));
            let started = Build {
                status: BuildStatus::InProgress,
                options: options.into(),
                binary,
                ..Build::default()
            };
            old_builds.push(mem::replace(build, started));
        }
        Ok(())
    }

    fn load(&self, toolchain: &'static Toolchain, device_index: usize, output: Output) -> Result<Build> {
        let Output { binary, code, log, identity } = output;
        let variable_size = code.as_ref().map_or(0, |code| code.variable_size);
        let load = |code| -> Result<Executable> {
            let device = self.devices[device_index].open()?;
            let source = Source { toolchain, executable: binary.clone(), built_by: identity };
            Ok(KernelCode::of_executable(Arc::unwrap_or_clone(code), &device, &source)?.into())
        };
        let executable = code.map(load).transpose().map_err(|error| {
            Error::new(
                ErrorKind::BuildFailed,
                format!("{log}error: the device cannot load the code: {error}\n"),
            )
        })?;
        let (status, options) = (BuildStatus::Succeeded, String::new());
        Ok(Build { status, options, log, binary: Some(binary), variable_size, executable })
    }

    fn target(&self, device_index: usize) -> &Target {
        &self.devices[device_index].properties().target
    }
}

/// Fails if the process lacks the memory for the copies that a build makes of an input of this size.
pub fn require_memory_for_build(input: usize) -> Result<()> {
    let needed = input.saturating_mul(COPIES).saturating_add(1 << 20);
    require!(os::has_room(needed), Host, "no host memory for a program of {input} bytes");
    Ok(())
}

/// Takes a snapshot of the SPIR-V and its constants, so that every device of one call gets the same input.
fn il_input(
    compiler: &Compiler,
    il: &Mutex<Il>,
    options: &str,
) -> Result<impl Fn() -> ochre_compiler::Result<Input> + use<>> {
    let il = il.lock().clone();
    require_memory_for_build(size_of_val(il.words()) + options.len())?;
    let options = compiler.complete_options(options);
    Ok(move || Input::il(il.clone(), &options))
}

fn size_of_binaries(binaries: impl Iterator<Item = Binary>) -> usize {
    binaries.map(|binary| binary.to_bytes().len()).sum()
}
