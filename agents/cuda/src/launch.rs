//! Describing a dispatch to the driver, for a launch or for a graph's node.

use std::ptr;

use ochre_agent::{Dispatch, Result};

use crate::driver::{
    CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, CU_LAUNCH_PARAM_END_AS_INT,
    Handle, KernelNodeParams,
};
use crate::module::{CudaKernel, mention_private_memory};

/// One thread of a function that has no parameters.
pub fn one_thread(function: Handle) -> KernelNodeParams {
    KernelNodeParams {
        function,
        grid_x: 1,
        grid_y: 1,
        grid_z: 1,
        block_x: 1,
        block_y: 1,
        block_z: 1,
        ..KernelNodeParams::default()
    }
}

/// Calls `body` with the dispatch's parameters, whose pointers are valid only during that call.
#[inline]
pub fn with_params<T>(
    dispatch: Dispatch<'_>,
    body: impl FnOnce(&KernelNodeParams) -> Result<T>,
) -> Result<T> {
    let kernel = CudaKernel::of(dispatch.kernel)?;
    let ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]) =
        (dispatch.groups, fold(dispatch.group_size));
    let size = dispatch.arguments.len();
    let extra = [
        CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT,
        dispatch.arguments.as_ptr() as usize,
        CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT,
        &raw const size as usize,
        CU_LAUNCH_PARAM_END_AS_INT,
    ];
    let params = KernelNodeParams {
        function: kernel.function(block_x * block_y * block_z)?,
        grid_x,
        grid_y,
        grid_z,
        block_x,
        block_y,
        block_z,
        shared_bytes: kernel.extra_dynamic_local + dispatch.dynamic_local,
        parameters: ptr::null(),
        extra: extra.as_ptr(),
    };
    body(&params).map_err(|error| mention_private_memory(error, kernel.private_bytes))
}

/// CUDA allows a depth of at most 64. Only a child launch can ask for more, and its code expects y and z to be merged
/// into y.
#[inline]
fn fold([width, height, depth]: [u32; 3]) -> [u32; 3] {
    const MAX_DEPTH: u32 = 64;
    if depth > MAX_DEPTH { [width, height * depth, 1] } else { [width, height, depth] }
}

/// A node's dependencies, as the driver takes them: null if there are none.
pub fn list(nodes: &[Handle]) -> *const Handle {
    if nodes.is_empty() { ptr::null() } else { nodes.as_ptr() }
}
