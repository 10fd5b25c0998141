//! The machine that the environment asks for.

use std::env;
use std::sync::LazyLock;

/// Bytes of video memory on each GPU.
pub const VIDEO_MEMORY: u64 = 4 << 30;

/// Bytes of local memory in each compute unit.
pub const LOCAL_MEMORY: u32 = 64 << 10;

/// Where flat addresses reach local memory, and where they reach private memory. Each aperture
/// spans 4 GiB.
pub const LOCAL_APERTURE: u64 = 1 << 48;
pub const PRIVATE_APERTURE: u64 = 2 << 48;

pub struct Setup {
    /// `AMD_SIM_GPUS`: the processors, separated by commas.
    pub gpus: Vec<Processor>,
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
