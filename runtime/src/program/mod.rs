//! Programs, and what has been built of them for each device.

mod arguments;
mod building;
mod kernel;
mod range;
mod variables;

use std::sync::Arc;

use ochre_compiler::Binary;
use ochre_compiler::il::Il;
use ochre_os::{Condvar, Mutex, MutexGuard};

pub(crate) use self::arguments::{Argument, Arguments, local_memory};
pub use self::arguments::{KernelAccess, Parameter};
pub use self::building::require_memory_for_build;
pub use self::kernel::Kernel;
pub(crate) use self::range::NdRange;
pub use self::range::RangeRequest;
use crate::code::KernelCode;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};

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
    /// The bytes of the executable's variables in global memory.
    pub variable_size: u64,
    executable: Option<Executable>,
}

/// The kernels of a program on one device, in source order.
type Executable = Arc<[Arc<KernelCode>]>;

/// Source, SPIR-V or binaries for a list of devices. Methods name a device by its index in that list.
pub struct Program {
    devices: Vec<Arc<Device>>,
    origin: Origin,
    state: Mutex<State>,
    background_build_ended: Condvar,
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
    /// The builds that run on one of the runtime's threads.
    background_builds: usize,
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
        let state = Mutex::new(State { builds, attachments: 0, background_builds: 0 });
        Arc::new(Self { devices, origin, state, background_build_ended: Condvar::new() })
    }

    /// The source, if the program was made from some.
    pub fn source(&self) -> Option<&[u8]> {
        if let Origin::Source(source) = &self.origin { Some(source) } else { None }
    }

    /// The SPIR-V, if the program was made from some. A build takes the constants that it has then.
    pub fn il(&self) -> Option<&Mutex<Il>> {
        if let Origin::Il(il) = &self.origin { Some(il) } else { None }
    }

    /// The state, once no build is running in the background. An application may use a program without waiting for
    /// its callback, as it can where builds never run in the background.
    fn settled_state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        while state.background_builds > 0 {
            self.background_build_ended.wait(&mut state);
        }
        state
    }

    /// How the last build for a device went, or that it is still in progress. This never waits.
    pub fn status_for(&self, device_index: usize) -> BuildStatus {
        self.state.lock().builds[device_index].status
    }

    /// The state of the program on one device.
    pub fn build_for(&self, device_index: usize) -> Build {
        self.settled_state().builds[device_index].clone()
    }

    /// The names of the kernels, in source order.
    pub fn kernel_names(self: &Arc<Self>) -> Result<Vec<String>> {
        let attachment = self.attach()?;
        let kernels = attachment.executables.iter().flatten().next().map_or(&[][..], |kernels| kernels);
        Ok(kernels.iter().map(|code| code.info().name.clone()).collect())
    }

    /// Returns the executables, of which there is at least one, and forbids builds while the result lives.
    fn attach(self: &Arc<Self>) -> Result<Attachment> {
        let mut state = self.settled_state();
        let executables: Vec<_> = state.builds.iter().map(|build| build.executable.clone()).collect();
        if executables.iter().all(Option::is_none) {
            return Err(Error::new(ErrorKind::NoExecutable, "the program has not been built"));
        }
        state.attachments += 1;
        Ok(Attachment { program: self.clone(), executables })
    }
}

/// A kernel's reference to its program. OpenCL does not let a program be built while it has kernels.
struct Attachment {
    program: Arc<Program>,
    /// The executable of each of the program's devices.
    executables: Vec<Option<Executable>>,
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.program.state.lock().attachments -= 1;
    }
}
