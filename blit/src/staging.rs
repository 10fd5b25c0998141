//! The staging ring: chunks of pinned memory through which both directions are staged (R7).

use std::sync::Arc;
use std::time::Duration;

use ochre_agent::{Agent, DevicePtr, HostPtr, Memory, Pool, Result};
use ochre_os::{Condvar, Mutex, MutexGuard};

/// Slots never share a cache line, which a device would otherwise keep from one to the next (R9).
const SLOT_ALIGN: usize = 256;
/// How long a thread waits for a slot before it asks whether a fault has taken them.
const FAULT_CHECK: Duration = Duration::from_millis(100);

/// Chunks are allocated when first needed. Slots are cut from one chunk at a time, and a chunk is
/// used again only when its last slot has been dropped.
pub(crate) struct Staging {
    agent: Arc<dyn Agent>,
    chunk_size: usize,
    max_chunks: usize,
    state: Mutex<State>,
    /// Notified when a chunk has become empty, or an allocation has ended.
    changed: Condvar,
}

#[derive(Default)]
struct State {
    chunks: Vec<Chunk>,
    /// The chunk that slots are cut from.
    current: usize,
    /// How many threads are allocating a chunk.
    allocating: usize,
}

struct Chunk {
    memory: Box<dyn Memory>,
    /// The bytes that have been cut from it.
    used: usize,
    /// How many of its slots have not been dropped.
    slots: usize,
}

/// Room in a chunk.
pub(crate) struct StagingSlot {
    staging: Arc<Staging>,
    chunk: usize,
    pub host: HostPtr,
    pub device: DevicePtr,
}

impl Staging {
    pub fn new(agent: Arc<dyn Agent>, chunk_size: usize, max_chunks: usize) -> Arc<Self> {
        Arc::new(Self { agent, chunk_size, max_chunks, state: Mutex::default(), changed: Condvar::new() })
    }

    /// A slot of at most a chunk, if there is room now.
    pub fn try_slot(self: &Arc<Self>, len: usize) -> Result<Option<StagingSlot>> {
        self.take_slot(&mut self.state.lock(), len)
    }

    /// Waits for a slot. The caller has none, and no held command has one, so the wait ends. But the
    /// slots of commands that a fault has abandoned never come back, so if the device `has_faulted`
    /// the ring grows instead.
    pub fn wait_for_slot(
        self: &Arc<Self>,
        len: usize,
        has_faulted: impl Fn() -> bool,
    ) -> Result<StagingSlot> {
        let mut state = self.state.lock();
        loop {
            if let Some(slot) = self.take_slot(&mut state, len)? {
                return Ok(slot);
            }
            if !self.changed.wait_for(&mut state, FAULT_CHECK) && has_faulted() {
                self.add_chunk(&mut state)?;
            }
        }
    }

    fn take_slot(
        self: &Arc<Self>,
        state: &mut MutexGuard<'_, State>,
        len: usize,
    ) -> Result<Option<StagingSlot>> {
        let len = len.next_multiple_of(SLOT_ALIGN);
        if state.chunks.get(state.current).is_none_or(|chunk| chunk.used + len > self.chunk_size) {
            let Some(empty) = self.empty_chunk(state)? else { return Ok(None) };
            state.current = empty;
        }
        let index = state.current;
        let chunk = &mut state.chunks[index];
        let (host, device) =
            (HostPtr::new(chunk.memory.host()) + chunk.used, chunk.memory.address() + chunk.used);
        chunk.used += len;
        chunk.slots += 1;
        Ok(Some(StagingSlot { staging: self.clone(), chunk: index, host, device }))
    }

    /// The index of an empty chunk. If there is none, this allocates one while the ring may grow.
    fn empty_chunk(&self, state: &mut MutexGuard<'_, State>) -> Result<Option<usize>> {
        let find = |state: &State| state.chunks.iter().position(|chunk| chunk.used == 0);
        if find(state).is_none() && state.chunks.len() + state.allocating < self.max_chunks {
            let added = self.add_chunk(state);
            // A smaller ring still works.
            if state.chunks.is_empty() {
                added?;
            }
        }
        Ok(find(state))
    }

    /// The driver takes long to pin memory, so the lock is released meanwhile.
    fn add_chunk(&self, state: &mut MutexGuard<'_, State>) -> Result<()> {
        state.allocating += 1;
        let memory = MutexGuard::unlocked(state, || self.agent.allocate(Pool::Host, self.chunk_size));
        state.allocating -= 1;
        self.changed.notify_all();
        state.chunks.push(Chunk { memory: memory?, used: 0, slots: 0 });
        Ok(())
    }
}

impl Drop for StagingSlot {
    fn drop(&mut self) {
        let mut state = self.staging.state.lock();
        let chunk = &mut state.chunks[self.chunk];
        chunk.slots -= 1;
        if chunk.slots == 0 {
            chunk.used = 0;
            self.staging.changed.notify_all();
        }
    }
}
