//! What one launch of a checked kernel is given, and what it has found afterwards.

use std::slice;
use std::sync::Weak;

use ochre_abi::{
    AllocationBounds, Bounds, CheckBlock, Checks, FIRST_ALLOCATION, Fault, KernelInfo, MAX_SITES, UNBOUNDED,
};
use ochre_agent::Grid;

use super::description::LaunchDescription;
use super::watcher::Watcher;
use super::{FindingKind, report};
use crate::code::Variant;
use crate::device::{HostBuffer, PrintBuffer};
use crate::error::Result;
use crate::memory::Buffer;
use crate::program::Argument;
use crate::queue::Queue;

/// The most allocations that a stored pointer is looked up in.
const MAX_ALLOCATIONS: usize = 12_000;

/// The checks of one launch.
pub(crate) struct LaunchChecks {
    arguments: Vec<PointerArgument>,
    allocations: Vec<AllocationBounds>,
    /// It holds the allocations, and then the faults. The launch gets it when it is about to be submitted.
    buffer: Option<HostBuffer>,
    watcher: Option<Box<Watcher>>,
}

/// What an argument points into. All is zero for one that is no pointer.
#[derive(Clone, Copy, Default)]
struct PointerArgument {
    bounds: Bounds,
    /// The object's device address, if it is in global memory.
    start: u64,
    /// Why it has no bytes, if it has none.
    lack: Option<FindingKind>,
}

impl LaunchChecks {
    pub fn new(queue: &Queue, arguments: &[Argument]) -> Result<Box<Self>> {
        let of_buffer = |buffer: &Buffer, offset: u64, writable: bool| -> Result<_> {
            let (start, readable) = (buffer.addresses(queue.device_index)?.device.0, buffer.len() as u64);
            let bounds = Bounds { offset, readable, writable: if writable { readable } else { 0 } };
            Ok(PointerArgument { bounds, start, lack: None })
        };
        let plain = |offset, size| PointerArgument {
            bounds: Bounds { offset, readable: size, writable: size },
            ..PointerArgument::default()
        };
        let lacking = |kind| PointerArgument { lack: Some(kind), ..PointerArgument::default() };
        let describe = |argument: &Argument| {
            Ok(match argument {
                Argument::Buffer { buffer, offset, writable } => {
                    of_buffer(buffer, *offset as u64, *writable)?
                }
                Argument::Local(len) => plain(0, *len as u64),
                Argument::Pointer { address, allocation } => match allocation.upgrade() {
                    Some(buffer) => of_buffer(&buffer, (*address - buffer.pointer()?) as u64, true)?,
                    None if address.addr() == 0 => lacking(FindingKind::NullPointer),
                    None if !allocation.ptr_eq(&Weak::new()) => lacking(FindingKind::FreedMemory),
                    None => plain(address.addr() as u64, UNBOUNDED),
                },
                Argument::NullPointer => lacking(FindingKind::NullPointer),
                Argument::Value(_) | Argument::Image { .. } | Argument::Queue(_) => {
                    PointerArgument::default()
                }
            })
        };
        let arguments = arguments.iter().map(describe).collect::<Result<Vec<_>>>()?;
        let allocated = queue.context.address_space().buffers();
        let allocated = allocated.iter().filter_map(|buffer| of_buffer(buffer, 0, true).ok());
        let allocations = sorted_and_disjoint(arguments.iter().copied().chain(allocated));
        Ok(Box::new(Self { arguments, allocations, buffer: None, watcher: None }))
    }

