//! Copies on the SDMA engines.

use std::ffi::c_void;
use std::ptr;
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

pub(crate) struct Engines {
    driver: &'static Driver,
    gpu: hsa_agent_t,
    host: hsa_agent_t,
    to_device: OnceLock<u32>,
    to_host: OnceLock<u32>,
}

impl Engines {
    pub fn new(driver: &'static Driver, node: &Node) -> Self {
        Self {
            driver,
            gpu: node.agent,
            host: node.host.agent,
            to_device: OnceLock::new(),
            to_host: OnceLock::new(),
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

    /// The mask of the engines that a copy can name. It is 0 in an old ROCr, which lacks that call, and between
    /// GPUs, where ROCr knows the best link. Only the first two count: the others serve the links between GPUs, and
    /// are slow to the host.
    fn selectable(&self, direction: &Direction) -> u32 {
        let (known, to, from) = match direction {
            Direction::ToDevice => (&self.to_device, self.gpu, self.host),
            Direction::ToHost => (&self.to_host, self.host, self.gpu),
            Direction::Local | Direction::FromPeer(_) => return 0,
        };
        *known.get_or_init(|| {
            let mut engines = 0;
            if let Ok(hsa) = self.driver.enter()
                && let Some(status) = hsa.hsa_amd_memory_copy_engine_status
            {
                // SAFETY: both agents are ROCr's, and `engines` is writable. A failure leaves it 0.
                unsafe { status(to, from, &mut engines) };
            }
            engines & (INBOUND | OUTBOUND)
        })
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
            // SAFETY: the call has no precondition.
            unsafe { call!(hsa.hsa_amd_profiling_async_copy_enable(true)) }?;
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
