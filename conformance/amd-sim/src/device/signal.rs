//! HSA signals, as the command processor uses them.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use ochre_hsa_sys::{amd_signal_t, hsa_signal_t};

use super::memory::Bus;
use crate::driver::events;
use crate::trap::Result;

fn word<'a>(bus: &'a mut Bus<'_>, signal: hsa_signal_t) -> Result<&'a AtomicU64> {
    bus.atomic64(signal.handle + offset_of!(amd_signal_t, value) as u64)
}

/// A null signal counts as 0.
pub fn is_zero(bus: &mut Bus<'_>, signal: hsa_signal_t) -> Result<bool> {
    Ok(signal.handle == 0 || word(bus, signal)?.load(Ordering::Acquire) == 0)
}

pub fn stamp(bus: &mut Bus<'_>, signal: hsa_signal_t, span: Range<u64>) -> Result<()> {
    bus.write(signal.handle + offset_of!(amd_signal_t, start_ts) as u64, [span.start, span.end])
}

/// Adds to the value, then interrupts the host if the signal has a mailbox.
pub fn add(bus: &mut Bus<'_>, signal: hsa_signal_t, amount: i64) -> Result<()> {
    // Read first, since a waiter may destroy the signal once it is lowered.
    let amd_signal_t { event_mailbox_ptr, event_id, .. } = bus.read(signal.handle)?;
    word(bus, signal)?.fetch_add(amount as u64, Ordering::SeqCst);
    if event_mailbox_ptr != 0 {
        bus.write(event_mailbox_ptr, u64::from(event_id))?;
        events::set(event_id);
    }
    Ok(())
}
