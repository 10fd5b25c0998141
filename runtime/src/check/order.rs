//! Finds the host's mistakes, from the ranges and the order of a context's recent commands.
//!
//! One command comes before another if wait lists and queues say so, or if the application had waited for it by the time
//! it enqueued the other. That a command merely happens to have ended does not count, so a finding does not depend on timing.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use ochre_agent::Offset;
use ochre_blit::{Area, Storage};
use ochre_events::{Event, When};
use ochre_os::{Mutex, rank};

use super::source::PendingSource;
use super::{Finding, FindingKind, Party, report};
use crate::memory::Buffer;

/// A set of earlier commands. Bit `n` stands for the one that has `n` commands after it.
type Earlier = u128;

/// A command's use of some bytes.
pub(crate) struct Use {
    /// `None` for the application's memory, where the area's offsets are addresses.
    pub storage: Option<Weak<Storage>>,
    pub area: Area,
    pub writes: bool,
    /// It is a kernel's, which may touch only some of the area.
    pub is_upper_bound: bool,
    /// A phrase such as `argument 0 (a)`.
    pub name: String,
}

/// A command that is about to be enqueued.
#[derive(Default)]
pub(crate) struct Command {
    /// A phrase such as `kernel k`.
    pub name: String,
    pub uses: Vec<Use>,
    /// It may write memory that the application could give as a source.
    pub may_write_host: bool,
    /// It follows all earlier commands of its queue.
    pub follows_all: bool,
    /// All later commands of its queue follow it.
    pub precedes_all: bool,
    /// It orders other commands in ways that are not tracked, as a semaphore or a command buffer does.
    pub is_opaque: bool,
}

/// One context's recent commands, the newest first.
#[derive(Default)]
pub(crate) struct Order(Mutex<VecDeque<Entry>, rank::CheckedOrder>);

struct Entry {
    command: Command,
    event: Arc<Event>,
    queue: usize,
    /// What it follows, counted from the command before it.
    follows: Earlier,
    /// It depended on an unset user event when it was enqueued, so its order against other commands is unknown.
    is_gated: bool,
    /// The application is waiting for it, or has done so, by a blocking call or by finishing its queue.
    is_awaited: bool,
    source: Option<PendingSource>,
}

impl Order {
    /// Checks a command, around the call that enqueues it. `queue` tells its queue from others.
    pub fn enqueue<E>(
        &self,
        queue: usize,
        when: When<'_>,
        command: Command,
        enqueue: impl FnOnce() -> Result<Arc<Event>, E>,
    ) -> Result<Arc<Event>, E> {
        if when.blocking || command.may_write_host || command.is_opaque {
            self.check_sources();
        }
        let source = command.uses.iter().find(|used| used.storage.is_none() && !used.writes);
        let source = source
            .filter(|_| !when.blocking && !command.may_write_host)
            .and_then(|used| PendingSource::new(used.area));
        let event = enqueue()?;

        let mut entries = self.0.lock();
        if command.is_opaque {
            entries.clear();
        }
        let is_named = |entry: &Entry| when.after.iter().any(|event| Arc::ptr_eq(event, &entry.event));
        let is_direct = |entry: &Entry| {
            is_named(entry) || entry.queue == queue && (command.follows_all || entry.command.precedes_all)
        };
        let is_unknown = |event| !entries.iter().any(|entry| Arc::ptr_eq(event, &entry.event));
        let is_gated = command.is_opaque
            || when.after.iter().any(|event| is_unknown(event) && !event.is_done())
            || entries.iter().any(|entry| is_direct(entry) && entry.is_gated && !entry.event.is_done());
        let follows = with_predecessors(&entries, is_direct);
        let ended =
            with_predecessors(&entries, |entry| entry.is_seen_by_application() && entry.event.is_done());
        let outside = |set: Earlier| {
            (0..).zip(&*entries).filter(move |(index, _)| set >> index & 1 == 0).map(|(_, entry)| entry)
        };
        let unordered = outside(follows | ended).filter(|earlier| !is_gated && !earlier.is_gated);
        let findings = Vec::from_iter(unordered.filter_map(|earlier| conflict(&command, &earlier.command)));
        // An earlier command may still fill the source, and so may the application before it opens a gate.
        let may_be_filled = is_gated || outside(ended).any(|earlier| earlier.command.may_write_host);
        let source = source.filter(|_| !may_be_filled);
        entries.truncate(Earlier::BITS as usize - 1);
        entries.push_front(Entry {
            command,
            event: event.clone(),
            queue,
            follows,
            is_gated,
            is_awaited: when.blocking,
            source,
        });
        drop(entries);
        findings.iter().for_each(report);
        Ok(event)
    }

