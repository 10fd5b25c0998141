//! The driver's entry points. Every driver from 515 on, which has CUDA 11.7, exports all of these.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::mem;

use ochre_agent::Result;

use super::types::*;

macro_rules! functions {
    ($($symbol:ident($($parameter:ty),*);)*) => {
        /// The driver's entry points.
        #[allow(non_snake_case, reason = "these are the driver's own names")]
        pub struct Driver {
            $(pub $symbol: unsafe extern "C" fn($($parameter),*) -> CUresult,)*
        }

        impl Driver {
            /// # Safety
            /// `find` gives the address of the driver's function with that name, which stays loaded.
            pub unsafe fn new(find: impl Fn(&str) -> Result<*const c_void>) -> Result<Self> {
                Ok(Self {
                    // SAFETY: the caller's promise, and each function has the type that `cuda.h` gives it.
                    $($symbol: unsafe {
                        type Function = unsafe extern "C" fn($($parameter),*) -> CUresult;
                        mem::transmute::<*const c_void, Function>(find(stringify!($symbol))?)
                    },)*
                })
            }
        }

        /// What the header must agree with, as C++ expressions.
        #[cfg(test)]
        pub(super) fn claims() -> Vec<String> {
            use super::header::{Parameter, function_claims};
            [$(function_claims(stringify!($symbol), &[$(<$parameter>::SIZES),*])),*].concat()
        }
    };
}

functions! {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(CUresult, *mut *const c_char);
    cuThreadExchangeStreamCaptureMode(*mut c_int);

    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetName(*mut c_char, c_int, CUdevice);
    cuDeviceGetUuid_v2(*mut [u8; 16], CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDeviceGetAttribute(*mut c_int, c_int, CUdevice);
    cuDeviceCanAccessPeer(*mut c_int, CUdevice, CUdevice);

    cuDevicePrimaryCtxRetain(*mut Handle, CUdevice);
    cuDevicePrimaryCtxRelease_v2(CUdevice);
    cuCtxCreate_v2(*mut Handle, c_uint, CUdevice);
    cuCtxDestroy_v2(Handle);
    cuCtxPushCurrent_v2(Handle);
    cuCtxPopCurrent_v2(*mut Handle);
    cuCtxGetLimit(*mut usize, c_int);
    cuCtxSetLimit(c_int, usize);

    cuStreamCreate(*mut Handle, c_uint);
    cuStreamCreateWithPriority(*mut Handle, c_uint, c_int);
    cuStreamDestroy_v2(Handle);
    cuStreamQuery(Handle);
    cuStreamSynchronize(Handle);
    cuStreamWriteValue64_v2(Handle, CUdeviceptr, u64, c_uint);
    cuStreamWaitValue64_v2(Handle, CUdeviceptr, u64, c_uint);

    cuEventCreate(*mut Handle, c_uint);
    cuEventDestroy_v2(Handle);
    cuEventRecord(Handle, Handle);
    cuEventSynchronize(Handle);
    cuEventElapsedTime(*mut f32, Handle, Handle);

    cuMemPoolCreate(*mut Handle, *const MemPoolProps);
    cuMemPoolDestroy(Handle);
    cuMemPoolSetAttribute(Handle, c_int, *const c_void);
    cuMemPoolSetAccess(Handle, *const MemAccessDesc, usize);
    cuMemAllocFromPoolAsync(*mut CUdeviceptr, usize, Handle, Handle);
    cuMemFreeAsync(CUdeviceptr, Handle);
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemFree_v2(CUdeviceptr);

    cuMemGetAllocationGranularity(*mut usize, *const MemAllocationProp, c_int);
    cuMemAddressReserve(*mut CUdeviceptr, usize, usize, CUdeviceptr, u64);
    cuMemAddressFree(CUdeviceptr, usize);
    cuMemCreate(*mut Handle, usize, *const MemAllocationProp, u64);
    cuMemRelease(Handle);
    cuMemMap(CUdeviceptr, usize, usize, Handle, u64);
    cuMemUnmap(CUdeviceptr, usize);
    cuMemSetAccess(CUdeviceptr, usize, *const MemAccessDesc, usize);

    cuMemExportToShareableHandle(*mut c_void, Handle, c_int, u64);
    cuMemImportFromShareableHandle(*mut Handle, usize, c_int);
    cuMemGetAllocationPropertiesFromHandle(*mut MemAllocationProp, Handle);
    cuImportExternalMemory(*mut Handle, *const ExternalMemoryDesc);
    cuExternalMemoryGetMappedBuffer(*mut CUdeviceptr, Handle, *const ExternalBufferDesc);
    cuDestroyExternalMemory(Handle);
    cuPointerGetAttributes(c_uint, *const c_int, *const usize, CUdeviceptr);

    cuMemHostRegister_v2(usize, usize, c_uint);
    cuMemHostUnregister(usize);
    cuMemHostGetDevicePointer_v2(*mut CUdeviceptr, usize, c_uint);
    cuMemsetD32Async(CUdeviceptr, c_uint, usize, Handle);
    cuMemcpyAsync(CUdeviceptr, CUdeviceptr, usize, Handle);
    cuMemcpy3DAsync_v2(*const Memcpy3d, Handle);

    cuGraphicsGLRegisterBuffer(*mut Handle, c_uint, c_uint);
    cuGraphicsGLRegisterImage(*mut Handle, c_uint, c_uint, c_uint);
    cuGraphicsUnregisterResource(Handle);
    cuGraphicsMapResources(c_uint, *const Handle, Handle);
    cuGraphicsUnmapResources(c_uint, *const Handle, Handle);
    cuGraphicsResourceGetMappedPointer_v2(*mut CUdeviceptr, *mut usize, Handle);
    cuGraphicsSubResourceGetMappedArray(*mut Handle, Handle, c_uint, c_uint);

    cuTexObjectCreate(*mut u64, *const ResourceDesc, *const TextureDesc, *const c_void);
    cuTexObjectDestroy(u64);

    cuLinkCreate_v2(c_uint, *const c_int, *mut usize, *mut Handle);
    cuLinkAddData_v2(Handle, c_int, *const c_void, usize, *const c_char, c_uint, *const c_int, *mut usize);
    cuLinkComplete(Handle, *mut *const c_void, *mut usize);
    cuLinkDestroy(Handle);
    cuModuleLoadDataEx(*mut Handle, *const c_void, c_uint, *const c_int, *mut usize);
    cuModuleUnload(Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuModuleGetGlobal_v2(*mut CUdeviceptr, *mut usize, Handle, *const c_char);
    cuFuncGetAttribute(*mut c_int, c_int, Handle);
    cuFuncSetAttribute(Handle, c_int, c_int);
    cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *const usize, *const usize
    );

    cuGraphCreate(*mut Handle, c_uint);
    cuGraphDestroy(Handle);
    cuGraphAddKernelNode(*mut Handle, Handle, *const Handle, usize, *const KernelNodeParams);
    cuGraphAddMemcpyNode(*mut Handle, Handle, *const Handle, usize, *const Memcpy3d, Handle);
    cuGraphInstantiateWithFlags(*mut Handle, Handle, u64);
    cuGraphExecKernelNodeSetParams(Handle, Handle, *const KernelNodeParams);
    cuGraphExecDestroy(Handle);
    cuGraphLaunch(Handle, Handle);
}
