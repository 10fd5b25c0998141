//! The process's one connection to ROCr. Every call goes through it, so that none is made during exit or in a
//! forked child.

use std::ffi::{CStr, c_void};
use std::ops::Deref;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytemuck::Zeroable;
use ochre_agent::{Error, ErrorKind, Result};
use ochre_hsa_sys::*;
use ochre_os::{ShutdownGuard, ShutdownLock};

use crate::clock::Clock;
use crate::signal::SignalPool;
use crate::{kfd, library};

/// Calls a ROCr function that returns a status, and names it in the error.
macro_rules! call {
    ($hsa:ident.$function:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::check(&$hsa, stringify!($function), ($hsa.$function)($($argument),*))
    };
}

/// Calls a ROCr query, whose last argument receives the answer.
macro_rules! query {
    ($hsa:ident.$function:ident($($argument:expr),*)) => {
        $crate::driver::answer(|out| $crate::driver::call!($hsa.$function($($argument,)* out)))
    };
}

pub(crate) use {call, query};

/// How long an exit waits for calls that have already begun.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// Set in a forked child, which has neither ROCr's thread nor its memory.
static FORKED: AtomicBool = AtomicBool::new(false);

/// The first memory fault or reset. ROCr reports no later one, so it stops every GPU.
static FAULT: OnceLock<Error> = OnceLock::new();

/// An initialised ROCr, and what all its GPUs share.
pub(crate) struct Driver {
    hsa: Hsa,
    door: ShutdownLock,
    fault_handler: OnceLock<Result<()>>,
    pub clock: Clock,
    pub signals: SignalPool,
}

/// A guard through which ROCr can be called. The exit handler waits until it is dropped.
pub(crate) struct Access<'a> {
    hsa: &'a Hsa,
    _visit: ShutdownGuard<'a>,
}

impl Deref for Access<'_> {
    type Target = Hsa;

    fn deref(&self) -> &Hsa {
        self.hsa
    }
}

impl Driver {
    /// The driver, which the first call starts.
    pub fn get() -> Result<&'static Self> {
        static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
        DRIVER.get_or_init(Self::start).as_ref().map_err(Error::clone)
    }

    fn start() -> Result<Self> {
        let refused = |reason| Error::new(ErrorKind::Refused, reason);
        // Without access to the kernel driver ROCr is of no use, so it and its C++ library are not even loaded.
        kfd::check_access().map_err(refused)?;
        let hsa = library::open().map_err(|cause| refused(format!("cannot load ROCr: {cause}")))?;
        // SAFETY: initialisation is counted, so it is sound beside any other user of ROCr.
        unsafe { call!(hsa.hsa_init()) }?;

        extern "C" fn mark_forked() {
            FORKED.store(true, Ordering::Relaxed);
        }
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::pthread_atfork(None, None, Some(mark_forked)) };

        Ok(Self {
            clock: Clock::new(&hsa)?,
            hsa,
            door: ShutdownLock::default(),
            fault_handler: OnceLock::new(),
            signals: SignalPool::default(),
        })
    }

    /// Access to ROCr, unless the process is exiting or is a forked child.
    pub fn enter(&self) -> Result<Access<'_>> {
        let lost = |reason| Error::new(ErrorKind::Lost, reason);
        if Self::forked() {
            return Err(lost("ROCr was started before this process was forked"));
        }
        Ok(Access { hsa: &self.hsa, _visit: self.door.enter().ok_or(lost("the process is exiting"))? })
    }

    /// Like [`enter`](Self::enter), for a wait, which must not delay an exit.
    pub fn enter_to_sleep(&self) -> Result<&Hsa> {
        self.enter().map(|access| access.hsa)
    }

    /// Like [`enter`](Self::enter), for work on a GPU. The first call registers a fault handler, without which
    /// ROCr aborts the process on a fault. A process that only lists devices keeps that default.
    pub fn enter_to_work(&self) -> Result<Access<'_>> {
        let hsa = self.enter()?;
        // SAFETY: the handler takes no data.
        let listen =
            || unsafe { call!(hsa.hsa_amd_register_system_event_handler(on_fault, ptr::null_mut())) };
        self.fault_handler.get_or_init(listen).clone()?;
        match FAULT.get() {
            Some(fault) => Err(fault.clone()),
            None => Ok(hsa),
        }
    }

    pub fn forked() -> bool {
        FORKED.load(Ordering::Relaxed)
    }

    pub fn fault(&self) -> Option<Error> {
        if Self::forked() { self.enter().err() } else { FAULT.get().cloned() }
    }

    /// Refuses all later calls, and lets those under way end.
    pub fn close(&self) {
        if !Self::forked() {
            self.door.close(EXIT_TIMEOUT);
        }
    }
}

unsafe extern "C" fn on_fault(event: *const hsa_amd_event_t, _: *mut c_void) -> hsa_status_t {
    // SAFETY: ROCr passes a live event, whose type says which member of its union is set.
    let reason = unsafe {
        match (*event).event_type {
            HSA_AMD_GPU_MEMORY_FAULT_EVENT => {
                format!("a GPU memory fault at {:#x}", (*event).memory_fault.virtual_address)
            }
            other => format!("a GPU hardware exception (ROCr event {other})"),
        }
    };
    FAULT.get_or_init(|| Error::new(ErrorKind::Lost, reason));
    HSA_STATUS_SUCCESS
}

/// ROCr's own words for a status.
pub(crate) fn describe(hsa: &Hsa, status: hsa_status_t) -> String {
    let mut text = ptr::null();
    // SAFETY: on success ROCr points `text` at a static C string.
    unsafe {
        match (hsa.hsa_status_string)(status, &mut text) {
            HSA_STATUS_SUCCESS => CStr::from_ptr(text).to_string_lossy().into_owned(),
            _ => format!("status {status:#x}"),
        }
    }
}

/// Turns a status into an error that names the function.
pub(crate) fn check(hsa: &Hsa, function: &str, status: hsa_status_t) -> Result<()> {
    let kind = match status {
        HSA_STATUS_SUCCESS => return Ok(()),
        HSA_STATUS_ERROR_OUT_OF_RESOURCES | HSA_STATUS_ERROR_INVALID_ALLOCATION => ErrorKind::OutOfMemory,
        _ => ErrorKind::Refused,
    };
    Err(Error::new(kind, format!("{function}: {}", describe(hsa, status))))
}

/// Calls `ask` with the address of a zeroed `T`, and returns what it wrote there.
pub(crate) fn answer<T: Zeroable>(ask: impl FnOnce(*mut c_void) -> Result<()>) -> Result<T> {
    let mut value = T::zeroed();
    ask((&raw mut value).cast())?;
    Ok(value)
}
