//! The kernel suite. Each module has the inputs and the results of one file in `bench/kernels`.

mod case;
mod groups;
mod hashes;
mod images;
mod irregular;
mod maths;
mod products;
mod stencils;

use std::time::Instant;

use self::case::Case;
use crate::cl::{Device, unique_number};
use crate::{Result, is_selected, measure, time};

/// Makes a kernel's case. A GPU gets a larger `scale` than a CPU: sides grow by it, and counts by its square.
type Maker = fn(scale: usize) -> Case;

/// A source file, and its kernels by name.
struct Family {
    source: &'static str,
    kernels: &'static [(&'static str, Maker)],
}

/// Declares a module's `FAMILY`. Each function has the name of its kernel.
macro_rules! family {
    ($file:literal: $($name:ident),*) => {
        pub const FAMILY: super::Family = super::Family {
            source: include_str!(concat!("../../kernels/", $file)),
            kernels: &[$((stringify!($name), $name)),*],
        };
    };
}
use family;

const FAMILIES: [Family; 7] = [
    stencils::FAMILY,
    products::FAMILY,
    groups::FAMILY,
    irregular::FAMILY,
    hashes::FAMILY,
    maths::FAMILY,
    images::FAMILY,
];

/// A kernel is timed in batches of about this many microseconds, so that the cost of a launch does not count.
const BATCH: f64 = 4000.0;

/// Times each kernel.
pub fn run(device: &Device) -> Result<()> {
    time_kernels(device, &FAMILIES, "")
}

/// Times one reduction through local memory, and the same through sub-groups.
pub fn reduce(device: &Device) -> Result<()> {
    let by_memory = Family { kernels: &groups::FAMILY.kernels[..1], ..groups::FAMILY };
    time_kernels(device, &[by_memory, groups::BY_SUB_GROUPS], "-cl-std=CL3.0")
}

fn time_kernels(device: &Device, families: &[Family], options: &str) -> Result<()> {
    let scale = if device.is_gpu()? { 4 } else { 1 };
    for Family { source, kernels } in families {
        let kernels: Vec<_> = kernels.iter().filter(|(name, _)| is_selected(name)).collect();
        if kernels.is_empty() {
            continue;
        }
        let program = device.program(source, options)?;
        // All are checked before any is timed, since a runtime may compile the later ones while the first run.
        let mut checked = Vec::new();
        for (name, make) in kernels {
            let (case, kernel) = (make(scale), program.kernel(name)?);
            let prepared = case.prepare(device, &kernel)?;
            prepared.run(1)?;
            prepared.check().map_err(|error| format!("{name}: {error}"))?;
            drop(prepared);
            checked.push((name, case, kernel));
        }
        for (name, case, kernel) in &checked {
            let prepared = case.prepare(device, kernel)?;
            prepared.run(1)?;
            let times = (BATCH / time(|| prepared.run(1))?).ceil() as usize;
            measure(name, 7, || Ok(time(|| prepared.run(times))? / times as f64))?;
        }
    }
    Ok(())
}

/// Times the building of each file, under names that no cache has seen, up to the first launch of
/// each kernel: some runtimes make the code only then. What the kernels take to run is left out.
pub fn build(device: &Device) -> Result<()> {
    for Family { source, kernels } in FAMILIES {
        let label = format!("build {} and {} more", kernels[0].0, kernels.len() - 1);
        if !is_selected(&label) {
            continue;
        }
        let suffix = unique_number();
        let renamed: String = kernels.iter().map(|(name, _)| format!(" -D{name}={name}_{suffix}")).collect();
        measure(&label, 1, || {
            let start = Instant::now();
            let program = device.program(source, &renamed)?;
            let mut took = start.elapsed().as_secs_f64() * 1e6;
            for (name, make) in kernels {
                let (case, kernel) = (make(1), program.kernel(&format!("{name}_{suffix}"))?);
                let prepared = case.prepare(device, &kernel)?;
                let first = time(|| prepared.run(1))?;
                prepared.check()?;
                // Only what the first launch takes beyond a second one counts as building.
                took += first - time(|| prepared.run(1))?.min(first);
            }
            Ok(took)
        })?;
    }
    Ok(())
}
