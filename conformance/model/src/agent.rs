//! The model as the core sees it. Each call checks the core's side of the contract.

use std::any::Any;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use ochre_agent::{
    Agent, Capabilities, Costs, DeviceCode, DeviceKind, DeviceProperties, Direction, Error, ErrorKind,
    Exportable, Fences, HostPtr, Imported, Kernel, Link, MAX_WAITS, Maker, Memory, MemoryCopy, Packet, Pool,
    Result, Ring, Signal, SignalKind, Target,
};
use ochre_os::{self as os, MutexGuard, rank};

use crate::kernels::ModelKernel;
use crate::machine::State;
use crate::memory::{DISTANCE, Mapping, SharedMapping};
use crate::signal::{ModelSignal, Shared};
use crate::step::{Action, Pending};
use crate::{Machine, Record, Sent};

pub(crate) struct ModelAgent {
    handle: GpuHandle,
    properties: DeviceProperties,
}

/// One GPU of a machine.
#[derive(Clone)]
struct GpuHandle {
    machine: Arc<Machine>,
    gpu: usize,
}

struct ModelRing {
    handle: GpuHandle,
    index: usize,
}

/// Counts a call towards an injected failure.
fn count_down(countdown: &mut Option<usize>, kind: ErrorKind) -> Result<()> {
    let due = *countdown == Some(0);
    *countdown = countdown.and_then(|left| left.checked_sub(1));
    if due { Err(Error::new(kind, "the test asked for this failure")) } else { Ok(()) }
}

fn inode(descriptor: impl AsFd) -> u64 {
    File::from(descriptor.as_fd().try_clone_to_owned().unwrap()).metadata().unwrap().ino()
}

impl GpuHandle {
    fn enter(&self) -> Result<MutexGuard<'_, State, rank::Driver>> {
        let mut state = self.machine.state.lock();
        state.call_driver(self.gpu);
        if state.gpus[self.gpu].shut_down { Err(Error::new(ErrorKind::Lost, "shut down")) } else { Ok(state) }
    }

    fn map(
        &self,
        mut state: MutexGuard<'_, State, rank::Driver>,
        range: Range<usize>,
        owned: Option<(Pool, os::Block)>,
    ) -> Mapping {
        state.gpus[self.gpu].map.joins_neighbours = self.machine.config.capabilities.integrated;
        if !state.gpus[self.gpu].map.insert(&range) {
            state.violate(format!("{range:x?} is mapped twice"));
        }
        let mut distance = DISTANCE;
        if state.keeps_addresses && matches!(owned, Some((Pool::Host, _))) {
            state.gpus[self.gpu].map.unshifted.insert(range.start);
            distance = 0;
        }
        Mapping { machine: self.machine.clone(), gpu: self.gpu, range, distance, owned }
    }

    fn allocate(&self, pool: Pool, len: usize) -> Result<Mapping> {
        let mut state = self.enter()?;
        count_down(&mut state.faults.allocation, ErrorKind::OutOfMemory)?;
        let block = os::Block::new(len, os::page_size())?;
        // SAFETY: the block has at least this many bytes.
        unsafe { block.host().write_bytes(0xdd, len) };
        state.tally.allocations += 1;
        let start = block.host() as usize;
        Ok(self.map(state, start..start + len, Some((pool, block))))
    }

    /// Records a packet or copy, and checks its waits.
    fn accept(
        &self,
        state: &mut State,
        (sent, action): (Sent, Action),
        fences: Fences,
        waits: &[Arc<dyn Signal>],
        completion: Option<&Arc<dyn Signal>>,
    ) -> Result<Pending> {
        count_down(&mut state.faults.packet, ErrorKind::Refused)?;
        let capabilities = &self.machine.config.capabilities;
        let waits: Vec<_> = waits.iter().map(Shared::of).collect();
        let gated = waits
            .iter()
            .filter_map(|signal| signal.upgrade())
            .any(|signal| !signal.produced.load(Ordering::Relaxed));
        if waits.len() > MAX_WAITS || gated && (sent != Sent::Barrier || !capabilities.parks) {
            state.violate(format!("{sent:?} waits for the host, or for too many signals"));
        }
        if sent == Sent::Barrier && !waits.is_empty() && !capabilities.ring_waits {
            state.violate("a ring that cannot wait was asked to".into());
        }
        let completion = completion.map(Shared::of);
        if completion
            .iter()
            .filter_map(|signal| signal.upgrade())
            .any(|signal| signal.produced.swap(true, Ordering::Relaxed))
        {
            state.violate("a signal completes two packets".into());
        }
        state.records.push(Record { gpu: self.gpu, sent, fences, waits: waits.len() });
        Ok(Pending { action, fences, waits, completion, unflushed: false })
    }
}

