//! Texture objects. They are checked and counted, but no kernel reads them.

use std::ffi::{c_int, c_uint, c_void};

use crate::call::{Scope, code};
use crate::state::Object;

const RESOURCE_TYPE_LINEAR: c_int = 2;

/// The start of a `CUDA_RESOURCE_DESC` for linear memory, with or without a pitch.
#[repr(C)]
struct Resource {
    kind: c_int,
    address: u64,
    format: c_int,
    channels: c_uint,
    size_or_width: usize,
    height: usize,
    pitch: usize,
}

functions! {
    fn cuTexObjectCreate(texture: &mut u64, resource: &Resource, _sampling: *const c_void, _view: *const c_void)
        in Scope::Current, with gpu =>
    {
        if !resource.address.is_multiple_of(512) || !resource.pitch.is_multiple_of(32) {
            return Err(code::INVALID_VALUE);
        }
        let is_linear = resource.kind == RESOURCE_TYPE_LINEAR;
        gpu.resolve(resource.address, if is_linear { resource.size_or_width } else { resource.pitch * resource.height })?;
        // The real handles are small numbers, with no GPU's index above them.
        *texture = (gpu.add(Object::Texture) as u32).into();
    }

    fn cuTexObjectDestroy(texture: u64) in Scope::Current, with gpu => {
        gpu.remove(gpu.index << 32 | texture as usize)?;
    }
}
