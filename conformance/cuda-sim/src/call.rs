//! What every call goes through: the log, the test's refusals and stalls, and the thread's own state.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::thread;

use ochre_os::{Condvar, Mutex, rank};

use crate::state::{Call, Handle, State};

/// A `CUresult`.
pub(crate) type Code = c_int;
pub(crate) type Outcome = Result<(), Code>;

/// Some values of `CUresult`.
#[allow(missing_docs, reason = "each has the name that `cuda.h` gives it, without `CUDA_ERROR_`")]
pub mod code {
    pub const INVALID_VALUE: i32 = 1;
    pub const OUT_OF_MEMORY: i32 = 2;
    pub const DEVICE_UNAVAILABLE: i32 = 46;
    pub const NOT_FOUND: i32 = 500;
    pub const NOT_READY: i32 = 600;
    pub const ILLEGAL_ADDRESS: i32 = 700;
    pub const LAUNCH_OUT_OF_RESOURCES: i32 = 701;
    pub const HOST_MEMORY_ALREADY_REGISTERED: i32 = 712;
    pub const NOT_SUPPORTED: i32 = 801;
    pub const STREAM_CAPTURE_UNSUPPORTED: i32 = 900;
}

/// A function gives this, before it has changed anything, to be tried again when the GPU has moved on.
pub(crate) const WOULD_BLOCK: Code = -1;

const CAPTURE_MODE_GLOBAL: c_int = 0;
const CAPTURE_MODE_RELAXED: c_int = 2;

/// Every GPU that the process has made. Tests that run at once each have their own.
pub(crate) static GPUS: Mutex<Vec<State>, rank::Driver> = Mutex::new(Vec::new());
static CHANGED: Condvar = Condvar::new();

thread_local! {
    pub(crate) static CONTEXT_STACK: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
    pub(crate) static CAPTURE_MODE: Cell<c_int> = const { Cell::new(CAPTURE_MODE_GLOBAL) };
    /// The GPUs that the driver lists to this thread.
    pub(crate) static VISIBLE: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// Whether the calling thread has no current context, and the default capture mode.
pub fn thread_is_as_it_started() -> bool {
    current_context() == 0 && CAPTURE_MODE.get() == CAPTURE_MODE_GLOBAL
}

/// The thread's current context, or 0.
pub(crate) fn current_context() -> Handle {
    CONTEXT_STACK.with_borrow(|stack| stack.last().copied().unwrap_or(0))
}

/// What a call is about.
pub(crate) enum Scope {
    /// It asks about this device, which a stream capture allows.
    Query(c_int),
    /// It changes this device's contexts.
    Device(c_int),
    /// It makes this context current or destroys it.
    Context(Handle),
    /// It works in the current context.
    Current,
}

/// Lets a test change a GPU, and wakes the calls that wait.
pub(crate) fn change<T>(gpu: usize, body: impl FnOnce(&mut State) -> T) -> T {
    let state = &mut GPUS.lock()[gpu];
    let outcome = body(state);
    state.run();
    CHANGED.notify_all();
    outcome
}

pub(crate) fn call(name: &'static str, scope: Scope, mut body: impl FnMut(&mut State) -> Outcome) -> Code {
    let gpu = match scope {
        Scope::Query(device) | Scope::Device(device) => device as usize,
        Scope::Context(context) => context >> 32,
        Scope::Current => {
            assert_ne!(current_context(), 0, "{name} is called with no current context");
            current_context() >> 32
        }
    };
    let mut gpus = GPUS.lock();
    if let Err(code) = gpus[gpu].admit(name, &scope) {
        return code;
    }
    loop {
        let state = &mut gpus[gpu];
        let outcome = match state.sticky_error {
            Some(code) if matches!(scope, Scope::Current) => Err(code),
            _ if state.stalled.contains(name) => Err(WOULD_BLOCK),
            _ => body(state),
        };
        if outcome != Err(WOULD_BLOCK) {
            state.run();
            CHANGED.notify_all();
            return outcome.err().unwrap_or(0);
        }
        CHANGED.wait(&mut gpus);
    }
}

impl State {
    fn admit(&mut self, name: &'static str, scope: &Scope) -> Outcome {
        self.calls.push(Call { name, thread: thread::current().id() });
        // The real driver forbids only some calls during a capture, and does not say which.
        if self.capture.is_some()
            && CAPTURE_MODE.get() != CAPTURE_MODE_RELAXED
            && !matches!(scope, Scope::Query(_))
        {
            self.capture = Some(false);
            return Err(code::STREAM_CAPTURE_UNSUPPORTED);
        }
        if matches!(scope, Scope::Current) && !self.contexts.contains_key(&current_context()) {
            return Err(self.violate(format!("{name} is called in a context that has been destroyed")));
        }
        if self.unsupported.contains(name) {
            return Err(code::NOT_SUPPORTED);
        }
        match self.refusals.remove(name) {
            Some((0, code)) => return Err(code),
            Some((successes, code)) => _ = self.refusals.insert(name, (successes - 1, code)),
            None => {}
        }
        Ok(())
    }
}
