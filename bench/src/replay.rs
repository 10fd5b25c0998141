//! A chain of small kernels, enqueued one by one and replayed from a command buffer.

use crate::cl::Device;
use crate::counter::Counter;
use crate::{Result, measure, time};

const CHAIN: u32 = 200;
const RUNS: usize = 301;

pub fn run(device: &Device) -> Result<()> {
    let counter = Counter::new(device)?;
    let enqueue = || counter.launch_many(CHAIN as usize);
    measure(&format!("{CHAIN} launches, enqueued"), RUNS, || {
        time(|| enqueue().and_then(|()| device.finish()))
    })?;
    // On a runtime with no command buffers, this line enqueues the kernels one by one too.
    let recorded = device.record(&counter.kernel, CHAIN)?;
    let replay = || match &recorded {
        Some(command_buffer) => {
            counter.expect(CHAIN);
            command_buffer.replay()
        }
        None => enqueue(),
    };
    measure(&format!("{CHAIN} launches, replayed"), RUNS, || {
        time(|| replay().and_then(|()| device.finish()))
    })?;
    counter.check()
}
