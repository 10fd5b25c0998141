//! A recording, as a CUDA graph that is one chain.

use std::ptr;
use std::sync::Arc;

use ochre_agent::{Error, ErrorKind, Packet, Recording, Result};

use crate::driver::{Handle, call};
use crate::gpu::{Current, Gpu};
use crate::launch::{KernelNode, LinearCopy};

pub(crate) struct Graph {
    gpu: Arc<Gpu>,
    pub executable: Handle,
}

impl Recording for Graph {
    fn packets(&self) -> u32 {
        1
    }
}

impl Graph {
    pub fn new(gpu: &Arc<Gpu>, packets: &[Packet<'_>]) -> Result<Self> {
        let cuda = gpu.enter()?;
        // SAFETY: the graph is used only here, and the executable does not need it.
        unsafe {
            let graph = call!(cuda, create_graph(out, 0))?;
            let chain =
                packets.iter().try_fold(None, |last, packet| add(&cuda, graph, last, packet).map(Some));
            let executable = chain.and_then(|_| call!(cuda, instantiate(out, graph, 0)));
            (cuda.destroy_graph)(graph);
            Ok(Self { executable: executable?, gpu: gpu.clone() })
        }
    }
}

/// Adds a node after the `last` one.
///
/// # Safety
/// The graph is live, and has that node.
unsafe fn add(
    cuda: &Current<'_>,
    graph: Handle,
    last: Option<Handle>,
    packet: &Packet<'_>,
) -> Result<Handle> {
    let (after, count) = (last.as_ref().map_or(ptr::null(), ptr::from_ref), last.iter().len());
    // SAFETY: the caller's promise; the driver copies each description before it returns.
    unsafe {
        match *packet {
            Packet::Dispatch(dispatch) => {
                KernelNode::with(dispatch, |node| call!(cuda, add_kernel(out, graph, after, count, node)))
            }
            Packet::Copy(copy) => {
                call!(cuda, add_copy(out, graph, after, count, &LinearCopy::of(copy), cuda.context.handle))
            }
            _ => Err(Error::new(ErrorKind::Refused, "only kernels and copies are recorded")),
        }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let executable = self.executable;
        // SAFETY: the core has seen the last replay complete.
        self.gpu.later(0..0, move |cuda| _ = unsafe { (cuda.destroy_executable)(executable) });
    }
}
