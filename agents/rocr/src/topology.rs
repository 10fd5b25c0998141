//! Finds the GPUs, their memory pools and the host memory nearest to each.

use std::ffi::c_void;

use ochre_abi::{AMD_PROCESSORS, MAX_AMD_GROUP_SIZE, MAX_GROUP_SIZE};
use ochre_agent::{
    AmdProperties, DeviceKind, DeviceProperties, Error, ErrorKind, Maker, PciAddress, Result, Target, Uuid,
};
use ochre_hsa_sys::*;

use crate::driver::{Driver, call, query};
use crate::kfd::NodeProperties;

const AMD_PCI_ID: u32 = 0x1002;

/// The most groups in one dispatch; the core splits a larger range. ROCr 7 allows `i32::MAX` work-items in x, and
/// gfx12 keeps the y and z of a group's ID in 16 bits each. Older releases of ROCr report neither limit.
const MAX_GROUPS: [u32; 3] = [i32::MAX as u32 / MAX_GROUP_SIZE, u16::MAX as u32, u16::MAX as u32];

/// The APUs that an older ROCr knows, and cannot say that they are such.
const OLDER_APUS: [&str; 8] =
    ["gfx902", "gfx909", "gfx90c", "gfx1013", "gfx1033", "gfx1035", "gfx1036", "gfx1103"];

/// The fewest hardware queues that any GPU has.
const FEWEST_HARDWARE_QUEUES: u64 = 4;

/// One GPU as ROCr names it.
pub(crate) struct Node {
    /// Its index among ROCr's GPUs.
    pub index: usize,
    pub agent: hsa_agent_t,
    pub profile: u32,
    pub device_pool: hsa_amd_memory_pool_t,
    pub host: HostNode,
    pub is_apu: bool,
    /// Whether its atomics work on fine-grained host memory. Some PCIe slots do not pass them on.
    pub has_host_atomics: bool,
    pub has_arguments_in_video_memory: bool,
    /// How many AQL queues can be on the hardware at once.
    pub hardware_queues: u64,
    pub properties: DeviceProperties,
}

/// A NUMA node of the host, with its pools.
#[derive(Clone, Copy)]
pub(crate) struct HostNode {
    pub agent: hsa_agent_t,
    /// A GPU caches memory from this one.
    pub coarse_pool: hsa_amd_memory_pool_t,
    pub fine_pool: hsa_amd_memory_pool_t,
    size: u64,
}

struct PoolInfo {
    handle: hsa_amd_memory_pool_t,
    segment: u32,
    /// The global flags, or 0 if nothing can be allocated from the pool.
    flags: u32,
    size: usize,
}

/// The GPUs that can be used. It is an error if ROCr lists none at all.
pub(crate) fn gpus(driver: &Driver) -> Result<Vec<Node>> {
    let hsa = driver.enter()?;
    let mut agents = Vec::<hsa_agent_t>::new();
    // SAFETY: `push` gets the vector that it expects.
    unsafe { call!(hsa.hsa_iterate_agents(push, (&raw mut agents).cast())) }?;

    let (mut hosts, mut gpus) = (Vec::new(), Vec::new());
    for agent in agents {
        match number(&hsa, agent, HSA_AGENT_INFO_DEVICE)? {
            HSA_DEVICE_TYPE_CPU => hosts.extend(host_node(&hsa, agent)?),
            HSA_DEVICE_TYPE_GPU => gpus.push(agent),
            _ => {}
        }
    }
    if gpus.is_empty() {
        return Err(refused(
            "ROCr lists none: it may be older than the GPU, or ROCR_VISIBLE_DEVICES hides it",
        ));
    }
    let mut usable = Vec::new();
    for (index, agent) in gpus.into_iter().enumerate() {
        match node(&hsa, index, agent, &hosts) {
            Ok(node) => usable.push(node),
            Err(error) => tracing::warn!("AMD GPU {index}: {error}"),
        }
    }
    Ok(usable)
}

/// The bytes of the GPU's memory that no process uses.
pub(crate) fn free_memory(hsa: &Hsa, agent: hsa_agent_t) -> Result<u64> {
    // SAFETY: the attribute is a `u64`.
    unsafe { query!(hsa.hsa_agent_get_info(agent, HSA_AMD_AGENT_INFO_MEMORY_AVAIL)) }
}

/// Whether `agent` can be given access to allocations from `pool`.
pub(crate) fn can_access(hsa: &Hsa, agent: hsa_agent_t, pool: hsa_amd_memory_pool_t) -> bool {
    // SAFETY: the attribute is a 32-bit enumeration.
    let access: Result<u32> = unsafe {
        query!(hsa.hsa_amd_agent_memory_pool_get_info(agent, pool, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS))
    };
    access.is_ok_and(|access| access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED)
}

