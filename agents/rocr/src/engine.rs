//! Copies on the SDMA engines.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use ochre_agent::{Direction, MemoryCopy, Result, Signal};
use ochre_hsa_sys::*;

use crate::downcast;
use crate::driver::{Driver, call, check};
use crate::gpu::Gpu;
use crate::signal::{HsaSignal, Producer};
use crate::topology::Node;

/// Engine masks. When ROCr chooses, it uses the first engine for copies to the device and the second for the rest.
const INBOUND: u32 = 0b01;
const OUTBOUND: u32 = 0b10;

type MaskQuery = unsafe extern "C" fn(hsa_agent_t, hsa_agent_t, *mut u32) -> hsa_status_t;

pub(crate) struct Engines {
    driver: &'static Driver,
    gpu: hsa_agent_t,
    host: hsa_agent_t,
    /// ROCr names only the engines that are idle just now. These are all that it has ever named for each direction.
    seen_to_device: AtomicU32,
    seen_to_host: AtomicU32,
}

impl Engines {
    pub fn new(driver: &'static Driver, node: &Node) -> Self {
        Self {
            driver,
            gpu: node.agent,
            host: node.host.agent,
            seen_to_device: 0.into(),
            seen_to_host: 0.into(),
        }
    }

    /// The mask of the engines among which the core may choose.
    pub fn offered(&self, direction: &Direction) -> u32 {
        match (self.selectable(direction), direction) {
            (0, Direction::ToDevice) => INBOUND,
            (0, Direction::ToHost | Direction::FromPeer(_)) => OUTBOUND,
            (engines, _) => engines,
        }
    }

    /// The mask of the idle engines for a copy with the host. It is 0 in an old ROCr, which cannot tell. Only the
    /// first two count: the others serve the links between GPUs, and are slow to the host.
    pub fn idle(&self, direction: &Direction) -> u32 {
        let (seen, to, from) = match direction {
            Direction::ToDevice => (&self.seen_to_device, self.gpu, self.host),
            Direction::ToHost => (&self.seen_to_host, self.host, self.gpu),
            Direction::Local | Direction::FromPeer(_) => return 0,
        };
        let idle = self.ask(|hsa| hsa.hsa_amd_memory_copy_engine_status, to, from) & (INBOUND | OUTBOUND);
        seen.fetch_or(idle, Ordering::Relaxed);
        idle
    }

    /// The mask of this GPU's engines that are closest to a peer. It is 0 unless ROCr names some.
    pub fn preferred(&self, peer: hsa_agent_t) -> u32 {
        self.ask(|hsa| hsa.hsa_amd_memory_get_preferred_copy_engine, peer, self.gpu)
    }

    /// The mask of the engines that a copy can name. If it is 0, ROCr chooses.
    fn selectable(&self, direction: &Direction) -> u32 {
        let seen = match direction {
            Direction::ToDevice => &self.seen_to_device,
            Direction::ToHost => &self.seen_to_host,
            Direction::Local => return 0,
            Direction::FromPeer(peer) => {
                return downcast::<Gpu>(&**peer).map_or(0, |peer| self.preferred(peer.node.agent));
            }
        };
        match seen.load(Ordering::Relaxed) {
            0 => self.idle(direction),
            engines => engines,
        }
    }

    /// The answer of a query for a mask of engines, or 0 if this ROCr lacks the query or has no answer.
    fn ask(&self, query: impl FnOnce(&Hsa) -> Option<MaskQuery>, to: hsa_agent_t, from: hsa_agent_t) -> u32 {
        let mut engines = 0;
        if let Ok(hsa) = self.driver.enter()
            && let Some(query) = query(&hsa)
        {
            // SAFETY: both agents are ROCr's, and `engines` is writable. A failure leaves it 0.
            unsafe { query(to, from, &mut engines) };
        }
        engines
    }

    /// # Safety
    /// Both ranges and all the signals stay valid until `completion` is lowered.
    pub unsafe fn copy(
        &self,
        engine: u32,
        copy: &MemoryCopy,
        waits: &[Arc<dyn Signal>],
        completion: &HsaSignal,
    ) -> Result<()> {
        let (to_agent, from_agent) = match &copy.direction {
            Direction::ToDevice => (self.gpu, self.host),
            Direction::ToHost => (self.host, self.gpu),
            Direction::Local => (self.gpu, self.gpu),
            // ROCr uses the engines of the agent that is given as the source. Only this GPU has access to both
            // buffers, so it is given as the source although the bytes come from the peer.
            Direction::FromPeer(peer) => (downcast::<Gpu>(&**peer)?.node.agent, self.gpu),
        };
        let (to, from) = (copy.to.0 as *mut c_void, copy.from.0 as *const c_void);
        let handles = HsaSignal::handles(waits)?;
        let (count, list) =
            (waits.len() as u32, if waits.is_empty() { ptr::null() } else { handles.as_ptr() });
        let chosen = self.selectable(&copy.direction) & 1u32.unbounded_shl(engine);
        let signal = completion.handle_for(Producer::Engine);

        let hsa = self.driver.enter_to_work()?;
        if completion.timed {
            // This setting is for the whole process, and a profiler may rely on it, so it is never turned off.
            static TIMING: OnceLock<Result<()>> = OnceLock::new();
            // SAFETY: the call has no precondition.
            TIMING.get_or_init(|| unsafe { call!(hsa.hsa_amd_profiling_async_copy_enable(true)) }).clone()?;
        }
        // SAFETY: the caller keeps the ranges and signals valid, and `list` holds `count` handles.
        unsafe {
            match hsa.hsa_amd_memory_async_copy_on_engine {
                Some(on_engine) if chosen != 0 => {
                    let status = on_engine(
                        to, to_agent, from, from_agent, copy.len, count, list, signal, chosen, false,
                    );
                    check(&hsa, "hsa_amd_memory_async_copy_on_engine", status)
                }
                _ => call!(hsa.hsa_amd_memory_async_copy(
                    to, to_agent, from, from_agent, copy.len, count, list, signal
                )),
            }
        }
    }
}
