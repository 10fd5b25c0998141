//! Handles and structures, with the layouts that `cuda.h` gives them.

use std::ffi::{c_int, c_uint};

use super::constants::*;

pub type CUresult = c_int;
pub type CUdevice = c_int;
pub type CUdeviceptr = u64;

/// Any of the driver's opaque objects: a `CUcontext`, a `CUstream`, a `CUfunction` and so on.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Handle(usize);

/// Each structure and field is followed by its name in the header. Runs of fields that stay 0 have none.
macro_rules! structures {
    ($($name:ident = $c_name:ident { $($field:ident: $type:ty $(= $($c_field:ident).+)?,)* })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Default)]
            pub struct $name {
                $(pub $field: $type,)*
            }
        )*

        /// What the header must agree with, as C++ expressions.
        #[cfg(test)]
        pub(super) fn claims() -> Vec<String> {
            let mut claims = Vec::new();
            $(
                let owner = stringify!($c_name);
                claims.push(format!("sizeof({owner}) == {}", size_of::<$name>()));
                $(
                    let names: &[&str] = &[$(stringify!($($c_field).+))?];
                    let (offset, size) = (std::mem::offset_of!($name, $field), size_of::<$type>());
                    for name in names {
                        claims.push(format!("offsetof({owner}, {name}) == {offset}"));
                        claims.push(format!("sizeof({owner}::{name}) == {size}"));
                    }
                )*
            )*
            claims
        }
    };
}

structures! {
    MemLocation = CUmemLocation {
        kind: c_int = type,
        id: c_int = id,
    }
    MemPoolProps = CUmemPoolProps {
        allocation_type: c_int = allocType,
        handle_types: c_int = handleTypes,
        location: MemLocation = location,
        reserved: [u64; 9],
    }
    MemAllocationProp = CUmemAllocationProp {
        allocation_type: c_int = type,
        handle_types: c_int = requestedHandleTypes,
        location: MemLocation = location,
        reserved: [u64; 2],
    }
    MemAccessDesc = CUmemAccessDesc {
        location: MemLocation = location,
        flags: c_int = flags,
    }
    ExternalMemoryDesc = CUDA_EXTERNAL_MEMORY_HANDLE_DESC {
        kind: c_int = type,
        padding: c_int,
        descriptor: c_int = handle.fd,
        other_handles: [c_int; 3],
        size: u64 = size,
        flags: c_uint = flags,
        reserved: [c_uint; 16],
    }
    ExternalBufferDesc = CUDA_EXTERNAL_MEMORY_BUFFER_DESC {
        offset: u64 = offset,
        size: u64 = size,
        reserved: [c_uint; 17],
    }
    KernelNodeParams = CUDA_KERNEL_NODE_PARAMS_v1 {
        function: Handle = func,
        grid_x: c_uint = gridDimX,
        grid_y: c_uint = gridDimY,
        grid_z: c_uint = gridDimZ,
        block_x: c_uint = blockDimX,
        block_y: c_uint = blockDimY,
        block_z: c_uint = blockDimZ,
        shared_bytes: c_uint = sharedMemBytes,
        parameters: *const usize = kernelParams,
        extra: *const usize = extra,
    }
    ResourceDesc = CUDA_RESOURCE_DESC {
        kind: c_int = resType,
        address: CUdeviceptr = res.pitch2D.devPtr,
        format: c_int = res.pitch2D.format,
        channels: c_uint = res.pitch2D.numChannels,
        size_or_width: usize = res.linear.sizeInBytes,
        height: usize = res.pitch2D.height,
        row_pitch: usize = res.pitch2D.pitchInBytes,
        reserved: [u64; 12],
    }
    TextureDesc = CUDA_TEXTURE_DESC {
        address_modes: [c_int; 3] = addressMode,
        filter_mode: c_int = filterMode,
        flags: c_uint = flags,
        reserved: [c_int; 21],
    }
    Memcpy3d = CUDA_MEMCPY3D {
        source_origin: [usize; 4],
        source_type: c_int = srcMemoryType,
        source_host: usize = srcHost,
        source_device: CUdeviceptr = srcDevice,
        source_array: Handle = srcArray,
        source_reserved: usize,
        source_pitch: usize = srcPitch,
        source_height: usize = srcHeight,
        target_origin: [usize; 4],
        target_type: c_int = dstMemoryType,
        target_host: usize = dstHost,
        target_device: CUdeviceptr = dstDevice,
        target_array: Handle = dstArray,
        target_reserved: usize,
        target_pitch: usize = dstPitch,
        target_height: usize = dstHeight,
        width: usize = WidthInBytes,
        height: usize = Height,
        depth: usize = Depth,
    }
}

impl MemLocation {
    fn device(id: CUdevice) -> Self {
        Self { kind: CU_MEM_LOCATION_TYPE_DEVICE, id }
    }
}

impl MemPoolProps {
    /// A pool of a device's own memory.
    pub fn on(device: CUdevice) -> Self {
        Self {
            allocation_type: CU_MEM_ALLOCATION_TYPE_PINNED,
            handle_types: CU_MEM_HANDLE_TYPE_NONE,
            location: MemLocation::device(device),
            ..Self::default()
        }
    }
}

impl MemAllocationProp {
    /// Pages of a device's own memory.
    pub fn on(device: CUdevice) -> Self {
        Self {
            allocation_type: CU_MEM_ALLOCATION_TYPE_PINNED,
            handle_types: CU_MEM_HANDLE_TYPE_NONE,
            location: MemLocation::device(device),
            ..Self::default()
        }
    }
}

impl MemAccessDesc {
    /// A device's right to read and write.
    pub fn read_write(device: CUdevice) -> Self {
        Self { location: MemLocation::device(device), flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE }
    }
}

impl Memcpy3d {
    /// A copy of this `size` from or to an array. The other side has no gaps.
    pub fn with_array(
        array: Handle,
        linear: CUdeviceptr,
        [width, height, depth]: [usize; 3],
        to_array: bool,
    ) -> Self {
        let copy = Self {
            source_pitch: width,
            source_height: height,
            target_pitch: width,
            target_height: height,
            height,
            depth,
            ..Self::linear(linear, linear, width)
        };
        if to_array {
            Self { target_type: CU_MEMORYTYPE_ARRAY, target_array: array, ..copy }
        } else {
            Self { source_type: CU_MEMORYTYPE_ARRAY, source_array: array, ..copy }
        }
    }

    /// A copy of one row, between unified addresses.
    pub fn linear(target: CUdeviceptr, source: CUdeviceptr, len: usize) -> Self {
        Self {
            source_type: CU_MEMORYTYPE_UNIFIED,
            source_device: source,
            target_type: CU_MEMORYTYPE_UNIFIED,
            target_device: target,
            width: len,
            height: 1,
            depth: 1,
            ..Self::default()
        }
    }
}
