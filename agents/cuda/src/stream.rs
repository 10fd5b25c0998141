//! A stream, which serves as a ring or as a copy engine.

use std::sync::{Arc, OnceLock};

use ochre_abi::Implicit;
use ochre_agent::{Dispatch, Error, Fences, Packet, Priority, Result, Ring, Signal};
use ochre_os::{Mutex, rank};
use smallvec::SmallVec;

use crate::backlog::Backlog;
use crate::burst::Burst;
use crate::chain::{self, ChainSet};
use crate::context::{Context, Current};
use crate::driver::{CU_STREAM_NON_BLOCKING, CU_STREAM_WAIT_VALUE_EQ, CUdeviceptr, Handle, call};
use crate::graph::Graph;
use crate::launch;
use crate::module::CudaKernel;
use crate::signal::CudaSignal;

pub(crate) struct Stream {
    context: Arc<Context>,
    handle: Handle,
    batching: Mutex<Batching, rank::AgentRing>,
    /// Why a batched launch could not be sent. The stream takes nothing more after that.
    fault: OnceLock<Error>,
}

#[derive(Default)]
struct Batching {
    burst: Burst,
    backlog: Backlog,
    /// The stream's graphs, from its first burst on, if a set was free.
    chains: Option<ChainSet>,
}

impl Stream {
    pub fn new(context: &Arc<Context>, priority: Priority) -> Result<Self> {
        // A lower number goes first, and is clamped to the GPU's range. No priority is below the default of 0.
        let level = if priority == Priority::High { -100 } else { 0 };
        let cuda = context.enter()?;
        // SAFETY: the context is current.
        let handle = unsafe { call!(cuda, cuStreamCreateWithPriority(out, CU_STREAM_NON_BLOCKING, level)) }?;
        Ok(Self { context: context.clone(), handle, batching: Mutex::default(), fault: OnceLock::new() })
    }

    /// Has the stream wait for `waits`, carry out the packet, and lower `completion`. Only streams write
    /// the words that streams wait for: a wait for the host would block much of the driver.
    ///
    /// # Safety
    /// As for [`Ring::submit`].
    pub unsafe fn send(
        &self,
        waits: &[Arc<dyn Signal>],
        packet: Packet<'_>,
        completion: Option<&Arc<dyn Signal>>,
    ) -> Result<()> {
        let cuda = self.context.enter()?;
        let completion = completion.map(CudaSignal::of).transpose()?;
        // SAFETY: the caller keeps the signals, and all that the packet names.
        unsafe {
            for signal in waits.iter().filter(|signal| signal.value() != 0) {
                let word = CudaSignal::of(signal)?.address();
                call!(cuda, cuStreamWaitValue64_v2(self.handle, word, 0, CU_STREAM_WAIT_VALUE_EQ))?;
            }
            cuda.resources.stack_limit.watch(&cuda, || match completion {
                Some(signal) => self.send_with_signal(&cuda, packet, signal),
                None => self.send_work(&cuda, packet),
            })?;
        }
        // Every wait is for a signal, so this starts all the work that anything may wait for.
        if completion.is_some() {
            self.flush_driver();
        }
        Ok(())
    }

    /// Starts the work that the driver itself has kept back.
    #[inline]
    fn flush_driver(&self) {
        if self.context.device.is_under_windows {
            // This queries the stream. The core learns of an error from `fault`.
            self.context.sticky_error(Some(self.handle));
        }
    }

