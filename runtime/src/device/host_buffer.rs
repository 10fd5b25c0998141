//! Host memory that a device can reach, lent to one launch at a time: for what it prints, for large arguments, for
//! its checks, or for its children.

use std::sync::Arc;

use ochre_abi::PrintfHeader;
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

#[derive(Clone)]
struct Piece {
    memory: Arc<dyn Memory>,
    offset: usize,
    len: usize,
}

pub(crate) struct HostBuffer {
    device: Arc<OpenDevice>,
    piece: Piece,
    /// Where the kernel finds it.
    pub address: DevicePtr,
}

impl SpareBuffers {
    fn of_len(&self, len: usize) -> &Mutex<Vec<Piece>> {
        if len == SMALL { &self.small } else { &self.whole }
    }

    fn take(&self, len: usize) -> Option<Piece> {
        let mut spares = self.of_len(len).lock();
        spares.iter().rposition(|piece| piece.len == len).map(|place| spares.remove(place))
    }
}

impl HostBuffer {
    /// The bytes of a whole buffer, unless more are asked for.
    pub const LEN: usize = size_of::<PrintfHeader>() + PRINTF_BUFFER;

    /// A buffer of at least `len` bytes that starts with these `bytes`.
    pub fn starting_with(device: &Arc<OpenDevice>, bytes: &[u8], len: usize) -> Result<Self> {
        let len = if len <= SMALL { SMALL } else { len.max(Self::LEN) };
        let piece = match device.spare_buffers.take(len) {
            Some(piece) => piece,
            None => {
                let memory = device.agent().allocate(Pool::FineGrained, len.max(Self::LEN))?.into();
                let first = Piece { memory, offset: 0, len };
                if len == SMALL {
                    let others =
                        (1..Self::LEN / SMALL).map(|index| Piece { offset: index * SMALL, ..first.clone() });
                    device.spare_buffers.small.lock().extend(others);
                }
                first
            }
        };
        let buffer = Self { device: device.clone(), address: piece.memory.address() + piece.offset, piece };
        // SAFETY: the host can write memory from that pool, and no other launch uses it.
        let all = unsafe { std::slice::from_raw_parts_mut(buffer.host().as_ptr(), len) };
        all[..bytes.len()].copy_from_slice(bytes);
        Ok(buffer)
    }

    /// Its first byte. It is aligned to at least 256.
    pub fn host(&self) -> HostPtr {
        HostPtr::new(self.piece.memory.host()) + self.piece.offset
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        let mut spares = self.device.spare_buffers.of_len(self.piece.len).lock();
        spares.push(self.piece.clone());
        let oldest = (self.piece.len > SMALL && spares.len() > SPARES).then(|| spares.remove(0));
        // Freeing it may call the driver.
        drop(spares);
        drop(oldest);
    }
}
