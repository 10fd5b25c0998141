//! What tools are told of a call or a command.

use crate::command::Command;
use crate::hooks::Span;
use crate::timing::Watch;
use crate::{Event, Failure, SERIAL, Times};

/// What a record is about. The values are bits of a tool's wishes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// A call from the application.
    Call = 1,
    /// A kernel's launch.
    Kernel = 2,
    /// A read, write, copy or fill.
    Transfer = 4,
    /// Any other command, and the pieces that a transfer is cut into.
    Other = 8,
}

impl Topic {
    pub(crate) const ALL: [Self; 4] = [Self::Call, Self::Kernel, Self::Transfer, Self::Other];

    /// The wishes that concern single commands.
    pub const COMMANDS: u32 = Self::Kernel as u32 | Self::Transfer as u32 | Self::Other as u32 | SERIAL;
}

/// What work says of itself.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    /// What kind of thing it is.
    pub topic: Topic,
    /// The call's or the kernel's name, or a word such as `read`.
    pub name: &'a str,
    /// The bytes that a transfer moves.
    pub bytes: usize,
    /// The path that the planner chose for it, or nothing.
    pub path: &'a str,
    /// Why, or nothing.
    pub reason: &'a str,
}

impl<'a> Subject<'a> {
    /// Something that moves no bytes.
    pub const fn new(topic: Topic, name: &'a str) -> Self {
        Self { topic, name, bytes: 0, path: "", reason: "" }
    }
}

/// The part of the machine that carried out a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A thread of the host, or nothing.
    Host,
    /// The device's ring with this number.
    Ring(u32),
    /// The device's copy engine with this number.
    Engine(u32),
}

/// The beginning or the end of a call or a command.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// What it is.
    pub subject: Subject<'a>,
    /// This is its end. Each ID has one beginning, and then one end.
    pub ends: bool,
    /// The correlation ID, which is never 0.
    pub id: u64,
    /// The ID of the call that it began in, or 0.
    pub cause: u64,
    /// A command's device.
    pub device: &'a str,
    /// The number of a command's queue, or 0 for the runtime's own.
    pub queue: u64,
    /// Where a command that has ended ran.
    pub unit: Unit,
    /// What a call that has ended returns.
    pub code: i32,
    /// Why a command that has ended failed.
    pub failure: Option<Failure>,
    /// When it began to run. In a command's first record, when it was enqueued.
    pub started: u64,
    /// When it ended.
    pub ended: u64,
}

impl<'a> Record<'a> {
    pub(crate) fn of(&Span { id, cause, .. }: &Span, subject: Subject<'a>) -> Self {
        let (device, unit, failure) = ("", Unit::Host, None);
        Self {
            subject,
            ends: false,
            id,
            cause,
            device,
            queue: 0,
            unit,
            code: 0,
            failure,
            started: 0,
            ended: 0,
        }
    }
}

impl Command {
    pub(crate) fn is_kernel(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.subject().topic == Topic::Kernel)
    }

    /// Tells the tools that watch its topic of a new command, and has its event timed for them.
    #[cold]
    pub(crate) fn introduce(&mut self, event: &mut Event) {
        let Some(work) = &self.work else { return };
        let Some(span) = event.scheduler.hooks.span(work.subject().topic) else { return };
        event.watch.get_or_insert_with(Watch::start);
        event.timed = true;
        let started = event.stamps().unwrap_or_default().queued;
        span.tell(&Record { started, ..self.record(&span) });
        self.span = Some(span);
    }

    /// Tells them that it has ended. This comes before its work is dropped or its status changes.
    #[inline]
    pub(crate) fn conclude(&mut self, event: &Event) {
        if self.span.is_some() {
            self.tell_end(event);
        }
    }

    #[cold]
    fn tell_end(&mut self, event: &Event) {
        let Some(span) = self.span.take() else { return };
        let failure = event.failure.get().copied();
        let now = failure.map(|_| ochre_agent::os::now());
        let Times { started, ended, .. } = event.stamps().unwrap_or_default();
        let (started, ended) = (now.unwrap_or(started), now.unwrap_or(ended));
        let unit = event.place.get().map_or(Unit::Host, |place| place.unit);
        span.tell(&Record { ends: true, unit, failure, started, ended, ..self.record(&span) });
    }

    fn record(&self, span: &Span) -> Record<'_> {
        let subject = self.work.as_ref().map_or(Subject::new(Topic::Other, ""), |work| work.subject());
        let device = &self.queue.device().agent().facts().name;
        Record { device, queue: self.queue.number, ..Record::of(span, subject) }
    }
}
