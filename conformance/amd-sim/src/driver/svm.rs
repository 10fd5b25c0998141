//! The request with which a recent ROCr locks the application's memory.

use std::ffi::c_int;
use std::slice;

use crate::device::Machine;
use crate::device::registered::{Attributes, is_mapped};
use crate::log::log;
use crate::setup;

const SET_ATTRIBUTES: u32 = 0;

const ACCESS: u32 = 2;
const ACCESS_IN_PLACE: u32 = 3;
const NO_ACCESS: u32 = 4;
const SET_FLAGS: u32 = 5;
const CLEAR_FLAGS: u32 = 6;

const COHERENT: u32 = 1 << 1;

/// Its attributes follow it, each as a type and a value.
#[repr(C)]
pub struct Request {
    start: u64,
    size: u64,
    operation: u32,
    attribute_count: u32,
}

/// The error is an `errno`.
///
/// # Safety
/// `request` points to a request and its attributes.
pub unsafe fn handle(request: *const Request) -> Result<(), c_int> {
    // SAFETY: the caller's promise.
    let (Request { start, size, operation, .. }, attributes): (_, &[[u32; 2]]) = unsafe {
        (request.read(), slice::from_raw_parts(request.add(1).cast(), (*request).attribute_count as usize))
    };
    let pages = start..start + size;
    if operation != SET_ATTRIBUTES || pages.is_empty() {
        return Err(libc::EINVAL);
    }
    if !is_mapped(pages.clone()) {
        return Err(libc::EFAULT);
    }
    let mut machine = Machine::lock();
    if machine.refuses_allocations {
        return Err(libc::ENOMEM);
    }
    for &[kind, value] in attributes {
        let gpu = setup::gpu_index(value).map_or(0, |gpu| 1 << gpu);
        machine.memory.registered.change(
            pages.clone(),
            |Attributes { mapped_on, fine_grained }| match kind {
                ACCESS | ACCESS_IN_PLACE => *mapped_on |= gpu,
                NO_ACCESS => *mapped_on &= !gpu,
                SET_FLAGS | CLEAR_FLAGS if value & COHERENT != 0 => *fine_grained = kind == SET_FLAGS,
                _ => {}
            },
        );
    }
    if attributes.iter().any(|attribute| matches!(attribute[0], ACCESS | ACCESS_IN_PLACE)) {
        log!("register host={start:#x} bytes={size}");
    }
    Ok(())
}
