//! Exports and imports of video memory. A dma-buf is a memfd whose name says which GPU owns it, so it can be
//! passed to another process that runs on the simulator.

use std::ffi::{CString, c_int};
use std::fs::{self, File};
use std::os::fd::IntoRawFd;

use super::file::{self, Extent};
use crate::device::Machine;
use crate::device::memory::{Allocation, Backing};
use crate::log::log;
use crate::setup;

const NAME: &str = "amd-sim-dma-buf-";

/// An empty dma-buf in a GPU's video memory.
pub fn create(gpu: usize, size: u64) -> File {
    let file = file::in_memory(&CString::new(format!("{NAME}{gpu}")).unwrap());
    file.set_len(size).expect("room for a dma-buf");
    file
}

/// The owner and the size of a dma-buf.
fn describe(fd: c_int) -> Option<(usize, u64)> {
    let path = format!("/proc/self/fd/{fd}");
    let target = fs::read_link(&path).ok()?;
    let owner =
        target.to_str()?.strip_prefix("/memfd:")?.strip_prefix(NAME)?.split(' ').next()?.parse().ok()?;
    Some((owner, fs::metadata(path).ok()?.len()))
}

#[repr(C)]
pub struct Export {
    handle: u64,
    flags: u32,
    fd: c_int,
}

impl Export {
    pub fn apply(&mut self) -> Option<()> {
        let mut machine = Machine::lock();
        let Allocation { backing: Backing::File(extent), video: Some(gpu), size, .. } =
            machine.memory.get_mut(self.handle)?
        else {
            return None;
        };
        let file = create(*gpu, *size);
        extent.move_to(&file).ok()?;
        log!("export address={:#x} bytes={size}", self.handle);
        self.fd = file.into_raw_fd();
        Some(())
    }
}

#[repr(C)]
pub struct Info {
    size: u64,
    metadata: u64,
    metadata_size: u32,
    gpu_id: u32,
    flags: u32,
    fd: c_int,
}

impl Info {
    pub fn fill(&mut self) -> Option<()> {
        const VIDEO: u32 = 1;
        let (gpu, size) = describe(self.fd)?;
        *self = Self { size, metadata_size: 0, gpu_id: setup::gpu_id(gpu), flags: VIDEO, ..*self };
        Some(())
    }
}

#[repr(C)]
pub struct Import {
    address: u64,
    handle: u64,
    gpu_id: u32,
    fd: c_int,
}

impl Import {
    pub fn apply(&mut self) -> Option<()> {
        let (gpu, size) = describe(self.fd)?;
        let backing = Backing::File(Extent::shared(self.fd, size).ok()?);
        log!("import address={:#x} bytes={size} owner={gpu}", self.address);
        self.handle = self.address;
        let allocation =
            Allocation { size, backing, writable: true, fine_grained: false, video: Some(gpu), mapped_on: 0 };
        Machine::lock().memory.insert(self.address, allocation);
        Some(())
    }
}
