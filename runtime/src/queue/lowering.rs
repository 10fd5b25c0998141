//! Lowering an operation to work for the event core, and to the accesses that decide migrations.

use std::sync::Arc;
use std::{ptr, slice};

use ochre_agent::Offset;
use ochre_blit::{Access, Area, Delegated, DeviceView, Endpoint, Intent, Rect, TransferManager, filler};
use ochre_events::Work;

use super::Queue;
use super::children::Parent;
use super::host_call::{HostCall, NoOp};
use super::launch::Launch;
use super::operation::{Base, Kind, Operand, Operation};
use crate::error::Result;
use crate::memory::Buffer;
use crate::program::Argument;

impl Queue {
    /// The work for an operation. Each branch has a copy engine of its own, while there are enough.
    /// If it is `blocking`, the caller will wait for its end.
    #[inline(always)]
    pub(crate) fn lower(
        &self,
        branch: usize,
        operation: &Operation,
        blocking: bool,
    ) -> Result<Box<dyn Work>> {
        if let Kind::Copy { to, .. } | Kind::Fill { to, .. } = &operation.0
            && let (Base::Buffer(buffer), _) = to.bytes()
        {
            buffer.note_transfer_to();
        }
        match &operation.0 {
            Kind::Nothing => Ok(NoOp::keeping(Vec::new())),
            Kind::Copy { from, to } => self.lower_copy(branch, from, to, blocking),
            Kind::Fill { to, pattern } => self.lower_fill(branch, to, pattern.bytes()),
            Kind::Launch { code, arguments, range } if code.info().parent_offset.is_some() => {
                Ok(Parent::new(self, code, arguments, range)?)
            }
            Kind::Launch { code, arguments, range } => Ok(Launch::new(self, code, arguments, range)?),
        }
    }

    #[inline(always)]
    fn lower_copy(
        &self,
        branch: usize,
        from: &Operand,
        to: &Operand,
        blocking: bool,
    ) -> Result<Box<dyn Work>> {
        if !self.reaches(from) || !self.reaches(to) {
            return self.lower_unreached_copy(branch, from, to, blocking);
        }
        let ((from, read), (to, written)) = (from.bytes(), to.bytes());
        let (transfers, rect) =
            (&self.transfers[branch], Rect { size: read.size, from: read.side, to: written.side });
        // SAFETY: `Operation::copy` has checked that both areas have this size, and that they have no gaps
        // if both are host memory. An area of a buffer or an image was checked against its bounds when it
        // was made, and the caller of `HostArea::new` guarantees host memory until the command is done.
        Ok(unsafe {
            match (from, to) {
                (Base::Buffer(from), Base::Buffer(to)) => {
                    transfers.copy(self.device_view(from)?, self.device_view(to)?, rect)
                }
                (Base::Buffer(from), Base::Host(to)) => {
                    transfers.read(self.device_view(from)?, rect, to, blocking)
                }
                (Base::Host(from), Base::Buffer(to)) => {
                    transfers.write(self.device_view(to)?, rect, from, blocking)
                }
                (Base::Host(from), Base::Host(to)) => {
                    let (from, to, len) =
                        (from + read.side.start.0, to + written.side.start.0, read.byte_range().len());
                    HostCall::without_buffers(move || ptr::copy(from.as_ptr(), to.as_ptr(), len))
                }
            }
        })
    }

    /// Whether the queue's device can transfer an operand as what it is given as.
    #[inline(always)]
    fn reaches(&self, operand: &Operand) -> bool {
        match operand.bytes().0 {
            Base::Buffer(buffer) => {
                !buffer.is_on(&self.context.device_set) || buffer.is_reached_by(self.device_index)
            }
            Base::Host(start) => self.context.address_space().usm_allocation_at(start).is_none(),
        }
    }

    /// A copy that names another device's memory, or that gives a USM allocation as the application's memory. The host may
    /// not reach that allocation, and a blocking free must see that the command uses it.
    #[cold]
    fn lower_unreached_copy(
        &self,
        branch: usize,
        from: &Operand,
        to: &Operand,
        blocking: bool,
    ) -> Result<Box<dyn Work>> {
        let (from, to) = (self.in_its_allocation(from)?, self.in_its_allocation(to)?);
        if self.reaches(&from) && self.reaches(&to) {
            return self.lower_copy(branch, &from, &to, blocking);
        }
        let ((from, read), (to, written)) = (from.bytes(), to.bytes());
        let endpoint = |base| match base {
            Base::Host(start) => Ok(Endpoint::Host(start)),
            Base::Buffer(buffer) => {
                self.delegate(buffer).map(|(manager, view)| Endpoint::Device(manager, view))
            }
        };
        let rect = Rect { size: read.size, from: read.side, to: written.side };
        // SAFETY: as in `lower_copy`.
        Ok(unsafe { Delegated::copy(endpoint(from)?, endpoint(to)?, rect) }?)
    }

