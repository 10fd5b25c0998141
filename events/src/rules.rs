//! The numbered rules of `docs/transfers.md`, and the test-only switch that breaks one.

use std::time::Duration;

/// How long a broken rule leaves its race open.
pub(crate) const RACE_WINDOW: Duration = Duration::from_millis(2);

/// Whether rule `number` is in force. It always is, except in a debug build with the `break-rules`
/// feature, where `OCHRE_BREAK_RULE` names one rule to switch off.
#[inline(always)]
pub fn holds(number: u8) -> bool {
    broken() != Some(number)
}

#[cfg(all(feature = "break-rules", debug_assertions))]
fn broken() -> Option<u8> {
    static BROKEN: std::sync::OnceLock<Option<u8>> = std::sync::OnceLock::new();
    *BROKEN.get_or_init(|| std::env::var("OCHRE_BREAK_RULE").ok()?.parse().ok())
}

#[cfg(not(all(feature = "break-rules", debug_assertions)))]
#[inline(always)]
const fn broken() -> Option<u8> {
    None
}
