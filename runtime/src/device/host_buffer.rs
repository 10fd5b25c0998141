//! Host memory that a device can reach, lent to one launch at a time: for what it prints, for large arguments, or for
//! its checks.

use std::sync::Arc;

use ochre_abi::{MAX_ARGUMENT_BYTES, PrintfHeader};
use ochre_agent::{DevicePtr, HostPtr, Memory, Pool, Result};
use ochre_os::Mutex;

use super::{OpenDevice, PRINTF_BUFFER};

/// The number of whole buffers that a device keeps for later launches.
const SPARES: usize = 4;

/// The bytes of a small buffer. A GPU's driver is slow to allocate, so these are cut from whole ones, and all are kept.
const SMALL: usize = 8 << 10;

#[derive(Default)]
pub(super) struct SpareBuffers {
    whole: Mutex<Vec<Piece>>,
    small: Mutex<Vec<Piece>>,
}

/// An allocation, and an offset in it.
#[derive(Clone)]
struct Piece(Arc<dyn Memory>, usize);

pub(crate) struct HostBuffer {
    device: Arc<OpenDevice>,
    piece: Piece,
    is_small: bool,
    /// Where the kernel finds it.
    pub address: DevicePtr,
}

impl HostBuffer {
    pub const LEN: usize = size_of::<PrintfHeader>() + PRINTF_BUFFER;

    /// A buffer of at least `len` bytes, up to [`Self::LEN`], that starts with these `bytes`.
    pub fn starting_with(device: &Arc<OpenDevice>, bytes: &[u8], len: usize) -> Result<Self> {
        const { assert!(MAX_ARGUMENT_BYTES <= Self::LEN) };
        let (spares, is_small) = (&device.spare_buffers, len <= SMALL);
        let spare = if is_small { &spares.small } else { &spares.whole }.lock().pop();
        let piece = match spare {
            Some(piece) => piece,
            None => {
                let memory = Arc::<dyn Memory>::from(device.agent().allocate(Pool::FineGrained, Self::LEN)?);
                if is_small {
                    spares
                        .small
                        .lock()
                        .extend((1..Self::LEN / SMALL).map(|index| Piece(memory.clone(), index * SMALL)));
                }
                Piece(memory, 0)
            }
        };
        let buffer = Self { device: device.clone(), address: piece.0.address() + piece.1, piece, is_small };
        // SAFETY: the host can write memory from that pool, and no other launch uses it.
        let all = unsafe {
            std::slice::from_raw_parts_mut(buffer.host().as_ptr(), if is_small { SMALL } else { Self::LEN })
        };
        all[..bytes.len()].copy_from_slice(bytes);
        Ok(buffer)
    }

    /// Its first byte. It is aligned to at least 256.
    pub fn host(&self) -> HostPtr {
        HostPtr::new(self.piece.0.host()) + self.piece.1
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        let spares = &self.device.spare_buffers;
        let mut spares = if self.is_small { &spares.small } else { &spares.whole }.lock();
        if self.is_small || spares.len() < SPARES {
            spares.push(self.piece.clone());
        }
    }
}