fn host_node(hsa: &Hsa, agent: hsa_agent_t) -> Result<Option<HostNode>> {
    let pools = pools(hsa, agent)?;
    let with = |flag| pools.iter().find(|pool| pool.flags & flag != 0);
    let Some(fine) = with(HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED) else { return Ok(None) };
    let coarse = with(HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED).unwrap_or(fine);
    Ok(Some(HostNode { agent, coarse_pool: coarse.handle, fine_pool: fine.handle, size: fine.size as u64 }))
}

fn node(hsa: &Hsa, index: usize, agent: hsa_agent_t, hosts: &[HostNode]) -> Result<Node> {
    let processor = text(hsa, agent, HSA_AGENT_INFO_NAME)?;
    if !AMD_PROCESSORS.contains(&processor.as_str()) {
        return Err(refused(format!("the compiler has no target for {processor}")));
    }
    let host = hosts
        .iter()
        .filter(|host| can_access(hsa, agent, host.fine_pool))
        .min_by_key(|host| links(hsa, agent, host.fine_pool).map_or(u32::MAX, |links| distance(&links)))
        .ok_or_else(|| refused("it reaches no host memory"))?;
    let pools = pools(hsa, agent)?;
    let global = pools.iter().find(|pool| pool.flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED != 0);
    let local = pools.iter().find(|pool| pool.segment == HSA_AMD_SEGMENT_GROUP);
    let (global, local) = global.zip(local).ok_or_else(|| refused("it has no memory of its own"))?;
    let product = text(hsa, agent, HSA_AMD_AGENT_INFO_PRODUCT_NAME)?;
    // SAFETY: the attribute is a size for each of four levels.
    let caches: [u32; 4] = unsafe { query!(hsa.hsa_agent_get_info(agent, HSA_AGENT_INFO_CACHE_SIZE)) }?;

    let pci_address = pci_address(hsa, agent)?;
    let from_kernel = NodeProperties::of(pci_address);
    let is_apu = is_apu(hsa, agent).unwrap_or(OLDER_APUS.contains(&processor.as_str()));
    let is_mi300 = ["gfx94", "gfx95"].iter().any(|series| processor.starts_with(series));
    let maker = Maker::Amd(AmdProperties {
        board_name: if product.is_empty() { processor.clone() } else { product.clone() },
        chip_id: number(hsa, agent, HSA_AMD_AGENT_INFO_CHIP_ID)?,
        simds_per_unit: number(hsa, agent, HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU)?,
        memory_bus_bits: number(hsa, agent, HSA_AMD_AGENT_INFO_MEMORY_WIDTH)?,
    });
    let properties = DeviceProperties {
        name: if product.is_empty() { processor.clone() } else { format!("{product} ({processor})") },
        vendor_id: AMD_PCI_ID,
        maker,
        pci_address: Some(pci_address),
        uuid: uuid(hsa, agent)?,
        kind: DeviceKind::Gpu,
        target: Target::Amd { processor },
        compute_units: number(hsa, agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)?,
        clock_mhz: number(hsa, agent, HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY)?,
        // An APU's buffers are pinned host memory, of which half is left to everything else.
        memory: if is_apu { host.size / 2 } else { global.size as u64 },
        error_correction: from_kernel.corrects_errors(),
        cache: caches.into_iter().rfind(|&size| size != 0).unwrap_or(0).into(),
        cache_line: number(hsa, agent, HSA_AMD_AGENT_INFO_CACHELINE_SIZE)?.max(64),
        local_memory: local.size as u32,
        max_group_size: MAX_AMD_GROUP_SIZE,
        max_required_group_size: MAX_GROUP_SIZE,
        max_group_extent: [MAX_AMD_GROUP_SIZE; 3],
        max_groups: MAX_GROUPS,
        lanes: number(hsa, agent, HSA_AGENT_INFO_WAVEFRONT_SIZE)?,
        vector_bytes: 4,
    };
    Ok(Node {
        index,
        agent,
        profile: number(hsa, agent, HSA_AGENT_INFO_PROFILE)?,
        device_pool: global.handle,
        host: *host,
        is_apu,
        has_host_atomics: links(hsa, agent, host.fine_pool)
            .is_ok_and(|links| links.iter().all(|link| link.atomic_support_32bit)),
        has_arguments_in_video_memory: is_mi300 && can_access(hsa, host.agent, global.handle),
        hardware_queues: from_kernel.hardware_queues().unwrap_or(FEWEST_HARDWARE_QUEUES),
        properties,
    })
}

fn is_apu(hsa: &Hsa, agent: hsa_agent_t) -> Result<bool> {
    // SAFETY: the attribute is a set of 64 bits.
    let bits: u64 = unsafe { query!(hsa.hsa_agent_get_info(agent, HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES)) }?;
    Ok(bits & 1 << HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU != 0)
}

