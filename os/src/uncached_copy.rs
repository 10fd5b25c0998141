//! Copying more bytes than are worth keeping in the caches.

use std::ptr;

const LINE: usize = 64;

/// How many bytes ahead the source is prefetched.
const PREFETCH_DISTANCE: usize = 4096;

/// Copies as `memmove` does, but writes past the caches where the CPU can. The destination is then
/// not read first, and no other reader has to fetch it from this core.
///
/// # Safety
/// Both ranges are valid.
pub unsafe fn copy_uncached(from: *const u8, to: *mut u8, len: usize) {
    let head = to.align_offset(LINE).min(len);
    let body = if from.addr().abs_diff(to.addr()) < len { 0 } else { (len - head) / LINE * LINE };
    // SAFETY: the three parts make up the ranges, and the body's do not overlap.
    unsafe {
        if body == 0 {
            return ptr::copy(from, to, len);
        }
        ptr::copy_nonoverlapping(from, to, head);
        copy_lines(from.add(head), to.add(head), body);
        ptr::copy_nonoverlapping(from.add(head + body), to.add(head + body), len - head - body);
    }
}

/// # Safety
/// The ranges are valid and apart, and `to` has whole lines.
unsafe fn copy_lines(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        // SAFETY: the caller's promise, and the CPU has the instructions.
        return unsafe { stream_lines(from, to, len) };
    }
    // SAFETY: the caller's promise.
    unsafe { ptr::copy_nonoverlapping(from, to, len) }
}

/// # Safety
/// As for [`copy_lines`].
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
unsafe fn stream_lines(from: *const u8, to: *mut u8, len: usize) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch, _mm_sfence, _mm256_loadu_si256, _mm256_stream_si256};
    for line in (0..len).step_by(LINE) {
        // The CPU's own prefetching stops at the end of each page.
        _mm_prefetch(from.wrapping_add(line + PREFETCH_DISTANCE).cast(), _MM_HINT_T1);
        for at in [line, line + LINE / 2] {
            // SAFETY: the 32 bytes are in both ranges, and aligned where they are written.
            unsafe { _mm256_stream_si256(to.add(at).cast(), _mm256_loadu_si256(from.add(at).cast())) };
        }
    }
    _mm_sfence();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_two_ranges_are_copied_as_by_memmove() {
        for (from, to, len) in (0..2000).map(|case| (case * 7 % 600, case * 13 % 601, case % 399)) {
            let mut found: Vec<_> = (0..1000).map(|at| (at % 251) as u8).collect();
            let mut expected = found.clone();
            expected.copy_within(from..from + len, to);
            let start = found.as_mut_ptr();
            // SAFETY: both ranges end before 1000.
            unsafe { copy_uncached(start.add(from), start.add(to), len) };
            assert_eq!(found, expected, "{len} bytes from {from} to {to}");
        }
    }
}
