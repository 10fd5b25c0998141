//! The GPUs' address space. Every access by a packet processor or a kernel goes through a [`Bus`],
//! which knows only what ROCr has asked the driver to map.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::driver::file::Extent;
use crate::trap::{Result, Trap};

pub enum Backing {
    /// Memory that the driver owns.
    File(Extent),
    /// The process's own pages, at this host address.
    User(usize),
}

pub struct Allocation {
    pub size: u64,
    pub backing: Backing,
    pub writable: bool,
    /// The GPU whose video memory this is.
    pub video: Option<usize>,
    /// The GPUs that can reach it, one bit each.
    pub mapped_on: u32,
}

/// The allocations, by device address.
#[derive(Default)]
pub struct Memory(BTreeMap<u64, Allocation>);

impl Memory {
    pub fn insert(&mut self, address: u64, allocation: Allocation) {
        self.0.insert(address, allocation);
    }

    pub fn get_mut(&mut self, address: u64) -> Option<&mut Allocation> {
        self.0.get_mut(&address)
    }

    pub fn remove(&mut self, address: u64) -> Option<Allocation> {
        self.0.remove(&address)
    }

    pub fn video_bytes(&self, gpu: usize) -> u64 {
        self.0
            .values()
            .filter(|allocation| allocation.video == Some(gpu))
            .map(|allocation| allocation.size)
            .sum()
    }

    /// The device address at which a host byte is locked. ROCr's own host allocations are also the process's
    /// pages, and are told apart by having the same address on the host and the device.
    pub fn locked_at(&self, host: usize) -> Option<u64> {
        self.0.iter().find_map(|(&address, allocation)| match allocation.backing {
            Backing::User(start) if start as u64 != address => Some(host.checked_sub(start)? as u64)
                .filter(|&at| at < allocation.size)
                .map(|at| address + at),
            _ => None,
        })
    }

    pub fn bus(&self, gpu: usize) -> Bus<'_> {
        Bus { memory: self, gpu, tlb: Default::default() }
    }
}

/// One translation that a bus remembers.
#[derive(Clone, Copy, Default)]
struct TlbEntry {
    start: u64,
    size: u64,
    host: usize,
    writable: bool,
}

impl TlbEntry {
    fn translate(&self, address: u64, len: u64, write: bool) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.start);
        (offset < self.size && len <= self.size - offset && (self.writable || !write))
            .then(|| (self.host + offset as usize) as *mut u8)
    }
}

/// One GPU's view of memory. Nothing is unmapped while it lives.
pub struct Bus<'a> {
    memory: &'a Memory,
    gpu: usize,
    /// The most recently used entry is first.
    tlb: [TlbEntry; 6],
}

impl Bus<'_> {
    /// Where `len` bytes at a device address are on the host.
    #[inline]
    pub fn pointer(&mut self, address: u64, len: u64, write: bool) -> Result<*mut u8> {
        match self.tlb[0].translate(address, len, write) {
            Some(pointer) => Ok(pointer),
            None => self.look_up(address, len, write).ok_or(Trap::Memory { address, write }),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, address: u64, len: u64, write: bool) -> Option<*mut u8> {
        match self.tlb.iter().position(|entry| entry.translate(address, len, write).is_some()) {
            Some(found) => self.tlb.swap(0, found),
            None => {
                let (&start, allocation) = self.memory.0.range(..=address).next_back()?;
                let host = match &allocation.backing {
                    _ if allocation.mapped_on & 1 << self.gpu == 0 => return None,
                    Backing::File(extent) => extent.host,
                    Backing::User(host) => *host,
                };
                self.tlb.rotate_right(1);
                self.tlb[0] = TlbEntry { start, size: allocation.size, host, writable: allocation.writable };
            }
        }
        self.tlb[0].translate(address, len, write)
    }

    /// Reads a `T` that is made of integers.
    #[inline]
    pub fn read<T: Copy>(&mut self, address: u64) -> Result<T> {
        let pointer = self.pointer(address, size_of::<T>() as u64, false)?;
        // SAFETY: the bytes are mapped, and any bytes make a `T`.
        Ok(unsafe { pointer.cast::<T>().read_unaligned() })
    }

    #[inline]
    pub fn write<T: Copy>(&mut self, address: u64, value: T) -> Result<()> {
        let pointer = self.pointer(address, size_of::<T>() as u64, true)?;
        // SAFETY: the bytes are mapped for writing.
        unsafe { pointer.cast::<T>().write_unaligned(value) };
        Ok(())
    }

    pub fn copy(&mut self, to: u64, from: u64, len: u64) -> Result<()> {
        let (to, from) = (self.pointer(to, len, true)?, self.pointer(from, len, false)?);
        // SAFETY: both ranges are mapped.
        unsafe { to.copy_from(from, len as usize) };
        Ok(())
    }

    /// A word through which the host and the device synchronise.
    pub fn atomic32(&mut self, address: u64) -> Result<&AtomicU32> {
        // SAFETY: the word is mapped and aligned.
        Ok(unsafe { AtomicU32::from_ptr(self.aligned(address)?) })
    }

    pub fn atomic64(&mut self, address: u64) -> Result<&AtomicU64> {
        // SAFETY: the word is mapped and aligned.
        Ok(unsafe { AtomicU64::from_ptr(self.aligned(address)?) })
    }

    fn aligned<T>(&mut self, address: u64) -> Result<*mut T> {
        let pointer = self.pointer(address, size_of::<T>() as u64, true)?.cast::<T>();
        if pointer.is_aligned() { Ok(pointer) } else { Err(Trap::Memory { address, write: true }) }
    }
}
