//! Shared virtual memory: buffers that have one address on the host and on every device.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ochre_agent::os::PAGE;
use ochre_sync::Mutex;

use crate::{Buffer, Context, Result};

/// The largest alignment that an allocation can ask for.
pub const MAX_SHARED_ALIGN: usize = PAGE;

/// A GPU's driver takes long to map memory, and maps no less than this.
const SLAB: usize = 2 << 20;
/// Allocations up to this size are cut from a slab, which goes with the last of them.
const SMALL: usize = SLAB / 16;

/// One context's allocations.
#[derive(Default)]
pub struct SharedMemory(Mutex<State>);

#[derive(Default)]
struct State {
    /// By first address.
    allocations: BTreeMap<usize, Arc<Buffer>>,
    /// The newest slab, and the bytes of it that have been given out.
    slab: Option<(Arc<Buffer>, usize)>,
}

impl SharedMemory {
    /// Allocates `len` bytes, which is not 0, and returns their address.
    pub fn allocate(&self, context: &Arc<Context>, len: usize, align: usize) -> Result<usize> {
        let buffer = if len <= SMALL {
            self.0.lock().cut(context, len, align)?
        } else {
            Buffer::shared(context, len)?
        };
        let address = buffer.host_address()?.addr();
        self.0.lock().allocations.insert(address, buffer);
        Ok(address)
    }

    /// Takes the allocation that starts at an address. Commands keep what they are using.
    pub fn remove(&self, address: usize) -> Option<Arc<Buffer>> {
        self.0.lock().allocations.remove(&address)
    }

    /// The allocation that holds an address, and its bytes from there on.
    pub fn find(&self, address: usize) -> Option<(Arc<Buffer>, Range<usize>)> {
        let state = self.0.lock();
        let (start, buffer) = state.allocations.range(..=address).next_back()?;
        Some(address - start..buffer.len()).filter(|rest| !rest.is_empty()).map(|rest| (buffer.clone(), rest))
    }
}

impl State {
    fn cut(&mut self, context: &Arc<Context>, len: usize, align: usize) -> Result<Arc<Buffer>> {
        let slab = self.slab.take().map(|(slab, used)| (slab, used.next_multiple_of(align)));
        let (slab, start) = match slab {
            Some((slab, _)) if Arc::strong_count(&slab) == 1 => (slab, 0),
            Some((slab, start)) if start + len <= SLAB => (slab, start),
            _ => (Buffer::shared(context, SLAB)?, 0),
        };
        Ok(self.slab.insert((slab, start + len)).0.view(start..start + len))
    }
}
