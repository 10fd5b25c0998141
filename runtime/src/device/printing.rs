//! The buffers that kernels print into.

use std::slice;
use std::sync::Arc;

use ochre_abi::PrintfHeader;
use ochre_agent::{DevicePtr, Result};
use ochre_compiler::{limits, printf};
use ochre_os as os;

use super::{HostBuffer, OpenDevice};

/// The bytes of records that one launch can print.
pub const PRINTF_BUFFER: usize = 1 << 20;

/// One launch's buffer.
pub(crate) struct PrintBuffer(HostBuffer);

impl PrintBuffer {
    pub fn new(device: &Arc<OpenDevice>) -> Result<Self> {
        let header = PrintfHeader { used: 0, capacity: PRINTF_BUFFER as u32 };
        HostBuffer::starting_with(device, bytemuck::bytes_of(&header)).map(Self)
    }

    /// Where the kernel finds it.
    pub fn address(&self) -> DevicePtr {
        self.0.address
    }

    /// What the launch has printed. It must have completed.
    pub fn records(&self) -> &[u8] {
        let header = self.0.host().as_ptr().cast::<PrintfHeader>();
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
