//! Packets, as the driver has them described.

use std::any::Any;
use std::ptr;

use ochre_agent::{Copy, Dispatch, Error, ErrorKind, Result};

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
    /// Lends `body` a description whose pointers are valid.
    #[inline]
    pub fn with<T>(dispatch: Dispatch<'_>, body: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let Dispatch { kernel, groups, group_size, dynamic_local, arguments } = dispatch;
        let kernel = (&**kernel as &dyn Any).downcast_ref::<CudaKernel>();
        let kernel = kernel.ok_or_else(|| Error::new(ErrorKind::Refused, "the kernel is another agent's"))?;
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
