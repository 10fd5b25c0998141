//! Packets, as the driver has them described.

use std::ptr;

use ochre_agent::{Copy, Dispatch, Result};

use crate::driver::{self, Handle};
use crate::module::{CudaKernel, explain};

/// A `CUDA_KERNEL_NODE_PARAMS` of version 1, which is also what a launch takes.
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    pub dynamic_local: u32,
    pub parameters: *const usize,
    pub extra: *const usize,
}

impl KernelNode {
    /// One work-item of a function that has no parameters.
    pub fn idle(function: Handle) -> Self {
        Self {
            function,
            groups: [1; 3],
            group_size: [1; 3],
            dynamic_local: 0,
            parameters: ptr::null(),
            extra: ptr::null(),
        }
    }

    /// Lends `body` a description whose pointers are valid.
    #[inline]
    pub fn with<T>(dispatch: Dispatch<'_>, body: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let Dispatch { kernel, groups, group_size, dynamic_local, arguments } = dispatch;
        let kernel = CudaKernel::of(kernel)?;
        let (function, size) = (kernel.function(group_size.iter().product())?, arguments.len());
        let extra = [
            driver::LAUNCH_BUFFER,
            arguments.as_ptr() as usize,
            driver::LAUNCH_BUFFER_SIZE,
            &raw const size as usize,
            driver::LAUNCH_END,
        ];
        body(&Self {
            function,
            groups,
            group_size,
            dynamic_local,
            parameters: ptr::null(),
            extra: extra.as_ptr(),
        })
        .map_err(|error| explain(error, kernel.private_bytes))
    }
}

/// A `CUDA_MEMCPY3D` of one row.
#[repr(C)]
pub struct LinearCopy {
    from: End,
    to: End,
    extent: [usize; 3],
}

#[repr(C)]
#[derive(Default)]
struct End {
    origin_and_level: [usize; 4],
    kind: u32,
    host: usize,
    address: u64,
    array_and_layout: [usize; 4],
}

impl LinearCopy {
    pub fn of(copy: &Copy) -> Self {
        const UNIFIED: u32 = 4;
        let end = |address| End { kind: UNIFIED, address, ..End::default() };
        Self { from: end(copy.from), to: end(copy.to), extent: [copy.len, 1, 1] }
    }
}
