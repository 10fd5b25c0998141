//! The parts of a recorded launch that an update can change.

use crate::program::{Kernel, RangeRequest};

/// A recorded launch's arguments and range, as the application has given them. An update changes a clone,
/// and makes a new [`Operation`](crate::Operation) from it, which checks them.
#[derive(Clone)]
pub struct MutableLaunch {
    kernel: Kernel,
    dimensions: u32,
    // Each list is empty if the application never gave it.
    offset: Vec<usize>,
    size: Vec<usize>,
    group: Vec<usize>,
}

impl MutableLaunch {
    /// Copies a range, and a kernel with its present arguments.
    pub fn new(kernel: &Kernel, range: RangeRequest<'_>) -> Self {
        Self {
            kernel: kernel.clone(),
            dimensions: range.dimensions,
            offset: range.offset.into(),
            size: range.size.into(),
            group: range.group.into(),
        }
    }

    /// The launch's own copy of the kernel. Setting an argument of it changes no other launch.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// The range.
    pub fn range(&self) -> RangeRequest<'_> {
        RangeRequest {
            dimensions: self.dimensions,
            offset: &self.offset,
            size: &self.size,
            group: &self.group,
        }
    }

    /// Replaces each list that `range` has. The number of dimensions cannot change.
    pub fn set_range(&mut self, range: RangeRequest<'_>) {
        let lists =
            [(&mut self.offset, range.offset), (&mut self.size, range.size), (&mut self.group, range.group)];
        for (list, given) in lists {
            if !given.is_empty() {
                *list = given.into();
            }
        }
    }

    /// Whether all work-groups have the same size.
    pub fn is_uniform(&self) -> bool {
        self.size.iter().zip(&self.group).all(|(size, &group)| size.is_multiple_of(group))
    }
}
