//! The kernel suite. Each module has the inputs and the results of one file in `bench/kernels`.

mod case;
mod groups;
mod hashes;
mod images;
mod irregular;
mod maths;
mod products;
mod stencils;

use self::case::Case;
use crate::cl::{Device, novelty};
use crate::{Result, measure, time, wanted};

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

/// About the microseconds of one timed batch, which hides what a launch costs.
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
        let kernels: Vec<_> = kernels.iter().filter(|(name, _)| wanted(name)).collect();
        if kernels.is_empty() {
            continue;
        }
        let program = device.program(source, options)?;
        for (name, make) in kernels {
            let (case, kernel) = (make(scale), program.kernel(name)?);
            let prepared = case.prepare(device, &kernel)?;
            prepared.run(1)?;
            prepared.check().map_err(|error| format!("{name}: {error}"))?;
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
        if !wanted(&label) {
            continue;
        }
        let suffix = novelty();
        let renamed: String = kernels.iter().map(|(name, _)| format!(" -D{name}={name}_{suffix}")).collect();
        measure(&label, 1, || {
            let mut program = None;
            let mut took = time(|| device.program(source, &renamed).map(|built| program = Some(built)))?;
            for (program, (name, make)) in program.iter().cycle().zip(kernels) {
                let (case, kernel) = (make(1), program.kernel(&format!("{name}_{suffix}"))?);
                let prepared = case.prepare(device, &kernel)?;
                let first = time(|| prepared.run(1))?;
                prepared.check()?;
                took += first - time(|| prepared.run(1))?.min(first);
            }
            Ok(took)
        })?;
    }
    Ok(())
}
