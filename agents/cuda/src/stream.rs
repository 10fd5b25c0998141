//! A stream, which serves as a ring or as a copy engine.

use std::any::Any;
use std::sync::Arc;

use ochre_agent::{Dispatch, Error, ErrorKind, Fences, Packet, Result, Ring, Signal};

use crate::driver::{self, Handle, call};
use crate::gpu::{Current, Gpu};
use crate::graph::Graph;
use crate::launch::KernelNode;
use crate::signal::CudaSignal;

pub(crate) struct Stream {
    gpu: Arc<Gpu>,
    handle: Handle,
}

impl Stream {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let cuda = gpu.enter()?;
        // SAFETY: the context is current.
        let handle = unsafe { call!(cuda, create_stream(out, driver::STREAM_NON_BLOCKING)) }?;
        Ok(Self { gpu: gpu.clone(), handle })
    }

    /// Waits for `waits`, carries out the packet, and lowers `completion`. Only streams write the
    /// words that streams wait for: a wait for the host would block much of the driver.
    ///
    /// # Safety
    /// As for [`Ring::submit`].
    pub unsafe fn send(
        &self,
        waits: &[Arc<dyn Signal>],
        packet: Packet<'_>,
        completion: Option<&Arc<dyn Signal>>,
    ) -> Result<()> {
        let (cuda, stream) = (self.gpu.enter()?, self.handle);
        let completion = completion.map(CudaSignal::of).transpose()?;
        let stamps = completion.and_then(|signal| signal.stamps);
        // SAFETY: the caller keeps the signals, and all that the packet names.
        unsafe {
            for signal in waits.iter().filter(|signal| signal.value() != 0) {
                call!(cuda, wait_value(stream, CudaSignal::of(signal)?.word.address, 0, driver::WAIT_EQUAL))?;
            }
            if let Some([start, _]) = stamps {
                call!(cuda, record_event(start, stream))?;
            }
            match packet {
                Packet::Dispatch(dispatch) => self.launch(&cuda, dispatch)?,
                Packet::Copy(copy) => call!(cuda, copy(copy.to, copy.from, copy.len, stream))?,
                Packet::Replay(recording) => {
                    let graph = (&**recording as &dyn Any).downcast_ref::<Graph>();
                    let foreign = || Error::new(ErrorKind::Refused, "the recording is another agent's");
                    call!(cuda, launch_graph(graph.ok_or_else(foreign)?.executable, stream))?;
                }
                Packet::Barrier(_) => {}
            }
            if let Some([_, end]) = stamps {
                call!(cuda, record_event(end, stream))?;
            }
            completion.map_or(Ok(()), |signal| call!(cuda, write_value(stream, signal.word.address, 0, 0)))
        }
    }

    /// # Safety
    /// As for [`Ring::submit`].
    unsafe fn launch(&self, cuda: &Current<'_>, dispatch: Dispatch<'_>) -> Result<()> {
        KernelNode::with(dispatch, |node| {
            let &KernelNode { function, groups: [a, b, c], group_size: [x, y, z], dynamic_local, .. } = node;
            let (stream, plain, extra) = (self.handle, node.parameters, node.extra);
            // SAFETY: the caller's promise; the driver copies the arguments before it returns.
            unsafe { call!(cuda, launch(function, a, b, c, x, y, z, dynamic_local, stream, plain, extra)) }
        })
    }
}

impl Ring for Stream {
    unsafe fn submit(
        &self,
        packet: Packet<'_>,
        _fences: Fences,
        completion: Option<&Arc<dyn Signal>>,
    ) -> Result<()> {
        let waits = if let Packet::Barrier(waits) = packet { waits } else { &[] };
        // SAFETY: the caller's promise.
        unsafe { self.send(waits, packet, completion) }
    }

    fn fault(&self) -> Option<Error> {
        self.gpu.fault(Some(self.handle))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is not used again.
        _ = self.gpu.enter().map(|cuda| unsafe { (cuda.destroy_stream)(self.handle) });
    }
}
