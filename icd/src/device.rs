//! Devices, and their info queries.

use std::iter;
use std::sync::Arc;

use ochre_abi::MAX_DEVICE_EVENTS;
use ochre_compiler::support::{LANGUAGE, MAX_VARIABLE_SIZE};
use ochre_runtime::process::{self, ListedDevice};
use ochre_runtime::{self as runtime, BASE_ALIGN, DeviceKind, DeviceProperties, DeviceQueue};
use opencl_sys::*;

use crate::abi::Out;
use crate::error::{Result, entry, require};
use crate::flags::QueueFlags;
use crate::info::{InfoOut, Query};
use crate::object::{self, Counted, Handle, Kind, Object, Ref};
use crate::platform::{self, PLATFORM};
use crate::sub_device::{self, SubDevice};
use crate::{command_buffer, device_queue, extensions, il, pipe, sharing, svm, usm, vendor};

pub struct Device {
    /// The device itself, or the root device that it is a part of.
    root: &'static ListedDevice,
    pub sub_device: Option<SubDevice>,
}

impl Kind for Device {
    const NAME: &str = "cl_device_id";
    const INVALID: cl_int = CL_INVALID_DEVICE;
    const SURVIVES_FORK: bool = true;
}

impl Counted for Device {
    const RETAIN: &str = "clRetainDevice";
    const RELEASE: &str = "clReleaseDevice";
}

impl Device {
    pub fn new(listed: &'static ListedDevice) -> Ref<Self> {
        Object::new(Self { root: listed, sub_device: None })
    }

    /// One of its sub-devices.
    pub fn part(&self, sub_device: SubDevice) -> Self {
        Self { root: self.root, sub_device: Some(sub_device) }
    }

    /// The device as it was made. This answers queries in any process.
    pub fn discovered(&self) -> &runtime::Device {
        self.sub_device.as_ref().map_or_else(|| self.root.discovered(), |own| &own.runtime)
    }

    pub fn properties(&self) -> &DeviceProperties {
        self.discovered().properties()
    }

    pub fn kind(&self) -> cl_device_type {
        match self.properties().kind {
            DeviceKind::Cpu if !process::settings().cpu_as_gpu => CL_DEVICE_TYPE_CPU,
            DeviceKind::Cpu | DeviceKind::Gpu => CL_DEVICE_TYPE_GPU,
        }
    }

    pub fn is_available(&self) -> bool {
        self.runtime().is_ok_and(|device| device.is_available())
    }

    /// The device as this process can use it.
    pub fn runtime(&self) -> Result<&Arc<runtime::Device>> {
        let Some(own) = &self.sub_device else { return Ok(self.root.usable()?) };
        require!(
            own.generation == process::generation(),
            CL_DEVICE_NOT_AVAILABLE,
            "the sub-device was made before a fork"
        );
        Ok(&own.runtime)
    }

    pub fn shares_host_memory(&self) -> bool {
        self.discovered().shares_host_memory()
    }

    pub fn max_allocation(&self) -> u64 {
        self.discovered().max_allocation()
    }
}

/// The index of a device in a list.
pub fn index_in(devices: &[Ref<Device>], device: &Ref<Device>) -> Option<usize> {
    devices.iter().position(|listed| Arc::ptr_eq(listed, device))
}

/// The index in a list of the device or else of its nearest ancestor, among those whose index `is_usable`. A sub-device
/// for which a program has not been built has its parent's build.
#[inline]
pub fn index_or_ancestors(
    devices: &[Ref<Device>],
    device: &Ref<Device>,
    is_usable: impl Fn(usize) -> bool,
) -> Option<usize> {
    let mut lineage = iter::successors(Some(device), |device| Some(&device.sub_device.as_ref()?.parent));
    lineage.find_map(|device| index_in(devices, device).filter(|&index| is_usable(index)))
}

const IEEE: cl_device_fp_config =
    CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF | CL_FP_FMA;

fn single_config() -> cl_device_fp_config {
    let denormals = if LANGUAGE.float_denormals { CL_FP_DENORM } else { 0 };
    let rounded =
        if LANGUAGE.correctly_rounded_divide_sqrt { CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT } else { 0 };
    IEEE | denormals | rounded
}

/// The `CL_DEVICE_*_FP_ATOMIC_CAPABILITIES_EXT` of floats, doubles and halves.
const FLOAT_ATOMIC_QUERIES: [cl_device_info; 3] = [0x4231, 0x4232, 0x4233];

/// The bits for atomic load and store, add, and min and max. The low three are for global memory, and those
/// from bit 16 on for local memory.
const EVERY_FLOAT_ATOMIC: cl_bitfield = 0b111 | 0b111 << 16;

