//! A kernel of a built program, and the arguments that have been set for it.

use std::sync::{Arc, Weak};

use ochre_abi::{Access, ArgInfo, ArgKind, KernelInfo};
use ochre_sync::Mutex;
use smallvec::SmallVec;

use crate::program::Attachment;
use crate::{Argument, Buffer, Error, ErrorKind, Module, Program, Result, local_memory};

/// The arguments of one launch.
pub type Arguments = SmallVec<[Argument; 8]>;

/// One kernel on each device that its program was built for.
pub struct Kernel {
    entries: Arc<Entries>,
    arguments: Mutex<Vec<Slot>>,
}

/// What clones of a kernel share.
struct Entries {
    by_device: Vec<Option<Entry>>,
    /// One of them; all have the same arguments.
    any: Entry,
    _attachment: Attachment,
}

/// A kernel's code on one device.
#[derive(Clone)]
pub struct Entry {
    /// The loaded program.
    pub module: Arc<Module>,
    /// The kernel's place in it.
    pub index: usize,
}

impl Entry {
    /// The kernel's interface and needs.
    pub fn info(&self) -> &KernelInfo {
        &self.module.kernels()[self.index]
    }

    /// The work-items in the group that the kernel requires, or else in the largest that it runs well.
    /// The latter is a power of two, because programs divide ranges by it and halve it in reductions.
    pub fn group_size(&self) -> u32 {
        let (info, device_limit) = (self.info(), self.module.device.facts().max_group_size);
        let size = if let Some(extents) = info.required_group_size {
            extents.into_iter().fold(1, u32::saturating_mul)
        } else if let Some(count) = info.required_sub_groups {
            count.saturating_mul(info.sub_group_size)
        } else {
            let kernel_limit = self.module.loaded[self.index].max_group_size().unwrap_or(device_limit);
            1 << kernel_limit.max(1).ilog2()
        };
        size.min(device_limit)
    }
}

/// An argument as a kernel remembers it. Being an argument does not keep a buffer alive.
#[derive(Clone)]
enum Slot {
    Unset,
    Plain(Argument),
    Buffer { buffer: Weak<Buffer>, writable: bool },
}

impl Kernel {
    /// Finds the kernel with this name.
    pub fn new(program: &Arc<Program>, name: &str) -> Result<Self> {
        let attachment = program.attach()?;
        let find = |module: &Option<Arc<Module>>| {
            let module = module.clone()?;
            let index = module.kernels().iter().position(|kernel| kernel.name == name)?;
            Some(Entry { module, index })
        };
        let by_device: Vec<_> = attachment.modules.iter().map(find).collect();
        let Some(any) = by_device.iter().flatten().next().cloned() else {
            return Err(Error::new(ErrorKind::NoSuchKernel, format!("the program has no kernel \"{name}\"")));
        };
        let alike = by_device.iter().flatten().filter(|entry| same_arguments(entry.info(), any.info()));
        if alike.count() != attachment.modules.iter().flatten().count() {
            return Err(Error::new(ErrorKind::KernelMismatch, format!("\"{name}\" differs between devices")));
        }
        let arguments = Mutex::new(vec![Slot::Unset; any.info().args.len()]);
        Ok(Self { entries: Arc::new(Entries { by_device, any, _attachment: attachment }), arguments })
    }

    /// What is true of the kernel on every device: its name, attributes and arguments.
    pub fn info(&self) -> &KernelInfo {
        self.entries.any.info()
    }

    /// The code for the program's device with this index, if it was built.
    pub fn on(&self, device: usize) -> Option<&Entry> {
        self.entries.by_device[device].as_ref()
    }

    /// Sets an argument for later launches.
    pub fn set(&self, index: usize, argument: Argument) {
        self.arguments.lock()[index] = match argument {
            Argument::Buffer { buffer: Some(buffer), writable } => {
                Slot::Buffer { buffer: Arc::downgrade(&buffer), writable }
            }
            plain => Slot::Plain(plain),
        };
    }

    /// The arguments for a launch.
    pub fn arguments(&self) -> Result<Arguments> {
        let mut arguments = Arguments::new();
        self.capture(&mut arguments).map(|()| arguments)
    }

    /// Adds those to an empty list, which is too large to be moved at each launch.
    #[inline]
    pub fn capture(&self, arguments: &mut Arguments) -> Result<()> {
        for (index, slot) in self.arguments.lock().iter().enumerate() {
            arguments.push(match slot {
                Slot::Unset => return Err(self.missing(index, "has not been set")),
                Slot::Plain(argument) => argument.clone(),
                &Slot::Buffer { ref buffer, writable } => match buffer.upgrade() {
                    None => return Err(self.missing(index, "is a memory object that has been released")),
                    buffer => Argument::Buffer { buffer, writable },
                },
            });
        }
        Ok(())
    }

    #[cold]
    fn missing(&self, index: usize, why: &str) -> Error {
        let KernelInfo { name, args, .. } = self.info();
        Error::new(
            ErrorKind::MissingArgument,
            format!("argument {index} ({}) of {name} {why}", args[index].name),
        )
    }

    /// The local memory that a group would use with the arguments set so far.
    pub fn local_memory(&self, entry: &Entry) -> u64 {
        let slots = self.arguments.lock();
        let sizes = slots.iter().zip(&entry.info().args).map(|(slot, info)| match (slot, info.kind) {
            (Slot::Plain(argument), _) => argument.clone(),
            (_, ArgKind::Local) => Argument::Local(0),
            _ => Argument::Buffer { buffer: None, writable: false },
        });
        local_memory(entry.info(), &sizes.collect::<Arguments>())
    }
}

impl Clone for Kernel {
    fn clone(&self) -> Self {
        Self { entries: self.entries.clone(), arguments: Mutex::new(self.arguments.lock().clone()) }
    }
}

fn same_arguments(one: &KernelInfo, other: &KernelInfo) -> bool {
    fn signature(arg: &ArgInfo) -> (ArgKind, Access, u32, &str) {
        (arg.kind, arg.access, arg.size, &arg.type_name)
    }
    one.args.iter().map(signature).eq(other.args.iter().map(signature))
}
