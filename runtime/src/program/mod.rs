//! Programs, and what has been built of them for each device.

mod arguments;
mod kernel;
mod range;

use std::mem;
use std::sync::Arc;

use ochre_abi::Target;
use ochre_compiler::il::Il;
use ochre_compiler::options::LinkOptions;
use ochre_compiler::protocol::Input;
use ochre_compiler::{Binary, BinaryKind, Compiler, Header, Output};
use ochre_os::{self as os, Mutex};

pub(crate) use self::arguments::{Argument, Arguments, local_memory};
pub use self::arguments::{KernelAccess, Parameter};
pub use self::kernel::{Kernel, KernelCode};
pub(crate) use self::range::NdRange;
pub use self::range::RangeRequest;
use crate::device::{Device, Module};
use crate::error::{Error, ErrorKind, Result, require};

/// Roughly the number of copies of its inputs that a build makes in this process.
const COPIES: usize = 4;

/// How the last build, compilation or link for a device went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BuildStatus {
    /// There has been none.
    #[default]
    None,
    /// It has not ended yet.
    InProgress,
    /// It failed.
    Failed,
    /// It succeeded.
    Succeeded,
}

/// The state of a program on one device.
#[derive(Clone, Default)]
pub struct Build {
    /// How the last build, compilation or link went.
    pub status: BuildStatus,
    /// The options that it had.
    pub options: String,
    /// Its warnings and errors.
    pub log: String,
    /// The binary that it made, or that the program was made from.
    pub binary: Option<Binary>,
    module: Option<Arc<Module>>,
}

impl Build {
    /// The bytes of the executable's variables in global memory.
    pub fn variable_size(&self) -> u64 {
        self.module.as_ref().map_or(0, |module| module.variable_size)
    }
}

/// Source, SPIR-V or binaries for a list of devices. Methods name a device by its index in that list.
pub struct Program {
    devices: Vec<Arc<Device>>,
    origin: Origin,
    state: Mutex<State>,
}

enum Origin {
    Source(Vec<u8>),
    Il(Mutex<Il>),
    Binaries,
}

struct State {
    builds: Vec<Build>,
    /// Live [`Attachment`]s, which forbid another build.
    attachments: usize,
}

impl Program {
    /// A program of OpenCL C.
    pub fn from_source(devices: Vec<Arc<Device>>, source: Vec<u8>) -> Arc<Self> {
        let builds = vec![Build::default(); devices.len()];
        Self::new(devices, Origin::Source(source), builds)
    }

    /// A program of SPIR-V.
    pub fn from_il(devices: Vec<Arc<Device>>, il: Il) -> Arc<Self> {
        let builds = vec![Build::default(); devices.len()];
        Self::new(devices, Origin::Il(Mutex::new(il)), builds)
    }

    /// A program of one binary for each device. A device without one gets it from [`Self::link`].
    pub fn from_binaries(devices: Vec<Arc<Device>>, binaries: Vec<Option<Binary>>) -> Arc<Self> {
        let builds = binaries.into_iter().map(|binary| Build { binary, ..Build::default() });
        Self::new(devices, Origin::Binaries, builds.collect())
    }

    fn new(devices: Vec<Arc<Device>>, origin: Origin, builds: Vec<Build>) -> Arc<Self> {
        Arc::new(Self { devices, origin, state: Mutex::new(State { builds, attachments: 0 }) })
    }

    /// The source, if the program was made from some.
    pub fn source(&self) -> Option<&[u8]> {
        if let Origin::Source(source) = &self.origin { Some(source) } else { None }
    }

    /// The SPIR-V, if the program was made from some. A build takes the constants that it has then.
    pub fn il(&self) -> Option<&Mutex<Il>> {
        if let Origin::Il(il) = &self.origin { Some(il) } else { None }
    }

    fn target(&self, device_index: usize) -> &Target {
        &self.devices[device_index].properties().target
    }

    /// The present state of the program on one device.
    pub fn build_for(&self, device_index: usize) -> Build {
        self.state.lock().builds[device_index].clone()
    }

    /// Makes executables of the source, the SPIR-V or the binaries.
    pub fn build(&self, compiler: &Compiler, devices: &[usize], options: &str) -> Result<()> {
        match &self.origin {
            Origin::Source(source) => {
                require_memory_for_build(source.len() + options.len())?;
                self.run_for_each_device(devices, options, |device_index| {
                    Ok(compiler.build(source, options, self.target(device_index))?)
                })
            }
            Origin::Il(il) => {
                let input = il_input(compiler, il, options)?;
                self.run_for_each_device(devices, options, |device_index| {
                    Ok(compiler.build_input(input()?, self.target(device_index))?)
                })
            }
            Origin::Binaries => {
                let binaries = devices.iter().filter_map(|&device_index| self.build_for(device_index).binary);
                require_memory_for_build(size_of_binaries(binaries) + options.len())?;
                self.run_for_each_device(devices, options, |device_index| {
                    match self.build_for(device_index).binary {
                        Some(binary) => {
                            Ok(compiler.build_binary(&binary, options, self.target(device_index))?)
                        }
                        None => {
                            Err(Error::new(ErrorKind::InvalidBinary, "error: the device has no binary\n"))
                        }
                    }
                })
            }
        }
    }

