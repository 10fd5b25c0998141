//! Converts between ROCr's ticks and the core's nanoseconds.

use std::ops::Range;
use std::time::Duration;

use ochre_agent::Result;
use ochre_hsa_sys::*;
use ochre_os::{self as os, Mutex};

use crate::driver::query;

const NANOS: u128 = 1_000_000_000;

pub(crate) struct Clock {
    frequency: u128,
    /// The core's time minus ROCr's, in nanoseconds. It changes, because the clocks drift apart and only one of
    /// them runs while the machine is suspended.
    offset: Mutex<i64>,
}

impl Clock {
    pub fn new(hsa: &Hsa) -> Result<Self> {
        // SAFETY: the attribute is a `u64`.
        let frequency: u64 = unsafe { query!(hsa.hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY)) }?;
        Ok(Self { frequency: frequency.max(1).into(), offset: Mutex::new(0) })
    }

    pub fn ticks(&self, duration: Duration) -> u64 {
        (duration.as_nanos().saturating_mul(self.frequency) / NANOS).try_into().unwrap_or(u64::MAX)
    }

    /// Converts a span of ticks to the core's clock.
    ///
    /// Reading ROCr's clock between two readings of the core's gives bounds on the offset. The offset changes only
    /// if it is outside those bounds, so the jitter of the readings does not reorder spans.
    pub fn span(&self, hsa: &Hsa, ticks: Range<u64>) -> Result<Range<u64>> {
        let mut offset = self.offset.lock();
        let before = os::now() as i64;
        // SAFETY: the attribute is a `u64`.
        let reading = self.nanos(unsafe { query!(hsa.hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP)) }?);
        let after = os::now() as i64;
        let resolution = self.nanos(1);
        *offset = offset.max(before - reading - resolution).min(after - reading);
        let convert = |ticks| (self.nanos(ticks) + *offset).max(0) as u64;
        Ok(convert(ticks.start)..convert(ticks.end))
    }

    fn nanos(&self, ticks: u64) -> i64 {
        (u128::from(ticks) * NANOS / self.frequency) as i64
    }
}
