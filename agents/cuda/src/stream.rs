//! A stream, which serves as a ring or as a copy engine.

use std::any::Any;
use std::mem::offset_of;
use std::sync::{Arc, OnceLock};

use ochre_abi::Implicit;
use ochre_agent::{Dispatch, Error, ErrorKind, Fences, Packet, Result, Ring, Signal};
use ochre_sync::Mutex;
use smallvec::SmallVec;

use crate::backlog::Backlog;
use crate::driver::{self, Address, Handle, call};
use crate::gpu::{Current, Gpu};
use crate::graph::Graph;
use crate::launch::KernelNode;
use crate::module::CudaKernel;
use crate::signal::CudaSignal;

pub(crate) struct Stream {
    gpu: Arc<Gpu>,
    handle: Handle,
    backlog: Mutex<Backlog>,
    /// Why a launch that was kept back was never sent.
    fault: OnceLock<Error>,
}

impl Stream {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let cuda = gpu.enter()?;
        // SAFETY: the context is current.
        let handle = unsafe { call!(cuda, create_stream(out, driver::STREAM_NON_BLOCKING)) }?;
        Ok(Self { gpu: gpu.clone(), handle, backlog: Mutex::default(), fault: OnceLock::new() })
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
            if let (Packet::Dispatch(dispatch), Some(signal), None) = (packet, completion, stamps)
                && can_signal(dispatch)
            {
                return self.launch_signalling(&cuda, dispatch, signal.word.address);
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

    /// Sends what was kept back. If that fails, the stream stops, so that no signal vouches for it.
    fn catch_up(&self, backlog: &mut Backlog) -> Result<()> {
        if backlog.len() > 0 {
            // SAFETY: the launches were submitted, and have not completed.
            let sent = self.gpu.enter().and_then(|cuda| unsafe { self.send_backlog(&cuda, backlog) });
            backlog.clear();
            _ = sent.map_err(|error| self.fault.set(error));
        }
        self.fault.get().cloned().map_or(Ok(()), Err)
    }

    /// # Safety
    /// As for [`Ring::submit`].
    unsafe fn send_backlog(&self, cuda: &Current<'_>, backlog: &mut Backlog) -> Result<()> {
        backlog.chains = backlog.chains.take().or_else(|| cuda.context.chains.take());
        let mut sent = 0;
        for chain in backlog.chains.as_ref().map(|set| set.lock()).iter_mut().flat_map(|set| set.iter_mut()) {
            let (length, launches) = (chain.len(), |from| (from..).map(|index| backlog.get(index)));
            // What a graph refuses goes launch by launch.
            while sent + length <= backlog.len()
                // SAFETY: the caller's promise.
                && unsafe { chain.send(cuda, self.handle, launches(sent)) }.is_ok()
            {
                sent += length;
            }
        }
        // SAFETY: the caller's promise.
        (sent..backlog.len()).try_for_each(|index| unsafe { self.launch(cuda, backlog.get(index)) })
    }

    /// Has the kernel lower the word at `signal`.
    ///
    /// # Safety
    /// As for [`Ring::submit`].
    unsafe fn launch_signalling(
        &self,
        cuda: &Current<'_>,
        dispatch: Dispatch<'_>,
        signal: Address,
    ) -> Result<()> {
        let mut block = SmallVec::<[u8; 256]>::from_slice(dispatch.arguments);
        let guard = block.len() - size_of::<Implicit>() + offset_of!(Implicit, guard);
        block[guard..][..size_of::<Address>()].copy_from_slice(&signal.to_ne_bytes());
        // SAFETY: the caller's promise.
        unsafe { self.launch(cuda, Dispatch { arguments: &block, ..dispatch }) }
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

fn can_signal(dispatch: Dispatch<'_>) -> bool {
    dispatch.groups == [1; 3] && CudaKernel::of(dispatch.kernel).is_ok_and(|kernel| kernel.signals)
}

impl Ring for Stream {
    unsafe fn submit(
        &self,
        packet: Packet<'_>,
        _fences: Fences,
        completion: Option<&Arc<dyn Signal>>,
    ) -> Result<()> {
        let mut backlog = self.backlog.lock();
        let timed =
            completion.is_some_and(|signal| CudaSignal::of(signal).is_ok_and(|own| own.stamps.is_some()));
        let kept = matches!(packet, Packet::Dispatch(launch) if !timed && backlog.keep(launch));
        if !kept || completion.is_some() || backlog.is_full() {
            self.catch_up(&mut backlog)?;
        }
        if !kept || completion.is_some() {
            let waits = if let Packet::Barrier(waits) = packet { waits } else { &[] };
            // SAFETY: the caller's promise.
            unsafe { self.send(waits, if kept { Packet::Barrier(&[]) } else { packet }, completion) }?;
        }
        backlog.rest(matches!(packet, Packet::Dispatch(_)));
        Ok(())
    }

    fn flush(&self) {
        _ = self.catch_up(&mut self.backlog.lock());
    }

    fn fault(&self) -> Option<Error> {
        self.gpu.fault(Some(self.handle)).or_else(|| self.fault.get().cloned())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is not used again.
        _ = self.gpu.enter().map(|cuda| unsafe { (cuda.destroy_stream)(self.handle) });
    }
}
