//! The ring of pinned chunks through which both directions are staged (R7).

use std::sync::Arc;
use std::time::Duration;

use ochre_agent::{Agent, Memory, Pool, Result};
use ochre_sync::{Condvar, Mutex, MutexGuard};

/// Slots never share a cache line, which a device would otherwise keep from one to the next (R9).
const SLOT_ALIGN: usize = 256;
/// How long a thread waits for a slot before it asks whether a fault has taken them.
const PATIENCE: Duration = Duration::from_millis(100);

/// Chunks are allocated when first needed. Slots are cut from one chunk at a time, and a chunk is
/// used again only when its last slot has been dropped.
pub(crate) struct Staging {
    agent: Arc<dyn Agent>,
    chunk_size: usize,
    limit: usize,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    chunks: Vec<Chunk>,
    /// The chunk that slots are cut from.
    current: usize,
}

struct Chunk {
    memory: Box<dyn Memory>,
    /// The bytes cut from it.
    used: usize,
    slots: usize,
}

/// Room in a chunk.
pub(crate) struct Slot {
    staging: Arc<Staging>,
    chunk: usize,
    pub host: usize,
    pub address: usize,
}

impl Staging {
    pub fn new(agent: Arc<dyn Agent>, chunk_size: usize, limit: usize) -> Arc<Self> {
        Arc::new(Self { agent, chunk_size, limit, state: Mutex::default(), freed: Condvar::new() })
    }

    /// A slot of at most a chunk, if there is room now.
    pub fn try_slot(self: &Arc<Self>, len: usize) -> Result<Option<Slot>> {
        self.cut(&mut self.state.lock(), len)
    }

    /// Waits for a slot. The caller holds none, and gated commands never do, so the wait ends.
    /// But slots that a fault has `stranded` never come back, and then the ring grows instead.
    pub fn slot(self: &Arc<Self>, len: usize, stranded: impl Fn() -> bool) -> Result<Slot> {
        let mut state = self.state.lock();
        loop {
            if let Some(slot) = self.cut(&mut state, len)? {
                return Ok(slot);
            }
            if !self.freed.wait_for(&mut state, PATIENCE) && MutexGuard::unlocked(&mut state, &stranded) {
                self.add_chunk(&mut state)?;
            }
        }
    }

    fn cut(self: &Arc<Self>, state: &mut State, len: usize) -> Result<Option<Slot>> {
        let len = len.next_multiple_of(SLOT_ALIGN);
        if state.chunks.get(state.current).is_none_or(|chunk| chunk.used + len > self.chunk_size) {
            let Some(empty) = self.empty_chunk(state)? else { return Ok(None) };
            state.current = empty;
        }
        let chunk = &mut state.chunks[state.current];
        let offset = chunk.used;
        chunk.used += len;
        chunk.slots += 1;
        let (host, address) =
            (chunk.memory.host() as usize + offset, chunk.memory.address() as usize + offset);
        Ok(Some(Slot { staging: self.clone(), chunk: state.current, host, address }))
    }

    fn empty_chunk(&self, state: &mut State) -> Result<Option<usize>> {
        let empty = state.chunks.iter().position(|chunk| chunk.used == 0);
        if empty.is_some() || state.chunks.len() >= self.limit {
            return Ok(empty);
        }
        match self.add_chunk(state) {
            Ok(()) => Ok(Some(state.chunks.len() - 1)),
            Err(error) if state.chunks.is_empty() => Err(error),
            // A smaller ring still works.
            Err(_) => Ok(None),
        }
    }

    fn add_chunk(&self, state: &mut State) -> Result<()> {
        let memory = self.agent.allocate(Pool::Host, self.chunk_size)?;
        state.chunks.push(Chunk { memory, used: 0, slots: 0 });
        Ok(())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = self.staging.state.lock();
        let chunk = &mut state.chunks[self.chunk];
        chunk.slots -= 1;
        if chunk.slots == 0 {
            chunk.used = 0;
            self.staging.freed.notify_all();
        }
    }
}