impl ModelAgent {
    pub fn new(machine: &Arc<Machine>, gpu: usize) -> Self {
        let properties = DeviceProperties {
            name: format!("model {gpu}"),
            vendor_id: 0,
            maker: Maker::Other,
            pci_address: None,
            uuid: [gpu as u8 + 1; 16],
            kind: DeviceKind::Gpu,
            target: Target::HostBaseline,
            compute_units: 4,
            clock_mhz: 1,
            memory: 1 << 30,
            error_correction: false,
            cache: 1 << 30,
            cache_line: 128,
            local_memory: 32 << 10,
            max_group_size: 256,
            max_required_group_size: 256,
            max_group_extent: [256; 3],
            max_groups: [1 << 16; 3],
            lanes: 32,
            vector_bytes: 4,
        };
        Self { handle: GpuHandle { machine: machine.clone(), gpu }, properties }
    }
}

// SAFETY: allocations are blocks of the length asked for, and every access is checked against the map.
unsafe impl Agent for ModelAgent {
    fn properties(&self) -> &DeviceProperties {
        &self.properties
    }

    fn capabilities(&self) -> &Capabilities {
        &self.handle.machine.config.capabilities
    }

    fn costs(&self) -> Costs {
        self.handle.machine.config.costs
    }

    fn allocate(&self, pool: Pool, len: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(self.handle.allocate(pool, len)?))
    }

    fn allocate_exportable(&self, len: usize) -> Result<Exportable> {
        let (mapping, descriptor) =
            (Arc::new(self.handle.allocate(Pool::Device, len)?), io::pipe().unwrap().0.into());
        self.handle.enter()?.exports.insert(inode(&descriptor), Arc::downgrade(&mapping));
        Ok(Exportable { memory: Box::new(SharedMapping(mapping)), descriptor })
    }

    fn import(&self, descriptor: BorrowedFd<'_>, len: usize) -> Result<Imported> {
        let exported = self.handle.enter()?.exports.get(&inode(descriptor)).and_then(Weak::upgrade);
        let is_reached = |mapping: &Arc<Mapping>| mapping.gpu == self.handle.gpu || self.link(self).is_some();
        let Some(mapping) = exported.filter(is_reached).filter(|mapping| mapping.range.len() >= len) else {
            return Err(Error::new(ErrorKind::Refused, "the GPU reaches no such export"));
        };
        if mapping.gpu != self.handle.gpu {
            mapping.share_with(self)?;
        }
        Ok(Imported { owner: Some([mapping.gpu as u8 + 1; 16]), memory: Box::new(SharedMapping(mapping)) })
    }

    unsafe fn pin(&self, pages: Range<HostPtr>) -> Result<Box<dyn Memory>> {
        let mut state = self.handle.enter()?;
        let pages = pages.start.addr()..pages.end.addr();
        count_down(&mut state.faults.pin, ErrorKind::Refused)?;
        if state.faults.pin_odds.is_some_and(|odds| state.random.u32(..odds) == 0) {
            return Err(Error::new(ErrorKind::Refused, "the pin was unlucky"));
        }
        if !(pages.start | pages.end).is_multiple_of(os::page_size()) {
            state.violate(format!("{pages:x?} is not whole pages"));
        }
        state.tally.pins += 1;
        state.tally.pinned += pages.len();
        Ok(Box::new(self.handle.map(state, pages, None)))
    }

    fn signal(&self, kind: SignalKind) -> Result<Arc<dyn Signal>> {
        count_down(&mut self.handle.enter()?.faults.signal, ErrorKind::OutOfMemory)?;
        let machine = self.handle.machine.clone();
        machine.signals.fetch_add(1, Ordering::Relaxed);
        let (produced, span, wakers) = Default::default();
        let shared = Arc::new(Shared { value: 1.into(), produced, span, wakers });
        Ok(Arc::new(ModelSignal {
            interrupts: kind.interrupts && machine.config.interrupts,
            machine,
            shared,
        }))
    }

    fn ring(&self, _priority: ochre_agent::Priority) -> Result<Arc<dyn Ring>> {
        let mut state = self.handle.enter()?;
        let rings = &mut state.gpus[self.handle.gpu].rings;
        rings.push(Default::default());
        Ok(Arc::new(ModelRing { handle: self.handle.clone(), index: rings.len() - 1 }))
    }

    fn load(&self, code: &DeviceCode) -> Result<Vec<Arc<dyn Kernel>>> {
        self.handle.enter()?.tally.loads += 1;
        // Long enough for a second thread to arrive in the middle.
        std::thread::sleep(Duration::from_micros(200));
        Ok(code.kernels.iter().map(|info| Arc::new(ModelKernel(info.clone())) as _).collect())
    }

    fn engines(&self, direction: &Direction) -> u32 {
        self.handle.machine.config.engines[usize::from(!matches!(direction, Direction::ToDevice))]
    }

    unsafe fn copy(
        &self,
        engine: u32,
        copy: &MemoryCopy,
        waits: &[Arc<dyn Signal>],
        completion: &Arc<dyn Signal>,
    ) -> Result<()> {
        let mut state = self.handle.enter()?;
        let full = state.gpus[self.handle.gpu].copies.len() >= self.capabilities().engine_copies as usize;
        if full || self.engines(&copy.direction) >> engine & 1 == 0 {
            state.violate(format!("engine {engine} is full, or does not copy in that direction"));
        }
        let map = &state.gpus[self.handle.gpu].map;
        if map.is_peers(copy.to)
            || map.is_peers(copy.from) != matches!(copy.direction, Direction::FromPeer(_))
        {
            state.violate("an engine was told the wrong owner of memory".into());
        }
        let action = Action::Copy { to: copy.to.0, from: copy.from.0, len: copy.len };
        let pending = self.handle.accept(
            &mut state,
            (Sent::Engine(engine), action),
            Fences::NONE,
            waits,
            Some(completion),
        )?;
        state.gpus[self.handle.gpu].copies.push(pending);
        Ok(())
    }

    fn link(&self, source: &dyn Agent) -> Option<Link> {
        self.handle.machine.config.link.filter(|_| (source as &dyn Any).is::<Self>())
    }

    fn fault(&self) -> Option<Error> {
        self.handle.machine.state.lock().faults.lost.clone().filter(|_| self.handle.gpu == 0)
    }

    fn shut_down(&self) {
        self.handle.machine.state.lock().gpus[self.handle.gpu].shut_down = true;
    }
}

