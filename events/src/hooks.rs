//! The tools that watch calls and commands, and may start and stop at any time (R24 to R26).

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::{mem, thread};

use ochre_agent::os;
use ochre_sync::{Mutex, RwLock};

use crate::{Record, Subject, Topic, contain, rules};

/// In a tool's wishes, beside its [`Topic`]s: no two kernels of a device run at once.
pub const SERIAL: u32 = 1 << 8;

thread_local! {
    /// The ID of the watched call that this thread is in, or 0.
    static CALL: Cell<u64> = const { Cell::new(0) };
    /// Whether this thread is in a tool.
    static IN_TOOL: Cell<bool> = const { Cell::new(false) };
}

/// Gets each record, from any thread. It must be brief, and must not call the runtime.
pub type Tool = Box<dyn Fn(&Record<'_>) + Send + Sync>;

/// The tools of a process.
pub struct Hooks {
    /// The union of all wishes. It changes only under the `members` lock.
    wishes: AtomicU32,
    members: Mutex<Vec<Member>>,
    /// For each topic, the tools that a new span goes to.
    audiences: RwLock<[Option<Audience>; 4]>,
    /// The last ID, of a span or a tool. 0 means none.
    last_id: AtomicU64,
    last_queue: AtomicU64,
}

struct Member {
    id: u64,
    wishes: u32,
    /// `None` once it has been asked to stop.
    active: Option<(Arc<Lease>, mpsc::Receiver<()>)>,
}

/// An immutable snapshot, so a span's end goes to exactly the tools that saw it begin.
type Audience = Arc<[Arc<Lease>]>;

/// A tool, and a channel that closes when no span is left to call it.
struct Lease {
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
pub(crate) struct Span {
    audience: Audience,
    pub id: u64,
    /// The call that it began in, or 0.
    pub cause: u64,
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
            wishes: AtomicU32::new(0),
            members: Mutex::new(Vec::new()),
            audiences: RwLock::new([const { None }; 4]),
            last_id: AtomicU64::new(0),
            last_queue: AtomicU64::new(0),
        }
    }

    /// Whether a tool has any of these wishes.
    #[inline(always)]
    pub fn wanted(&self, wishes: u32) -> bool {
        self.wishes.load(Ordering::Relaxed) & wishes != 0
    }

    /// Starts a tool, and returns its ID. It hears of all that begins from now on.
    pub fn start(&self, wishes: u32, tool: Tool) -> u64 {
        let (id, (_open, closed)) = (self.next_id(), mpsc::channel());
        let active = Some((Arc::new(Lease { tool, _open }), closed));
        self.change(|members| members.push(Member { id, wishes, active }));
        id
    }

    /// Lets nothing more begin for a tool, waits until all that began for it has ended, and drops it.
    pub fn stop(&self, id: u64) -> Result<(), StopError> {
        if CALL.get() != 0 || IN_TOOL.get() {
            return Err(StopError::WouldDeadlock);
        }
        let mark =
            |members: &mut Vec<Member>| members.iter_mut().find(|member| member.id == id)?.active.take();
        let (lease, closed) = self.change(mark).ok_or(StopError::Unknown)?;
        drop(lease);
        let wrongly_held = (!rules::holds(25)).then(|| self.audiences.write());
        _ = closed.recv();
        drop(wrongly_held);
        self.change(|members| members.retain(|member| member.id != id));
        Ok(())
    }

    /// Changes the members, and derives all else from them under the same lock.
    fn change<T>(&self, change: impl FnOnce(&mut Vec<Member>) -> T) -> T {
        let mut members = self.members.lock();
        let result = change(&mut members);
        let audiences = Topic::ALL.map(|topic| {
            let listening = members.iter().filter(|member| member.wishes & topic as u32 != 0);
            let leases: Audience =
                listening.filter_map(|member| Some(member.active.as_ref()?.0.clone())).collect();
            Some(leases).filter(|leases| !leases.is_empty())
        });
        let old = mem::replace(&mut *self.audiences.write(), audiences);
        let wishes = members.iter().fold(0, |all, member| all | member.wishes);
        let members = rules::holds(24).then_some(members);
        if members.is_none() && wishes != 0 {
            thread::sleep(rules::RACE_WINDOW);
        }
        self.wishes.store(wishes, Ordering::Relaxed);
        drop((members, old));
        result
    }

    fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub(crate) fn next_queue(&self) -> u64 {
        self.last_queue.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// A span, if any tool watches the topic. What a tool does itself is not watched.
    pub(crate) fn span(&self, topic: Topic) -> Option<Span> {
        let audience = self.audiences.read()[(topic as u32).trailing_zeros() as usize].clone();
        audience.filter(|_| !IN_TOOL.get()).map(|audience| Span {
            audience,
            id: self.next_id(),
            cause: CALL.get(),
        })
    }

    /// Tells the tools that this thread enters a call.
    #[cold]
    pub fn call<'a>(&self, name: &'a str) -> Option<Call<'a>> {
        let call = Call { span: self.span(Topic::Call)?, name, started: os::now() };
        CALL.set(call.span.id);
        call.span.tell(&call.record());
        Some(call)
    }
}

impl Span {
    pub fn tell(&self, record: &Record<'_>) {
        let before = IN_TOOL.replace(true);
        self.audience.iter().for_each(|lease| _ = contain(|| (lease.tool)(record)));
        IN_TOOL.set(before);
    }
}

impl<'a> Call<'a> {
    fn record(&self) -> Record<'a> {
        Record { started: self.started, ..Record::of(&self.span, Subject::new(Topic::Call, self.name)) }
    }

    /// Tells the tools what the call returns, and why if there is something to say.
    pub fn end(self, code: i32, reason: &str) {
        let begun = self.record();
        let subject = Subject { reason, ..begun.subject };
        self.span.tell(&Record { subject, ends: true, code, ended: os::now(), ..begun });
        CALL.set(self.span.cause);
    }
}
