//! The host's side of the [`EventTable`]: it passes statuses between the table and the [`Family`], and frees events.

use std::collections::{HashMap, HashSet};

use ochre_abi::{DeviceEvent, EventTable, MAX_DEVICE_EVENTS};
use ochre_agent::DevicePtr;
use ochre_events::Times;
use ochre_os as os;

use super::family::Family;

/// The times that a kernel has asked for, and where it wants them.
pub(super) type Capture = (DevicePtr, [u64; 2]);

/// What the host knows of the events that are in use. Kernels can damage the table, so no index is read from it.
#[derive(Default)]
pub(super) struct DeviceEvents {
    /// The events that kernels can end or free. Each exchange looks at all of them.
    live: Vec<LiveEvent>,
    /// The indices of the events whose commands have not ended. A long chain of children has many.
    of_commands: HashSet<u32>,
    /// As in the table.
    recycled: Vec<u32>,
    unused: u32,
    /// When the timed commands ran, by the handles of their events, until those end.
    times: HashMap<u32, Times>,
}

struct LiveEvent {
    index: u32,
    /// The family knows that it has ended.
    has_ended: bool,
}

impl DeviceEvents {
    pub fn record_times(&mut self, handle: u32, times: Times) {
        self.times.insert(handle, times);
    }

    /// Brings the table and the family up to date with each other, after kernels have run and their requests have been added.
    pub fn exchange<T>(&mut self, table: &mut EventTable, family: &mut Family<T>) -> Vec<Capture> {
        self.note_taken(table);
        // Kernels set only user events, and the host has not yet written any status that ends one of these.
        for LiveEvent { index, has_ended } in self.live.iter_mut().filter(|event| !event.has_ended) {
            let status = table.events[*index as usize].status;
            if status <= 0 {
                *has_ended = true;
                family.set_user_event(*index + 1, status < 0);
            }
        }
        let mut captures = Vec::new();
        for (handle, has_failed) in family.take_ended() {
            let Some(event) = table.events.get_mut(handle as usize - 1) else { continue };
            event.status = -i32::from(has_failed);
            if let Some(index) = self.of_commands.take(&(handle - 1)) {
                self.live.push(LiveEvent { index, has_ended: true });
            }
            let since_start = |times: Times| [times.ended, os::now()].map(|end| (end - times.started).max(1));
            event.times = self.times.remove(&handle).map_or([0; 2], since_start);
            captures.extend(
                (event.capture != 0 && !has_failed).then_some((DevicePtr(event.capture), event.times)),
            );
        }
        self.live.retain_mut(|LiveEvent { index, has_ended }| {
            let event = &table.events[*index as usize];
            *has_ended = event.status <= 0;
            let is_free = event.references <= 0 && event.status != DeviceEvent::COMMAND;
            if is_free {
                family.forget_event(*index + 1);
                table.recycled[self.recycled.len()] = *index;
                self.recycled.push(*index);
            }
            !is_free
        });
        (table.recycled_count, table.unused) = (self.recycled.len() as u32, self.unused);
        captures
    }

    /// Follows the kernels that have taken events from the table.
    fn note_taken(&mut self, table: &mut EventTable) {
        let taken = std::mem::take(&mut table.taken);
        let reused = taken.min(self.recycled.len() as u64) as usize;
        let fresh = (taken - reused as u64).min(MAX_DEVICE_EVENTS as u64 - u64::from(self.unused)) as u32;
        let indices =
            self.recycled.drain(self.recycled.len() - reused..).chain(self.unused..self.unused + fresh);
        for index in indices {
            if table.events[index as usize].status == DeviceEvent::COMMAND {
                self.of_commands.insert(index);
            } else {
                self.live.push(LiveEvent { index, has_ended: false });
            }
        }
        self.unused += fresh;
    }
}
