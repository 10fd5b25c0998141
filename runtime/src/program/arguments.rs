//! A kernel's arguments. Each is checked against its parameter when it is set.

use std::sync::{Arc, Weak};

use bitflags::bitflags;
use ochre_abi::{Access, ArgInfo, ArgKind, KernelInfo, LOCAL_ALIGN};
use ochre_agent::{DevicePtr, HostPtr};
use smallvec::{SmallVec, smallvec};

use super::Kernel;
use crate::code::KernelCode;
use crate::device::DeviceQueue;
use crate::error::{Error, ErrorKind, Result, reject, require};
use crate::memory::{AddressSpace, Buffer, ChannelOrder, DeviceAddresses, Image, Sampler};

bitflags! {
    /// What a memory object's flags let kernels do with it.
    #[derive(Clone, Copy, Debug)]
    pub struct KernelAccess: u8 {
        /// They may read it.
        const READ = 1;
        /// They may write it.
        const WRITE = 2;
    }
}

/// The arguments of one launch: one for each parameter, and then the buffers that the kernel reaches by stored addresses.
pub(crate) type Arguments = SmallVec<[Argument; 8]>;

/// One argument of a launch. It keeps its memory object alive.
#[derive(Clone)]
pub(crate) enum Argument {
    /// Plain bytes, or a sampler's flags.
    Value(SmallVec<[u8; 16]>),
    NullPointer,
    /// A pointer to the byte at this offset in a buffer.
    Buffer {
        buffer: Arc<Buffer>,
        offset: usize,
        writable: bool,
    },
    Image {
        image: Arc<Image>,
        writable: bool,
    },
    /// Any other pointer, and the allocation that it was in when it was set, if any.
    Pointer {
        address: HostPtr,
        allocation: Weak<Buffer>,
    },
    /// A pointer to this many bytes of local memory.
    Local(usize),
    Queue(Arc<DeviceQueue>),
}

/// An argument as a kernel stores it. In OpenCL, being an argument does not keep a memory object alive.
#[derive(Clone)]
pub(super) enum StoredArgument {
    Unset,
    Buffer { buffer: Weak<Buffer>, offset: usize, writable: bool },
    Image { image: Weak<Image>, writable: bool },
    Other(Argument),
}

/// One parameter of a kernel. Each setter checks that the parameter takes its kind of argument.
pub struct Parameter<'a> {
    kernel: &'a Kernel,
    index: usize,
    info: &'a ArgInfo,
}

