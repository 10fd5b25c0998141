//! An agent's description of itself.

use std::time::Duration;

use crate::Target;

/// Whether a device is a CPU or a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    /// The host's own processors.
    Cpu,
    /// A GPU.
    Gpu,
}

/// What a device is, as applications ask about it.
#[derive(Clone, Debug)]
pub struct DeviceProperties {
    /// The product name.
    pub name: String,
    /// The maker's PCI ID.
    pub vendor_id: u32,
    /// What only its maker's own queries ask about.
    pub maker: Maker,
    /// Where it is on the PCI bus, if it is there.
    pub pci_address: Option<PciAddress>,
    /// What tells it from other devices, in every process. A GPU's is the one that its maker's tools show.
    pub uuid: [u8; 16],
    /// CPU or GPU.
    pub kind: DeviceKind,
    /// The code that it runs.
    pub target: Target,
    /// Cores, multiprocessors or compute units.
    pub compute_units: u32,
    /// The highest clock rate.
    pub clock_mhz: u32,
    /// Bytes of global memory.
    pub memory: u64,
    /// Whether that memory corrects errors.
    pub error_correction: bool,
    /// Bytes in the last cache level.
    pub cache: u64,
    /// Bytes in a cache line.
    pub cache_line: u32,
    /// Bytes of local memory that one group may use.
    pub local_memory: u32,
    /// Work-items in one group, for every kernel. A power of two.
    pub max_group_size: u32,
    /// Work-items in one group, for a kernel that requires that size. It is at least `max_group_size`.
    pub max_required_group_size: u32,
    /// Work-items in each dimension of a group.
    pub max_group_extent: [u32; 3],
    /// Groups in each dimension of one dispatch.
    pub max_groups: [u32; 3],
    /// Work-items that run in lockstep, and so the preferred multiple of a group's size.
    pub lanes: u32,
    /// Bytes in the vector that one work-item handles natively; 4 on a scalar machine.
    pub vector_bytes: u32,
}

/// A GPU's maker, with the properties that programs for that maker's own OpenCL ask about.
#[derive(Clone, Debug)]
pub enum Maker {
    /// The device is no such GPU.
    Other,
    /// NVIDIA.
    Nvidia(NvidiaProperties),
    /// AMD.
    Amd(AmdProperties),
}

/// See [`Maker`].
#[derive(Clone, Copy, Debug)]
pub struct NvidiaProperties {
    /// The major version of the driver, such as 580, or that of an earlier driver with the same features.
    pub driver_branch: u32,
    /// The registers that all work-items of a group share.
    pub registers_per_group: u32,
    /// The engines that copy while kernels run.
    pub copy_engines: u32,
    /// Whether the driver stops a kernel that runs for long, because the GPU drives a display.
    pub has_watchdog: bool,
    /// Whether it shares the host's memory.
    pub is_integrated: bool,
}

/// See [`Maker`].
#[derive(Clone, Debug)]
pub struct AmdProperties {
    /// The product's name, without that of its processor.
    pub board_name: String,
    /// The product's PCI ID.
    pub chip_id: u32,
    /// The SIMD units in each compute unit.
    pub simds_per_unit: u32,
    /// The width of the memory bus, in bits.
    pub memory_bus_bits: u32,
}

/// A device's place on the PCI bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are the four parts of an address, as `lspci` prints them")]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u32,
    pub device: u32,
    pub function: u32,
}

/// What the core may ask of an agent.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// Every host address is a device address, so nothing needs a pin or a second copy.
    pub host_memory: bool,
    /// The device's memory is the host's, as on an APU. It works as fast in pinned host memory as in any other,
    /// so buffers lie there and the host uses them in place.
    pub integrated: bool,
    /// Fence scopes have no effect: all writes are visible once their signal is lowered.
    pub coherent: bool,
    /// Barrier packets can wait for signals that the device lowers.
    pub ring_waits: bool,
    /// Barrier packets can also wait for a signal that the host lowers, and kernels obey their
    /// guard word.
    pub parks: bool,
    /// Rings take [`Packet::Copy`](crate::Packet::Copy).
    pub ring_copies: bool,
    /// An engine that waits for a signal is slow to see it, and holds up the copies of other queues. So a
    /// caller that will block on a read waits for the read's dependencies itself.
    pub slow_engine_waits: bool,
    /// What a completion signal adds to a packet, and so which packets go without.
    pub signal_cost: SignalCost,
    /// Kernels should use buffers that ask for host memory in place, not through a copy.
    pub zero_copy: bool,
    /// The packets that one ring holds. Unless a single command needs more, the core never has
    /// more than this many incomplete on a ring.
    pub ring_packets: u32,
    /// The most packets that are captured as one segment of a command buffer.
    pub segment_packets: u32,
    /// How many queues can have a ring to themselves.
    pub private_rings: u32,
    /// How many rings the remaining queues share; at least 1.
    pub shared_rings: u32,
    /// Copies that the engines accept before a call would block.
    pub engine_copies: u32,
    /// How long a waiting thread spins before it sleeps.
    pub spin: Duration,
}

/// See [`Capabilities::signal_cost`]. If a packet's end must be seen after all, a barrier packet is added for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignalCost {
    /// Nothing, so every packet has one.
    Free,
    /// Less than a barrier packet. Only a packet that runs straight after the one before it goes without.
    Small,
    /// About as much as a barrier packet. A packet has one only if a wait for it is likely.
    Large,
}

/// Where an agent's transfer paths break even. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Costs {
    /// Up to this size, the enqueuing thread may copy host memory itself.
    pub inline_up_to: usize,
    /// Up to this size, a kernel beats an engine between host and device.
    pub blit_up_to: usize,
    /// Up to this size, a kernel beats an engine within the device.
    pub local_blit_up_to: usize,
    /// Up to this size, a kernel beats an engine between two devices.
    pub peer_blit_up_to: usize,
    /// Above this size, pinning beats staging.
    pub pin_above: usize,
    /// Whether a small transfer is pinned, where only that lets it go to the device before its dependencies end.
    pub pin_early: bool,
    /// The most that one pin covers.
    pub pin_piece: usize,
    /// The most that transfers keep pinned at once.
    pub pin_budget: usize,
    /// The size of a staging chunk.
    pub chunk: usize,
    /// The chunks in the staging ring.
    pub chunks: usize,
    /// The threads that stage one large transfer.
    pub staging_threads: usize,
}

impl Costs {
    /// The sizes that AMD's HIP runtime uses, from which an agent starts.
    pub const HIP: Self = Self {
        inline_up_to: 64 << 10,
        blit_up_to: 16 << 10,
        local_blit_up_to: usize::MAX,
        peer_blit_up_to: 1 << 20,
        pin_above: 1 << 20,
        pin_early: true,
        pin_piece: 32 << 20,
        pin_budget: 2 << 30,
        chunk: 1 << 20,
        chunks: 16,
        staging_threads: 4,
    };
}
