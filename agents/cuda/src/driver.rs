//! The calls of the CUDA driver that the agent uses, opened at run time.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use libloading::Library;
use ochre_agent::{Error, ErrorKind, Result};

use crate::launch::{KernelNode, LinearCopy};

/// A `CUresult`.
pub type Code = c_int;
/// A device address.
pub type Address = u64;

/// Any of the driver's opaque objects.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Handle(usize);

/// A `CUmemLocation`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Location {
    kind: c_int,
    id: c_int,
}

/// A `CUmemPoolProps`.
#[repr(C)]
pub struct PoolProperties {
    allocation: c_int,
    handles: c_int,
    location: Location,
    reserved: [u64; 9],
}

/// A `CUmemAllocationProp`.
#[repr(C)]
pub struct AllocationProperties {
    allocation: c_int,
    handles: c_int,
    location: Location,
    reserved: [u64; 2],
}

/// A `CUmemAccessDesc`.
#[repr(C)]
pub struct AccessRight {
    location: Location,
    flags: c_int,
}

impl PoolProperties {
    /// A pool of a device's own memory.
    pub fn on(device: c_int) -> Self {
        Self { allocation: 1, handles: 0, location: Location { kind: 1, id: device }, reserved: [0; 9] }
    }
}

impl AllocationProperties {
    /// Pages of a device's own memory.
    pub fn on(device: c_int) -> Self {
        Self { allocation: 1, handles: 0, location: Location { kind: 1, id: device }, reserved: [0; 2] }
    }
}

impl AccessRight {
    /// A device's right to read and write.
    pub fn of(device: c_int) -> Self {
        Self { location: Location { kind: 1, id: device }, flags: 3 }
    }
}

pub const OUT_OF_MEMORY: Code = 2;
pub const NOT_READY: Code = 600;

pub const CONTEXT_MAP_HOST: c_uint = 8;
pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const REGISTER_PORTABLE: c_uint = 1;
pub const REGISTER_DEVICE_MAP: c_uint = 2;
pub const WAIT_EQUAL: c_uint = 1;
pub const POOL_RELEASE_THRESHOLD: c_int = 4;
pub const FUNCTION_MAX_THREADS: c_int = 0;
pub const JIT_MAX_REGISTERS: c_int = 0;
pub const JIT_ERROR_LOG: c_int = 5;
pub const JIT_ERROR_LOG_SIZE: c_int = 6;
pub const LAUNCH_END: usize = 0;
pub const LAUNCH_BUFFER: usize = 1;
pub const LAUNCH_BUFFER_SIZE: usize = 2;

/// A `CUdevice_attribute`.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum Attribute {
    MaxThreads = 1,
    MaxBlockX = 2,
    MaxBlockY = 3,
    MaxBlockZ = 4,
    MaxGridX = 5,
    MaxGridY = 6,
    MaxGridZ = 7,
    SharedMemory = 8,
    WarpSize = 10,
    RegistersPerBlock = 12,
    ClockKhz = 13,
    Multiprocessors = 16,
    Ecc = 32,
    L2Size = 38,
    Major = 75,
    Minor = 76,
    StreamMemoryOperations = 122,
}

macro_rules! driver {
    ($($field:ident = $symbol:ident($($argument:ty),*);)*) => {
        /// The driver's entry points. The library is never unloaded.
        pub struct Driver {
            $(pub $field: unsafe extern "C" fn($($argument),*) -> Code,)*
        }

        impl Driver {
            pub fn open() -> std::result::Result<&'static Self, libloading::Error> {
                // SAFETY: this is NVIDIA's driver, and each symbol has the type that `cuda.h` gives it.
                unsafe {
                    let library = Box::leak(Box::new(Library::new("libcuda.so.1")?));
                    Ok(Box::leak(Box::new(Self { $($field: *library.get(stringify!($symbol))?,)* })))
                }
            }
        }
    };
}