    /// Forgets the uses of a new allocation's bytes. They belonged to one that has been freed.
    pub fn forget(&self, allocation: &Buffer) {
        let (storage, Offset(start)) = allocation.place_in_storage();
        let is_of_freed = |used: &Use| {
            let bytes = used.area.byte_range();
            used.storage.as_ref().is_some_and(|other| other.ptr_eq(&storage))
                && bytes.start < start + allocation.len()
                && start < bytes.end
        };
        for entry in self.0.lock().iter_mut() {
            entry.command.uses.retain(|used| !is_of_freed(used));
        }
    }

    /// The application is about to wait for all commands of a queue.
    pub fn finish(&self, queue: usize) {
        self.check_sources();
        self.0
            .lock()
            .iter_mut()
            .filter(|entry| entry.queue == queue)
            .for_each(|entry| entry.is_awaited = true);
    }

    /// The application is about to wait for something. Until then, it must have left the sources of its writes alone.
    pub fn check_sources(&self) {
        let mut entries = self.0.lock();
        let watched = with_predecessors(&entries, Entry::is_seen_by_application);
        let mut findings = Vec::new();
        for (index, entry) in entries.iter_mut().enumerate() {
            if let Some(source) =
                entry.source.take().filter(|source| watched >> index & 1 == 0 && source.has_changed())
            {
                let bytes = source.area().byte_range();
                let message = format!(
                    "The {} bytes at {:#x} changed before the program had waited for the write.",
                    bytes.len(),
                    bytes.start
                );
                let party = Party::command(format!("{} is not blocking", entry.command.name));
                findings.push(Finding::new(FindingKind::ChangedSource, message, vec![party]));
            }
        }
        drop(entries);
        findings.iter().for_each(report);
    }
}

impl Entry {
    /// Whether the application will know of its end.
    fn is_seen_by_application(&self) -> bool {
        self.is_awaited || self.event.is_seen_by_application()
    }
}

/// The entries that pass a test, and all that they follow.
fn with_predecessors(entries: &VecDeque<Entry>, test: impl Fn(&Entry) -> bool) -> Earlier {
    let chosen = entries.iter().enumerate().filter(|(_, entry)| test(entry));
    chosen.fold(0, |set, (index, entry)| set | (entry.follows << 1 | 1) << index)
}

fn conflict(later: &Command, earlier: &Command) -> Option<Finding> {
    let storage = |used: &Use| used.storage.as_ref().map(Weak::as_ptr);
    // A program may well move one part of a buffer while a kernel works on another.
    let may_miss = |kernel: &Use, other: &Use| {
        let [bound, bytes] = [kernel, other].map(|used| used.area.byte_range());
        kernel.is_upper_bound && (bytes.start > bound.start || bytes.end < bound.end)
    };
    let clash = |&(a, b): &(&Use, &Use)| {
        (a.writes || b.writes)
            && storage(a) == storage(b)
            && a.area.overlaps(b.area)
            && !may_miss(a, b)
            && !may_miss(b, a)
    };
    let (a, b) = later.uses.iter().flat_map(|a| earlier.uses.iter().map(move |b| (a, b))).find(clash)?;
    let party = |command: &Command, used: &Use| {
        Party::command(format!(
            "{} {} {}",
            command.name,
            if used.writes { "writes" } else { "reads" },
            used.name
        ))
    };
    let (one, other) = (a.area.byte_range(), b.area.byte_range());
    let (start, end) = (one.start.max(other.start), one.end.min(other.end));
    let message = format!(
        "Both may use the same {} bytes, and neither a wait list, a queue nor a wait orders them.",
        end - start
    );
    Some(Finding::new(FindingKind::UnorderedCommands, message, vec![party(later, a), party(earlier, b)]))
}

/// Reports a kernel's use of a buffer that is mapped.
pub(crate) fn report_mapped(kernel: &str, argument: &str, used: &Use) {
    let message = "The buffer has a map that has not been unmapped, and one of the two may write.".to_owned();
    let party =
        Party::command(format!("the kernel {} {}", if used.writes { "writes" } else { "reads" }, used.name));
    let finding = Finding::new(FindingKind::MappedBuffer, message, vec![party]);
    report(&Finding { kernel: Some(kernel.to_owned()), object: Some(argument.to_owned()), ..finding });
}
