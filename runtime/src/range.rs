//! The range of a launch, and the group size when the application leaves that open.

use ochre_agent::{DeviceKind, Grid};

use crate::Entry;

/// The largest group that is chosen unasked.
const USUAL_GROUP: u64 = 256;
const TILE_WIDTH: u64 = 64;

/// The work-items of a launch. Unused dimensions have offset 0, and size and group 1.
#[derive(Clone, Copy, Debug)]
pub struct NdRange {
    /// 1, 2 or 3.
    pub dimensions: u32,
    /// The first global ID.
    pub offset: [u64; 3],
    /// The work-items in each dimension; none is 0.
    pub size: [u64; 3],
    /// The size of a group, if the application chose one.
    pub group: Option<[u32; 3]>,
}

impl NdRange {
    /// The size of group that a launch uses.
    pub fn group_for(&self, entry: &Entry) -> [u32; 3] {
        self.group.or(entry.info().required_group_size).unwrap_or_else(|| self.choose_group(entry))
    }

    pub(crate) fn grid(&self, entry: &Entry) -> Grid {
        let group = self.group_for(entry);
        Grid {
            dimensions: self.dimensions,
            offset: self.offset,
            size: self.size,
            group,
            max_groups: entry.module.device.facts().max_groups,
        }
    }

    /// A group that divides the range, and that the kernel runs well. It is small enough to give every
    /// compute unit some work, but fills the lanes if it can.
    fn choose_group(&self, entry: &Entry) -> [u32; 3] {
        let facts = entry.module.device.facts();
        let lanes = u64::from(facts.lanes);
        let items = self.size.iter().fold(1u64, |items, &size| items.saturating_mul(size));
        let share = items / u64::from(facts.compute_units);
        let least = if facts.kind == DeviceKind::Cpu { lanes } else { 2 * lanes };
        let mut room = share.clamp(least, USUAL_GROUP).min(entry.group_size().into());
        // On a GPU, a tile of several rows shares more of what it reads than one long row does.
        let tiles = facts.kind == DeviceKind::Gpu
            && self.size[0].is_multiple_of(lanes)
            && self.size[1].is_multiple_of(4);
        let widest = if tiles { TILE_WIDTH } else { room };
        [0, 1, 2].map(|axis| {
            let most =
                room.min(facts.max_group_extent[axis].into()).min(if axis == 0 { widest } else { room });
            let extent = divisor(self.size[axis], most, lanes);
            room /= extent;
            extent as u32
        })
    }
}

/// The largest divisor of `size` up to `most`, and a multiple of `lanes` if there is one.
fn divisor(size: u64, most: u64, lanes: u64) -> u64 {
    let step = if most >= lanes && size.is_multiple_of(lanes) { lanes } else { 1 };
    (1..=most.min(size) / step)
        .rev()
        .map(|count| count * step)
        .find(|&extent| size.is_multiple_of(extent))
        .unwrap_or(1)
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