driver! {
    init = cuInit(c_uint);
    error_name = cuGetErrorName(Code, *mut *const c_char);
    device_count = cuDeviceGetCount(*mut c_int);
    device_name = cuDeviceGetName(*mut c_char, c_int, c_int);
    device_uuid = cuDeviceGetUuid_v2(*mut [u8; 16], c_int);
    device_memory = cuDeviceTotalMem_v2(*mut usize, c_int);
    device_attribute = cuDeviceGetAttribute(*mut c_int, Attribute, c_int);
    can_access_peer = cuDeviceCanAccessPeer(*mut c_int, c_int, c_int);
    create_context = cuCtxCreate_v2(*mut Handle, c_uint, c_int);
    push_context = cuCtxPushCurrent_v2(Handle);
    pop_context = cuCtxPopCurrent_v2(*mut Handle);
    create_stream = cuStreamCreate(*mut Handle, c_uint);
    destroy_stream = cuStreamDestroy_v2(Handle);
    query_stream = cuStreamQuery(Handle);
    finish_stream = cuStreamSynchronize(Handle);
    write_value = cuStreamWriteValue64_v2(Handle, Address, u64, c_uint);
    wait_value = cuStreamWaitValue64_v2(Handle, Address, u64, c_uint);
    create_event = cuEventCreate(*mut Handle, c_uint);
    record_event = cuEventRecord(Handle, Handle);
    finish_event = cuEventSynchronize(Handle);
    elapsed = cuEventElapsedTime(*mut f32, Handle, Handle);
    create_pool = cuMemPoolCreate(*mut Handle, *const PoolProperties);
    set_pool_attribute = cuMemPoolSetAttribute(Handle, c_int, *const u64);
    set_pool_access = cuMemPoolSetAccess(Handle, *const AccessRight, usize);
    allocate_from_pool = cuMemAllocFromPoolAsync(*mut Address, usize, Handle, Handle);
    free_to_pool = cuMemFreeAsync(Address, Handle);
    allocate = cuMemAlloc_v2(*mut Address, usize);
    free = cuMemFree_v2(Address);
    granularity = cuMemGetAllocationGranularity(*mut usize, *const AllocationProperties, c_int);
    reserve = cuMemAddressReserve(*mut Address, usize, usize, Address, u64);
    free_reservation = cuMemAddressFree(Address, usize);
    create_pages = cuMemCreate(*mut Handle, usize, *const AllocationProperties, u64);
    release_pages = cuMemRelease(Handle);
    map = cuMemMap(Address, usize, usize, Handle, u64);
    unmap = cuMemUnmap(Address, usize);
    set_access = cuMemSetAccess(Address, usize, *const AccessRight, usize);
    register = cuMemHostRegister_v2(usize, usize, c_uint);
    unregister = cuMemHostUnregister(usize);
    registered_address = cuMemHostGetDevicePointer_v2(*mut Address, usize, c_uint);
    copy = cuMemcpyAsync(Address, Address, usize, Handle);
    load_module = cuModuleLoadDataEx(*mut Handle, *const c_void, c_uint, *const c_int, *mut usize);
    unload_module = cuModuleUnload(Handle);
    function = cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    function_attribute = cuFuncGetAttribute(*mut c_int, c_int, Handle);
    create_graph = cuGraphCreate(*mut Handle, c_uint);
    destroy_graph = cuGraphDestroy(Handle);
    add_kernel = cuGraphAddKernelNode(*mut Handle, Handle, *const Handle, usize, *const KernelNode);
    add_copy = cuGraphAddMemcpyNode(*mut Handle, Handle, *const Handle, usize, *const LinearCopy, Handle);
    instantiate = cuGraphInstantiateWithFlags(*mut Handle, Handle, u64);
    set_kernel = cuGraphExecKernelNodeSetParams(Handle, Handle, *const KernelNode);
    destroy_executable = cuGraphExecDestroy(Handle);
    launch_graph = cuGraphLaunch(Handle, Handle);
    launch = cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *const usize, *const usize
    );
}

impl Driver {
    /// Turns the code of a call that tried to do `what` into a result.
    pub fn check(&self, what: &str, code: Code) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let mut name = ptr::null();
        // SAFETY: the driver leaves the pointer null, or points it at a static string.
        let name = unsafe { ((self.error_name)(code, &mut name) == 0).then(|| CStr::from_ptr(name)) };
        let kind = if code == OUT_OF_MEMORY { ErrorKind::OutOfMemory } else { ErrorKind::Refused };
        Err(Error::new(
            kind,
            format!("CUDA, {what}: {} ({code})", name.unwrap_or(c"error").to_string_lossy()),
        ))
    }
}

/// Calls the driver, and checks the result. With `out` as the first argument, it passes a pointer
/// there and returns what the driver wrote.
macro_rules! call {
    ($driver:expr, $function:ident(out $(, $argument:expr)*)) => {{
        let mut out = Default::default();
        $crate::driver::call!($driver, $function(&mut out $(, $argument)*)).map(|()| out)
    }};
    ($driver:expr, $function:ident($($argument:expr),*)) => {
        $driver.check(stringify!($function), ($driver.$function)($($argument),*))
    };
}
pub(crate) use call;
