//! A kernel of a built program.

use std::sync::Arc;

use ochre_abi::{Access, ArgInfo, ArgKind, KernelInfo};
use ochre_os::Mutex;

use super::arguments::StoredArgument;
use super::{Attachment, Executable, Program};
use crate::code::KernelCode;
use crate::device::Module;
use crate::error::{Result, reject, require};

/// One kernel on each device that its program was built for, and the arguments that have been set for it.
pub struct Kernel {
    code: Arc<SharedCode>,
    /// One for each parameter, and then the buffers that the kernel reaches through stored addresses.
    pub(super) arguments: Mutex<Vec<StoredArgument>>,
}

/// What the clones of a kernel share.
struct SharedCode {
    /// By the device's index in the program.
    by_device: Vec<Option<Arc<KernelCode>>>,
    /// One of those. They all have the same parameters.
    any: Arc<KernelCode>,
    _attachment: Option<Attachment>,
}

impl Kernel {
    /// Finds the kernel with this name in a program, and has its code begun in the background.
    pub fn new(program: &Arc<Program>, name: &str) -> Result<Self> {
        let attachment = program.attach()?;
        let executables = attachment.executables.clone();
        Self::find(&executables, name, Some(attachment))
    }

    /// Finds the kernel with this name in code that was loaded without a program. Its device index is 0.
    pub fn in_module(module: &Arc<Module>, name: &str) -> Result<Self> {
        Self::find(&[Some(KernelCode::of_module(module).into())], name, None)
    }

    fn find(executables: &[Option<Executable>], name: &str, attachment: Option<Attachment>) -> Result<Self> {
        let find = |kernels: &Executable| kernels.iter().position(|code| code.info().name == name);
        let found: Vec<_> = executables
            .iter()
            .map(|kernels| kernels.as_ref().and_then(|kernels| Some((kernels, find(kernels)?))))
            .collect();
        let by_device: Vec<_> =
            found.iter().map(|found| found.map(|(kernels, index)| kernels[index].clone())).collect();
        let Some(any) = by_device.iter().flatten().next().cloned() else {
            reject!(NoSuchKernel, "the program has no kernel \"{name}\"")
        };
        let alike = by_device.iter().flatten().filter(|code| same_parameters(code.info(), any.info()));
        let is_alike_everywhere = alike.count() == executables.iter().flatten().count();
        require!(is_alike_everywhere, KernelMismatch, "\"{name}\" differs between devices");
        for (kernels, index) in found.into_iter().flatten() {
            KernelCode::prepare(kernels, index);
        }
        let arguments = Mutex::new(vec![StoredArgument::Unset; any.info().args.len()]);
        Ok(Self { code: Arc::new(SharedCode { by_device, any, _attachment: attachment }), arguments })
    }

    /// What is true of the kernel on every device: its name, attributes and parameters.
    pub fn info(&self) -> &KernelInfo {
        self.code.any.info()
    }

    /// The code for the program's device with this index, if the program was built for it.
    #[inline]
    pub fn code(&self, device_index: usize) -> Option<&Arc<KernelCode>> {
        self.code.by_device.get(device_index)?.as_ref()
    }
}

impl Clone for Kernel {
    fn clone(&self) -> Self {
        Self { code: self.code.clone(), arguments: Mutex::new(self.arguments.lock().clone()) }
    }
}

fn same_parameters(one: &KernelInfo, other: &KernelInfo) -> bool {
    fn signature(arg: &ArgInfo) -> (ArgKind, Access, u32, &str) {
        (arg.kind, arg.access, arg.size, &arg.type_name)
    }
    one.args.iter().map(signature).eq(other.args.iter().map(signature))
}
