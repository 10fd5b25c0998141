//! A context whose error callback is listened to.

use std::ffi::{CStr, c_char, c_void};
use std::sync::{Condvar, Mutex};

use crate::support::*;

/// What a context's `pfn_notify` has been told.
#[derive(Default)]
pub struct Witness {
    heard: Mutex<Vec<String>>,
    changed: Condvar,
}

impl Witness {
    /// A rig on these devices, and its witness, which is leaked since a callback may outlast its test.
    pub fn rig(devices: &[cl_device_id]) -> (Rig, &'static Self) {
        let (mut rig, witness): (_, &Self) = (Rig::with(devices), Box::leak(Box::default()));
        rig.context = new!(
            clCreateContext(null(), devices.len() as _, devices.as_ptr(), Some(hear), input(witness)),
            clReleaseContext
        );
        rig.queue = rig.queue_with(0);
        (rig, witness)
    }

    /// All that it has heard since the last such call, once there is anything.
    pub fn awaited(&self) -> String {
        let mut heard =
            self.changed.wait_while(self.heard.lock().unwrap(), |heard| heard.is_empty()).unwrap();
        std::mem::take(&mut *heard).join("\n")
    }

    pub fn is_silent(&self) -> bool {
        self.heard.lock().unwrap().is_empty()
    }
}

extern "C" fn hear(reason: *const c_char, _: *const c_void, _: usize, witness: *mut c_void) {
    // SAFETY: the reason is a C string, and the witness was leaked.
    let (reason, witness) = unsafe { (CStr::from_ptr(reason), &*witness.cast::<Witness>()) };
    witness.heard.lock().unwrap().push(reason.to_str().unwrap().into());
    witness.changed.notify_all();
}