// SAFETY: the machine only ever runs the oldest packet of a ring.
unsafe impl Ring for ModelRing {
    unsafe fn submit(
        &self,
        packet: Packet<'_>,
        fences: Fences,
        completion: Option<&Arc<dyn Signal>>,
    ) -> Result<()> {
        let mut state = self.handle.enter()?;
        let capabilities = &self.handle.machine.config.capabilities;
        if state.gpus[self.handle.gpu].rings[self.index].len() >= capabilities.ring_packets as usize {
            state.violate("a full ring was written to, which would block".into());
        }
        let (what, waits) = match packet {
            Packet::Barrier(waits) => ((Sent::Barrier, Action::Nothing), waits),
            Packet::Copy(&MemoryCopy { to, from, len, .. }) if capabilities.ring_copies => {
                ((Sent::RingCopy, Action::Copy { to: to.0, from: from.0, len }), &[][..])
            }
            Packet::Copy(_) => return Err(Error::new(ErrorKind::Refused, "the ring does not copy")),
            Packet::Replay(_) => return Err(Error::new(ErrorKind::Refused, "the model makes no recordings")),
            Packet::Dispatch(dispatch) => {
                let kernel =
                    (dispatch.kernel.clone() as Arc<dyn Any + Send + Sync>).downcast::<ModelKernel>();
                let kernel =
                    kernel.map_err(|_| Error::new(ErrorKind::Refused, "the kernel is another agent's"))?;
                let extent = [0, 1, 2]
                    .map(|axis| u64::from(dispatch.groups[axis]) * u64::from(dispatch.group_size[axis]));
                let action = Action::Kernel {
                    kernel: Arc::downgrade(&kernel),
                    extent,
                    arguments: dispatch.arguments.into(),
                };
                ((Sent::Kernel(kernel.0.name.clone()), action), &[][..])
            }
        };
        let pending = self.handle.accept(&mut state, what, fences, waits, completion)?;
        state.gpus[self.handle.gpu].rings[self.index]
            .push_back(Pending { unflushed: self.handle.machine.config.needs_flush, ..pending });
        Ok(())
    }

    fn flush(&self) {
        let mut state = self.handle.machine.state.lock();
        let newest_first = state.gpus[self.handle.gpu].rings[self.index].iter_mut().rev();
        for packet in newest_first.take_while(|packet| packet.unflushed) {
            packet.unflushed = false;
        }
    }

    fn assist(&self, _signal: &dyn Signal) {
        self.flush();
    }

    fn fault(&self) -> Option<Error> {
        let stopped =
            (self.handle.gpu, Some(self.index)) == (0, self.handle.machine.state.lock().faults.stopped_ring);
        stopped.then(|| Error::new(ErrorKind::Lost, "the test stopped this ring"))
    }
}

impl Drop for ModelRing {
    fn drop(&mut self) {
        let faulted = self.fault().is_some();
        let mut state = self.handle.machine.state.lock();
        if !faulted && !state.gpus[self.handle.gpu].rings[self.index].is_empty() {
            state.violate("a ring was destroyed with packets in it".into());
        }
    }
}
