//! A kernel of one work-item that counts its launches.

use std::cell::Cell;

use crate::Result;
use crate::cl::{Device, Gate, Kernel, Memory, unique_number};

pub struct Counter<'a> {
    device: &'a Device,
    pub kernel: Kernel,
    words: Memory,
    launches: Cell<u32>,
}

impl<'a> Counter<'a> {
    /// Builds the kernel from a source that no cache has seen.
    pub fn new(device: &'a Device) -> Result<Self> {
        let source = format!(
            "kernel void count(global uint *words) {{ words[0] += 1; words[1] = {}u; }}",
            unique_number()
        );
        let (kernel, words) = (device.program(&source, "")?.kernel("count")?, device.buffer_of(&[0; 8])?);
        kernel.set(0, &words)?;
        Ok(Self { device, kernel, words, launches: Cell::new(0) })
    }

    pub fn launch(&self, gate: Option<&Gate>) -> Result<()> {
        self.expect(1);
        self.device.enqueue(&self.kernel, &[1], &[1], gate)
    }

    pub fn launch_many(&self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.launch(None))
    }

    /// Notes launches that were made in another way.
    pub fn expect(&self, launches: u32) {
        self.launches.set(self.launches.get() + launches);
    }

    /// Checks that every launch ran once.
    pub fn check(&self) -> Result<()> {
        let mut counted = [0; 4];
        self.device.read(&self.words, &mut counted)?;
        if counted == self.launches.get().to_ne_bytes() { Ok(()) } else { Err("launches were lost".into()) }
    }
}
