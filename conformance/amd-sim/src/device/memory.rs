//! The GPUs' address space. Every access by a packet processor or a kernel goes through a [`Bus`],
//! which knows only what ROCr has asked the driver to map.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::registered::RegisteredPages;
use crate::driver::file::Extent;
use crate::setup::SETUP;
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
    pub fine_grained: bool,
    /// The GPU whose video memory this is.
    pub video: Option<usize>,
    /// The GPUs that can reach it, one bit each.
    pub mapped_on: u32,
}

impl Allocation {
    pub fn host_range(&self) -> Range<usize> {
        let start = match &self.backing {
            Backing::File(extent) => extent.host,
            Backing::User(start) => *start,
        };
        start..start + self.size as usize
    }

    /// Whether it is a lock of the application's memory, given its device address. ROCr's own host allocations are
    /// also the process's pages, and are told apart by having the same address on the host and the device.
    pub fn is_lock(&self, address: u64) -> bool {
        matches!(self.backing, Backing::User(start) if start as u64 != address)
    }
}

#[derive(Default)]
pub struct Memory {
    /// By device address.
    allocations: BTreeMap<u64, Allocation>,
    pub registered: RegisteredPages,
}

impl Memory {
    pub fn insert(&mut self, address: u64, allocation: Allocation) {
        // The process has unmapped any pages that were at this address before.
        self.registered.remove(address..address + allocation.size);
        self.allocations.insert(address, allocation);
    }

    pub fn get_mut(&mut self, address: u64) -> Option<&mut Allocation> {
        self.allocations.get_mut(&address)
    }

    pub fn remove(&mut self, address: u64) -> Option<Allocation> {
        self.allocations.remove(&address)
    }

    pub fn video_bytes(&self, gpu: usize) -> u64 {
        let on_gpu = self.allocations.values().filter(|allocation| allocation.video == Some(gpu));
        on_gpu.map(|allocation| allocation.size).sum()
    }

    /// The host addresses of every allocation.
    pub fn host_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.allocations.values().map(Allocation::host_range)
    }

    /// The device address at which a host byte is locked or registered.
    pub fn locked_at(&self, host: usize) -> Option<u64> {
        let mut locks = self.allocations.iter().filter(|(address, allocation)| allocation.is_lock(**address));
        let locked = locks.find_map(|(&address, allocation)| {
            let range = allocation.host_range();
            range.contains(&host).then(|| address + (host - range.start) as u64)
        });
        locked.or_else(|| self.registered.find(host as u64).map(|_| host as u64))
    }

    pub fn bus(&self, gpu: usize) -> Bus<'_> {
        Bus { memory: self, gpu, tlb: Default::default() }
    }

    fn translation(&self, gpu: usize, address: u64) -> Option<TlbEntry> {
        let below = self.allocations.range(..=address).next_back();
        let (entry, gpus) = match below.filter(|(start, allocation)| address - **start < allocation.size) {
            Some((&start, allocation)) => {
                let Allocation { size, writable, fine_grained, mapped_on, .. } = *allocation;
                (
                    TlbEntry { start, size, host: allocation.host_range().start, writable, fine_grained },
                    mapped_on,
                )
            }
            None => {
                let (Range { start, end }, pages) = self.registered.find(address)?;
                let (size, fine_grained) = (end - start, pages.fine_grained);
                (
                    TlbEntry { start, size, host: start as usize, writable: true, fine_grained },
                    pages.mapped_on,
                )
            }
        };
        (gpus & 1 << gpu != 0).then_some(entry)
    }
}

/// `N` bytes that a kernel may access.
#[derive(Clone, Copy)]
pub struct Translated<const N: usize> {
    host: usize,
    is_cached: bool,
}

impl<const N: usize> Translated<N> {
    pub fn host(self) -> usize {
        self.host
    }

    /// Whether the second-level cache holds them.
    pub fn is_cached(self) -> bool {
        self.is_cached
    }
}

/// One translation that a bus remembers.
#[derive(Clone, Copy, Default)]
struct TlbEntry {
    start: u64,
    size: u64,
    host: usize,
    writable: bool,
    fine_grained: bool,
}

impl TlbEntry {
    fn translate(&self, address: u64, len: u64, write: bool) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.start);
        (offset < self.size && len <= self.size - offset && (self.writable || !write))
            .then(|| (self.host + offset as usize) as *mut u8)
    }
}

/// One GPU's view of memory, past its caches. Nothing is unmapped while it lives.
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

    /// Like [`Self::pointer`], for an access through the caches.
    #[inline]
    pub fn translate<const N: usize>(&mut self, address: u64, write: bool) -> Result<Translated<N>> {
        let host = self.pointer(address, N as u64, write)? as usize;
        Ok(Translated { host, is_cached: SETUP.caches && !self.tlb[0].fine_grained })
    }

    #[inline(never)]
    fn look_up(&mut self, address: u64, len: u64, write: bool) -> Option<*mut u8> {
        match self.tlb.iter().position(|entry| entry.translate(address, len, write).is_some()) {
            Some(found) => self.tlb.swap(0, found),
            None => {
                self.tlb.rotate_right(1);
                self.tlb[0] = self.memory.translation(self.gpu, address)?;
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

    /// Copies past the caches. Neighbouring pages can have different attributes, so it goes by translations.
    pub fn copy(&mut self, to: u64, from: u64, len: u64) -> Result<()> {
        let mut done = 0;
        while done < len {
            let ((to, room), (from, available)) =
                (self.rest(to + done, true)?, self.rest(from + done, false)?);
            let bytes = (len - done).min(room).min(available);
            // SAFETY: both ranges are mapped.
            unsafe { to.copy_from(from, bytes as usize) };
            done += bytes;
        }
        Ok(())
    }

    /// Where a byte is on the host, and how many bytes from there on have the same translation.
    fn rest(&mut self, address: u64, write: bool) -> Result<(*mut u8, u64)> {
        let pointer = self.pointer(address, 1, write)?;
        Ok((pointer, self.tlb[0].start + self.tlb[0].size - address))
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
