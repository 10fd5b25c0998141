//! Launches that come faster than the driver takes them are kept back, and sent as one graph.
//!
//! A launch costs the driver over 3 µs, and a node of a ready graph that is given new arguments under 1.

use std::sync::Arc;

use ochre_agent::{Dispatch, Kernel, os};

use crate::chain::{self, Chains};
use crate::module::CudaKernel;

/// Launches with less than this many nanoseconds between them are a burst.
const GAP: u64 = 3000;
/// The first launches of a burst go at once, so that the device has work.
const LEAD: u32 = 4;

#[derive(Default)]
pub(crate) struct Backlog {
    kept: Vec<Kept>,
    /// The argument blocks of `kept`, end to end.
    arguments: Vec<u8>,
    /// When the last launch returned, and how many have come in a burst.
    last: u64,
    burst: u32,
    pub chains: Option<Chains>,
}

struct Kept {
    kernel: Arc<dyn Kernel>,
    groups: [u32; 3],
    group_size: [u32; 3],
    dynamic_local: u32,
    arguments: std::ops::Range<usize>,
}

impl Backlog {
    /// Keeps a launch back if it is part of a burst, and the driver has nothing to refuse in it.
    pub fn keep(&mut self, dispatch: Dispatch<'_>) -> bool {
        let Dispatch { kernel, groups, group_size, dynamic_local, arguments } = dispatch;
        self.burst = if os::now() - self.last < GAP { self.burst.saturating_add(1) } else { 0 };
        let keeps =
            self.burst >= LEAD && CudaKernel::of(kernel).is_ok_and(|kernel| kernel.is_plain(group_size));
        if keeps {
            let start = self.arguments.len();
            self.arguments.extend_from_slice(arguments);
            let arguments = start..self.arguments.len();
            self.kept.push(Kept { kernel: kernel.clone(), groups, group_size, dynamic_local, arguments });
        }
        keeps
    }

    /// Notes that the caller is done with a launch, or with something else that ends a burst.
    pub fn rest(&mut self, launched: bool) {
        self.last = if launched { os::now() } else { 0 };
    }

    pub fn len(&self) -> usize {
        self.kept.len()
    }

    pub fn is_full(&self) -> bool {
        self.len() >= chain::LENGTHS[0]
    }

    /// One of the launches, counted from the oldest.
    pub fn get(&self, index: usize) -> Dispatch<'_> {
        let &Kept { ref kernel, groups, group_size, dynamic_local, ref arguments } = &self.kept[index];
        Dispatch { kernel, groups, group_size, dynamic_local, arguments: &self.arguments[arguments.clone()] }
    }

    pub fn clear(&mut self) {
        self.kept.clear();
        self.arguments.clear();
    }
}