    /// # Safety
    /// As for [`Ring::submit`].
    unsafe fn send_with_signal(
        &self,
        cuda: &Current<'_>,
        packet: Packet<'_>,
        signal: &CudaSignal,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match (packet, signal.events) {
                (Packet::Dispatch(dispatch), None) if can_signal_itself(dispatch) => {
                    return self.launch_self_signalling(cuda, dispatch, signal.address());
                }
                (_, None) => self.send_work(cuda, packet)?,
                (_, Some(events)) => {
                    call!(cuda, cuEventRecord(events.start, self.handle))?;
                    self.send_work(cuda, packet)?;
                    call!(cuda, cuEventRecord(events.end, self.handle))?;
                }
            }
            if self.context.device.has_memory_operations {
                call!(cuda, cuStreamWriteValue64_v2(self.handle, signal.address(), 0, 0))
            } else {
                // The word is 1, so only its low half has to change.
                call!(cuda, cuMemsetD32Async(signal.address(), 0, 1, self.handle))
            }
        }
    }

    /// # Safety
    /// As for [`Ring::submit`].
    unsafe fn send_work(&self, cuda: &Current<'_>, packet: Packet<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match packet {
                Packet::Dispatch(dispatch) => self.launch(cuda, dispatch),
                Packet::Copy(copy) => {
                    call!(cuda, cuMemcpyAsync(copy.to.0, copy.from.0, copy.len, self.handle))
                }
                Packet::Replay(recording) => {
                    call!(cuda, cuGraphLaunch(Graph::of(recording)?.executable, self.handle))
                }
                Packet::Barrier(_) => Ok(()),
            }
        }
    }

    /// Sends the batched launches. The core takes a later signal to mean that they have run, so if they
    /// cannot be sent, the stream faults, and this fails from then on.
    fn flush_backlog(&self, batching: &mut Batching) -> Result<()> {
        if batching.backlog.len() > 0 {
            // SAFETY: the launches were submitted, and have not completed.
            let sent = self.context.enter().and_then(|cuda| unsafe {
                cuda.resources.stack_limit.watch(&cuda, || self.send_backlog(&cuda, batching))
            });
            batching.backlog.clear();
            if let Err(error) = sent {
                self.fault.get_or_init(|| error);
            }
        }
        match self.fault.get() {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Sends as many launches as fill whole graphs. The rest, and those that a graph refuses, go one by one.
    ///
    /// # Safety
    /// As for [`Ring::submit`].
    unsafe fn send_backlog(&self, cuda: &Current<'_>, batching: &mut Batching) -> Result<()> {
        if batching.chains.is_none() {
            batching.chains = cuda.resources.chains.take();
        }
        let (backlog, mut sent) = (&batching.backlog, 0);
        if let Some(chains) = &batching.chains {
            for chain in chains.lock().iter_mut() {
                while sent + chain.len() <= backlog.len() {
                    // SAFETY: the caller's promise.
                    match unsafe { chain.launch(cuda, self.handle, backlog.after(sent)) } {
                        Ok(()) => sent += chain.len(),
                        Err(_) => break,
                    }
                }
            }
        }
        for dispatch in backlog.after(sent) {
            // SAFETY: the caller's promise.
            unsafe { self.launch(cuda, dispatch) }?;
        }
        Ok(())
    }

    /// Launches a kernel with the address of its signal in its implicit arguments. It lowers the signal
    /// itself, about a microsecond before a write by the stream would.
    ///
    /// # Safety
    /// As for [`Ring::submit`].
    unsafe fn launch_self_signalling(
        &self,
        cuda: &Current<'_>,
        dispatch: Dispatch<'_>,
        signal: CUdeviceptr,
    ) -> Result<()> {
        let mut arguments = SmallVec::<[u8; 256]>::from_slice(dispatch.arguments);
        let start = arguments.len() - size_of::<Implicit>() + Implicit::SIGNAL_OFFSET;
        arguments[start..start + size_of::<CUdeviceptr>()].copy_from_slice(&signal.to_ne_bytes());
        // SAFETY: the caller's promise.
        unsafe { self.launch(cuda, Dispatch { arguments: &arguments, ..dispatch }) }
    }

    /// # Safety
    /// As for [`Ring::submit`].
    unsafe fn launch(&self, cuda: &Current<'_>, dispatch: Dispatch<'_>) -> Result<()> {
        launch::with_params(dispatch, |params| {
            // SAFETY: the caller's promise; the driver copies the arguments before it returns.
            let code = unsafe {
                (cuda.cuLaunchKernel)(
                    params.function,
                    params.grid_x,
                    params.grid_y,
                    params.grid_z,
                    params.block_x,
                    params.block_y,
                    params.block_z,
                    params.shared_bytes,
                    self.handle,
                    params.parameters,
                    params.extra,
                )
            };
            cuda.check("cuLaunchKernel", code)
        })
    }

    /// Adds a launch to the backlog if it is part of a burst, and says whether it did. A timed launch
    /// needs its own events around it, and so is never batched.
    fn batch(
        &self,
        batching: &mut Batching,
        dispatch: Dispatch<'_>,
        completion: Option<&Arc<dyn Signal>>,
    ) -> bool {
        if completion.is_some_and(is_timed) {
            return false;
        }
        batching.burst = batching.burst.launch_arrived((self.context.device.now)());
        let batched = batching.burst.should_batch()
            && CudaKernel::of(dispatch.kernel).is_ok_and(|kernel| kernel.can_be_batched(dispatch.group_size));
        if batched {
            batching.backlog.push(dispatch);
        }
        batched
    }
}

/// Only a kernel of one group knows when all its work-items are done.
fn can_signal_itself(dispatch: Dispatch<'_>) -> bool {
    dispatch.groups == [1; 3] && CudaKernel::of(dispatch.kernel).is_ok_and(|kernel| kernel.signals)
}

fn is_timed(signal: &Arc<dyn Signal>) -> bool {
    CudaSignal::of(signal).is_ok_and(|signal| signal.events.is_some())
}

// SAFETY: a stream runs its operations in order, and batched launches are sent before any later packet.
unsafe impl Ring for Stream {
    unsafe fn submit(
        &self,
        packet: Packet<'_>,
        _fences: Fences,
        completion: Option<&Arc<dyn Signal>>,
    ) -> Result<()> {
        let mut batching = self.batching.lock();
        let batched = match packet {
            Packet::Dispatch(dispatch) => self.batch(&mut batching, dispatch, completion),
            _ => false,
        };
        if !batched || completion.is_some() {
            self.flush_backlog(&mut batching)?;
            // A batched launch has just gone with the backlog, and only its signal is left to send.
            let packet = if batched { Packet::Barrier(&[]) } else { packet };
            let waits = if let Packet::Barrier(waits) = packet { waits } else { &[] };
            // SAFETY: the caller's promise.
            unsafe { self.send(waits, packet, completion) }?;
        } else if batching.backlog.len() >= chain::LENGTHS[0] {
            self.flush_backlog(&mut batching)?;
        }
        batching.burst = match packet {
            Packet::Dispatch(_) => batching.burst.launch_returned((self.context.device.now)()),
            _ => Burst::ended(),
        };
        Ok(())
    }

    fn flush(&self) {
        // The core learns of an error from `fault`.
        _ = self.flush_backlog(&mut self.batching.lock());
        self.flush_driver();
    }

    fn fault(&self) -> Option<Error> {
        self.context.sticky_error(Some(self.handle)).or_else(|| self.fault.get().cloned())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let handle = self.handle;
        // A signal is lowered a moment before its stream is idle, and a faulted stream may still be running.
        // The wait keeps the context, and so the signals' memory, until the stream writes no more.
        // SAFETY: the stream is not used again.
        self.context.defer(move |cuda| unsafe {
            (cuda.cuStreamSynchronize)(handle);
            (cuda.cuStreamDestroy_v2)(handle);
        });
    }
}
