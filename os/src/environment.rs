//! Environment variables that a privileged process must not trust.

use std::env;
use std::ffi::OsString;

/// The value of a variable. A process that is privileged, for example by set-user-ID, has none.
pub fn trusted_variable(name: &str) -> Option<OsString> {
    // SAFETY: `getauxval` has no preconditions.
    let is_privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    env::var_os(name).filter(|_| !is_privileged)
}
