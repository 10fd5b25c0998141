//! What the operating system says about the CPU.

use std::fs;
use std::path::Path;

use ochre_abi::MAX_GROUP_SIZE;
use ochre_agent::{DeviceKind, DeviceProperties, Maker, Target};
use ochre_os as os;

use crate::cgroup;

pub(crate) fn gather() -> DeviceProperties {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let field = |name: &str| {
        let line = cpuinfo.lines().find(|line| line.starts_with(name))?;
        Some(line.split_once(':')?.1.trim())
    };
    let max_khz = read_number("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq");
    let current_mhz = field("cpu MHz").and_then(|mhz| mhz.parse::<f64>().ok());
    let installed = sysconf(libc::_SC_PHYS_PAGES).unwrap_or(0) * sysconf(libc::_SC_PAGESIZE).unwrap_or(0);
    DeviceProperties {
        name: field("model name").filter(|&name| name != "unknown").unwrap_or("CPU").into(),
        vendor_id: match field("vendor_id") {
            Some("GenuineIntel") => 0x8086,
            Some("AuthenticAMD") => 0x1022,
            // Arm's PCI ID.
            _ => 0x13b5,
        },
        maker: Maker::Other,
        pci_address: None,
        uuid: uuid(field("vendor_id").unwrap_or_default(), ["cpu family", "model\t", "stepping"].map(field)),
        kind: DeviceKind::Cpu,
        target: Target::Host,
        compute_units: os::cores() as u32,
        clock_mhz: max_khz.map(|khz| khz / 1000).or(current_mhz.map(|mhz| mhz as u64)).unwrap_or(0) as u32,
        memory: installed.min(cgroup::memory_limit(Path::new("/")).unwrap_or(u64::MAX)),
        error_correction: false,
        cache: [libc::_SC_LEVEL3_CACHE_SIZE, libc::_SC_LEVEL2_CACHE_SIZE]
            .into_iter()
            .find_map(sysconf)
            .unwrap_or(1 << 20),
        cache_line: sysconf(libc::_SC_LEVEL1_DCACHE_LINESIZE).unwrap_or(64) as u32,
        local_memory: 256 << 10,
        max_group_size: MAX_GROUP_SIZE,
        max_required_group_size: MAX_GROUP_SIZE,
        max_group_extent: [MAX_GROUP_SIZE; 3],
        max_groups: [u32::MAX; 3],
        lanes: 16,
        vector_bytes: vector_bytes(),
    }
}

/// A processor has no serial number, so this is its vendor's name, and then its family, model and stepping.
fn uuid(vendor: &str, signature: [Option<&str>; 3]) -> [u8; 16] {
    let mut uuid = [0; 16];
    for (byte, letter) in uuid.iter_mut().zip(vendor.bytes()) {
        *byte = letter;
    }
    uuid[13..].copy_from_slice(&signature.map(|part| part.and_then(|text| text.parse().ok()).unwrap_or(0)));
    uuid
}

fn read_number(path: &str) -> Option<u64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

fn sysconf(name: libc::c_int) -> Option<u64> {
    // SAFETY: any name is allowed.
    u64::try_from(unsafe { libc::sysconf(name) }).ok().filter(|&value| value > 0)
}

fn vector_bytes() -> u32 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512f") {
        return 64;
    } else if is_x86_feature_detected!("avx") {
        return 32;
    }
    16
}
