//! Waiting without sleeping.

use std::time::{Duration, Instant};
use std::{hint, thread};

/// After this long, the awaited thread may be one that needs this core.
const BEFORE_YIELDING: Duration = Duration::from_micros(30);

/// Spins until `ready` or for `limit`, and says whether it is ready.
pub fn spin(limit: Duration, ready: impl Fn() -> bool) -> bool {
    if ready() {
        return true;
    }
    let start = Instant::now();
    loop {
        for _ in 0..16 {
            if ready() {
                return true;
            }
            hint::spin_loop();
        }
        match start.elapsed() {
            spun if spun >= limit => return false,
            spun if spun >= BEFORE_YIELDING => thread::yield_now(),
            _ => {}
        }
    }
}
