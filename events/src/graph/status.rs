//! What an application can learn about an event.

use crate::Failure;

/// How far a command has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It is held on the host.
    Queued,
    /// It is on the device, or it is a user event that is not yet set.
    Submitted,
    /// A host thread is carrying it out.
    Running,
    /// It has ended well.
    Complete,
    /// It was terminated.
    Failed(Failure),
}

/// A point in a command's life at which a callback can run. A failure passes all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// [`Status::Submitted`].
    Submitted = 1,
    /// [`Status::Running`].
    Running,
    /// [`Status::Complete`].
    Complete,
}

/// A command's timestamps, by [`os::now`](ochre_os::now). None is before the one above it,
/// and a command starts no earlier than its dependencies end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    /// When it was enqueued.
    pub queued: u64,
    /// When it went to the device, or began on the host.
    pub submitted: u64,
    /// When it began.
    pub started: u64,
    /// When it ended, and so had any children that its kernel enqueued.
    pub ended: u64,
    /// The nanoseconds before that in which only those children ran.
    pub in_children: u64,
}

impl Times {
    /// When it ended, without its children.
    pub fn ended_alone(&self) -> u64 {
        self.ended.saturating_sub(self.in_children).max(self.started)
    }
}
