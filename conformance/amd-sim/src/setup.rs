//! The machine that the environment asks for.

use std::env;
use std::sync::LazyLock;

/// Bytes of local memory in each compute unit.
pub const LOCAL_MEMORY: u32 = 64 << 10;

/// Where flat addresses reach local memory, and where they reach private memory. Each aperture
/// spans 4 GiB.
pub const LOCAL_APERTURE: u64 = 1 << 48;
pub const PRIVATE_APERTURE: u64 = 2 << 48;

pub struct Setup {
    /// `AMD_SIM_GPUS`: the processors, separated by commas.
    pub gpus: Vec<Processor>,
    /// Whether the GPUs have a second-level cache. `AMD_SIM_CACHES=off` takes it away.
    pub caches: bool,
    /// Whether the PCIe slots pass atomics on. `AMD_SIM_PCIE_ATOMICS=off` says that they do not.
    pub pcie_atomics: bool,
    /// `AMD_SIM_FAULTS=deliver`: report a trap to ROCr as hardware would, instead of aborting.
    pub deliver_faults: bool,
    /// `AMD_SIM_KFD=missing` or `forbidden`: the `errno` with which opening a device file fails.
    pub open_error: Option<i32>,
}

pub static SETUP: LazyLock<Setup> = LazyLock::new(|| {
    let gpus = env::var("AMD_SIM_GPUS").unwrap_or_else(|_| "gfx1030".into());
    let parse =
        |name| Processor::parse(name).unwrap_or_else(|| panic!("AMD_SIM_GPUS: {name} is not a processor"));
    Setup {
        gpus: gpus.split(',').map(parse).collect(),
        caches: env::var_os("AMD_SIM_CACHES").is_none_or(|value| value != "off"),
        pcie_atomics: env::var_os("AMD_SIM_PCIE_ATOMICS").is_none_or(|value| value != "off"),
        deliver_faults: env::var_os("AMD_SIM_FAULTS").is_some_and(|value| value == "deliver"),
        open_error: env::var_os("AMD_SIM_KFD")
            .map(|why| if why == "missing" { libc::ENOENT } else { libc::EACCES }),
    }
});

pub struct Processor {
    pub name: String,
    pub generation: u32,
    /// The generation, minor version and stepping, two decimal digits each.
    pub version: u32,
}

impl Processor {
    /// Whether it shares the host's memory.
    pub fn is_apu(&self) -> bool {
        matches!(&*self.name, "gfx1035" | "gfx1036" | "gfx1103")
    }

    /// Whether it is an Instinct card of the MI200 or MI300 series.
    pub fn is_instinct(&self) -> bool {
        self.name == "gfx90a" || self.is_gfx94x()
    }

    /// Only these let the host map their video memory, so that touching it crashes on all others.
    pub fn has_large_bar(&self) -> bool {
        self.is_gfx94x()
    }

    /// Bytes of video memory. An APU has only what the firmware set aside for it.
    pub fn video_memory(&self) -> u64 {
        if self.is_apu() { 512 << 20 } else { 4 << 30 }
    }

    /// How many AQL queues can be on the hardware at once.
    pub fn hardware_queues(&self) -> u64 {
        match self.generation {
            ..10 => 24,
            10 | 11 => 8,
            _ => 4,
        }
    }

    /// Whether a wave starts with all three IDs of each work-item in one register.
    pub fn packs_item_ids(&self) -> bool {
        self.generation >= 11 || self.is_instinct()
    }

    /// Whether the hardware tells a wave where its scratch is, so that the kernel does not work that out.
    pub fn has_architected_scratch(&self) -> bool {
        self.generation >= 11 || self.is_gfx94x()
    }

    fn is_gfx94x(&self) -> bool {
        self.name.starts_with("gfx94")
    }

    fn parse(name: &str) -> Option<Self> {
        let digits = name.strip_prefix("gfx")?;
        let (generation, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
        let (generation, rest) = (generation.parse().ok()?, u32::from_str_radix(rest, 16).ok()?);
        Some(Self {
            name: name.into(),
            generation,
            version: generation * 10_000 + rest / 16 * 100 + rest % 16,
        })
    }
}

const FIRST_GPU_ID: u32 = 1000;

/// The driver's name for the GPU with this index.
pub fn gpu_id(gpu: usize) -> u32 {
    FIRST_GPU_ID + gpu as u32
}

pub fn gpu_index(id: u32) -> Option<usize> {
    Some(id.checked_sub(FIRST_GPU_ID)? as usize).filter(|&gpu| gpu < SETUP.gpus.len())
}
