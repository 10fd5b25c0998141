//! One GPU, and the rules for calling the driver on its behalf.

use std::ffi::c_int;
use std::sync::Arc;
use std::time::Duration;

use ochre_abi::OLDEST_NVIDIA_SM;
use ochre_agent::{
    DeviceKind, DeviceProperties, Error, ErrorKind, Maker, NvidiaProperties, PciAddress, Result, Target,
};
use ochre_os::{ShutdownGuard, ShutdownLock};

use crate::deferred::DeferredRelease;
use crate::driver::*;
use crate::module::c_string;
use crate::release::Release;

/// How long the process's exit waits for calls that are under way.
const EXIT_GRACE: Duration = Duration::from_secs(2);

/// What outlives any context on a GPU.
pub(crate) struct Device {
    pub driver: &'static Driver,
    pub handle: CUdevice,
    pub properties: DeviceProperties,
    pub release: Release,
    pub registers_per_block: u32,
    /// Whether its streams can write a word of memory, and wait for one.
    pub has_memory_operations: bool,
    /// Whether Windows drives it, as under WSL2. That driver keeps work back until a stream is queried, and
    /// has its own addresses for device memory.
    pub is_under_windows: bool,
    /// The clock by which bursts of launches are detected.
    pub now: fn() -> u64,
    pub deferred: Arc<DeferredRelease>,
    shutdown: ShutdownLock,
}

/// Lets this thread call the driver, until it is dropped.
///
/// While any thread captures a stream in the default mode, as PyTorch does to make a graph, a query,
/// a wait or an allocation on any other thread fails and invalidates that capture. So the thread is
/// in the relaxed capture mode meanwhile.
pub(crate) struct DriverAccess<'a> {
    pub device: &'a Device,
    callers_capture_mode: c_int,
    _shutdown: ShutdownGuard<'a>,
}

impl Device {
    /// Describes the GPU with this ordinal, or says why it cannot be used. It makes no context.
    pub fn new(driver: &'static Driver, ordinal: c_int, now: fn() -> u64) -> Result<Arc<Self>> {
        // SAFETY: the driver checks the ordinal.
        let (handle, cuda_version) =
            unsafe { (call!(driver, cuDeviceGet(out, ordinal))?, call!(driver, cuDriverGetVersion(out))?) };
        let release = Release::with_cuda(cuda_version);
        let registers = attribute(driver, handle, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?;
        let has = |name| attribute(driver, handle, name).is_ok_and(|value| value != 0);
        Ok(Arc::new(Self {
            driver,
            handle,
            properties: describe(driver, handle, release)?,
            release,
            registers_per_block: registers as u32,
            has_memory_operations: has(CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS),
            // The driver has no query for this. Linux's own has that feature for every GPU that Ochre takes.
            is_under_windows: !has(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS),
            now,
            deferred: Arc::default(),
            shutdown: ShutdownLock::default(),
        }))
    }

    /// Fails once the process has begun to exit.
    #[inline]
    pub fn access(&self) -> Result<DriverAccess<'_>> {
        let Some(shutdown) = self.shutdown.enter() else {
            return Err(Error::new(ErrorKind::Lost, "the process is exiting"));
        };
        let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the call swaps the thread's mode with the one that it is pointed at.
        unsafe { call!(self.driver, cuThreadExchangeStreamCaptureMode(&mut mode)) }?;
        Ok(DriverAccess { device: self, callers_capture_mode: mode, _shutdown: shutdown })
    }

    /// The `CUcomputemode`, which the administrator can change at any time.
    pub fn compute_mode(&self) -> Result<c_int> {
        let _access = self.access()?;
        attribute(self.driver, self.handle, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)
    }

    /// Refuses further calls, after a moment for those under way.
    pub fn shut_down(&self) {
        self.shutdown.close(EXIT_GRACE);
    }
}

impl Drop for DriverAccess<'_> {
    fn drop(&mut self) {
        // SAFETY: this gives the thread back the mode that `access` took from it.
        unsafe { (self.device.driver.cuThreadExchangeStreamCaptureMode)(&mut self.callers_capture_mode) };
    }
}

fn attribute(driver: &Driver, device: CUdevice, name: c_int) -> Result<c_int> {
    // SAFETY: the call needs no context, and the driver checks the device and the name.
    unsafe { call!(driver, cuDeviceGetAttribute(out, name, device)) }
}

fn describe(driver: &Driver, device: CUdevice, release: Release) -> Result<DeviceProperties> {
    let get = |name| attribute(driver, device, name).map(|value| value as u32);
    let sm = 10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
        + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    if sm < OLDEST_NVIDIA_SM {
        return Err(Error::new(ErrorKind::Refused, "it is too old"));
    }
    let mut name = [0u8; 256];
    // SAFETY: the device is the driver's, and the length is the buffer's.
    let (memory, uuid): (usize, _) = unsafe {
        call!(driver, cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device))?;
        (call!(driver, cuDeviceTotalMem_v2(out, device))?, call!(driver, cuDeviceGetUuid_v2(out, device))?)
    };
    Ok(DeviceProperties {
        name: c_string(&name).to_string_lossy().into(),
        vendor_id: 0x10de,
        maker: Maker::Nvidia(NvidiaProperties {
            driver_branch: release.branch,
            registers_per_group: get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
            copy_engines: get(CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT)?,
            has_watchdog: get(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT).unwrap_or(0) != 0,
            is_integrated: get(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
        }),
        pci_address: Some(PciAddress {
            domain: get(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
            bus: get(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
            device: get(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
            function: 0,
        }),
        uuid,
        kind: DeviceKind::Gpu,
        target: Target::Nvidia { sm },
        compute_units: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        clock_mhz: get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE).unwrap_or(0) / 1000,
        memory: memory as u64,
        error_correction: get(CU_DEVICE_ATTRIBUTE_ECC_ENABLED)? != 0,
        cache: get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into(),
        cache_line: 128,
        local_memory: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?
            .max(get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?),
        max_group_size: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        max_required_group_size: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        max_group_extent: [
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ],
        max_groups: [
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
        ],
        lanes: get(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        vector_bytes: 4,
    })
}
