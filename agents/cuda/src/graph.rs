//! A recording, as a CUDA graph in which each node follows the one before it.

use std::any::Any;
use std::sync::Arc;

use ochre_agent::{Error, ErrorKind, Packet, Recording, Result};

use crate::context::{Context, Current};
use crate::driver::{Handle, Memcpy3d, call};
use crate::launch;

pub(crate) struct Graph {
    context: Arc<Context>,
    pub executable: Handle,
}

impl Recording for Graph {
    fn packets(&self) -> u32 {
        1
    }
}

impl Graph {
    pub fn new(context: &Arc<Context>, packets: &[Packet<'_>]) -> Result<Self> {
        let cuda = context.enter()?;
        // SAFETY: the graph is used only here, and the executable graph does not need it.
        let executable = unsafe {
            let graph = call!(cuda, cuGraphCreate(out, 0))?;
            let executable = cuda.resources.stack_limit.watch(&cuda, || instantiate(&cuda, graph, packets));
            (cuda.cuGraphDestroy)(graph);
            executable?
        };
        Ok(Self { context: context.clone(), executable })
    }

    pub fn of(recording: &Arc<dyn Recording>) -> Result<&Self> {
        let graph = (&**recording as &dyn Any).downcast_ref();
        graph.ok_or_else(|| Error::new(ErrorKind::Refused, "the recording is another agent's"))
    }
}

/// Adds a node for each packet, and returns the executable graph.
///
/// # Safety
/// The graph is an empty one of the current context.
unsafe fn instantiate(cuda: &Current<'_>, graph: Handle, packets: &[Packet<'_>]) -> Result<Handle> {
    let mut previous = None;
    // SAFETY: the caller's promise; the driver copies each description before it returns.
    unsafe {
        for packet in packets {
            let (after, count) = (launch::list(previous.as_slice()), previous.as_slice().len());
            let node = match *packet {
                Packet::Dispatch(dispatch) => launch::with_params(dispatch, |params| {
                    call!(cuda, cuGraphAddKernelNode(out, graph, after, count, params))
                })?,
                Packet::Copy(copy) => {
                    let params = Memcpy3d::linear(copy.to.0, copy.from.0, copy.len);
                    call!(
                        cuda,
                        cuGraphAddMemcpyNode(out, graph, after, count, &params, cuda.resources.context)
                    )?
                }
                _ => return Err(Error::new(ErrorKind::Refused, "only kernels and copies are recorded")),
            };
            previous = Some(node);
        }
        call!(cuda, cuGraphInstantiateWithFlags(out, graph, 0))
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let executable = self.executable;
        self.context.defer(move |cuda| {
            // SAFETY: the core has seen the last replay complete.
            unsafe { (cuda.cuGraphExecDestroy)(executable) };
        });
    }
}
