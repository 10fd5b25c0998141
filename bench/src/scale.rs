//! Whether the cost of a command depends on how many came before it.

use std::fs;

use crate::cl::Device;
use crate::{Result, measure, report, time};

const MILLION: usize = 1_000_000;

pub fn run(device: &Device) -> Result<()> {
    let launches = |count| (0..count).try_for_each(|_| device.launch(None));
    let mut took = 0.0;
    for (millions, total) in [(1, 1), (9, 10)] {
        took += time(|| launches(millions * MILLION))?;
        report(&format!("peak memory after {total} million launches, MiB"), peak_memory()?);
    }
    took += time(|| device.finish())?;
    report("each of those launches, us", took / (10 * MILLION) as f64);
    for count in [10_000, 100_000] {
        measure(&format!("each of {count} behind a gate"), 7, || {
            let gate = device.gate()?;
            let whole = time(|| {
                device.launch(Some(&gate))?;
                launches(count - 1)?;
                gate.open()?;
                device.finish()
            });
            Ok(whole? / count as f64)
        })?;
    }
    device.check_launches()
}

/// The most that the process has had resident so far, or failing that what it has now.
fn peak_memory() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)?.trim().strip_suffix(" kB"));
    Ok(field("VmHWM:").or(field("VmRSS:")).ok_or("the kernel does not report memory")?.parse::<f64>()?
        / 1024.0)
}
