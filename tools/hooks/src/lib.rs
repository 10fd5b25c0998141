//! The tools that watch calls and commands, and may start and stop at any time (R24 to R26).
//!
//! A *span* is one call or command as tools see it: a record when it begins, and one when it ends.

mod record;

use std::cell::Cell;
use std::mem;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use ochre_os::{self as os, Mutex, contain, rank};

pub use crate::record::{Failure, Interests, Record, Subject, Topic, Unit};

thread_local! {
    /// The ID of the watched call that this thread is in, or 0.
    static CURRENT_CALL: Cell<u64> = const { Cell::new(0) };
    /// Whether this thread is running a tool's callback.
    static IN_TOOL: Cell<bool> = const { Cell::new(false) };
}

/// Gets each record, from any thread. It must be brief, and must not call the runtime.
pub type Tool = Box<dyn Fn(&Record<'_>) + Send + Sync>;

/// The tools of a process.
pub struct Hooks {
    /// The union of all tools' [`Interests`]. It changes only under the `registrations` lock.
    interests: AtomicU32,
    registrations: Mutex<Vec<Registration>, rank::Tools>,
    /// For each topic, the tools that a new span goes to.
    subscribers: Mutex<[Option<Subscribers>; Topic::ALL.len()]>,
    /// The last ID, of a span or a tool. 0 means none.
    last_id: AtomicU64,
    last_queue: AtomicU64,
}

struct Registration {
    id: u64,
    interests: Interests,
    /// The tool, and the receiving end of its channel. It is `None` once a stop has begun.
    active: Option<(Arc<Subscriber>, mpsc::Receiver<()>)>,
}

/// An immutable snapshot, so a span's end goes to exactly the tools that saw it begin.
type Subscribers = Arc<[Arc<Subscriber>]>;

/// A tool, and a channel that closes when no span is left to call it.
struct Subscriber {
    tool: Tool,
    _open: mpsc::Sender<()>,
}

/// Why a tool was not stopped.
#[derive(Debug, PartialEq, Eq)]
pub enum StopError {
    /// No such tool is running.
    Unknown,
    /// This thread is in a tool or a watched call, and would wait for itself.
    WouldDeadlock,
}

/// A call or a command that has begun, for the tools that were watching then.
pub struct Span {
    subscribers: Subscribers,
    id: u64,
    /// The call that it began in, or 0.
    cause: u64,
}

/// A watched call.
pub struct Call<'a> {
    span: Span,
    name: &'a str,
    started: u64,
}

impl Hooks {
    /// Hooks with no tool.
    #[expect(clippy::new_without_default, reason = "it is for a static")]
    pub const fn new() -> Self {
        Self {
            interests: AtomicU32::new(0),
            registrations: Mutex::new(Vec::new()),
            subscribers: Mutex::new([const { None }; Topic::ALL.len()]),
            last_id: AtomicU64::new(0),
            last_queue: AtomicU64::new(0),
        }
    }

    /// Whether a tool has any of these interests.
    #[inline(always)]
    pub fn wanted(&self, interests: Interests) -> bool {
        self.interests.load(Ordering::Relaxed) & interests.bits() != 0
    }

    /// Starts a tool, and returns its ID. It hears of all that begins from now on.
    pub fn start(&self, interests: Interests, tool: Tool) -> u64 {
        let id = self.next_id();
        let (open, closed) = mpsc::channel();
        let active = Some((Arc::new(Subscriber { tool, _open: open }), closed));
        self.change(|registrations| registrations.push(Registration { id, interests, active }));
        id
    }

    /// Lets nothing more begin for a tool, waits until all that began for it has ended, and drops it.
    pub fn stop(&self, id: u64) -> Result<(), StopError> {
        if CURRENT_CALL.get() != 0 || IN_TOOL.get() {
            return Err(StopError::WouldDeadlock);
        }
        let deactivated = self.change(|registrations| {
            registrations.iter_mut().find(|registration| registration.id == id)?.active.take()
        });
        let (subscriber, closed) = deactivated.ok_or(StopError::Unknown)?;
        drop(subscriber);
        // R25: no lock is held during this wait, which may last until the application opens a gate.
        _ = closed.recv();
        self.change(|registrations| registrations.retain(|registration| registration.id != id));
        Ok(())
    }

    /// Changes the registrations, and derives all else from them under the same lock (R24).
    fn change<T>(&self, change: impl FnOnce(&mut Vec<Registration>) -> T) -> T {
        let mut registrations = self.registrations.lock();
        let result = change(&mut registrations);
        let subscribers = Topic::ALL.map(|topic| subscribers_to(topic, &registrations));
        let replaced = mem::replace(&mut *self.subscribers.lock(), subscribers);
        let interests: Interests = registrations.iter().map(|registration| registration.interests).collect();
        self.interests.store(interests.bits(), Ordering::Relaxed);
        drop(registrations);
        // This may drop a tool, so it comes after the unlock.
        drop(replaced);
        result
    }

    fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// A number for a new queue, by which tools know it. It is never 0.
    pub fn next_queue(&self) -> u64 {
        self.last_queue.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// A new span, if any tool watches the topic. What a tool does itself is not watched.
    pub fn span(&self, topic: Topic) -> Option<Span> {
        if IN_TOOL.get() {
            return None;
        }
        let subscribers = self.subscribers.lock()[topic as usize].clone()?;
        Some(Span { subscribers, id: self.next_id(), cause: CURRENT_CALL.get() })
    }

    /// Tells the tools that this thread enters a call.
    #[cold]
    pub fn call<'a>(&self, name: &'a str) -> Option<Call<'a>> {
        let call = Call { span: self.span(Topic::Call)?, name, started: os::now() };
        CURRENT_CALL.set(call.span.id);
        call.span.publish(&call.record());
        Some(call)
    }
}

fn subscribers_to(topic: Topic, registrations: &[Registration]) -> Option<Subscribers> {
    let subscribers: Subscribers = registrations
        .iter()
        .filter(|registration| registration.interests.contains(topic.into()))
        .filter_map(|registration| Some(registration.active.as_ref()?.0.clone()))
        .collect();
    (!subscribers.is_empty()).then_some(subscribers)
}

impl Span {
    /// The span's first record, with only its IDs and its subject filled in.
    pub fn record<'a>(&self, subject: Subject<'a>) -> Record<'a> {
        Record {
            subject,
            ends: false,
            id: self.id,
            cause: self.cause,
            device: "",
            queue: 0,
            unit: Unit::Host,
            code: 0,
            failure: None,
            started: 0,
            ended: 0,
        }
    }

    /// Gives a record to the span's tools, on this thread.
    pub fn publish(&self, record: &Record<'_>) {
        let was_in_tool = IN_TOOL.replace(true);
        for subscriber in self.subscribers.iter() {
            contain(|| (subscriber.tool)(record));
        }
        IN_TOOL.set(was_in_tool);
    }
}

impl<'a> Call<'a> {
    fn record(&self) -> Record<'a> {
        Record { started: self.started, ..self.span.record(Subject::new(Topic::Call, self.name)) }
    }

    /// Tells the tools what the call returns, and why if there is something to say.
    pub fn end(self, code: i32, reason: &str) {
        let begun = self.record();
        let subject = Subject { reason, ..begun.subject };
        self.span.publish(&Record { subject, ends: true, code, ended: os::now(), ..begun });
        CURRENT_CALL.set(self.span.cause);
    }
}
