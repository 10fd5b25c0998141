//! One process's records on disk. The file is written through a shared mapping, so it holds all that
//! was appended, however the process ends. Only the release that wrote it reads it.
//!
//! It is made of chunks. Each holds entries, and then zeros. An entry's first byte is never 0, and
//! is stored last, so a reader never sees a partly written entry.

use std::fs::OpenOptions;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU8, Ordering};
use std::{io, iter, ptr, slice};

use rustix::process::{Resource, getrlimit};
use serde::{Deserialize, Serialize};

const CHUNK: usize = 1 << 20;
const PRESENT: u8 = 1;

/// The most bytes of a text that are kept.
pub const MAX_TEXT_BYTES: usize = 4096;

/// The number of a [`Entry::Text`], counting from 1 in the file's order. 0 is the empty text.
pub type TextId = u32;

#[derive(Serialize, Deserialize)]
pub enum Entry<'a> {
    Text(&'a str),
    Begin(Begin),
    End(End),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Begin {
    pub id: u64,
    pub cause: u64,
    pub topic: u32,
    pub thread: u32,
    pub time: u64,
    pub queue: u64,
    pub name: TextId,
    pub device: TextId,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct End {
    pub id: u64,
    pub started: u64,
    pub duration: u64,
    pub status: i32,
    pub unit: (u16, u16),
    pub bytes: u64,
    pub path: TextId,
    pub reason: TextId,
}

pub struct Writer {
    path: PathBuf,
    /// The mapped chunk, which is the file's last.
    chunk: &'static mut [u8],
    used: usize,
    chunks: usize,
}

impl Writer {
    pub fn new(path: PathBuf) -> Self {
        Self { path, chunk: &mut [], used: 0, chunks: 0 }
    }

    pub fn append(&mut self, entry: &Entry<'_>) -> io::Result<()> {
        if self.chunk.len() - self.used < 2 * MAX_TEXT_BYTES {
            self.grow()?;
        }
        let (mark, body) = self.chunk[self.used..].split_at_mut(1);
        self.used += 1 + postcard::to_slice(entry, body).map_err(|_| io::ErrorKind::InvalidInput)?.len();
        // SAFETY: the byte is borrowed exclusively.
        unsafe { AtomicU8::from_ptr(mark.as_mut_ptr()) }.store(PRESENT, Ordering::Release);
        Ok(())
    }

    /// Adds a chunk to the file and maps it. The descriptor is not kept, since some programs close all of theirs.
    fn grow(&mut self) -> io::Result<()> {
        let file = OpenOptions::new().read(true).write(true).create_new(self.chunks == 0).open(&self.path)?;
        // Growing past this limit would raise SIGXFSZ, which ends the program.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| ((self.chunks + 1) * CHUNK) as u64 > limit)
        {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let (access, offset) = (libc::PROT_READ | libc::PROT_WRITE, (self.chunks * CHUNK) as libc::off_t);
        // SAFETY: the new mapping has space on the disk, so it cannot fault. The old one is not used again.
        unsafe {
            if let error @ 1.. = libc::posix_fallocate(file.as_raw_fd(), offset, CHUNK as libc::off_t) {
                return Err(io::Error::from_raw_os_error(error));
            }
            let start =
                libc::mmap(ptr::null_mut(), CHUNK, access, libc::MAP_SHARED, file.as_raw_fd(), offset);
            if start == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            libc::madvise(start, CHUNK, libc::MADV_POPULATE_WRITE);
            let old = std::mem::replace(&mut self.chunk, slice::from_raw_parts_mut(start.cast(), CHUNK));
            if !old.is_empty() {
                libc::munmap(old.as_mut_ptr().cast(), CHUNK);
            }
        }
        self.used = 0;
        self.chunks += 1;
        Ok(())
    }
}

/// The whole entries of a file.
pub fn entries(file: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    file.chunks(CHUNK).flat_map(|mut rest| {
        iter::from_fn(move || {
            let entry;
            (entry, rest) = postcard::take_from_bytes(rest.strip_prefix(&[PRESENT])?).ok()?;
            Some(entry)
        })
    })
}
