//! A kernel launch, with its arguments captured.

use std::sync::{Arc, Weak};

use ochre_abi::{ImageArgument, Implicit, KernelInfo, LOCAL_ALIGN, MAX_ARGUMENT_BLOCK};
use ochre_agent::{DevicePtr, Dispatch, Error, ErrorKind, Grid};
use ochre_blit::Addresses;
use ochre_events::{Batch, PacketEncoder, Readiness, Route, Subject, Topic, Work};
use smallvec::SmallVec;

use crate::exposure::HostExposure;
use crate::printing::PrintBuffer;
use crate::{Buffer, Context, Entry, Module, NdRange, Result};

/// A range that needs more dispatches than this could not end in anyone's lifetime.
const MAX_DISPATCHES: usize = 1 << 12;

/// The value of one kernel argument.
#[derive(Clone)]
pub enum Argument {
    /// Plain bytes.
    Value(SmallVec<[u8; 16]>),
    /// A pointer to a buffer's first byte, or null; or an image, if the buffer is one.
    Buffer {
        /// The buffer.
        buffer: Option<Arc<Buffer>>,
        /// Whether the kernel may write to it.
        writable: bool,
    },
    /// A pointer into shared virtual memory, and the allocation that it is in, if any.
    Shared(usize, Weak<Buffer>),
    /// A pointer to this many bytes of local memory.
    Local(usize),
}

/// The bytes of local memory that one group needs.
pub fn local_memory(kernel: &KernelInfo, arguments: &[Argument]) -> u64 {
    let add = |total: u64, argument: &Argument| match *argument {
        Argument::Local(len @ 1..) => total
            .checked_next_multiple_of(LOCAL_ALIGN as u64)
            .map_or(u64::MAX, |start| start.saturating_add(len as u64)),
        _ => total,
    };
    arguments.iter().fold(kernel.static_local.into(), add)
}

pub(crate) struct Launch {
    module: Arc<Module>,
    index: usize,
    grid: Grid,
    block: SmallVec<[u8; 256]>,
    dynamic_local: u32,
    batch: Batch,
    _buffers: SmallVec<[Arc<Buffer>; 4]>,
    exposure: Option<HostExposure>,
    prints: bool,
    /// A kernel that prints gets its buffer when the launch is ready.
    print_buffer: Option<PrintBuffer>,
}

impl Launch {
    /// A launch on the context's device with the index `place`.
    pub fn new(
        (context, place): (&Context, usize),
        entry: &Entry,
        arguments: &[Argument],
        range: &NdRange,
    ) -> Result<Box<Self>> {
        let (kernel, grid) = (entry.info(), range.grid(entry));
        let packets = grid.parts().len();
        if packets > MAX_DISPATCHES {
            return Err(Error::new(ErrorKind::Refused, "the range has too many groups").into());
        }
        let prints = kernel.prints;
        let mut launch = Box::new(Self {
            module: entry.module.clone(),
            index: entry.index,
            grid,
            block: SmallVec::new(),
            dynamic_local: 0,
            batch: Batch {
                packets: packets as u32,
                reads_outside: prints,
                writes_outside: prints,
                ..Batch::default()
            },
            _buffers: SmallVec::new(),
            exposure: context.exposure.on(&entry.module.device),
            prints,
            print_buffer: None,
        });
        let Self { block, dynamic_local, batch, _buffers: buffers, .. } = &mut *launch;
        block.extend_from_slice(
            &[0; MAX_ARGUMENT_BLOCK][..kernel.implicit_offset as usize + size_of::<Implicit>()],
        );
        for (argument, info) in arguments.iter().zip(&kernel.args) {
            let mut put = |bytes: &[u8]| block[info.offset as usize..][..bytes.len()].copy_from_slice(bytes);
            match argument {
                Argument::Value(bytes) => put(bytes),
                Argument::Buffer { buffer: None, .. } => {}
                Argument::Buffer { buffer: Some(buffer), writable } => {
                    let Addresses { device, host } = buffer.store.addresses(place)?;
                    let DevicePtr(address) = device + buffer.range.start;
                    match buffer.image {
                        None => put(&address.to_ne_bytes()),
                        Some(image) => put(bytemuck::bytes_of(&ImageArgument { address, ..image })),
                    }
                    batch.reads_outside |= host.is_some();
                    batch.writes_outside |= host.is_some() && *writable;
                    buffers.push(buffer.clone());
                }
                Argument::Shared(address, allocation) => {
                    put(&address.to_ne_bytes());
                    buffers.extend(allocation.upgrade());
                }
                &Argument::Local(len) => {
                    let start = dynamic_local.next_multiple_of(LOCAL_ALIGN as u32);
                    put(&start.to_ne_bytes());
                    *dynamic_local = start + len as u32;
                }
            }
        }
        Ok(launch)
    }

    /// The work-items in the launch's largest group.
    fn group_size(&self) -> u32 {
        self.grid.group.iter().product()
    }
}

impl Work for Launch {
    fn subject(&self) -> Subject<'_> {
        Subject::new(Topic::Kernel, &self.module.kernels()[self.index].name)
    }

    fn route(&mut self, readiness: Readiness) -> ochre_agent::Result<Route> {
        if !self.module.loaded[self.index].is_prepared(self.group_size()) {
            return Ok(Route::Fetch);
        }
        if self.prints {
            // A long line of gated launches should not hold a megabyte each.
            if readiness == Readiness::Gated {
                return Ok(Route::Wait);
            }
            if self.print_buffer.is_none() {
                self.print_buffer = Some(PrintBuffer::new(&self.module.device)?);
            }
        }
        Ok(Route::Ring(match &self.exposure {
            Some(exposure) => exposure.fence(self.batch, readiness),
            None => self.batch,
        }))
    }

    fn fetch(&mut self) -> ochre_agent::Result<()> {
        self.module.loaded[self.index].prepare(self.group_size())
    }

    fn repeats(&self) -> bool {
        !self.prints
    }

    fn encode(&mut self, encoder: &mut PacketEncoder<'_>) -> ochre_agent::Result<()> {
        let printf_buffer = self.print_buffer.as_ref().map_or(0, |buffer| buffer.address);
        let start = self.block.len() - size_of::<Implicit>();
        self.grid.parts().try_for_each(|part| {
            let implicit = Implicit { printf_buffer, guard: encoder.guard(), ..part.implicit };
            self.block[start..].copy_from_slice(bytemuck::bytes_of(&implicit));
            let dispatch = Dispatch {
                kernel: &self.module.loaded[self.index],
                groups: part.groups,
                group_size: part.group_size,
                dynamic_local: self.dynamic_local,
                arguments: &self.block,
            };
            // SAFETY: this work keeps the module, the buffers and the print buffer.
            unsafe { encoder.dispatch(dispatch) }
        })
    }

    fn has_output(&self) -> bool {
        self.print_buffer.as_ref().is_some_and(|buffer| !buffer.records().is_empty())
    }

    fn write_output(&mut self) {
        if let Some(buffer) = &self.print_buffer {
            buffer.print(&self.module.strings);
        }
    }
}
