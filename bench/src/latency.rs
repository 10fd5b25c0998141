//! How soon a kernel that does next to nothing is done.

use crate::cl::Device;
use crate::{Result, measure, time};

const BATCH: usize = 1000;

pub fn run(device: &Device) -> Result<()> {
    let launch_and_finish = || device.launch(None).and_then(|()| device.finish());
    launch_and_finish()?;
    measure("build and launch", 7, || time(|| device.build().and_then(|()| launch_and_finish())))?;
    measure("launch and finish", 2001, || time(launch_and_finish))?;
    measure("launch in a batch", 21, || {
        let batch = || (0..BATCH).try_for_each(|_| device.launch(None)).and_then(|()| device.finish());
        Ok(time(batch)? / BATCH as f64)
    })?;
    measure("user event set, to finish", 501, || {
        let gate = device.gate()?;
        device.launch(Some(&gate))?;
        device.flush()?;
        time(|| gate.open().and_then(|()| device.finish()))
    })?;
    device.check_launches()
}
