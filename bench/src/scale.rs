//! Whether the cost of a command depends on how many came before it.

use std::fs;

use crate::cl::Device;
use crate::counter::Counter;
use crate::{Result, measure, report, time};

const MILLION: usize = 1_000_000;

pub fn run(device: &Device) -> Result<()> {
    let counter = Counter::new(device)?;
    let mut took = 0.0;
    for (millions, total) in [(1, 1), (9, 10)] {
        took += time(|| counter.launch_many(millions * MILLION))?;
        report(&format!("peak memory after {total} million launches, MiB"), peak_memory()?)?;
    }
    took += time(|| device.finish())?;
    report("each of those launches", took / (10 * MILLION) as f64)?;
    for count in [10_000, 100_000] {
        measure(&format!("each of {count} behind a gate"), 7, || {
            let gate = device.gate()?;
            let whole = time(|| {
                counter.launch(Some(&gate))?;
                counter.launch_many(count - 1)?;
                gate.open()?;
                device.finish()
            });
            Ok(whole? / count as f64)
        })?;
    }
    counter.check()
}

/// The most that the process has had resident so far, or failing that what it has now.
fn peak_memory() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)?.trim().strip_suffix(" kB"));
    Ok(field("VmHWM:").or(field("VmRSS:")).ok_or("the kernel does not report memory")?.parse::<f64>()?
        / 1024.0)
}