    /// Makes objects of the source or the SPIR-V.
    pub fn compile(
        &self,
        compiler: &Compiler,
        devices: &[usize],
        headers: &[Header],
        options: &str,
    ) -> Result<()> {
        match &self.origin {
            Origin::Source(source) => {
                let size_of_headers: usize = headers.iter().map(|header| header.source.len()).sum();
                require_memory_for_build(source.len() + size_of_headers + options.len())?;
                self.run_for_each_device(devices, options, |device_index| {
                    Ok(compiler.compile(source, headers, options, self.target(device_index))?)
                })
            }
            Origin::Il(il) => {
                let input = il_input(compiler, il, options)?;
                self.run_for_each_device(devices, options, |device_index| {
                    Ok(compiler.compile_input(input()?, self.target(device_index))?)
                })
            }
            Origin::Binaries => Err(Error::new(ErrorKind::NotAllowed, "the program has no source or SPIR-V")),
        }
    }

    /// Links `inputs[device_index]` for each device that has any.
    pub fn link(&self, compiler: &Compiler, inputs: &[Vec<Binary>], options: &str) -> Result<()> {
        require_memory_for_build(size_of_binaries(inputs.iter().flatten().cloned()) + options.len())?;
        LinkOptions::parse(options)?;
        let devices: Vec<_> =
            (0..inputs.len()).filter(|&device_index| !inputs[device_index].is_empty()).collect();
        self.run_for_each_device(&devices, options, |device_index| {
            let inputs: Vec<_> = inputs[device_index].iter().collect();
            Ok(compiler.link(&inputs, options, self.target(device_index))?)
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

    /// Runs `make` for each device with no lock held, records each result, and returns the first error.
    fn run_for_each_device(
        &self,
        devices: &[usize],
        options: &str,
        make: impl Fn(usize) -> Result<Output>,
    ) -> Result<()> {
        self.mark_in_progress(devices, options)?;
        let mut outcome = Ok(());
        for &device_index in devices {
            let made = make(device_index).and_then(|output| self.load(device_index, output));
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
        let mut state = self.state.lock();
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

    fn load(&self, device_index: usize, Output { binary, code, log }: Output) -> Result<Build> {
        let module = code.map(|code| self.devices[device_index].load(Arc::unwrap_or_clone(code))).transpose();
        let module = module.map_err(|error| {
            Error::new(
                ErrorKind::BuildFailed,
                format!("{log}error: the device cannot load the code: {error}\n"),
            )
        })?;
        Ok(Build {
            status: BuildStatus::Succeeded,
            options: String::new(),
            log,
            binary: Some(binary),
            module,
        })
    }

    /// The names of the kernels, in source order.
    pub fn kernel_names(self: &Arc<Self>) -> Result<Vec<String>> {
        let attachment = self.attach()?;
        let kernels = attachment.modules.iter().flatten().next().map_or(&[][..], |module| module.kernels());
        Ok(kernels.iter().map(|kernel| kernel.name.clone()).collect())
    }

    /// Returns the executables, of which there is at least one, and forbids builds while the result lives.
    fn attach(self: &Arc<Self>) -> Result<Attachment> {
        let mut state = self.state.lock();
        let modules: Vec<_> = state.builds.iter().map(|build| build.module.clone()).collect();
        if modules.iter().all(Option::is_none) {
            return Err(Error::new(ErrorKind::NoExecutable, "the program has not been built"));
        }
        state.attachments += 1;
        Ok(Attachment { program: self.clone(), modules })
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
) -> Result<impl Fn() -> ochre_compiler::Result<Input>> {
    let il = il.lock().clone();
    require_memory_for_build(size_of_val(il.words()) + options.len())?;
    let options = compiler.complete_options(options);
    Ok(move || Input::il(il.clone(), &options))
}

fn size_of_binaries(binaries: impl Iterator<Item = Binary>) -> usize {
    binaries.map(|binary| binary.to_bytes().len()).sum()
}

/// A kernel's reference to its program. OpenCL does not let a program be built while it has kernels.
struct Attachment {
    program: Arc<Program>,
    /// The executable of each of the program's devices.
    modules: Vec<Option<Arc<Module>>>,
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.program.state.lock().attachments -= 1;
    }
}
