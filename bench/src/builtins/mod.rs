//! The throughput of built-in functions, one to a kernel.
//!
//! Each kernel repeats its function in a loop, on arguments that change, and stores the sum of the results. The
//! values are left to the tests and the CTS.

mod arithmetic;
mod images;
mod memory;

use crate::cl::{Device, Kernel, Memory};
use crate::{Result, is_selected, report, time};

/// The work-items in a group.
const GROUP: usize = 64;

/// The bytes of each buffer, for each work-item.
const ITEM_BYTES: usize = 128;

const RUNS: usize = 7;

pub fn run(device: &Device) -> Result<()> {
    let items = if device.is_gpu()? { 1 << 21 } else { 1 << 13 };
    let zeros = vec![0; items * ITEM_BYTES];
    let sweep = Sweep { device, items, output: device.buffer_of(&zeros)?, input: device.buffer_of(&zeros)? };
    arithmetic::run(&sweep)?;
    memory::run(&sweep)?;
    images::run(&sweep)
}

struct Sweep<'a> {
    device: &'a Device,
    items: usize,
    output: Memory,
    /// It holds zeros, which the compiler cannot know.
    input: Memory,
}

/// One line of the suite. Its kernel is named `k`, and takes the output buffer and one more memory object.
#[derive(Default)]
struct Line<'a> {
    name: String,
    source: String,
    options: &'a str,
    /// Whether it needs a feature that a peer may lack. If it does not build, it is then left out.
    is_optional: bool,
}

impl Sweep<'_> {
    fn measure(&self, line: &Line) -> Result<()> {
        self.measure_with(line, || Ok(None))
    }

    /// `make_image` may give an image, which the kernel then gets in place of the input buffer.
    fn measure_with(&self, line: &Line, make_image: impl FnOnce() -> Result<Option<Memory>>) -> Result<()> {
        if !is_selected(&line.name) {
            return Ok(());
        }
        let kernel = match self.device.program(&line.source, line.options) {
            Err(_) if line.is_optional => return Ok(()),
            built => built.map_err(|log| format!("{}: {log}", line.name))?.kernel("k")?,
        };
        let image = make_image()?;
        kernel.set(0, &self.output)?;
        kernel.set(1, image.as_ref().unwrap_or(&self.input))?;
        // The kernels are short and always do the same, so the least time is the one with the least noise.
        let times = (0..RUNS).map(|_| self.time_launch(&kernel)).collect::<Result<Vec<_>>>()?;
        report(&line.name, times.into_iter().fold(f64::INFINITY, f64::min))
    }

    fn time_launch(&self, kernel: &Kernel) -> Result<f64> {
        time(|| {
            self.device.enqueue(kernel, &[self.items], &[GROUP], None).and_then(|()| self.device.finish())
        })
    }
}
