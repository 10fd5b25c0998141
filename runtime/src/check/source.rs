//! The application's memory that a non-blocking write has yet to send.

use std::hash::{DefaultHasher, Hasher};

use ochre_blit::Area;

/// The most bytes that are read at once.
const PIECE: usize = 64 << 10;

/// A source, and what it held when the write was enqueued.
pub struct PendingSource {
    /// Its offsets are addresses.
    area: Area,
    hash: u64,
}

impl PendingSource {
    /// Gives none if the memory cannot be read.
    pub fn new(area: Area) -> Option<Self> {
        Some(Self { area, hash: hash(area)? })
    }

    pub fn has_changed(&self) -> bool {
        hash(self.area) != Some(self.hash)
    }

    pub fn area(&self) -> Area {
        self.area
    }
}

/// `process_vm_readv` reads the memory, so a source that the program has freed gives an error and not a crash.
fn hash(area: Area) -> Option<u64> {
    let (mut hasher, mut piece) = (DefaultHasher::new(), vec![0_u8; PIECE]);
    for row in area.coalesced().row_ranges() {
        for start in row.clone().step_by(PIECE) {
            let len = PIECE.min(row.end - start);
            let to = libc::iovec { iov_base: piece.as_mut_ptr().cast(), iov_len: len };
            let from = libc::iovec { iov_base: start as *mut _, iov_len: len };
            // SAFETY: the call writes at most `len` bytes of `piece`, and checks the source itself.
            if unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) } != len as isize {
                return None;
            }
            hasher.write(&piece[..len]);
        }
    }
    Some(hasher.finish())
}
