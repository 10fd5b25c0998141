//! The launches of a burst that a stream has accepted, and not yet sent to the driver.

use std::ops::Range;
use std::sync::Arc;

use ochre_agent::{Dispatch, Kernel};

/// Copies of dispatches, oldest first.
#[derive(Default)]
pub(crate) struct Backlog {
    launches: Vec<Launch>,
    /// The launches' argument blocks, end to end.
    arguments: Vec<u8>,
}

struct Launch {
    kernel: Arc<dyn Kernel>,
    groups: [u32; 3],
    group_size: [u32; 3],
    dynamic_local: u32,
    arguments: Range<usize>,
}

impl Backlog {
    pub fn push(&mut self, Dispatch { kernel, groups, group_size, dynamic_local, arguments }: Dispatch<'_>) {
        let start = self.arguments.len();
        self.arguments.extend_from_slice(arguments);
        let arguments = start..self.arguments.len();
        self.launches.push(Launch { kernel: kernel.clone(), groups, group_size, dynamic_local, arguments });
    }

    pub fn len(&self) -> usize {
        self.launches.len()
    }

    /// The launches, without the `skipped` oldest.
    pub fn after(&self, skipped: usize) -> impl Iterator<Item = Dispatch<'_>> {
        self.launches[skipped..].iter().map(|launch| Dispatch {
            kernel: &launch.kernel,
            groups: launch.groups,
            group_size: launch.group_size,
            dynamic_local: launch.dynamic_local,
            arguments: &self.arguments[launch.arguments.clone()],
        })
    }

    pub fn clear(&mut self) {
        self.launches.clear();
        self.arguments.clear();
    }
}
