//! AMD GPUs, through ROCr.
//!
//! The agent interface has HSA's shape, so this crate is a thin translation: a signal is an
//! `hsa_signal_t`, a ring is an AQL queue, and a pin is locked memory. It is tested with the real
//! ROCr on a simulated device, in `conformance/amd-sim`, and has not run on AMD hardware.

mod arguments;
mod budget;
mod clock;
mod code;
mod driver;
mod engine;
mod gpu;
mod kfd;
mod library;
mod memory;
mod packet;
mod recording;
mod ring;
mod shadowed;
mod sharing;
mod signal;
mod topology;

use std::any::Any;
use std::sync::Arc;

use ochre_agent::{Agent, Error, ErrorKind, Result};

use crate::driver::Driver;
use crate::gpu::Gpu;

/// The AMD GPUs that can be used. The log says why any other cannot.
pub fn discover() -> Vec<Arc<dyn Agent>> {
    let gpus = Driver::get().and_then(|driver| Ok((driver, topology::gpus(driver)?)));
    match gpus {
        Ok((driver, nodes)) => nodes.into_iter().map(|node| Arc::new(Gpu::new(driver, node)) as _).collect(),
        Err(error) => {
            tracing::info!("no AMD GPU: {error}");
            Vec::new()
        }
    }
}

/// Recovers one of this crate's objects from the trait object that the core holds.
fn downcast<T: Any>(object: &dyn Any) -> Result<&T> {
    object.downcast_ref().ok_or_else(|| Error::new(ErrorKind::Refused, "the object is not an AMD GPU's"))
}
