//! A chain of small kernels, enqueued one by one and replayed from a command buffer.

use crate::cl::Device;
use crate::{Result, measure, time};

const CHAIN: u32 = 200;
const RUNS: usize = 301;

pub fn run(device: &Device) -> Result<()> {
    let enqueue = || (0..CHAIN).try_for_each(|_| device.launch(None));
    measure(&format!("{CHAIN} launches, enqueued"), RUNS, || {
        time(|| enqueue().and_then(|()| device.finish()))
    })?;
    // A runtime with no command buffers gets the next best thing.
    let chain = device.record(CHAIN)?;
    let replay = || chain.as_ref().map_or_else(enqueue, |chain| device.replay(chain));
    measure(&format!("{CHAIN} launches, replayed"), RUNS, || {
        time(|| replay().and_then(|()| device.finish()))
    })?;
    device.check_launches()
}