/// Ochre's name and release, padded with zeros.
fn driver_uuid() -> [u8; 16] {
    let text = concat!("Ochre ", env!("CARGO_PKG_VERSION")).as_bytes();
    std::array::from_fn(|index| text.get(index).copied().unwrap_or(0))
}

impl Query for Device {
    const QUERY: &str = "clGetDeviceInfo";

    #[allow(non_upper_case_globals, reason = "the specification names a query with `4x8BIT`")]
    fn query(device: &Ref<Self>, name: cl_device_info, out: InfoOut) -> Result<()> {
        let properties = device.properties();
        let width = |bytes: u32| (properties.vector_bytes / bytes).clamp(1, 16);
        match name {
            // Identity.
            CL_DEVICE_TYPE => out.put::<cl_device_type>(device.kind()),
            CL_DEVICE_NAME => out.text(&properties.name),
            CL_DEVICE_VENDOR => out.text(vendor::device_vendor(properties)),
            CL_DEVICE_VENDOR_ID => out.put::<cl_uint>(properties.vendor_id),
            CL_DEVICE_PLATFORM => out.put::<cl_platform_id>(PLATFORM.handle()),
            CL_DEVICE_PROFILE => out.text(platform::PROFILE),
            CL_DEVICE_VERSION => out.text(platform::VERSION),
            CL_DEVICE_NUMERIC_VERSION => out.put::<cl_version>(platform::NUMERIC_VERSION),
            CL_DRIVER_VERSION => out.text(vendor::driver_version(properties)),
            CL_DEVICE_EXTENSIONS => out.names(extensions::of_device(properties)),
            CL_DEVICE_EXTENSIONS_WITH_VERSION => out.names_with_versions(extensions::of_device(properties)),
            // This names no release of the CTS, because Ochre is not certified.
            CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => out.text("v0000-01-01-00"),
            CL_DEVICE_AVAILABLE => out.flag(device.is_available()),
            CL_DEVICE_REFERENCE_COUNT => {
                out.put::<cl_uint>(if device.sub_device.is_some() { device.references() } else { 1 })
            }
            CL_DEVICE_UUID => out.put::<[u8; 16]>(properties.uuid),
            CL_DRIVER_UUID => out.put::<[u8; 16]>(driver_uuid()),

            // Execution.
            CL_DEVICE_MAX_COMPUTE_UNITS => out.put::<cl_uint>(properties.compute_units),
            CL_DEVICE_MAX_CLOCK_FREQUENCY => out.put::<cl_uint>(properties.clock_mhz),
            CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => out.put::<cl_uint>(3),
            CL_DEVICE_MAX_WORK_GROUP_SIZES => {
                out.put::<[usize; 3]>(properties.max_group_extent.map(|n| n as usize))
            }
            CL_DEVICE_MAX_WORK_GROUP_SIZE => out.put::<usize>(properties.max_group_size as usize),
            CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => out.put::<usize>(properties.lanes as usize),
            // On the CPU, a sub-group may have just one work-item.
            CL_DEVICE_MAX_NUM_SUB_GROUPS => out.put::<cl_uint>(match properties.kind {
                DeviceKind::Cpu => properties.max_group_size,
                DeviceKind::Gpu => properties.max_group_size / properties.lanes,
            }),
            CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => out.flag(properties.kind == DeviceKind::Gpu),
            CL_DEVICE_SUB_GROUP_SIZES_INTEL => match properties.kind {
                DeviceKind::Cpu => out.list::<usize>(&[1, 2, 4, 8, 16, 32]),
                DeviceKind::Gpu => out.put::<usize>(properties.lanes as usize),
            },
            CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT => out.flag(true),
            CL_DEVICE_EXECUTION_CAPABILITIES => {
                out.put::<cl_device_exec_capabilities>(CL_EXEC_KERNEL | CL_EXEC_NATIVE_KERNEL)
            }
            CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => {
                out.put::<cl_command_queue_properties>(QueueFlags::all().bits())
            }
            CL_DEVICE_PROFILING_TIMER_RESOLUTION => out.put::<usize>(1),
            CL_DEVICE_PRINTF_BUFFER_SIZE => out.put::<usize>(runtime::PRINTF_BUFFER),
            CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => out.flag(true),
            // Arguments of this many bytes are within the compiler's limit, however they are padded.
            CL_DEVICE_MAX_PARAMETER_SIZE => out.put::<usize>(32 << 10),

            // Memory. Constant arguments are read from global memory.
            CL_DEVICE_ADDRESS_BITS => out.put::<cl_uint>(64),
            CL_DEVICE_ENDIAN_LITTLE => out.flag(true),
            CL_DEVICE_GLOBAL_MEM_SIZE => out.put::<cl_ulong>(properties.memory),
            CL_DEVICE_MAX_MEM_ALLOC_SIZE => out.put::<cl_ulong>(device.max_allocation()),
            CL_DEVICE_MEM_BASE_ADDR_ALIGN => out.put::<cl_uint>(8 * BASE_ALIGN as cl_uint),
            CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => out.put::<cl_uint>(BASE_ALIGN as cl_uint),
            CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => out.put::<cl_device_mem_cache_type>(CL_READ_WRITE_CACHE),
            CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => out.put::<cl_ulong>(properties.cache),
            CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => out.put::<cl_uint>(properties.cache_line),
            CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => out.put::<cl_ulong>(device.max_allocation().min(16 << 20)),
            CL_DEVICE_MAX_CONSTANT_ARGS => out.put::<cl_uint>(64),
            CL_DEVICE_LOCAL_MEM_TYPE => out.put::<cl_device_local_mem_type>(match properties.kind {
                DeviceKind::Cpu => CL_GLOBAL,
                DeviceKind::Gpu => CL_LOCAL,
            }),
            CL_DEVICE_LOCAL_MEM_SIZE => out.put::<cl_ulong>(properties.local_memory.into()),
            CL_DEVICE_ERROR_CORRECTION_SUPPORT => out.flag(properties.error_correction),
            CL_DEVICE_HOST_UNIFIED_MEMORY => out.flag(device.discovered().has_unified_memory()),
            CL_DEVICE_SVM_CAPABILITIES => out.put::<cl_device_svm_capabilities>(svm::capabilities(device)),

            // Images. Their rows and base addresses need only be aligned to a pixel.
            CL_DEVICE_IMAGE_SUPPORT => out.flag(true),
            CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => {
                out.put::<usize>(runtime::MAX_IMAGE_SIDE)
            }
            CL_DEVICE_IMAGE3D_MAX_WIDTH | CL_DEVICE_IMAGE3D_MAX_HEIGHT | CL_DEVICE_IMAGE3D_MAX_DEPTH => {
                out.put::<usize>(runtime::MAX_IMAGE_DEPTH)
            }
            CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => out.put::<usize>(runtime::MAX_IMAGE_LAYERS),
            CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => out.put::<usize>(runtime::MAX_IMAGE_BUFFER_PIXELS),
            CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => out.put::<cl_uint>(1),
            CL_DEVICE_MAX_READ_IMAGE_ARGS => out.put::<cl_uint>(256),
            CL_DEVICE_MAX_WRITE_IMAGE_ARGS | CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => out.put::<cl_uint>(64),
            CL_DEVICE_MAX_SAMPLERS => out.put::<cl_uint>(32),

            // Pipes, and queues on the device. The counts of arguments, reservations and queues are not limits of Ochre's.
            CL_DEVICE_PIPE_SUPPORT => out.flag(true),
            CL_DEVICE_MAX_PIPE_ARGS
            | CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS
            | CL_DEVICE_MAX_ON_DEVICE_QUEUES => out.put::<cl_uint>(16),
            CL_DEVICE_PIPE_MAX_PACKET_SIZE => out.put::<cl_uint>(pipe::MAX_PACKET_SIZE),
            CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => {
                out.put::<cl_bitfield>(CL_DEVICE_QUEUE_SUPPORTED | CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT)
            }
            CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => out.put::<cl_bitfield>(device_queue::OPTIONAL_FLAGS),
            CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE => out.put::<cl_uint>(DeviceQueue::PREFERRED_SIZE),
            CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE => out.put::<cl_uint>(DeviceQueue::MAX_SIZE),
            CL_DEVICE_MAX_ON_DEVICE_EVENTS => out.put::<cl_uint>(MAX_DEVICE_EVENTS as cl_uint),

            // The language.
            CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR => out.put::<cl_bitfield>(
                CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR
                    | CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR
                    | CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR,
            ),
            CL_DEVICE_COMPILER_AVAILABLE | CL_DEVICE_LINKER_AVAILABLE => {
                out.flag(process::compiler().is_available())
            }
            CL_DEVICE_OPENCL_C_VERSION => {
                let (major, minor, _) = LANGUAGE.compatible_version;
                out.text(format!("OpenCL C {major}.{minor} Ochre"))
            }
            CL_DEVICE_OPENCL_C_ALL_VERSIONS => {
                out.names_with_versions(LANGUAGE.versions.iter().map(|&version| ("OpenCL C", version)))
            }
            CL_DEVICE_CXX_FOR_OPENCL_NUMERIC_VERSION_EXT => {
                let (major, minor, patch) = LANGUAGE.cxx_version;
                out.put::<cl_version>(make_version(major, minor, patch))
            }
            CL_DEVICE_OPENCL_C_FEATURES => out.names_with_versions(LANGUAGE.features.iter().copied()),
            CL_DEVICE_SINGLE_FP_CONFIG => out.put::<cl_device_fp_config>(single_config()),
            CL_DEVICE_HALF_FP_CONFIG | CL_DEVICE_DOUBLE_FP_CONFIG => {
                out.put::<cl_device_fp_config>(IEEE | CL_FP_DENORM)
            }
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR => {
                out.put::<cl_uint>(width(1))
            }
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => out.put::<cl_uint>(width(2)),
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_INT
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => out.put::<cl_uint>(width(4)),
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => out.put::<cl_uint>(width(8)),
            CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT | CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => {
                out.flag(true)
            }
            CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
                out.put::<usize>(MAX_VARIABLE_SIZE)
            }
            CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES | CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => {
                out.put::<cl_device_atomic_capabilities>(
                    CL_DEVICE_ATOMIC_ORDER_RELAXED
                        | CL_DEVICE_ATOMIC_ORDER_ACQ_REL
                        | CL_DEVICE_ATOMIC_ORDER_SEQ_CST
                        | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
                        | CL_DEVICE_ATOMIC_SCOPE_DEVICE
                        | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES,
                )
            }
            _ if FLOAT_ATOMIC_QUERIES.contains(&name) => out.put::<cl_bitfield>(EVERY_FLOAT_ATOMIC),
            CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES => out.put::<cl_bitfield>(
                CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT
                    | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED,
            ),
            // There is a flag for each combination of signed and unsigned inputs, with and without
            // saturation.
            CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT
            | CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED => {
                out.put::<[cl_bool; 6]>([properties.target.has_dot_products().into(); 6])
            }
            // Zero means the type's natural alignment.
            CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
            | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
            | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => out.put::<cl_uint>(0),

            // The specification gives these answers for optional features that a device lacks.
            CL_DEVICE_LUID_VALID => out.flag(false),
            CL_DEVICE_LUID => out.put::<[u8; 8]>([0; 8]),
            CL_DEVICE_NODE_MASK => out.put::<cl_uint>(0),
            CL_DEVICE_BUILT_IN_KERNELS => out.text(""),
            CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => out.names_with_versions([]),

            _ if command_buffer::DEVICE_QUERIES.contains(&name) => {
                command_buffer::device_info(device, name, out)
            }
            _ if usm::DEVICE_QUERIES.contains(&name) => {
                out.put::<cl_bitfield>(usm::capabilities(device, name))
            }
            _ if sharing::DEVICE_QUERIES.contains(&name) => sharing::info(Some(device), name, out),
            _ if sub_device::DEVICE_QUERIES.contains(&name) => sub_device::device_info(device, name, out),
            _ if il::DEVICE_QUERIES.contains(&name) => il::device_info(name, out),
            _ => vendor::device_info(device, name, out),
        }
    }
}

