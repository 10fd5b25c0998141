//! What programs written for NVIDIA's or AMD's own OpenCL ask of a GPU: its maker's name, version and queries.

use std::time::UNIX_EPOCH;

use ochre_abi::Target;
use ochre_runtime::{
    AmdProperties, DeviceProperties, Maker, NvidiaProperties, PciAddress, VendorNames, process,
};
use opencl_sys::*;

use crate::device::Device;
use crate::error::Result;
use crate::info::{self, InfoOut};
use crate::platform;

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The build number of the OpenCL in ROCm 5.7. Programs refuse an AMD driver with a much lower one.
const AMD_BUILD: &str = "3581.0 (HSA1.1,LC)";

/// Two queries that NVIDIA's OpenCL answers, and that are in no header.
const CL_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT_NV: cl_device_info = 0x4007;
const CL_DEVICE_PCI_DOMAIN_ID_NV: cl_device_info = 0x400a;

/// Two that AMD's OpenCL answers, and that are only in its own header.
const CL_DEVICE_MAX_REAL_TIME_COMPUTE_QUEUES_AMD: cl_device_info = 0x404d;
const CL_DEVICE_MAX_REAL_TIME_COMPUTE_UNITS_AMD: cl_device_info = 0x404e;

/// The strings by which programs know a maker.
#[derive(Clone, Copy)]
pub struct Names {
    pub vendor: &'static str,
    pub platform: &'static str,
}

const OCHRE: Names = Names { vendor: platform::NAME, platform: platform::NAME };

fn names_of(maker: &Maker) -> Names {
    match maker {
        Maker::Other => OCHRE,
        Maker::Nvidia(_) => Names { vendor: "NVIDIA Corporation", platform: "NVIDIA CUDA (Ochre)" },
        Maker::Amd(_) => Names {
            vendor: "Advanced Micro Devices, Inc.",
            platform: "AMD Accelerated Parallel Processing (Ochre)",
        },
    }
}

/// The platform's names. They are those of the first device's maker if the user has asked for that.
pub fn platform_names() -> Names {
    if process::settings().vendor_names != VendorNames::Platform {
        return OCHRE;
    }
    process::devices().first().map_or(OCHRE, |first| names_of(&first.discovered().properties().maker))
}

/// The maker that a device's strings name.
fn named_maker(properties: &DeviceProperties) -> &Maker {
    if process::settings().vendor_names == VendorNames::Ochre { &Maker::Other } else { &properties.maker }
}

/// `CL_DEVICE_VENDOR`.
pub fn device_vendor(properties: &DeviceProperties) -> &'static str {
    names_of(named_maker(properties)).vendor
}

/// `CL_DRIVER_VERSION`. It always has Ochre's release, because programs key their caches of binaries on it.
pub fn driver_version(properties: &DeviceProperties) -> String {
    match named_maker(properties) {
        Maker::Other => RELEASE.to_owned(),
        Maker::Nvidia(nvidia) => format!("{}.0 Ochre {RELEASE}", nvidia.driver_branch),
        Maker::Amd(_) => format!("{AMD_BUILD} Ochre {RELEASE}"),
    }
}

/// The queries of `cl_amd_copy_buffer_p2p`, which every device has.
const CL_DEVICE_NUM_P2P_DEVICES_AMD: cl_device_info = 0x4088;
const CL_DEVICE_P2P_DEVICES_AMD: cl_device_info = 0x4089;

/// Answers the vendors' queries, and refuses all others.
pub fn device_info(device: &Device, name: cl_device_info, out: InfoOut) -> Result<()> {
    if let CL_DEVICE_NUM_P2P_DEVICES_AMD | CL_DEVICE_P2P_DEVICES_AMD = name {
        let mut peers = platform::PLATFORM.devices_of_type(CL_DEVICE_TYPE_ALL)?;
        peers.retain(|other| device.discovered().has_link_to(other.discovered()));
        return if name == CL_DEVICE_P2P_DEVICES_AMD {
            out.handles(&peers)
        } else {
            out.put::<cl_uint>(peers.len() as cl_uint)
        };
    }
    let properties = device.properties();
    let Some(pci) = properties.pci_address else { return info::unknown(name) };
    match (&properties.maker, &properties.target) {
        _ if name == CL_DEVICE_PCI_BUS_INFO_KHR => {
            out.put::<[cl_uint; 4]>([pci.domain, pci.bus, pci.device, pci.function])
        }
        (Maker::Nvidia(nvidia), &Target::Nvidia { sm }) => {
            match nvidia_number(properties, nvidia, sm, pci, name) {
                Some(number) => out.put::<cl_uint>(number),
                None => info::unknown(name),
            }
        }
        (Maker::Amd(amd), Target::Amd { processor }) => amd_info(device, amd, processor, pci, name, out),
        _ => info::unknown(name),
    }
}

