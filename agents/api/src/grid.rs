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
    /// The device's [`max_groups`](crate::DeviceProperties::max_groups).
    pub max_groups: [u32; 3],
}

/// One dispatch of a [`Grid`].
#[derive(Clone, Copy, Debug)]
pub struct GridPart {
    /// The groups in each dimension.
    pub groups: [u32; 3],
    /// The size of each.
    pub group_size: [u32; 3],
    /// The end of its argument block, with no printf buffer and no guard.
    pub implicit: Implicit,
}

impl Grid {
    /// The one dispatch that covers the range, if one does. That is so for nearly every launch.
    #[inline]
    pub fn whole(&self) -> Option<GridPart> {
        let mut groups = [0; 3];
        for (axis, groups) in groups.iter_mut().enumerate() {
            let Axis { full, rest: 0, most, .. } = self.axis(axis) else { return None };
            *groups = (full <= most).then_some(full as u32)?;
        }
        let implicit = Implicit {
            first_item: self.offset,
            global_size: self.size,
            num_groups: groups.map(u64::from),
            enqueued_local_size: self.group,
            work_dim: self.dimensions,
            ..Implicit::default()
        };
        Some(GridPart { groups, group_size: self.group, implicit })
    }

    /// The dispatches, which together cover the range once.
    #[inline]
    pub fn parts(self) -> impl ExactSizeIterator<Item = GridPart> {
        let axes: [_; 3] = array::from_fn(|axis| self.axis(axis));
        let counts = axes.map(Axis::runs);
        let total = counts.iter().fold(1usize, |total, &count| total.saturating_mul(count as usize));
        (0..total).map(move |index| {
            let (row, x) = divide(index as u64, counts[0]);
            let (z, y) = divide(row, counts[1]);
            let runs = [axes[0].run(x), axes[1].run(y), axes[2].run(z)];
            let implicit = Implicit {
                first_item: array::from_fn(|axis| {
                    self.offset[axis] + runs[axis].0 * u64::from(self.group[axis])
                }),
                global_size: self.size,
                num_groups: axes.map(|axis| axis.full + u64::from(axis.rest > 0)),
                first_group: runs.map(|run| run.0),
                enqueued_local_size: self.group,
                work_dim: self.dimensions,
                ..Implicit::default()
            };
            GridPart { groups: runs.map(|run| run.1), group_size: runs.map(|run| run.2), implicit }
        })
    }

    #[inline]
    fn axis(&self, axis: usize) -> Axis {
        let (full, rest) = divide(self.size[axis], self.group[axis].into());
        Axis { full, group: self.group[axis], rest: rest as u32, most: self.max_groups[axis].into() }
    }
}

/// A grid along one axis.
#[derive(Clone, Copy)]
struct Axis {
    /// The full groups, and their size.
    full: u64,
    group: u32,
    /// The work-items left over.
    rest: u32,
    /// The most groups in a dispatch.
    most: u64,
}

impl Axis {
    /// The runs of equal groups.
    fn runs(self) -> u64 {
        let (whole, part) = divide(self.full, self.most);
        whole + u64::from(part > 0) + u64::from(self.rest > 0)
    }

    /// A run's first group, number of groups and group size.
    fn run(self, index: u64) -> (u64, u32, u32) {
        let first = index * self.most;
        if first < self.full {
            (first, (self.full - first).min(self.most) as u32, self.group)
        } else {
            (self.full, 1, self.rest)
        }
    }
}

/// The quotient and the remainder. Every launch needs a dozen, and nearly all are trivial.
#[inline]
fn divide(number: u64, by: u64) -> (u64, u64) {
    match by {
        _ if number < by => (0, number),
        _ if by.is_power_of_two() => (number >> by.trailing_zeros(), number & (by - 1)),
        _ => (number / by, number % by),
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

    #[test]
    fn a_range_is_whole_exactly_if_it_has_one_part_of_full_groups() {
        for (size, group) in [(1, 1), (12, 4), (13, 4), (16, 4), (3, 4), (9, 3)] {
            let (offset, max_groups) = ([5, 6, 0], [3; 3]);
            let grid = Grid { dimensions: 2, offset, size: [2, size, 1], group: [1, group, 1], max_groups };
            let parts: Vec<_> = grid.parts().collect();
            let expected = (parts.len() == 1 && size >= group.into()).then(|| parts[0]);
            assert_eq!(format!("{:?}", grid.whole()), format!("{expected:?}"));
        }
    }
}
