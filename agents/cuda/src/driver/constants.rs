//! Constants, with the names that `cuda.h` gives them.

use std::ffi::{c_int, c_uint};

use super::CUresult;

macro_rules! constants {
    ($($name:ident: $type:ty = $value:literal;)*) => {
        $(pub const $name: $type = $value;)*

        /// What the header must agree with, as C++ expressions.
        #[cfg(test)]
        pub(super) fn claims() -> Vec<String> {
            vec![$(format!("{} == {}", stringify!($name), $name)),*]
        }
    };
}

constants! {
    CUDA_SUCCESS: CUresult = 0;
    CUDA_ERROR_OUT_OF_MEMORY: CUresult = 2;
    CUDA_ERROR_DEINITIALIZED: CUresult = 4;
    CUDA_ERROR_ECC_UNCORRECTABLE: CUresult = 214;
    CUDA_ERROR_NVLINK_UNCORRECTABLE: CUresult = 220;
    CUDA_ERROR_CONTAINED: CUresult = 226;
    CUDA_ERROR_ILLEGAL_ADDRESS: CUresult = 700;
    CUDA_ERROR_LAUNCH_TIMEOUT: CUresult = 702;
    CUDA_ERROR_CONTEXT_IS_DESTROYED: CUresult = 709;
    CUDA_ERROR_ASSERT: CUresult = 710;
    CUDA_ERROR_HARDWARE_STACK_ERROR: CUresult = 714;
    CUDA_ERROR_ILLEGAL_INSTRUCTION: CUresult = 715;
    CUDA_ERROR_MISALIGNED_ADDRESS: CUresult = 716;
    CUDA_ERROR_INVALID_ADDRESS_SPACE: CUresult = 717;
    CUDA_ERROR_INVALID_PC: CUresult = 718;
    CUDA_ERROR_LAUNCH_FAILED: CUresult = 719;
    CUDA_ERROR_TENSOR_MEMORY_LEAK: CUresult = 721;
    CUDA_ERROR_MPS_CLIENT_TERMINATED: CUresult = 810;
    CUDA_ERROR_EXTERNAL_DEVICE: CUresult = 911;
    CUDA_ERROR_UNKNOWN: CUresult = 999;

    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: c_int = 1;
    CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: c_int = 2;
    CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: c_int = 3;
    CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: c_int = 4;
    CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: c_int = 5;
    CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: c_int = 6;
    CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: c_int = 7;
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: c_int = 8;
    CU_DEVICE_ATTRIBUTE_WARP_SIZE: c_int = 10;
    CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK: c_int = 12;
    CU_DEVICE_ATTRIBUTE_CLOCK_RATE: c_int = 13;
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: c_int = 16;
    CU_DEVICE_ATTRIBUTE_COMPUTE_MODE: c_int = 20;
    CU_DEVICE_ATTRIBUTE_ECC_ENABLED: c_int = 32;
    CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: c_int = 38;
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: c_int = 75;
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: c_int = 76;
    CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS: c_int = 122;

    CU_COMPUTEMODE_PROHIBITED: c_int = 2;
    CU_COMPUTEMODE_EXCLUSIVE_PROCESS: c_int = 3;
    CU_LIMIT_STACK_SIZE: c_int = 0;
    CU_STREAM_CAPTURE_MODE_RELAXED: c_int = 2;
    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: c_int = 0;
    CU_JIT_INPUT_PTX: c_int = 1;
    CU_JIT_MAX_REGISTERS: c_int = 0;
    CU_JIT_ERROR_LOG_BUFFER: c_int = 5;
    CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_int = 6;

    CU_MEMORYTYPE_UNIFIED: c_int = 4;
    CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: c_int = 4;
    CU_MEM_ACCESS_FLAGS_PROT_READWRITE: c_int = 3;
    CU_MEM_ALLOCATION_TYPE_PINNED: c_int = 1;
    CU_MEM_ALLOC_GRANULARITY_MINIMUM: c_int = 0;
    CU_MEM_HANDLE_TYPE_NONE: c_int = 0;
    CU_MEM_LOCATION_TYPE_DEVICE: c_int = 1;

    CU_CTX_MAP_HOST: c_uint = 8;
    CU_STREAM_NON_BLOCKING: c_uint = 1;
    CU_STREAM_WAIT_VALUE_EQ: c_uint = 1;
    CU_MEMHOSTREGISTER_PORTABLE: c_uint = 1;
    CU_MEMHOSTREGISTER_DEVICEMAP: c_uint = 2;

    CU_LAUNCH_PARAM_END_AS_INT: usize = 0;
    CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT: usize = 1;
    CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT: usize = 2;
}