/// `cl_nv_device_attribute_query`. Each answer is a `cl_uint` or a `cl_bool`.
fn nvidia_number(
    properties: &DeviceProperties,
    nvidia: &NvidiaProperties,
    sm: u32,
    pci: PciAddress,
    name: cl_device_info,
) -> Option<cl_uint> {
    Some(match name {
        CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV => sm / 10,
        CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV => sm % 10,
        CL_DEVICE_REGISTERS_PER_BLOCK_NV => nvidia.registers_per_group,
        CL_DEVICE_WARP_SIZE_NV => properties.lanes,
        CL_DEVICE_GPU_OVERLAP_NV => (nvidia.copy_engines > 0).into(),
        CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV => nvidia.has_watchdog.into(),
        CL_DEVICE_INTEGRATED_MEMORY_NV => nvidia.is_integrated.into(),
        CL_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT_NV => nvidia.copy_engines,
        CL_DEVICE_PCI_BUS_ID_NV => pci.bus,
        CL_DEVICE_PCI_SLOT_ID_NV => pci.device << 3 | pci.function,
        CL_DEVICE_PCI_DOMAIN_ID_NV => pci.domain,
        _ => return None,
    })
}

/// `cl_amd_device_attribute_query`.
fn amd_info(
    device: &Device,
    amd: &AmdProperties,
    processor: &str,
    pci: PciAddress,
    name: cl_device_info,
    out: InfoOut,
) -> Result<()> {
    let properties = device.properties();
    // A processor is named by its major version, and a hexadecimal digit each for its minor version and stepping.
    let version = u32::from_str_radix(processor.trim_start_matches("gfx"), 16).unwrap_or(0);
    let (major, minor) = (10 * (version >> 12) + (version >> 8 & 0xf), version >> 4 & 0xf);
    match name {
        CL_DEVICE_BOARD_NAME_AMD => out.text(&amd.board_name),
        CL_DEVICE_PCIE_ID_AMD => out.put::<cl_uint>(amd.chip_id),
        CL_DEVICE_TOPOLOGY_AMD => {
            // This is a `cl_device_topology_amd`, whose first word says that it is for PCIe.
            let mut topology = [0u8; 24];
            topology[0] = 1;
            topology[21..].copy_from_slice(&[pci.bus, pci.device, pci.function].map(|part| part as u8));
            out.put::<[u8; 24]>(topology)
        }
        CL_DEVICE_GFXIP_MAJOR_AMD => out.put::<cl_uint>(major),
        CL_DEVICE_GFXIP_MINOR_AMD => out.put::<cl_uint>(minor),
        // These are in KiB: all that is free, and the largest block of it.
        CL_DEVICE_GLOBAL_FREE_MEMORY_AMD => {
            out.put::<[usize; 2]>([(device.runtime()?.free_memory() >> 10) as usize; 2])
        }
        CL_DEVICE_GLOBAL_MEM_CHANNELS_AMD => out.put::<cl_uint>(amd.memory_bus_bits / 32),
        CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD => out.put::<cl_uint>(amd.simds_per_unit),
        CL_DEVICE_SIMD_WIDTH_AMD => out.put::<cl_uint>(if major < 10 { 16 } else { 32 }),
        CL_DEVICE_WAVEFRONT_WIDTH_AMD => out.put::<cl_uint>(properties.lanes),
        CL_DEVICE_LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD => out.put::<cl_uint>(properties.local_memory),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_AMD => out.put::<usize>(properties.max_group_size as usize),
        CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD => out.put::<usize>(properties.max_required_group_size as usize),
        // These are the same on every processor that Ochre supports.
        CL_DEVICE_AVAILABLE_ASYNC_QUEUES_AMD => out.put::<cl_uint>(8),
        CL_DEVICE_SIMD_INSTRUCTION_WIDTH_AMD => out.put::<cl_uint>(1),
        CL_DEVICE_GLOBAL_MEM_CHANNEL_BANKS_AMD => out.put::<cl_uint>(4),
        CL_DEVICE_GLOBAL_MEM_CHANNEL_BANK_WIDTH_AMD => out.put::<cl_uint>(256),
        CL_DEVICE_LOCAL_MEM_BANKS_AMD => out.put::<cl_uint>(32),
        CL_DEVICE_PREFERRED_CONSTANT_BUFFER_SIZE_AMD => out.put::<usize>(16 << 10),
        // Ochre has neither thread traces nor real-time queues.
        CL_DEVICE_THREAD_TRACE_SUPPORTED_AMD => out.flag(false),
        CL_DEVICE_MAX_REAL_TIME_COMPUTE_QUEUES_AMD | CL_DEVICE_MAX_REAL_TIME_COMPUTE_UNITS_AMD => {
            out.put::<cl_uint>(0)
        }
        // This is the time since the epoch at which the clock of the timestamps was 0.
        CL_DEVICE_PROFILING_TIMER_OFFSET_AMD => {
            let since_epoch = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
            out.put::<cl_ulong>(since_epoch.saturating_sub(ochre_os::now()))
        }
        _ => info::unknown(name),
    }
}
