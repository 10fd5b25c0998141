//! Cutting a range of work-items into the dispatches that a device takes.

use std::array;

use ochre_abi::Implicit;

/// A range of work-items. Unused dimensions have offset 0, and size and group 1.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// 1, 2 or 3.
    pub dimensions: u32,
    /// The first global ID.
    pub offset: [u64; 3],
    /// The work-items in each dimension; none is 0.
    pub size: [u64; 3],
    /// The size of a full group.
    pub group: [u32; 3],
    /// The device's [`max_groups`](crate::Facts::max_groups).
    pub max_groups: [u32; 3],
}

/// One dispatch of a [`Grid`].
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// The groups in each dimension.
    pub groups: [u32; 3],
    /// The size of each.
    pub group_size: [u32; 3],
    /// The end of its argument block, with no printf buffer and no guard.
    pub implicit: Implicit,
}

impl Grid {
    /// The dispatches, which together cover the range once.
    pub fn parts(self) -> impl ExactSizeIterator<Item = Part> {
        let counts: [u64; 3] = array::from_fn(|axis| self.runs(axis));
        let total = counts.iter().fold(1usize, |total, &count| total.saturating_mul(count as usize));
        (0..total).map(move |index| {
            let index = index as u64;
            let at = [index % counts[0], index / counts[0] % counts[1], index / counts[0] / counts[1]];
            let runs: [_; 3] = array::from_fn(|axis| self.run(axis, at[axis]));
            let implicit = Implicit {
                global_offset: self.offset,
                global_size: self.size,
                num_groups: array::from_fn(|axis| self.size[axis].div_ceil(self.group[axis].into())),
                first_group: runs.map(|run| run.0),
                enqueued_local_size: self.group,
                work_dim: self.dimensions,
                ..Implicit::default()
            };
            Part { groups: runs.map(|run| run.1), group_size: runs.map(|run| run.2), implicit }
        })
    }

    /// The full groups along an axis, and the work-items left over.
    fn split(&self, axis: usize) -> (u64, u32) {
        let group = u64::from(self.group[axis]);
        (self.size[axis] / group, (self.size[axis] % group) as u32)
    }

    /// The runs of equal groups along an axis.
    fn runs(&self, axis: usize) -> u64 {
        let (full, rest) = self.split(axis);
        full.div_ceil(self.max_groups[axis].into()) + u64::from(rest > 0)
    }

    /// A run's first group, number of groups and group size.
    fn run(&self, axis: usize, index: u64) -> (u64, u32, u32) {
        let ((full, rest), most) = (self.split(axis), u64::from(self.max_groups[axis]));
        let first = index * most;
        if first < full {
            (first, (full - first).min(most) as u32, self.group[axis])
        } else {
            (full, 1, rest)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_respect_the_limit_and_end_with_the_smaller_group() {
        let grid =
            Grid { dimensions: 2, offset: [0; 3], size: [22, 4, 1], group: [4, 2, 1], max_groups: [3; 3] };
        let parts: Vec<_> =
            grid.parts().map(|part| (part.implicit.first_group, part.groups, part.group_size)).collect();
        let expected = [
            ([0, 0, 0], [3, 2, 1], [4, 2, 1]),
            ([3, 0, 0], [2, 2, 1], [4, 2, 1]),
            ([5, 0, 0], [1, 2, 1], [2, 2, 1]),
        ];
        assert_eq!(parts, expected);
        assert!(grid.parts().all(|part| part.implicit.num_groups == [6, 2, 1]));
    }
}
