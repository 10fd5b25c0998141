//! Kernels that kernels enqueue.

use crate::cl::Device;
use crate::{Result, measure, time};

const CHILDREN: u32 = 1000;

const SOURCE: &str = "
    #define ENQUEUE(block) enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), block)
    void extend(global uint *count, int left) { if (left) ENQUEUE(^{ ++*count; extend(count, left - 1); }); }
    kernel void chain(global uint *count) { extend(count, CHILDREN); }
    kernel void fan(global uint *count) { ENQUEUE(^{ atomic_inc(count); }); }";

pub fn run(device: &Device) -> Result<()> {
    const RUNS: u32 = 21;
    device.make_default_queue()?;
    let program = device.program(SOURCE, &format!("-cl-std=CL2.0 -DCHILDREN={CHILDREN}"))?;
    for (name, items, line) in [("chain", 1, "a chain of"), ("fan", CHILDREN as usize, "one parent of")] {
        let (kernel, count, mut counted) = (program.kernel(name)?, device.buffer_of(&[0; 4])?, [0; 4]);
        kernel.set(0, &count)?;
        let launch = || device.enqueue(&kernel, &[items], &[], None).and_then(|()| device.finish());
        measure(&format!("{line} {CHILDREN} children"), RUNS as usize, || time(launch))?;
        device.read(&count, &mut counted)?;
        if u32::from_ne_bytes(counted) != RUNS * CHILDREN {
            return Err(format!("not all the children of {name} have run").into());
        }
    }
    Ok(())
}
