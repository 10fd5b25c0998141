//! The range of a launch: its limits, and the size of a work-group if the application leaves that open.

use std::array;

use ochre_abi::KernelInfo;
use ochre_agent::{DeviceKind, DeviceProperties, Grid};

use crate::error::{Result, require};

/// The most work-items in a group that the runtime chooses. No kernel has too many registers for that.
const MAX_CHOSEN_GROUP: u64 = 256;
/// The most work-items in a row of a chosen group that is a tile of several rows.
const MAX_TILE_WIDTH: u64 = 64;

/// A range as the application asks for it. Each list has a number for each dimension, or is empty if the
/// application left it out.
#[derive(Clone, Copy, Debug)]
pub struct RangeRequest<'a> {
    /// The number of dimensions.
    pub dimensions: u32,
    /// The first global ID.
    pub offset: &'a [usize],
    /// The number of work-items.
    pub size: &'a [usize],
    /// The size of a work-group.
    pub group: &'a [usize],
}

/// A range that is within a kernel's and a device's limits, and is not empty. Unused dimensions have
/// offset 0, size 1 and group 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NdRange {
    dimensions: u32,
    offset: [u64; 3],
    size: [u64; 3],
    /// The size of a work-group, if the application or the kernel has set one.
    group: Option<[u32; 3]>,
}

impl RangeRequest<'_> {
    /// Checks the offset and the sizes. It returns `None` for a range that has no work-item.
    #[inline]
    pub(crate) fn check(&self, kernel: &KernelInfo, device: &DeviceProperties) -> Result<Option<NdRange>> {
        let (offset, size) = (padded(self.offset, 0), padded(self.size, 1));
        if self.size.is_empty() || size.contains(&0) {
            return Ok(None);
        }
        let items = size[0].checked_mul(size[1]).and_then(|area| area.checked_mul(size[2]));
        require!(items.is_some(), InvalidGlobalSize, "{size:?} has too many work-items");
        let fits = (0..3).all(|axis| offset[axis].checked_add(size[axis]).is_some());
        require!(fits, InvalidGlobalOffset, "offset {offset:?} takes {size:?} past the largest ID");

        let given = (!self.group.is_empty()).then(|| padded(self.group, 1));
        let group = if let Some(required) = kernel.required_group_size {
            let required = required.map(u64::from);
            let agrees = given.is_none_or(|given| given == required);
            require!(agrees, InvalidGroupSize, "{} requires groups of {required:?}", kernel.name);
            Some(required)
        } else if let (None, Some(count)) = (given, kernel.required_sub_groups) {
            Some([u64::from(count) * u64::from(kernel.sub_group_size), 1, 1])
        } else {
            given
        };
        let group = group.map(|group| check_group(group, size, kernel, device)).transpose()?;
        Ok(Some(NdRange { dimensions: self.dimensions, offset, size, group }))
    }
}

/// A list of up to three numbers, with `default` for the dimensions that it lacks.
#[inline]
fn padded(list: &[usize], default: u64) -> [u64; 3] {
    array::from_fn(|axis| list.get(axis).map_or(default, |&number| number as u64))
}

#[inline]
fn check_group(
    group: [u64; 3],
    size: [u64; 3],
    kernel: &KernelInfo,
    device: &DeviceProperties,
) -> Result<[u32; 3]> {
    let (max, extent) =
        if kernel.required_group_size.is_some() && device.max_required_group_size > device.max_group_size {
            (device.max_required_group_size, [device.max_required_group_size; 3])
        } else if kernel.is_block {
            // A kernel cannot ask for the device's extents, so a child's group may have any shape.
            (device.max_group_size, [device.max_group_size; 3])
        } else {
            (device.max_group_size, device.max_group_extent)
        };
    let fits = (0..3).all(|axis| group[axis] <= extent[axis].into());
    require!(fits, InvalidGroupExtent, "a group of {group:?} does not fit in {extent:?}");
    let items: u64 = group.iter().product();
    require!(
        (1..=max.into()).contains(&items),
        InvalidGroupSize,
        "a group of {group:?} is not 1 to {max} items"
    );
    let divides = !kernel.uniform_groups || (0..3).all(|axis| size[axis].is_multiple_of(group[axis]));
    require!(divides, InvalidGroupSize, "a group of {group:?} does not divide {size:?}");
    if let Some(count) = kernel.required_sub_groups {
        let agrees = kernel.sub_groups_in(group, &device.target) == count.into();
        require!(agrees, InvalidGroupSize, "a group of {group:?} does not have {count} sub-groups");
    }
    Ok(group.map(|extent| extent as u32))
}

impl NdRange {
    /// The size of the work-groups that a launch uses.
    pub fn group_for(&self, device: &DeviceProperties) -> [u32; 3] {
        self.group.unwrap_or_else(|| self.choose_group(device))
    }

    pub fn grid(&self, device: &DeviceProperties) -> Grid {
        Grid {
            dimensions: self.dimensions,
            offset: self.offset,
            size: self.size,
            group: self.group_for(device),
            max_groups: device.max_groups,
        }
    }

    /// A group that divides the range. It is small enough to give every
    /// compute unit some work, but fills the SIMD lanes if it can.
    fn choose_group(&self, properties: &DeviceProperties) -> [u32; 3] {
        let lanes = u64::from(properties.lanes);
        let items = self.size.iter().fold(1u64, |items, &size| items.saturating_mul(size));
        let items_per_unit = items / u64::from(properties.compute_units);
        let min_items = if properties.kind == DeviceKind::Cpu { lanes } else { 2 * lanes };
        // The most work-items that the dimensions which are still to be chosen may have together.
        let mut budget =
            items_per_unit.clamp(min_items, MAX_CHOSEN_GROUP).min(properties.max_group_size.into());
        // On a GPU, a tile of several rows shares more of what it reads than one long row does.
        let is_tiled = properties.kind == DeviceKind::Gpu
            && self.size[0].is_multiple_of(lanes)
            && self.size[1].is_multiple_of(4);
        let mut group = [1; 3];
        for (axis, chosen) in group.iter_mut().enumerate() {
            let mut max = budget.min(properties.max_group_extent[axis].into());
            if axis == 0 && is_tiled {
                max = max.min(MAX_TILE_WIDTH);
            }
            let extent = divisor(self.size[axis], max, lanes);
            budget /= extent;
            *chosen = extent as u32;
        }
        group
    }
}

/// The largest divisor of `size` up to `max`. It is a multiple of `lanes` if there is such a divisor.
fn divisor(size: u64, max: u64, lanes: u64) -> u64 {
    if size <= max {
        return size;
    }
    let step = if max >= lanes && size.is_multiple_of(lanes) { lanes } else { 1 };
    (1..=max / step).rev().map(|count| count * step).find(|&extent| size.is_multiple_of(extent)).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::divisor;

    #[test]
    fn a_chosen_extent_divides_the_size_and_fills_the_lanes() {
        let chosen = [1 << 20, 1000, 4000, 1009, 7].map(|size| divisor(size, 256, 32));
        assert_eq!(chosen, [256, 250, 160, 1, 7]);
    }
}