fn pci_address(hsa: &Hsa, agent: hsa_agent_t) -> Result<PciAddress> {
    let place = number(hsa, agent, HSA_AMD_AGENT_INFO_BDFID)?;
    let domain = number(hsa, agent, HSA_AMD_AGENT_INFO_DOMAIN)?;
    Ok(PciAddress { domain, bus: place >> 8 & 0xff, device: place >> 3 & 31, function: place & 7 })
}

/// The UUID of an agent, if that is a GPU.
pub(crate) fn gpu_uuid(hsa: &Hsa, agent: hsa_agent_t) -> Option<Uuid> {
    let is_gpu = number(hsa, agent, HSA_AGENT_INFO_DEVICE).ok()? == HSA_DEVICE_TYPE_GPU;
    uuid(hsa, agent).ok().filter(|_| is_gpu)
}

/// The 16 digits that follow `GPU-` in ROCr's name for it. A GPU without them is known by its PCI address.
fn uuid(hsa: &Hsa, agent: hsa_agent_t) -> Result<Uuid> {
    let name = text(hsa, agent, HSA_AMD_AGENT_INFO_UUID)?;
    if let Some(digits) = name.strip_prefix("GPU-").and_then(|digits| digits.as_bytes().try_into().ok()) {
        return Ok(digits);
    }
    let pci = pci_address(hsa, agent)?;
    let address = [pci.domain, pci.bus, pci.device, pci.function].map(u32::to_le_bytes);
    Ok(std::array::from_fn(|at| address[at / 4][at % 4]))
}

fn pools(hsa: &Hsa, agent: hsa_agent_t) -> Result<Vec<PoolInfo>> {
    let mut handles = Vec::<hsa_amd_memory_pool_t>::new();
    // SAFETY: `push` gets the vector that it expects.
    unsafe { call!(hsa.hsa_amd_agent_iterate_memory_pools(agent, push, (&raw mut handles).cast())) }?;
    // SAFETY: each answer has the type that the header gives to its attribute.
    let describe = |handle| unsafe {
        let segment = query!(hsa.hsa_amd_memory_pool_get_info(handle, HSA_AMD_MEMORY_POOL_INFO_SEGMENT))?;
        let size = query!(hsa.hsa_amd_memory_pool_get_info(handle, HSA_AMD_MEMORY_POOL_INFO_SIZE))?;
        let allocates: bool =
            query!(hsa.hsa_amd_memory_pool_get_info(handle, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED))?;
        let flags = if allocates && segment == HSA_AMD_SEGMENT_GLOBAL {
            query!(hsa.hsa_amd_memory_pool_get_info(handle, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS))?
        } else {
            0
        };
        Ok(PoolInfo { handle, segment, flags, size })
    };
    handles.into_iter().map(describe).collect()
}

fn distance(links: &[hsa_amd_memory_pool_link_info_t]) -> u32 {
    links.iter().map(|link| link.numa_distance).sum()
}

/// The hops from `agent` to `pool`.
fn links(
    hsa: &Hsa,
    agent: hsa_agent_t,
    pool: hsa_amd_memory_pool_t,
) -> Result<Vec<hsa_amd_memory_pool_link_info_t>> {
    // SAFETY: the first attribute is a `u32`, and the second fills one element for each hop.
    unsafe {
        let hops: u32 = query!(hsa.hsa_amd_agent_memory_pool_get_info(
            agent,
            pool,
            HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS
        ))?;
        let mut links = vec![hsa_amd_memory_pool_link_info_t::default(); hops.max(1) as usize];
        let out = links.as_mut_ptr().cast();
        call!(hsa.hsa_amd_agent_memory_pool_get_info(
            agent,
            pool,
            HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO,
            out
        ))?;
        Ok(links)
    }
}

fn number(hsa: &Hsa, agent: hsa_agent_t, attribute: u32) -> Result<u32> {
    // SAFETY: this module passes only 32-bit attributes.
    unsafe { query!(hsa.hsa_agent_get_info(agent, attribute)) }
}

fn text(hsa: &Hsa, agent: hsa_agent_t, attribute: u32) -> Result<String> {
    // SAFETY: this module passes only names, which take 64 bytes at most.
    let name: [u8; 64] = unsafe { query!(hsa.hsa_agent_get_info(agent, attribute)) }?;
    let end = name.iter().position(|&byte| byte == 0).unwrap_or(name.len());
    Ok(String::from_utf8_lossy(&name[..end]).trim().to_owned())
}

/// Collects what ROCr iterates over into the `Vec<T>` at `list`.
unsafe extern "C" fn push<T>(item: T, list: *mut c_void) -> hsa_status_t {
    // SAFETY: the iterating caller lends the vector for the length of its call.
    unsafe { (*list.cast::<Vec<T>>()).push(item) };
    HSA_STATUS_SUCCESS
}

fn refused(reason: impl Into<String>) -> Error {
    Error::new(ErrorKind::Refused, reason.into())
}
