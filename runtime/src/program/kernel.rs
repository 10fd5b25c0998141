//! A kernel of a built program.

use std::sync::Arc;

use ochre_abi::{Access, ArgInfo, ArgKind, KernelInfo};
use ochre_os::Mutex;

use super::arguments::StoredArgument;
use super::{Attachment, Program};
use crate::device::Module;
use crate::error::{Result, reject, require};

/// One kernel on each device that its program was built for, and the arguments that have been set for it.
pub struct Kernel {
    code: Arc<SharedCode>,
    /// One for each parameter.
    pub(super) arguments: Mutex<Vec<StoredArgument>>,
}

/// What the clones of a kernel share.
struct SharedCode {
    /// By the device's index in the program.
    by_device: Vec<Option<KernelCode>>,
    /// One of those. They all have the same parameters.
    any: KernelCode,
    _attachment: Option<Attachment>,
}

/// A kernel's code on one device.
#[derive(Clone)]
pub struct KernelCode {
    pub(crate) module: Arc<Module>,
    /// The kernel's index in the module.
    pub(crate) index: usize,
}

impl KernelCode {
    /// The kernel's interface and needs.
    pub fn info(&self) -> &KernelInfo {
        &self.module.kernels()[self.index]
    }

    /// The work-items in the group that the kernel requires, or else in the largest that it runs well.
    /// The latter is a power of two, because programs divide ranges by it and halve it in reductions.
    pub fn group_size(&self) -> u32 {
        let (info, device) = (self.info(), self.module.device.properties());
        if let Some(required) = info.required_items() {
            return required.min(device.max_required_group_size);
        }
        let device_limit = device.max_group_size;
        let size = if let Some(count) = info.required_sub_groups {
            count.saturating_mul(info.sub_group_size)
        } else {
            let kernel_limit = self.module.loaded[self.index].max_group_size().unwrap_or(device_limit);
            1 << kernel_limit.max(1).ilog2()
        };
        size.min(device_limit)
    }
}

impl Kernel {
    /// Finds the kernel with this name in a program.
    pub fn new(program: &Arc<Program>, name: &str) -> Result<Self> {
        let attachment = program.attach()?;
        let modules = attachment.modules.clone();
        Self::find(&modules, name, Some(attachment))
    }

    /// Finds the kernel with this name in code that was loaded without a program. Its device index is 0.
    pub fn in_module(module: &Arc<Module>, name: &str) -> Result<Self> {
        Self::find(&[Some(module.clone())], name, None)
    }

    fn find(modules: &[Option<Arc<Module>>], name: &str, attachment: Option<Attachment>) -> Result<Self> {
        let find = |module: &Option<Arc<Module>>| {
            let module = module.clone()?;
            let index = module.kernels().iter().position(|kernel| kernel.name == name)?;
            Some(KernelCode { module, index })
        };
        let by_device: Vec<_> = modules.iter().map(find).collect();
        let Some(any) = by_device.iter().flatten().next().cloned() else {
            reject!(NoSuchKernel, "the program has no kernel \"{name}\"")
        };
        let alike = by_device.iter().flatten().filter(|code| same_parameters(code.info(), any.info()));
        let is_alike_everywhere = alike.count() == modules.iter().flatten().count();
        require!(is_alike_everywhere, KernelMismatch, "\"{name}\" differs between devices");
        let arguments = Mutex::new(vec![StoredArgument::Unset; any.info().args.len()]);
        Ok(Self { code: Arc::new(SharedCode { by_device, any, _attachment: attachment }), arguments })
    }

    /// What is true of the kernel on every device: its name, attributes and parameters.
    pub fn info(&self) -> &KernelInfo {
        self.code.any.info()
    }

    /// The code for the program's device with this index, if the program was built for it.
    #[inline]
    pub fn code(&self, device_index: usize) -> Option<&KernelCode> {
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
