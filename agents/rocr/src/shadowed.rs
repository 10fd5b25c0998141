//! Video memory with ordinary host memory at the same address.
//!
//! ROCr gives video memory an address in the process's own address space, and the GPU has its own page tables. So
//! the host's tables are free to hold other pages there, as in AMD's own OpenCL. ROCr may hand the range to someone
//! else after it is freed, so the host's mapping of it is moved aside and later put back.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::{io, ptr};

use ochre_agent::{DevicePtr, Error, ErrorKind, Memory, Result};
use ochre_os::page_size;

use crate::gpu::Gpu;
use crate::memory::Allocation;

const ANONYMOUS: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

pub(crate) struct Shadowed {
    /// It is never freed if ROCr's mapping cannot be put back.
    video: ManuallyDrop<Allocation>,
    len: usize,
    /// Where ROCr's mapping is meanwhile.
    aside: usize,
}

impl Shadowed {
    /// If the mappings cannot be changed, the error is a refusal, and the core uses host memory.
    pub fn new(gpu: &Gpu, len: usize) -> Result<Self> {
        let refused = |error| Error::new(ErrorKind::Refused, format!("cannot put host pages there: {error}"));
        let len = len.next_multiple_of(page_size());
        let video = Allocation::on_device(gpu.driver, gpu.node.agent, gpu.node.device_pool, len)?;
        let start = video.address().0 as usize;
        let aside = map_anonymous(None, len, libc::PROT_NONE).map_err(refused)?;
        // SAFETY: both ranges belong to this function, and the host uses neither.
        if let Err(error) = unsafe { move_mapping(start, aside, len) } {
            // SAFETY: as above.
            unsafe { libc::munmap(aside as *mut c_void, len) };
            return Err(refused(error));
        }
        // Another thread may map something into the gap just now. Then the range is no longer ours to give back.
        let video = ManuallyDrop::new(video);
        map_anonymous(Some(start), len, libc::PROT_READ | libc::PROT_WRITE).map_err(refused)?;
        Ok(Self { video, len, aside })
    }
}

/// Maps new pages where there are none: at `start`, or else anywhere.
fn map_anonymous(start: Option<usize>, len: usize, access: i32) -> io::Result<usize> {
    let (hint, kind) = match start {
        Some(start) => (start as *mut c_void, ANONYMOUS | libc::MAP_FIXED_NOREPLACE),
        None => (ptr::null_mut(), ANONYMOUS),
    };
    // SAFETY: with these flags, no existing mapping changes.
    checked(unsafe { libc::mmap(hint, len, access, kind, -1, 0) })
}

/// # Safety
/// Nothing uses either range. What was mapped at `to` is lost.
unsafe fn move_mapping(from: usize, to: usize, len: usize) -> io::Result<usize> {
    // SAFETY: the caller's promise.
    checked(unsafe {
        libc::mremap(from as *mut c_void, len, len, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, to)
    })
}

fn checked(address: *mut c_void) -> io::Result<usize> {
    if address == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(address.addr()) }
}

// SAFETY: both the video memory and the host's pages last until this is dropped.
unsafe impl Memory for Shadowed {
    fn address(&self) -> DevicePtr {
        self.video.address()
    }

    fn host(&self) -> *mut u8 {
        self.address().0 as *mut u8
    }
}

impl Drop for Shadowed {
    fn drop(&mut self) {
        // SAFETY: both ranges belong to this object, and its last user is done. `video` is not used again.
        unsafe {
            if move_mapping(self.aside, self.host().addr(), self.len).is_ok() {
                ManuallyDrop::drop(&mut self.video);
            }
        }
    }
}