impl Kernel {
    /// The parameter with this index.
    #[inline]
    pub fn parameter(&self, index: usize) -> Result<Parameter<'_>> {
        match self.info().args.get(index) {
            Some(info) => Ok(Parameter { kernel: self, index, info }),
            None => reject!(InvalidArgumentIndex, "{} has no argument {index}", self.info().name),
        }
    }

    /// Replaces the list of buffers that the kernel may reach through stored addresses, given an address in each.
    pub fn set_indirect_buffers(&self, addresses: impl Iterator<Item = DevicePtr>, table: &DeviceAddresses) {
        let found = addresses.filter_map(|address| table.find(address));
        let found: Vec<_> =
            found.map(|(buffer, _)| StoredArgument::Buffer { buffer, offset: 0, writable: true }).collect();
        self.arguments.lock().splice(self.info().args.len().., found);
    }

    /// Appends the arguments that have been set to a launch's list. The list is filled in place, because
    /// it is too large to be moved at each launch.
    #[inline]
    pub(crate) fn collect_arguments(&self, arguments: &mut Arguments) -> Result<()> {
        for (index, stored) in self.arguments.lock().iter().enumerate() {
            let released = || self.missing(index, "is a memory object that has been released");
            arguments.push(match *stored {
                StoredArgument::Unset => return Err(self.missing(index, "has not been set")),
                StoredArgument::Buffer { ref buffer, offset, writable } => match buffer.upgrade() {
                    Some(buffer) => Argument::Buffer { buffer, offset, writable },
                    // The kernel need not follow every address that it was told of.
                    None if index >= self.info().args.len() => continue,
                    None => return Err(released()),
                },
                StoredArgument::Image { ref image, writable } => {
                    Argument::Image { image: image.upgrade().ok_or_else(released)?, writable }
                }
                StoredArgument::Other(ref argument) => argument.clone(),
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

    /// The local memory that a work-group would use with the arguments that have been set so far. This may wait for
    /// the compiler.
    pub fn local_memory(&self, code: &KernelCode) -> Result<u64> {
        let info = code.compiled_info()?;
        let stored = self.arguments.lock();
        let arguments = stored.iter().filter_map(|stored| match stored {
            StoredArgument::Other(argument) => Some(argument),
            _ => None,
        });
        Ok(local_memory(info, arguments))
    }
}

/// The bytes of local memory that one work-group needs: the kernel's own variables, and then each `local`
/// argument at an aligned offset.
#[inline]
pub(crate) fn local_memory<'a>(kernel: &KernelInfo, arguments: impl Iterator<Item = &'a Argument>) -> u64 {
    let mut total = u64::from(kernel.static_local);
    for argument in arguments {
        if let Argument::Local(len @ 1..) = *argument {
            let start = total.checked_next_multiple_of(LOCAL_ALIGN as u64).unwrap_or(u64::MAX);
            total = start.saturating_add(len as u64);
        }
    }
    total
}

impl<'a> Parameter<'a> {
    /// The parameter's name, type and qualifiers.
    #[inline]
    pub fn info(&self) -> &'a ArgInfo {
        self.info
    }

    /// Sets a value of `size` bytes. If the parameter has that size, `read` is called to fill the bytes.
    #[inline]
    pub fn set_value<E: From<Error>>(
        &self,
        size: usize,
        read: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.require_kind(self.info.kind == ArgKind::Value, "plain value")?;
        self.require_size(size, self.info.size as usize)?;
        let mut bytes: SmallVec<_> = smallvec![0; size];
        read(&mut bytes)?;
        self.store(StoredArgument::Other(Argument::Value(bytes)));
        Ok(())
    }

    /// Checks that the application gave an argument the size that it must have.
    #[inline]
    pub fn require_size(&self, size: usize, expected: usize) -> Result<()> {
        let (index, name) = (self.index, &self.info.name);
        require!(size == expected, InvalidArgumentSize, "argument {index} ({name}) cannot have {size} bytes");
        Ok(())
    }

    /// Sets the size of a `local` pointer's memory. A launch checks the sum of these sizes.
    pub fn set_local(&self, size: usize) -> Result<()> {
        self.require_kind(self.info.kind == ArgKind::Local, "local memory")?;
        // The cap is more than any device has, and keeps a sum of sizes from overflowing.
        self.store(StoredArgument::Other(Argument::Local(size.min(u32::MAX as usize))));
        Ok(())
    }

    /// Sets a `global` or `constant` pointer to null.
    pub fn set_null(&self) -> Result<()> {
        self.require_kind(self.is_pointer(), "null pointer")?;
        self.store(StoredArgument::Other(Argument::NullPointer));
        Ok(())
    }

    /// Sets a `global` or `constant` pointer to a buffer.
    #[inline]
    pub fn set_buffer(&self, buffer: &Arc<Buffer>, allowed: KernelAccess) -> Result<()> {
        self.require_kind(self.is_pointer(), "buffer")?;
        let writable = self.info.kind == ArgKind::Global && allowed.contains(KernelAccess::WRITE);
        self.store(StoredArgument::Buffer { buffer: Arc::downgrade(buffer), offset: 0, writable });
        Ok(())
    }

    /// Sets a `global` or `constant` pointer to an address, which need not be in an allocation.
    pub fn set_pointer(&self, address: HostPtr, address_space: &AddressSpace) -> Result<()> {
        self.require_kind(self.is_pointer(), "pointer")?;
        let allocation = address_space.allocation_at(address).map(|found| Arc::downgrade(&found.buffer));
        self.store(StoredArgument::Other(Argument::Pointer {
            address,
            allocation: allocation.unwrap_or_default(),
        }));
        Ok(())
    }

    /// Sets a `global` pointer to a device address, which need not be in a buffer. If it is, a launch on any device
    /// gets the address of the same byte there.
    pub fn set_device_address(&self, address: DevicePtr, table: &DeviceAddresses) -> Result<()> {
        let (index, name) = (self.index, &self.info.name);
        let is_global = self.info.kind == ArgKind::Global && self.is_pointer();
        require!(is_global, InvalidArgumentIndex, "argument {index} ({name}) is not a global pointer");
        self.store(match table.find(address) {
            Some((buffer, offset)) => StoredArgument::Buffer { buffer, offset, writable: true },
            None => StoredArgument::Other(Argument::Pointer {
                address: address.as_pointer(),
                allocation: Weak::new(),
            }),
        });
        Ok(())
    }

    /// Sets an image, which must have the parameter's type and allow what its access qualifier asks.
    pub fn set_image(&self, image: &Arc<Image>, allowed: KernelAccess) -> Result<()> {
        let (layout, ArgInfo { name, type_name, .. }) = (image.layout(), self.info);
        let has_type = self.info.kind == ArgKind::Image(layout.kind())
            && (layout.format().order() == ChannelOrder::Depth || !type_name.ends_with("depth_t"));
        require!(has_type, WrongImageType, "the image for {name} is not an {type_name}");
        let (is_allowed, writable) = match self.info.access {
            Access::None | Access::ReadOnly => (allowed.contains(KernelAccess::READ), false),
            Access::WriteOnly => (allowed.contains(KernelAccess::WRITE), true),
            Access::ReadWrite => (true, true),
        };
        require!(is_allowed, InvalidArgumentValue, "the image's flags contradict the qualifier of {name}");
        self.store(StoredArgument::Image { image: Arc::downgrade(image), writable });
        Ok(())
    }

    /// Sets a pipe, given its buffer. Reading from it changes the buffer too.
    pub fn set_pipe(&self, buffer: &Arc<Buffer>) -> Result<()> {
        self.require_kind(self.info.is_pipe, "pipe")?;
        self.store(StoredArgument::Buffer { buffer: Arc::downgrade(buffer), offset: 0, writable: true });
        Ok(())
    }

    /// Sets a `queue_t`.
    pub fn set_queue(&self, queue: &Arc<DeviceQueue>) -> Result<()> {
        self.require_kind(self.info.kind == ArgKind::Queue, "queue")?;
        self.store(StoredArgument::Other(Argument::Queue(queue.clone())));
        Ok(())
    }

    /// Sets a sampler.
    pub fn set_sampler(&self, sampler: Sampler) -> Result<()> {
        self.require_kind(self.info.kind == ArgKind::Sampler, "sampler")?;
        let bytes = SmallVec::from_slice(&sampler.argument().to_ne_bytes());
        self.store(StoredArgument::Other(Argument::Value(bytes)));
        Ok(())
    }

    #[inline]
    fn is_pointer(&self) -> bool {
        matches!(self.info.kind, ArgKind::Global | ArgKind::Constant) && !self.info.is_pipe
    }

    #[inline]
    fn require_kind(&self, fits: bool, given: &str) -> Result<()> {
        require!(fits, InvalidArgumentValue, "argument {} ({}) takes no {given}", self.index, self.info.name);
        Ok(())
    }

    #[inline]
    fn store(&self, argument: StoredArgument) {
        self.kernel.arguments.lock()[self.index] = argument;
    }
}
