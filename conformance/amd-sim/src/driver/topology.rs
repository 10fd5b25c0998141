//! The files in which the driver describes the machine: one host node, then a node for each GPU,
//! with a PCIe link between every two.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use crate::setup::{self, LOCAL_MEMORY, Processor, SETUP};

pub const ROOT: &str = "/sys/devices/virtual/kfd/kfd/topology/";
pub const FIRST_RENDER_MINOR: usize = 128;

const SYSTEM_HEAP: u64 = 0;
/// Video memory that the host can map, and that it cannot.
const PUBLIC_VIDEO_HEAP: u64 = 1;
const PRIVATE_VIDEO_HEAP: u64 = 2;
const HOST_MEMORY: u64 = 8 << 30;
const PCIE: u64 = 2;

/// Flags of a link.
const LINK_ENABLED: u64 = 1;
const NO_ATOMICS: u64 = 0b11 << 2;

/// Capabilities of a GPU.
const DOORBELL_VERSION_2: u64 = 2 << 12;
const CORRECTS_ERRORS: u64 = 1 << 20;
const SVM_INTERFACE: u64 = 1 << 27;

static FILES: LazyLock<BTreeMap<String, String>> = LazyLock::new(files);

/// The text of a file, named from [`ROOT`].
pub fn read(path: &str) -> Option<&'static str> {
    FILES.get(path).map(String::as_str)
}

/// The names in a directory.
pub fn list(path: &str) -> BTreeSet<&'static str> {
    let prefix = format!("{}/", path.trim_end_matches('/'));
    FILES.keys().filter_map(|file| file.strip_prefix(&prefix)?.split('/').next()).collect()
}

fn files() -> BTreeMap<String, String> {
    let nodes = 1 + SETUP.gpus.len();
    let mut files = BTreeMap::from([
        ("generation_id".into(), "1\n".into()),
        ("system_properties".into(), table(&[("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)])),
    ]);
    for node in 0..nodes {
        let mut add = |name: &str, text| files.insert(format!("nodes/{node}/{name}"), text);
        let common = table(&[("mem_banks_count", 1), ("io_links_count", nodes as u64 - 1)]);
        let (id, properties, heap, size) = match node.checked_sub(1) {
            None => (0, table(&[("cpu_cores_count", 1), ("simd_count", 0)]), SYSTEM_HEAP, HOST_MEMORY),
            Some(gpu) => {
                let cache = [("level", 1), ("size", 16), ("type", 9), ("cache_line_size", 128)];
                add("caches/0/properties", table(&cache));
                let processor = &SETUP.gpus[gpu];
                let heap = if processor.has_large_bar() { PUBLIC_VIDEO_HEAP } else { PRIVATE_VIDEO_HEAP };
                (setup::gpu_id(gpu), gpu_properties(gpu, processor), heap, processor.video_memory())
            }
        };
        add("gpu_id", format!("{id}\n"));
        add("properties", common + &properties);
        add("mem_banks/0/properties", table(&[("heap_type", heap), ("size_in_bytes", size)]));
        for (link, other) in (0..nodes).filter(|&other| other != node).enumerate() {
            let (from, to) = (node as u64, other as u64);
            let flags = LINK_ENABLED | if SETUP.pcie_atomics { 0 } else { NO_ATOMICS };
            let fields =
                [("type", PCIE), ("node_from", from), ("node_to", to), ("weight", 20), ("flags", flags)];
            add(&format!("io_links/{link}/properties"), table(&fields));
        }
    }
    files
}

fn gpu_properties(gpu: usize, processor: &Processor) -> String {
    let corrects_errors = if processor.is_instinct() { CORRECTS_ERRORS } else { 0 };
    table(&[
        ("vendor_id", 0x1002),
        // This is no real product's ID, because ROCr would take a known ID's processor instead of the version.
        ("device_id", 1),
        ("gfx_target_version", processor.version.into()),
        ("domain", 0),
        ("location_id", (gpu as u64 + 1) << 8),
        ("drm_render_minor", (FIRST_RENDER_MINOR + gpu) as u64),
        ("capability", DOORBELL_VERSION_2 | SVM_INTERFACE | corrects_errors),
        ("num_cp_queues", processor.hardware_queues()),
        ("caches_count", 1),
        ("num_xcc", 1),
        ("array_count", 2),
        ("simd_arrays_per_engine", 2),
        ("cu_per_simd_array", 2),
        ("simd_per_cu", 2),
        ("simd_count", 8),
        ("max_waves_per_simd", 16),
        ("max_slots_scratch_cu", 32),
        ("wave_front_size", if processor.generation < 10 { 64 } else { 32 }),
        ("lds_size_in_kb", (LOCAL_MEMORY >> 10).into()),
        ("max_engine_clk_fcompute", 1000),
        ("num_sdma_engines", 2),
        ("num_sdma_queues_per_engine", 8),
    ])
}

fn table(fields: &[(&str, u64)]) -> String {
    fields.iter().map(|(name, value)| format!("{name} {value}\n")).collect()
}
