//! A stream, which serves as a ring or as a copy engine.

use std::any::Any;
use std::ptr;
use std::sync::Arc;

use ochre_agent::{Dispatch, Error, ErrorKind, Fences, Packet, Result, Ring, Signal};

use crate::driver::{self, Handle, call};
use crate::gpu::{Current, Gpu};
use crate::module::{CudaKernel, explain};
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
        let Dispatch { kernel, groups: [gx, gy, gz], group_size: [x, y, z], dynamic_local, arguments } =
            dispatch;
        let kernel = (&**kernel as &dyn Any).downcast_ref::<CudaKernel>();
        let kernel = kernel.ok_or_else(|| Error::new(ErrorKind::Refused, "the kernel is another agent's"))?;
        let (function, size) = (kernel.function(x * y * z)?, arguments.len());
        let extra = [
            driver::LAUNCH_BUFFER,
            arguments.as_ptr() as usize,
            driver::LAUNCH_BUFFER_SIZE,
            &raw const size as usize,
            driver::LAUNCH_END,
        ];
        // SAFETY: the caller's promise; the driver copies the arguments before it returns.
        unsafe {
            call!(
                cuda,
                launch(
                    function,
                    gx,
                    gy,
                    gz,
                    x,
                    y,
                    z,
                    dynamic_local,
                    self.handle,
                    ptr::null(),
                    extra.as_ptr()
                )
            )
        }
        .map_err(|error| explain(error, kernel.private_bytes))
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
