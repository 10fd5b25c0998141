//! Exports, imports and the query of a pointer. Descriptors work within one GPU, and no graphics API has any.

use std::ffi::{c_int, c_uint, c_void};
use std::fs;
use std::os::fd::IntoRawFd;
use std::os::unix::fs::MetadataExt;
use std::{io, slice};

use crate::call::{GPUS, Scope, VISIBLE, code};
use crate::state::{Handle, Object};

const MEMORY_TYPE: c_int = 2;
const DEVICE_ORDINAL: c_int = 9;
const RANGE_START: c_int = 11;
const RANGE_SIZE: c_int = 12;
const DEVICE_MEMORY: c_int = 2;
const LOCATED_ON_DEVICE: c_int = 1;

fn inode(descriptor: usize) -> Option<u64> {
    Some(fs::metadata(format!("/proc/self/fd/{descriptor}")).ok()?.ino())
}

fn ordinal(gpu: usize) -> c_int {
    VISIBLE.with_borrow(|visible| visible.iter().position(|&index| index == gpu).unwrap()) as c_int
}

functions! {
    fn cuMemExportToShareableHandle(descriptor: &mut c_int, pages: Handle, _kind: c_int, _flags: u64)
        in Scope::Current, with gpu =>
    {
        let Object::Pages(pages) = gpu.get(pages)? else { return Err(code::INVALID_VALUE) };
        let pages = pages.clone();
        *descriptor = io::pipe().unwrap().0.into_raw_fd();
        gpu.exports.insert(inode(*descriptor as usize).unwrap(), pages);
    }

    fn cuMemImportFromShareableHandle(pages: &mut Handle, descriptor: usize, _kind: c_int)
        in Scope::Current, with gpu =>
    {
        let exported = inode(descriptor).and_then(|inode| gpu.exports.get(&inode).cloned());
        *pages = gpu.add(Object::Pages(exported.ok_or(code::INVALID_VALUE)?));
    }

    fn cuMemGetAllocationPropertiesFromHandle(properties: &mut [c_int; 4], pages: Handle)
        in Scope::Current, with gpu =>
    {
        gpu.get(pages)?;
        properties[2..].copy_from_slice(&[LOCATED_ON_DEVICE, ordinal(gpu.index)]);
    }

    fn cuImportExternalMemory(_object: *mut Handle, _description: *const c_void) in Scope::Current, with _ => {
        Err::<(), _>(code::INVALID_VALUE)?;
    }

    fn cuExternalMemoryGetMappedBuffer(_address: *mut u64, object: Handle, _description: *const c_void)
        in Scope::Current, with gpu =>
    {
        gpu.get(object)?;
    }

    fn cuDestroyExternalMemory(object: Handle) in Scope::Current, with gpu => {
        gpu.remove(object)?;
    }

    fn cuPointerGetAttributes(count: c_uint, names: *const c_int, places: *const *mut c_void, pointer: u64) => {
        let gpus = GPUS.lock();
        let found = VISIBLE.with_borrow(|visible| {
            visible.iter().find_map(|&gpu| {
                let (&start, range) = gpus[gpu].ranges.range(..=pointer).next_back()?;
                (pointer - start < range.len as u64 && range.owned.is_some()).then_some((gpu, start, range.len))
            })
        });
        if let Some((gpu, start, len)) = found {
            // SAFETY: the caller gives `count` names, and for each a place of its type.
            unsafe {
                let count = count as usize;
                for (&name, &place) in slice::from_raw_parts(names, count).iter().zip(slice::from_raw_parts(places, count)) {
                    match name {
                        MEMORY_TYPE => *place.cast() = DEVICE_MEMORY,
                        DEVICE_ORDINAL => *place.cast() = ordinal(gpu),
                        RANGE_START => *place.cast() = start,
                        RANGE_SIZE => *place.cast() = len,
                        _ => panic!("attribute {name} is not simulated"),
                    }
                }
            }
        }
    }
}
