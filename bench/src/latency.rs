//! How soon a kernel that does next to nothing is done.

use crate::cl::Device;
use crate::counter::Counter;
use crate::{Result, measure, time};

const BATCH: usize = 1000;

pub fn run(device: &Device) -> Result<()> {
    let counter = Counter::new(device)?;
    let launch = |counter: &Counter, count| counter.launch_many(count).and_then(|()| device.finish());
    launch(&counter, 1)?;
    measure("build and launch", 7, || time(|| launch(&Counter::new(device)?, 1)))?;
    measure("launch and finish", 2001, || time(|| launch(&counter, 1)))?;
    measure("launch in a batch", 21, || Ok(time(|| launch(&counter, BATCH))? / BATCH as f64))?;
    measure("user event set, to finish", 501, || {
        let gate = device.gate()?;
        counter.launch(Some(&gate))?;
        device.flush()?;
        time(|| gate.open().and_then(|()| device.finish()))
    })?;
    counter.check()
}
