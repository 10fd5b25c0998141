//! The buffers that kernels print into.

use std::slice;
use std::sync::Arc;

use ochre_abi::PrintfHeader;
use ochre_agent::{Memory, Pool, Result, os};
use ochre_compiler::{limits, printf};
use ochre_sync::Mutex;

use crate::device::OpenDevice;

/// The bytes of records that one launch can print.
pub const PRINTF_BUFFER: usize = 1 << 20;

/// How many a device keeps for later launches.
const SPARES: usize = 4;

pub(crate) type PrintBuffers = Mutex<Vec<Box<dyn Memory>>>;

/// One launch's buffer, in host memory that the device can reach.
pub(crate) struct PrintBuffer {
    device: Arc<OpenDevice>,
    memory: Option<Box<dyn Memory>>,
    host: usize,
    pub address: u64,
}

impl PrintBuffer {
    pub fn new(device: &Arc<OpenDevice>) -> Result<Self> {
        let spare = device.print_buffers.lock().pop();
        let memory = spare.map_or_else(
            || device.agent().allocate(Pool::Host, size_of::<PrintfHeader>() + PRINTF_BUFFER),
            Ok,
        )?;
        // SAFETY: the memory is aligned, large enough, and in no other use.
        unsafe {
            memory
                .host()
                .cast::<PrintfHeader>()
                .write(PrintfHeader { used: 0, capacity: PRINTF_BUFFER as u32 })
        };
        Ok(Self {
            device: device.clone(),
            host: memory.host() as usize,
            address: memory.address().0,
            memory: Some(memory),
        })
    }

    /// What the launch has printed. It must have completed.
    pub fn records(&self) -> &[u8] {
        let header = self.host as *const PrintfHeader;
        // SAFETY: the kernel has ended, and the length is kept inside the buffer.
        unsafe { slice::from_raw_parts(header.add(1).cast(), PRINTF_BUFFER.min((*header).used as usize)) }
    }

    /// Writes that to C's `stdout`, in order with the application's own output.
    pub fn print(&self, strings: &[Vec<u8>]) {
        unsafe extern "C" {
            static stdout: *mut libc::FILE;
        }
        let text = printf::render_up_to(text_limit(), strings, self.records());
        if !text.is_empty() {
            // SAFETY: the text is valid, and C's streams may be used from any thread.
            unsafe {
                libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
                libc::fflush(stdout);
            }
        }
    }
}

/// The most text that a launch may print. It is less in a process that is short of memory.
fn text_limit() -> usize {
    if os::has_room(3 * limits::PRINTED_SIZE) { limits::PRINTED_SIZE } else { 8 << 20 }
}

impl Drop for PrintBuffer {
    fn drop(&mut self) {
        let mut spares = self.device.print_buffers.lock();
        if spares.len() < SPARES {
            spares.extend(self.memory.take());
        }
    }
}
