//! What only the kernel driver tells, in its device file and in sysfs.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use ochre_agent::PciAddress;

const DEVICE: &str = "/dev/kfd";
/// Under WSL, ROCr reaches the GPU through this file instead.
const WSL_DEVICE: &str = "/dev/dxg";
const NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

/// Checks that the process may use the kernel driver. The error names the cause.
pub(crate) fn check_access() -> Result<(), String> {
    let open = |path: &str| File::options().read(true).write(true).open(path);
    match open(DEVICE) {
        Ok(_) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::NotFound && open(WSL_DEVICE).is_ok() => Ok(()),
        Err(error) => Err(format!("cannot open {DEVICE}: {error}")),
    }
}

/// A GPU's properties, as lines of a name and a number. There are none under WSL.
#[derive(Default)]
pub(crate) struct NodeProperties(String);

impl NodeProperties {
    /// ROCr numbers only the nodes that the process may use, so the GPU is found by its address.
    pub fn of(pci: PciAddress) -> Self {
        let place = [Some(pci.domain.into()), Some((pci.bus << 8 | pci.device << 3 | pci.function).into())];
        let files =
            (0..).map(|node: u32| fs::read_to_string(Path::new(NODES).join(format!("{node}/properties"))));
        let mut nodes = files
            .take_while(|file| {
                file.as_ref().err().is_none_or(|error| error.kind() == io::ErrorKind::PermissionDenied)
            })
            .flatten()
            .map(Self);
        nodes.find(|node| [node.get("domain"), node.get("location_id")] == place).unwrap_or_default()
    }

    /// How many AQL queues can be on the hardware at once.
    pub fn hardware_queues(&self) -> Option<u64> {
        self.get("num_cp_queues").filter(|&queues| queues > 0)
    }

    pub fn corrects_errors(&self) -> bool {
        const MEMORY_EDC: u64 = 1 << 20;
        self.get("capability").is_some_and(|bits| bits & MEMORY_EDC != 0)
    }

    fn get(&self, name: &str) -> Option<u64> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
    }
}
