//! A device, and the code loaded on it.

use std::sync::Arc;

use ochre_abi::{DeviceCode, KernelInfo};
use ochre_agent::{Agent, Facts, Kernel};
use ochre_blit::{Mover, Tuning};
use ochre_events::Scheduler;

use crate::Result;
use crate::printing::PrintBuffers;

/// An agent, with the core's state for it.
pub struct Device {
    pub(crate) mover: Arc<Mover>,
    pub(crate) print_buffers: PrintBuffers,
}

/// A program that is loaded on one device.
pub struct Module {
    pub(crate) loaded: Vec<Arc<dyn Kernel>>,
    kernels: Vec<KernelInfo>,
    pub(crate) strings: Vec<Vec<u8>>,
    pub(crate) variable_size: u64,
}

impl Device {
    /// Wraps an agent. It touches no driver and starts no thread.
    pub fn new(agent: Arc<dyn Agent>, scheduler: &Arc<Scheduler>, tuning: &Tuning) -> Arc<Self> {
        let mover = Mover::new(&ochre_events::Device::new(agent, scheduler), tuning);
        Arc::new(Self { mover, print_buffers: PrintBuffers::default() })
    }

    /// What the device is.
    pub fn facts(&self) -> &Facts {
        self.agent().facts()
    }

    /// Whether it works in the host's own memory.
    pub fn shares_host_memory(&self) -> bool {
        self.agent().capabilities().host_memory
    }

    /// Loads code that was compiled for [`Facts::target`].
    pub fn load(&self, code: DeviceCode) -> Result<Arc<Module>> {
        Ok(Arc::new(Module {
            loaded: self.agent().load(&code)?,
            kernels: code.kernels,
            strings: code.strings,
            variable_size: code.variable_size,
        }))
    }

    /// Lets running work end, because the process is exiting, and then leaves the driver alone. The
    /// CPU has no driver, and goes on working for later exit handlers.
    pub fn shut_down(&self) {
        let device = self.mover.device();
        if self.shares_host_memory() { device.drain() } else { device.shut_down() }
    }

    pub(crate) fn agent(&self) -> &Arc<dyn Agent> {
        self.mover.device().agent()
    }
}

impl Module {
    /// The kernels, in source order.
    pub fn kernels(&self) -> &[KernelInfo] {
        &self.kernels
    }
}