    /// Writes the kernel's part of the argument `block`, unless that has been done.
    pub fn prepare(
        &mut self,
        variant: &Variant,
        print_buffer: Option<&PrintBuffer>,
        block: &mut [u8],
    ) -> ochre_agent::Result<()> {
        // The sites beyond the limit differ only in their action and alignment, so there are few.
        const {
            assert!(
                MAX_ALLOCATIONS * size_of::<AllocationBounds>() + (MAX_SITES + 100) * size_of::<Fault>()
                    <= HostBuffer::LEN
            )
        };
        let Some(checks) = variant.info().checks.as_deref().filter(|_| self.buffer.is_none()) else {
            return Ok(());
        };
        let allocations: &[u8] = bytemuck::cast_slice(&self.allocations);
        let contents = [allocations, &vec![0; checks.sites.len() * size_of::<Fault>()]].concat();
        let buffer = HostBuffer::starting_with(&variant.module().device, &contents, contents.len())?;
        let watcher = Watcher::new(variant, print_buffer, self.may_race(variant.info(), checks));
        let header = CheckBlock {
            faults: buffer.address.0 + allocations.len() as u64,
            allocations: buffer.address.0,
            allocation_count: self.allocations.len() as u64,
            host: watcher.address(),
        };
        let bounds =
            Vec::from_iter(checks.pointers.iter().map(|&index| self.arguments[index as usize].bounds));
        let bytes = [bytemuck::bytes_of(&header), bytemuck::cast_slice(&bounds)].concat();
        block[checks.offset as usize..][..bytes.len()].copy_from_slice(&bytes);
        (self.buffer, self.watcher) = (Some(buffer), Some(watcher));
        Ok(())
    }

    /// Whether the completed launch has found anything.
    pub fn has_findings(&self, kernel: &KernelInfo) -> bool {
        self.faults(kernel).next().is_some()
            || self.watcher.as_ref().is_some_and(|watcher| watcher.has_sightings())
    }

    /// Reports what the completed launch has found.
    pub fn report(&self, kernel: &KernelInfo, grid: &Grid) {
        let Some(checks) = kernel.checks.as_deref() else { return };
        let subject = LaunchDescription { kernel, checks, grid };
        for (site, fault) in self.faults(kernel) {
            let argument = self.arguments[..kernel.args.len()].get(fault.object as usize);
            report(&subject.of_fault(site, fault, argument.and_then(|argument| argument.lack)));
        }
        for sighting in self.watcher.iter().flat_map(|watcher| watcher.sightings()) {
            report(&subject.of_sighting(&sighting));
        }
    }

    fn faults(&self, kernel: &KernelInfo) -> impl Iterator<Item = (usize, &Fault)> {
        let all = self.buffer.as_ref().zip(kernel.checks.as_ref()).map_or(&[][..], |(buffer, checks)| {
            let first = buffer.host() + size_of_val(&self.allocations[..]);
            // SAFETY: `prepare` has put a fault there for each site, and the kernel has ended.
            unsafe { slice::from_raw_parts(first.as_ptr().cast::<Fault>(), checks.sites.len()) }
        });
        all.iter().enumerate().filter(|(_, fault)| fault.count > 0)
    }

    /// For each argument, whether the launch may write any of its bytes.
    fn may_race(&self, kernel: &KernelInfo, checks: &Checks) -> Vec<bool> {
        let overlap = |a: &PointerArgument, b: &PointerArgument| {
            a.start < b.start + b.bounds.readable && b.start < a.start + a.bounds.readable
        };
        let arguments = &self.arguments[..kernel.args.len()];
        let is_written = |argument| {
            checks.written.iter().any(|&object| match arguments.get(object as usize) {
                Some(written) => overlap(argument, written),
                None => object >= FIRST_ALLOCATION,
            })
        };
        arguments.iter().map(is_written).collect()
    }
}

/// Joins the objects in global memory that overlap, as a buffer and its sub-buffers do.
fn sorted_and_disjoint(objects: impl Iterator<Item = PointerArgument>) -> Vec<AllocationBounds> {
    let mut objects = Vec::from_iter(objects.filter(|object| object.start != 0));
    objects.sort_by_key(|object| object.start);
    let mut joined = Vec::<AllocationBounds>::new();
    for PointerArgument { start, bounds: Bounds { readable, writable, .. }, .. } in objects {
        match joined.last_mut().filter(|last| start < last.start + last.readable) {
            Some(last) => {
                last.readable = last.readable.max(start + readable - last.start);
                last.writable = if last.writable + writable > 0 { last.readable } else { 0 };
            }
            None => joined.push(AllocationBounds { start, readable, writable }),
        }
    }
    joined.truncate(MAX_ALLOCATIONS);
    joined
}