    /// The same bytes as part of a buffer, if they are in a USM allocation.
    fn in_its_allocation(&self, operand: &Operand) -> Result<Operand> {
        if let (Base::Host(start), area) = operand.bytes()
            && let Some(allocation) = self.context.address_space().usm_allocation_at(start)
        {
            return Ok(allocation.buffer.area(area.rebase(Offset(start - allocation.start)))?.into());
        }
        Ok(operand.clone())
    }

    /// The device that makes this queue's transfers of a buffer, and its view of the buffer.
    fn delegate(&self, buffer: &Arc<Buffer>) -> Result<(Arc<TransferManager>, DeviceView)> {
        self.require_own(buffer)?;
        let device = buffer.transferring_device(self.device_index);
        Ok((self.context.device_set.transfers[device].clone(), buffer.device_view(device)?))
    }

    fn lower_fill(&self, branch: usize, to: &Operand, pattern: &[u8]) -> Result<Box<dyn Work>> {
        match to.bytes() {
            (Base::Buffer(buffer), area) if !self.reaches(to) => {
                let (manager, view) = self.delegate(buffer)?;
                // SAFETY: as in the next case.
                Ok(unsafe { Delegated::fill(manager, view, area, pattern) })
            }
            (Base::Buffer(buffer), area) => {
                let view = self.device_view(buffer)?;
                // SAFETY: the area was checked against the bounds of its buffer or image when it was made.
                Ok(unsafe { self.transfers[branch].fill(view, area, pattern) })
            }
            (Base::Host(base), area) => {
                let (start, len, fill) = (base + area.side.start.0, area.size[0], filler(pattern));
                Ok(HostCall::without_buffers(move || {
                    // SAFETY: `Operation::fill` has checked that the area is one row. The caller of
                    // `HostArea::new` guarantees that only this command uses those bytes until it is done.
                    fill(unsafe { slice::from_raw_parts_mut(start.as_ptr(), len) });
                }))
            }
        }
    }

    #[inline(always)]
    fn device_view(&self, buffer: &Arc<Buffer>) -> Result<DeviceView> {
        self.require_own(buffer)?;
        buffer.device_view(self.device_index)
    }

    /// The bytes that an operation uses on this queue's device, in those buffers whose bytes migrate.
    #[inline(always)]
    pub(crate) fn accesses(&self, operation: &Operation) -> Vec<Access> {
        let mut accesses = Vec::new();
        match &operation.0 {
            Kind::Nothing => {}
            Kind::Copy { from, to } => {
                accesses.extend(self.transfer_access(from, |_| Intent::Read));
                accesses.extend(self.transfer_access(to, write_intent));
            }
            Kind::Fill { to, .. } => accesses.extend(self.transfer_access(to, write_intent)),
            Kind::Launch { arguments, .. } => {
                accesses.extend(arguments.iter().filter_map(|argument| self.argument_access(argument)));
            }
        }
        accesses
    }

    #[inline(always)]
    fn transfer_access(&self, operand: &Operand, intent: impl FnOnce(Area) -> Intent) -> Option<Access> {
        let (Base::Buffer(buffer), area) = operand.bytes() else { return None };
        buffer.access(area.byte_range(), Some(self.device_index), intent(area))
    }

    #[inline(always)]
    fn argument_access(&self, argument: &Argument) -> Option<Access> {
        let (buffer, writable) = match argument {
            Argument::Buffer { buffer, writable, .. } => (buffer, *writable),
            Argument::Image { image, writable } => (image.buffer(), *writable),
            _ => return None,
        };
        let intent = if writable { Intent::Change } else { Intent::Read };
        buffer.access(0..buffer.len(), Some(self.device_index), intent)
    }
}

/// An access covers an area's gaps too. A write leaves those as they are, so it needs the old contents.
fn write_intent(area: Area) -> Intent {
    if area.side.is_packed(area.size) { Intent::Overwrite } else { Intent::Change }
}
