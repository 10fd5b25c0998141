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

pub fn value(bus: &mut Bus<'_>, signal: hsa_signal_t) -> Result<i64> {
    Ok(word(bus, signal)?.load(Ordering::Acquire) as i64)
}

/// The handles that are not null, as the log has them.
pub fn list(signals: &[hsa_signal_t]) -> String {
    let handles = signals.iter().filter(|signal| signal.handle != 0);
    handles.map(|signal| format!("{:#x}", signal.handle)).collect::<Vec<_>>().join(",")
}

/// The signal of which a word is part, given that word's address.
pub fn containing(address: u64) -> u64 {
    const SIGNAL_ALIGN: u64 = 64;
    address - address % SIGNAL_ALIGN
}

/// A null signal counts as 0.
pub fn is_zero(bus: &mut Bus<'_>, signal: hsa_signal_t) -> Result<bool> {
    Ok(signal.handle == 0 || value(bus, signal)? == 0)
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
