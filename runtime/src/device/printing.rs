//! The buffers that kernels print into.

use std::slice;
use std::sync::Arc;

use ochre_abi::PrintfHeader;
use ochre_agent::{DevicePtr, HostPtr, Memory, Pool, Result};
use ochre_compiler::{limits, printf};
use ochre_os::{self as os, Mutex};

use super::OpenDevice;

/// The bytes of records that one launch can print.
pub const PRINTF_BUFFER: usize = 1 << 20;

/// The number of buffers that a device keeps for later launches.
const SPARES: usize = 4;

pub(crate) type PrintBuffers = Mutex<Vec<Box<dyn Memory>>>;

/// One launch's buffer, in host memory that the device can reach.
pub(crate) struct PrintBuffer {
    device: Arc<OpenDevice>,
    /// `None` once it has gone back to the device's spares.
    memory: Option<Box<dyn Memory>>,
    host: HostPtr,
    /// Where the kernel finds it.
    pub address: DevicePtr,
}

impl PrintBuffer {
    pub fn new(device: &Arc<OpenDevice>) -> Result<Self> {
        let spare = device.print_buffers.lock().pop();
        let memory = match spare {
            Some(memory) => memory,
            None => device.agent().allocate(Pool::Host, size_of::<PrintfHeader>() + PRINTF_BUFFER)?,
        };
        let header = PrintfHeader { used: 0, capacity: PRINTF_BUFFER as u32 };
        // SAFETY: the host can write memory from `Pool::Host`. It is aligned, has room for the header, and is
        // in no other launch's use.
        unsafe { memory.host().cast::<PrintfHeader>().write(header) };
        Ok(Self {
            device: device.clone(),
            host: HostPtr::new(memory.host()),
            address: memory.address(),
            memory: Some(memory),
        })
    }

    /// What the launch has printed. It must have completed.
    pub fn records(&self) -> &[u8] {
        let header = self.host.as_ptr().cast::<PrintfHeader>();
        // SAFETY: the kernel has ended, and the length is kept inside the buffer.
        unsafe { slice::from_raw_parts(header.add(1).cast(), PRINTF_BUFFER.min((*header).used as usize)) }
    }

    /// Formats the records and writes them to C's `stdout`, in order with the application's own output.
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
