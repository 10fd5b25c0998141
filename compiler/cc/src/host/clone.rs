//! The SIMD clones of a kernel's work-item function: one for each number of lanes, down to the scalar one.

use super::barriers;
use super::item::parameter;
use crate::llvm::{Linkage, Value};
use crate::program::{BARRIER, calls};

/// A function that the entry point calls once for each `lanes` work-items.
pub struct SimdClone {
    /// It has the parameters of the work-item function. If it has barriers, it has those of [`barriers::split`].
    pub function: Value,
    pub lanes: u32,
    /// Whether it masks off the lanes past the end of a row. Otherwise all its lanes must have a work-item.
    pub is_masked: bool,
    /// If it has barriers, the bytes of barrier state for each call.
    pub state_size: Option<u64>,
    /// The number of its barriers.
    pub barriers: u32,
    /// Whether it cannot tell one group from the next along dimension 0, so that they can run as one.
    pub ignores_groups: bool,
    /// Whether it only streams through memory, so that long rows suit it better than tiles.
    pub is_streaming: bool,
}

impl SimdClone {
    /// Takes over `function`, and splits it at its barriers if it has any.
    pub fn new(mut function: Value, lanes: u32, is_masked: bool) -> Self {
        let mut barriers = function.instructions();
        barriers.retain(|instruction| instruction.calls(BARRIER));
        let ignores_groups = ignores_groups(function, 0);
        let mut state_size = None;
        if !barriers.is_empty() {
            let (resumable, size) = barriers::split(function, &barriers);
            (function, state_size) = (resumable, Some(size));
        }
        function.set_linkage(Linkage::LLVMInternalLinkage);
        calls::force_inline(function);
        let barriers = barriers.len() as u32;
        Self { function, lanes, is_masked, state_size, barriers, ignores_groups, is_streaming: false }
    }

    /// The bytes of barrier state for each work-item. A masked clone may run with half its lanes empty.
    pub fn state_per_item(&self) -> u64 {
        let per_lane = self.state_size.unwrap_or(0).div_ceil(self.lanes.into());
        if self.is_masked { 2 * per_lane } else { per_lane }
    }
}

/// Whether a work-item function cannot tell one group from the next along an axis.
pub fn ignores_groups(item: Value, axis: usize) -> bool {
    let [local_id, group] = [parameter::LOCAL_ID, parameter::GROUP].map(|x| parameter::along(axis, x));
    let group_parameters = [local_id, group, parameter::LOCAL_MEMORY];
    group_parameters.iter().all(|&index| !item.parameter(index).is_used())
        && !item.instructions().iter().any(|instruction| instruction.calls(BARRIER))
}
