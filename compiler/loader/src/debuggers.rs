//! Tells gdb and perf of the code that has been mapped.
//!
//! gdb keeps a breakpoint in `__jit_debug_register_code`, and reads a list of ELF objects from `__jit_debug_descriptor`.
//! perf reads the names of functions from a file.

use std::fs::File;
use std::io::{self, Write};
use std::mem::{self, offset_of};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::{hint, process, ptr, thread};

use object::read::elf::FileHeader;
use object::{LittleEndian as LE, Object, ObjectSymbol, SymbolKind, elf};

use crate::Elf;
use crate::layout::Layout;

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size: u64,
}

#[unsafe(export_name = "__jit_debug_descriptor")]
static mut DESCRIPTOR: Descriptor =
    Descriptor { version: 1, action: 0, relevant: ptr::null_mut(), first: ptr::null_mut() };

/// The process that holds the lock of the descriptor and all entries, or 0. A forked child takes it from its parent.
static HOLDER: AtomicU32 = AtomicU32::new(0);

static WRITES_PERF_MAP: AtomicBool = AtomicBool::new(false);

#[unsafe(export_name = "__jit_debug_register_code")]
#[inline(never)]
extern "C" fn notify_debugger() {
    // The debugger reads the descriptor here, so the stores to it must have been made.
    hint::black_box(&raw const DESCRIPTOR);
}

fn with_lock<T>(body: impl FnOnce() -> T) -> T {
    let this = process::id();
    while HOLDER.swap(this, Ordering::Acquire) == this {
        thread::yield_now();
    }
    let result = body();
    HOLDER.store(0, Ordering::Release);
    result
}

/// Has the functions of all later code listed in `/tmp/perf-PID.map`.
pub fn write_perf_map() {
    WRITES_PERF_MAP.store(true, Ordering::Relaxed);
}

/// An entry in gdb's list.
#[derive(Debug)]
pub(crate) struct Registration {
    entry: *mut Entry,
    process: u32,
    object: Vec<u8>,
}

// SAFETY: the entry is only used under the lock.
unsafe impl Send for Registration {}
// SAFETY: no method of `&Registration` reaches the entry.
unsafe impl Sync for Registration {}

impl Registration {
    /// Announces an object whose sections have been put at their offsets from `base`.
    pub fn new(file: &Elf, layout: &Layout, base: usize) -> Self {
        if WRITES_PERF_MAP.load(Ordering::Relaxed) {
            // A profile with bare addresses is no reason to fail a launch.
            _ = list_for_perf(file, layout, base);
        }
        let mut object = file.data().to_vec();
        let (table, stride) = (file.elf_header().e_shoff(LE) as usize, size_of::<elf::SectionHeader64<LE>>());
        for (index, place) in &layout.sections {
            let field = table + index.0 * stride + offset_of!(elf::SectionHeader64<LE>, sh_addr);
            object[field..][..8].copy_from_slice(&(base + place.start).to_le_bytes());
        }
        // SAFETY: the lock is held, and each entry of the list is live.
        with_lock(|| unsafe {
            let (next, previous) = (DESCRIPTOR.first, ptr::null_mut());
            let entry = Box::into_raw(Box::new(Entry {
                next,
                previous,
                object: object.as_ptr(),
                size: object.len() as u64,
            }));
            if let Some(next) = next.as_mut() {
                next.previous = entry;
            }
            (DESCRIPTOR.first, DESCRIPTOR.relevant, DESCRIPTOR.action) = (entry, entry, REGISTER);
            notify_debugger();
            Self { entry, process: process::id(), object }
        })
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if self.process != process::id() {
            // The fork may have come in the middle of a change to this entry's links, so it stays in the list.
            return mem::forget(mem::take(&mut self.object));
        }
        // SAFETY: the lock is held. The entry is from `Box::into_raw`, and is in the list. Its neighbours are live,
        // because an entry is unlinked before it is freed.
        with_lock(|| unsafe {
            let Entry { next, previous, .. } = *self.entry;
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => DESCRIPTOR.first = next,
            }
            (DESCRIPTOR.relevant, DESCRIPTOR.action) = (self.entry, UNREGISTER);
            notify_debugger();
            drop(Box::from_raw(self.entry));
        })
    }
}

fn list_for_perf(file: &Elf, layout: &Layout, base: usize) -> io::Result<()> {
    let line = |symbol: object::read::elf::ElfSymbol64<'_, '_, LE>| {
        let address = base + layout.offset(file, symbol.index()).ok()?;
        Some(format!(
            "{address:x} {:x} {}\n",
            symbol.size(),
            symbol.name().ok()?.replace(char::is_control, " ")
        ))
    };
    let lines: String =
        file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text).filter_map(line).collect();
    // perf looks only there. Other users can write in that folder too, so no link is followed.
    let path = format!("/tmp/perf-{}.map", process::id());
    File::options()
        .append(true)
        .create(true)
        .custom_flags(libc::O_NOFOLLOW)
        .open(path)?
        .write_all(lines.as_bytes())
}
