//! The tool interface: `include/ochre_tool.h` over the core's hooks.

use std::cell::Cell;
use std::ffi::c_void;
use std::path::Path;

use libloading::Library;
use ochre_runtime::process::HOOKS;
use ochre_runtime::{Call, Interests, Record, Status, StopError, Unit};
use ochre_tool::{Callback, Tools};
use opencl_sys::*;

use crate::error::{Error, Result, entry_without_tools, reject};
use crate::event;

static TOOLS: Tools = Tools { size: size_of::<Tools>(), start, stop };

thread_local! {
    /// The text for the record that ends this thread's present call.
    static CALL_DETAIL: Cell<String> = const { Cell::new(String::new()) };
}

/// Tells the tools, if any watch calls, that this thread enters one.
#[inline(always)]
pub fn enter(name: &str) -> Option<Call<'_>> {
    if HOOKS.wanted(Interests::CALL) { HOOKS.call(name) } else { None }
}

/// Sets a text for the record that ends the present call. If the call fails, the record has the reason
/// instead.
pub fn set_call_detail(text: impl FnOnce() -> String) {
    if HOOKS.wanted(Interests::CALL) {
        // In an exit handler the thread-local is already gone, and the text is dropped.
        _ = CALL_DETAIL.try_with(|detail| detail.set(text()));
    }
}

/// Tells the tools how a call has ended.
#[cold]
pub fn leave(call: Call<'_>, outcome: &Result<()>) {
    let detail = CALL_DETAIL.try_with(Cell::take).unwrap_or_default();
    match outcome {
        Ok(()) => call.end(CL_SUCCESS, &detail),
        Err(error) => call.end(error.code(), error.reason()),
    }
}

/// `clGetToolsOCHRE`.
pub extern "C" fn interface() -> &'static Tools {
    &TOOLS
}

/// Loads a tool's library, which is never unloaded.
pub fn load(path: &Path) {
    // SAFETY: the user named this library as a tool, so it is safe to load, and its `ochre_tool_load` has the
    // type that the header gives it. The library is leaked, so the function stays valid.
    let function = unsafe {
        Library::new(path)
            .and_then(|library| Box::leak(Box::new(library)).get::<extern "C" fn(&Tools)>("ochre_tool_load"))
    };
    match function {
        Ok(tool_load) => tool_load(&TOOLS),
        Err(error) => tracing::error!("the tool {} is not loaded: {error}", path.display()),
    }
}

/// Converts a record to the C structure of the header.
fn c_record<'a>(record: &Record<'a>) -> ochre_tool::Record<'a> {
    let (unit, number) = match record.unit {
        Unit::Host => (ochre_tool::HOST, 0),
        Unit::Ring(number) => (ochre_tool::RING, number as u16),
        Unit::Engine(number) => (ochre_tool::ENGINE, number as u16),
    };
    ochre_tool::Record {
        size: size_of::<ochre_tool::Record<'_>>(),
        topic: Interests::from(record.subject.topic).bits(),
        ends: record.ends.into(),
        id: record.id,
        cause: record.cause,
        started: record.started,
        ended: record.ended,
        queue: record.queue,
        bytes: record.subject.bytes as u64,
        status: record.failure.map_or(record.code, |failure| event::status_code(Status::Failed(failure))),
        unit,
        number,
        name: record.subject.name.into(),
        device: record.device.into(),
        path: record.subject.path.into(),
        reason: record.subject.reason.into(),
    }
}

unsafe extern "C" fn start(
    interests: u32,
    callback: Option<Callback>,
    data: *mut c_void,
    tool: Option<&mut u64>,
) -> cl_int {
    entry_without_tools("ochre_tools.start", || {
        let Some(interests) = Interests::from_bits(interests) else {
            reject!(CL_INVALID_VALUE, "{interests:#x} is not a set of wishes")
        };
        let Some(callback) = callback else { reject!(CL_INVALID_VALUE, "the callback is null") };
        let data = data.expose_provenance();
        // SAFETY: the tool asked for these calls, and answers for their thread safety.
        let id =
            HOOKS.start(interests, Box::new(move |record| unsafe { callback(&c_record(record), data as _) }));
        if let Some(tool) = tool {
            *tool = id;
        }
        Ok(())
    })
}

extern "C" fn stop(tool: u64) -> cl_int {
    entry_without_tools("ochre_tools.stop", || {
        HOOKS.stop(tool).map_err(|error| match error {
            StopError::Unknown => Error::new(CL_INVALID_VALUE, format_args!("no tool {tool} is running")),
            StopError::WouldDeadlock => {
                Error::new(CL_INVALID_OPERATION, "a tool cannot be stopped from a callback")
            }
        })
    })
}
