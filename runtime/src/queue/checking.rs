//! Describes a queue's commands to the [`Order`](crate::check::Order) of its context, while checks are on.

use std::sync::Arc;

use ochre_abi::KernelInfo;
use ochre_agent::Offset;
use ochre_blit::Area;
use ochre_events::{Event, When};

use super::Queue;
use super::operation::{Base, Kind, Operand, Operation};
use crate::check::{self, Command, Use};
use crate::error::Result;
use crate::memory::Buffer;
use crate::program::Argument;

impl Queue {
    /// Calls `enqueue`. If checks are on, they are told of the command that `describe` gives.
    #[inline(always)]
    pub(crate) fn checked(
        &self,
        when: When<'_>,
        describe: impl FnOnce() -> Command,
        enqueue: impl FnOnce() -> Result<Arc<Event>>,
    ) -> Result<Arc<Event>> {
        let Some(order) = &self.context.checked_order else { return enqueue() };
        let mut command = describe();
        command.precedes_all |= self.commands.is_in_order();
        order.enqueue(self.identity(), when, command, enqueue)
    }

    /// A number that no other live queue has.
    pub(super) fn identity(&self) -> usize {
        Arc::as_ptr(&self.commands).addr()
    }
}

impl Command {
    /// A command whose effects are not known. Later commands of its queue are taken to follow it.
    pub(crate) fn opaque() -> Self {
        Self { is_opaque: true, may_write_host: true, precedes_all: true, ..Self::default() }
    }

    /// A map or an unmap. The application reads the bytes after the one, and has written them before the other.
    pub(super) fn of_map(name: &str, buffer: &Buffer, area: Area, writes: bool) -> Self {
        let uses = vec![of_buffer(buffer, area, writes, "its buffer".to_owned())];
        Self { name: name.to_owned(), uses, may_write_host: true, ..Self::default() }
    }

    #[cold]
    pub(super) fn of_operation(operation: &Operation) -> Self {
        let (name, operands) = match &operation.0 {
            Kind::Nothing => return Self::default(),
            Kind::Launch { code, arguments, .. } => {
                return Self::of_launch(code.compiled_info().unwrap_or(code.info()), arguments);
            }
            Kind::Copy { from: from @ Operand::Host(_), to } => ("a write", vec![(from, false), (to, true)]),
            Kind::Copy { from, to: to @ Operand::Host(_) } => ("a read", vec![(from, false), (to, true)]),
            Kind::Copy { from, to } => ("a copy", vec![(from, false), (to, true)]),
            Kind::Fill { to, .. } => ("a fill", vec![(to, true)]),
        };
        let mut command = Self { name: name.to_owned(), ..Self::default() };
        for (operand, writes) in operands {
            let name = if writes { "its destination" } else { "its source" }.to_owned();
            match operand.bytes() {
                (Base::Buffer(buffer), area) => command.add(buffer, of_buffer(buffer, area, writes, name)),
                (Base::Host(start), area) => {
                    command.may_write_host |= writes;
                    command.uses.push(Use {
                        storage: None,
                        area: area.rebase(Offset(start.addr())),
                        writes,
                        is_upper_bound: false,
                        name,
                    });
                }
            }
        }
        command
    }

    fn of_launch(kernel: &KernelInfo, arguments: &[Argument]) -> Self {
        let mut command = Self { name: format!("kernel {}", kernel.name), ..Self::default() };
        for ((index, parameter), argument) in (0..).zip(&kernel.args).zip(arguments) {
            let is_written = kernel.checks.as_ref().is_some_and(|checks| checks.written.contains(&index));
            let (buffer, writes) = match argument {
                Argument::Buffer { buffer, writable, .. } => (buffer, *writable && is_written),
                Argument::Image { image, writable } => (image.buffer(), *writable),
                // Programs give parts of one allocation to different kernels, so its use says nothing.
                Argument::Pointer { .. } => {
                    command.may_write_host = true;
                    continue;
                }
                _ => continue,
            };
            let name = format!("argument {index} ({})", parameter.name);
            let used = of_buffer(buffer, Area::linear(Offset(0), buffer.len()), writes, name);
            if buffer.has_map_against(writes) {
                check::report_mapped(&kernel.name, &parameter.name, &used);
            }
            command.add(buffer, Use { is_upper_bound: true, ..used });
        }
        command
    }

    fn add(&mut self, buffer: &Buffer, used: Use) {
        self.may_write_host |= used.writes && buffer.may_be_application_memory();
        self.uses.push(used);
    }
}

fn of_buffer(buffer: &Buffer, area: Area, writes: bool, name: String) -> Use {
    let (storage, start) = buffer.place_in_storage();
    Use { storage: Some(storage), area: area.rebase(start), writes, is_upper_bound: false, name }
}
