//! Pools, plain allocations, virtual memory management and registered host memory.

use std::ffi::{c_int, c_uint, c_void};

use ochre_agent::Memory;

use crate::call::{Scope, code};
use crate::memory::{Pool, Range, new_block};
use crate::state::{Handle, MIB, Object};

const GRANULARITY: usize = 2 * MIB;
const POOL_RELEASE_THRESHOLD: c_int = 4;

functions! {
    fn cuMemPoolCreate(pool: &mut Handle, _properties: *const c_void) in Scope::Current, with gpu => {
        *pool = gpu.add(Object::Pool(Pool::default()));
    }

    fn cuMemPoolDestroy(pool: Handle) in Scope::Current, with gpu => {
        gpu.remove(pool)?;
    }

    fn cuMemPoolSetAttribute(pool: Handle, name: c_int, value: &u64) in Scope::Current, with gpu => {
        let (Object::Pool(pool), POOL_RELEASE_THRESHOLD) = (gpu.get(pool)?, name) else {
            return Err(code::INVALID_VALUE);
        };
        pool.threshold = *value as usize;
    }

    fn cuMemPoolSetAccess(pool: Handle, _rights: *const c_void, _count: usize)
        in Scope::Current, with gpu =>
    {
        gpu.get(pool)?;
    }

    fn cuMemAllocFromPoolAsync(address: &mut u64, len: usize, pool: Handle, stream: Handle)
        in Scope::Current, with gpu =>
    {
        gpu.stream(stream)?;
        let free = gpu.capacity - gpu.used();
        let Object::Pool(pool) = gpu.get(pool)? else { return Err(code::INVALID_VALUE) };
        let bytes = pool.allocate(len, free).ok_or(code::OUT_OF_MEMORY)?;
        *address = bytes as u64;
        gpu.ranges.insert(*address, Range { len, bytes, owned: None });
    }

    fn cuMemFreeAsync(address: u64, stream: Handle) in Scope::Current, with gpu => {
        gpu.stream(stream)?;
        gpu.remove_range(address)?;
        for (_, object) in gpu.objects.values_mut() {
            if let Object::Pool(pool) = object {
                pool.free(address as usize);
            }
        }
    }

    fn cuMemAlloc_v2(address: &mut u64, len: usize) in Scope::Current, with gpu => {
        gpu.need(len)?;
        let block = new_block(len);
        *address = block.address().0;
        gpu.ranges.insert(*address, Range { len, bytes: block.host() as usize, owned: Some(block.into()) });
    }

    fn cuMemFree_v2(address: u64) in Scope::Current, with gpu => {
        gpu.wait_for_context()?;
        gpu.remove_range(address)?;
    }

    fn cuMemGetAllocationGranularity(size: &mut usize, _properties: *const c_void, _option: c_int)
        in Scope::Current, with _ =>
    {
        *size = GRANULARITY;
    }

    fn cuMemAddressReserve(address: &mut u64, len: usize, _align: usize, _hint: u64, _flags: u64)
        in Scope::Current, with gpu =>
    {
        let reservation = new_block(len);
        *address = reservation.address().0;
        gpu.reservations.insert(*address, reservation);
    }

    fn cuMemAddressFree(address: u64, len: usize) in Scope::Current, with gpu => {
        let reservation = gpu.reservations.remove(&address);
        if gpu.ranges.contains_key(&address) || reservation.is_none_or(|reservation| reservation.size() != len) {
            return Err(gpu.violate("a range that is freed is not an empty reservation".into()));
        }
    }

    fn cuMemCreate(pages: &mut Handle, len: usize, _properties: *const c_void, _flags: u64)
        in Scope::Current, with gpu =>
    {
        if !len.is_multiple_of(GRANULARITY) {
            return Err(gpu.violate(format!("{len} bytes are not a multiple of the granularity")));
        }
        gpu.need(len)?;
        *pages = gpu.add(Object::Pages(new_block(len).into()));
    }

    fn cuMemRelease(pages: Handle) in Scope::Current, with gpu => {
        gpu.remove(pages)?;
    }

    fn cuMemMap(address: u64, len: usize, _offset: usize, pages: Handle, _flags: u64)
        in Scope::Current, with gpu =>
    {
        let Object::Pages(pages) = gpu.get(pages)? else { return Err(code::INVALID_VALUE) };
        let block = Some(pages.clone()).filter(|block| block.size() == len).ok_or(code::INVALID_VALUE)?;
        // The GPU reaches none of it until it is given access.
        gpu.ranges.insert(address, Range { len: 0, bytes: block.host() as usize, owned: Some(block) });
    }

    fn cuMemSetAccess(address: u64, len: usize, _rights: *const c_void, _count: usize)
        in Scope::Current, with gpu =>
    {
        gpu.ranges.get_mut(&address).ok_or(code::INVALID_VALUE)?.len = len;
    }

    fn cuMemUnmap(address: u64, _len: usize) in Scope::Current, with gpu => {
        gpu.remove_range(address)?;
    }

    fn cuMemHostRegister_v2(start: u64, len: usize, _flags: c_uint) in Scope::Current, with gpu => {
        let nearest = gpu.ranges.range(..start + len as u64).next_back();
        if nearest.is_some_and(|(first, range)| first + range.len as u64 > start) {
            return Err(code::HOST_MEMORY_ALREADY_REGISTERED);
        }
        gpu.ranges.insert(start, Range { len, bytes: start as usize, owned: None });
    }

    fn cuMemHostUnregister(start: u64) in Scope::Current, with gpu => {
        gpu.wait_for_context()?;
        gpu.remove_range(start)?;
    }

    fn cuMemHostGetDevicePointer_v2(address: &mut u64, start: u64, _flags: c_uint)
        in Scope::Current, with gpu =>
    {
        gpu.resolve(start, 1)?;
        *address = start;
    }
}
