//! The state of a command, and every change that it can undergo.
//!
//! ```text
//!                  enqueue
//!                     |
//!                     v          wait
//!    Submitted <== Claimed <=============> Held, Completing or Terminated
//!        |          ^   |        claim
//!        +----------+   v
//!         retire       Done
//! ```
//!
//! A command that a thread is working on is `Claimed`, and that thread has its [`Command`]. In all
//! the other states the command is kept here, under its event's lock.

use std::mem;
use std::sync::Arc;

use super::command::Command;
use super::dependencies::Registered;
use super::{Event, HwQueue};

/// The state of one event's command. Only the methods below change it.
pub(super) struct CommandState(State);

enum State {
    /// There is no command: this is a user event, and it is not yet set.
    Unset,
    /// A thread is advancing the command. `changed` says that something which it may want to wait for
    /// has happened since it was claimed, so that the thread must look once more.
    Claimed { changed: bool },
    /// It has not begun, and waits on the host.
    Held(Registered, Obstacle),
    /// Its packets are on a hardware queue. If they are behind a closed gate, it is *parked*.
    Submitted(Box<Command>),
    /// Its packets have completed. It waits for earlier commands to be done, or for a thread that may
    /// block to write its output.
    Completing(Registered, Obstacle),
    /// It has failed, and its work is gone. It waits for the commands before it in its queue, so that
    /// those after it still keep their order.
    Terminated(Registered, Obstacle),
    /// It has ended, and so have all those that it depends on.
    Done,
}

/// How far a claimed command has come. It says in which state the command would wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// It would be held.
    NotBegun,
    Completing,
    Terminated,
}

/// What a command waits for on the host.
#[derive(Clone)]
pub(super) enum Obstacle {
    /// This dependency. It advances the command whenever it changes.
    Dependency(Arc<Event>),
    /// Room on this hardware queue. The thread that makes room advances the command.
    Room(Arc<HwQueue>),
    /// A thread that may do more than the last one could. A helper has been asked for.
    Thread,
}

impl CommandState {
    /// A new command, which the enqueuing thread has claimed.
    pub const NEW_COMMAND: Self = Self(State::Claimed { changed: false });

    /// A new user event.
    pub const NEW_USER_EVENT: Self = Self(State::Unset);

    /// Claims a user event in order to set it. Returns false for any other event, or if it is set.
    pub fn claim_user_event(&mut self) -> bool {
        let is_unset = self.is_unset();
        if is_unset {
            self.0 = State::Claimed { changed: false };
        }
        is_unset
    }

    /// Claims a command that waits on the host. If another thread has it, that thread will look again.
    pub fn claim(&mut self) -> Option<(Phase, Box<Command>)> {
        let (phase, command) = match mem::replace(&mut self.0, State::Claimed { changed: false }) {
            State::Held(command, _) => (Phase::NotBegun, command),
            State::Completing(command, _) => (Phase::Completing, command),
            State::Terminated(command, _) => (Phase::Terminated, command),
            State::Claimed { .. } => {
                self.0 = State::Claimed { changed: true };
                return None;
            }
            state @ (State::Unset | State::Submitted(_) | State::Done) => {
                self.0 = state;
                return None;
            }
        };
        Some((phase, command.into_inner()))
    }

    /// Lets a claimed command wait for an obstacle. If anything has changed since it was claimed, the
    /// obstacle may be gone, so the command stays claimed and is returned.
    pub fn wait(&mut self, phase: Phase, command: Registered, obstacle: Obstacle) -> Option<Box<Command>> {
        if let State::Claimed { changed: true } = self.0 {
            self.0 = State::Claimed { changed: false };
            return Some(command.into_inner());
        }
        self.0 = match phase {
            Phase::NotBegun => State::Held(command, obstacle),
            Phase::Completing => State::Completing(command, obstacle),
            Phase::Terminated => State::Terminated(command, obstacle),
        };
        None
    }

    /// Keeps a claimed command whose packets have been written.
    pub fn submit(&mut self, command: Box<Command>) {
        self.0 = State::Submitted(command);
    }

    /// Claims a command whose submission this thread has taken off its hardware queue.
    pub fn retire(&mut self) -> Option<Box<Command>> {
        match mem::replace(&mut self.0, State::Claimed { changed: false }) {
            State::Submitted(command) => Some(command),
            state => {
                self.0 = state;
                None
            }
        }
    }

    /// Ends a claimed command for good.
    pub fn finish(&mut self) {
        self.0 = State::Done;
    }

    pub fn is_unset(&self) -> bool {
        matches!(self.0, State::Unset)
    }

    pub fn is_submitted(&self) -> bool {
        matches!(self.0, State::Submitted(_))
    }

    /// The command and its obstacle, if it waits on the host.
    pub fn waiting(&self) -> Option<(&Command, &Obstacle)> {
        match &self.0 {
            State::Held(command, obstacle)
            | State::Completing(command, obstacle)
            | State::Terminated(command, obstacle) => Some((command.get(), obstacle)),
            State::Unset | State::Claimed { .. } | State::Submitted(_) | State::Done => None,
        }
    }
}