/// A root device has no reference count.
fn is_root(device: &Handle<Device>) -> bool {
    device.get().is_ok_and(|device| device.sub_device.is_none())
}

pub extern "C" fn retain(device: Handle<Device>) -> cl_int {
    if is_root(&device) { entry(Device::RETAIN, || Ok(())) } else { object::retain(device) }
}

pub extern "C" fn release(device: Handle<Device>) -> cl_int {
    if is_root(&device) { entry(Device::RELEASE, || Ok(())) } else { object::release(device) }
}

/// Every device's timestamps are on the host's clock.
pub extern "C" fn timers(device: Handle<Device>, on_device: Out<cl_ulong>, on_host: Out<cl_ulong>) -> cl_int {
    entry("clGetDeviceAndHostTimer", || {
        device.get()?;
        require!(
            on_device.is_wanted() && on_host.is_wanted(),
            CL_INVALID_VALUE,
            "a timestamp's place is null"
        );
        let now = ochre_os::now();
        on_device.set(now);
        on_host.set(now);
        Ok(())
    })
}

pub extern "C" fn host_timer(device: Handle<Device>, on_host: Out<cl_ulong>) -> cl_int {
    entry("clGetHostTimer", || {
        device.get()?;
        require!(on_host.is_wanted(), CL_INVALID_VALUE, "host_timestamp is null");
        on_host.set(ochre_os::now());
        Ok(())
    })
}
