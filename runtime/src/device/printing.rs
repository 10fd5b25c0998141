//! The buffers that kernels print into.

use std::slice;
use std::sync::Arc;

use ochre_abi::PrintfHeader;
use ochre_agent::{DevicePtr, HostPtr, Result};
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
        HostBuffer::starting_with(device, bytemuck::bytes_of(&header), HostBuffer::LEN).map(Self)
    }

    /// Where the kernel finds it.
    pub fn address(&self) -> DevicePtr {
        self.0.address
    }

    /// What the launch has printed. It must have completed.
    pub fn records(&self) -> &[u8] {
        let header = self.0.host().as_ptr().cast::<PrintfHeader>();
        // SAFETY: the buffer starts with its header, and the length is kept inside the buffer.
        unsafe { slice::from_raw_parts(header.add(1).cast(), PRINTF_BUFFER.min((*header).used as usize)) }
    }

    /// Formats the records and writes them out.
    pub fn print(&self, strings: &[Vec<u8>]) {
        write_out(&printf::render_up_to(text_limit(), strings, self.records()));
    }

    pub fn printer(&self) -> Printer {
        Printer(self.0.host())
    }
}

/// Prints for a kernel that is still running. Such a kernel hands over each record by itself, and uses its buffer, whose
/// address this holds, only for the copies of its strings.
pub(crate) struct Printer(HostPtr);

impl Printer {
    /// # Safety
    /// The [`PrintBuffer`] is still there.
    pub unsafe fn print_one(&self, strings: &[Vec<u8>], record: &[u8]) {
        let copy_at = |offset: usize| {
            let room = PRINTF_BUFFER.checked_sub(offset)?;
            // SAFETY: the string is kept inside the buffer. Other work-items are writing to the buffer, but the one that
            // is printing has finished with these bytes.
            unsafe {
                let start = self.0.as_ptr().add(size_of::<PrintfHeader>() + offset).cast_const();
                Some(slice::from_raw_parts(start, libc::strnlen(start.cast(), room)))
            }
        };
        write_out(&printf::render_apart(text_limit(), strings, record, &copy_at));
    }
}

/// Writes to C's `stdout`, in order with the application's own output.
fn write_out(text: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    if !text.is_empty() {
        // SAFETY: the text is valid, and C's streams may be used from any thread.
        unsafe {
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
            libc::fflush(stdout);
        }
    }
}

/// The most text that a launch may print. It is less in a process that is short of memory.
fn text_limit() -> usize {
    if os::has_room(3 * limits::PRINTED_SIZE) { limits::PRINTED_SIZE } else { 8 << 20 }
}
