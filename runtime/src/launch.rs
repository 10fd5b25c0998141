//! A kernel launch, with its arguments captured.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use ochre_abi::{ImageArgument, Implicit, KernelInfo, LOCAL_ALIGN, MAX_ARGUMENT_BLOCK};
use ochre_agent::{Dispatch, Error, ErrorKind, Grid};
use ochre_events::{Batch, Order, Port, Route, Subject, Topic, Work, rules};
use smallvec::SmallVec;

use crate::printing::PrintBuffer;
use crate::{Buffer, Context, Device, Entry, Module, NdRange, Result};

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
    /// The device, if the kernel prints, and from when the launch is ready its buffer.
    printing: Option<(Arc<Device>, Option<PrintBuffer>)>,
}

impl Launch {
    /// A launch on the context's device with the index `place`.
    pub fn new(
        (context, place): (&Context, usize),
        &Entry { ref module, index }: &Entry,
        arguments: &[Argument],
        range: &NdRange,
    ) -> Result<Box<Self>> {
        let (device, kernel) = (&context.devices()[place], &module.kernels()[index]);
        let grid = range.grid(kernel, device.facts());
        let packets = grid.parts().len();
        if packets > MAX_DISPATCHES {
            return Err(Error::new(ErrorKind::Refused, "the range has too many groups").into());
        }
        let prints = kernel.prints;
        let outside = prints || context.exposes_host_memory.load(Ordering::Relaxed);
        let batch = Batch {
            packets: packets as u32,
            reads_outside: outside,
            writes_outside: outside,
            ..Batch::default()
        };
        let (module, printing) = (module.clone(), prints.then(|| (device.clone(), None)));
        let (block, _buffers) = Default::default();
        let mut launch =
            Box::new(Self { module, index, grid, block, dynamic_local: 0, batch, _buffers, printing });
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
                    let (address, host) = buffer.store.locate(place)?;
                    let address = (address + buffer.range.start) as u64;
                    match buffer.image {
                        None => put(&address.to_ne_bytes()),
                        Some(image) => put(bytemuck::bytes_of(&ImageArgument { address, ..image })),
                    }
                    batch.reads_outside |= host.is_some() && rules::holds(10);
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

    fn print_buffer(&self) -> Option<&PrintBuffer> {
        self.printing.as_ref()?.1.as_ref()
    }
}

impl Work for Launch {
    fn subject(&self) -> Subject<'_> {
        Subject::new(Topic::Kernel, &self.module.kernels()[self.index].name)
    }

    fn route(&mut self, order: Order) -> ochre_agent::Result<Route> {
        match &mut self.printing {
            // A long line of gated launches should not hold a megabyte each.
            Some(_) if order == Order::Gated => return Ok(Route::Wait),
            Some((device, buffer @ None)) => *buffer = Some(PrintBuffer::new(device)?),
            _ => {}
        }
        Ok(Route::Ring(self.batch))
    }

    fn repeats(&self) -> bool {
        self.printing.is_none()
    }

    fn submit(&mut self, port: &mut Port<'_>) -> ochre_agent::Result<()> {
        let printf_buffer = self.print_buffer().map_or(0, |buffer| buffer.address);
        let start = self.block.len() - size_of::<Implicit>();
        self.grid.parts().try_for_each(|part| {
            let implicit = Implicit { printf_buffer, guard: port.guard(), ..part.implicit };
            self.block[start..].copy_from_slice(bytemuck::bytes_of(&implicit));
            let dispatch = Dispatch {
                kernel: &self.module.loaded[self.index],
                groups: part.groups,
                group_size: part.group_size,
                dynamic_local: self.dynamic_local,
                arguments: &self.block,
            };
            // SAFETY: this work keeps the module, the buffers and the print buffer.
            unsafe { port.dispatch(dispatch) }
        })
    }

    fn finish(&mut self) {
        self.print_buffer().inspect(|buffer| buffer.print(&self.module.strings));
    }
}
