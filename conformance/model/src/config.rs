//! The kind of GPU that the model plays.

use std::time::Duration;

use fastrand::Rng;
use ochre_agent::{Capabilities, Costs, Link, SignalCost};

/// How both GPUs behave.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// What they tell the core that they can do.
    pub capabilities: Capabilities,
    /// Their thresholds.
    pub costs: Costs,
    /// The engines for copies to the device, and for all others.
    pub engines: [u32; 2],
    /// The link between them.
    pub link: Option<Link>,
    /// Whether signals can wake the host.
    pub interrupts: bool,
    /// A ring runs a packet only once it has been flushed or assisted since. The CPU's rings and
    /// NVIDIA's keep work back in that way.
    pub needs_flush: bool,
}

impl Config {
    /// Like an AMD GPU, with HIP's thresholds.
    pub const PARKING: Self = Self {
        capabilities: Capabilities {
            host_memory: false,
            integrated: false,
            coherent: false,
            ring_waits: true,
            parks: true,
            ring_copies: false,
            slow_engine_waits: false,
            signal_cost: SignalCost::Free,
            zero_copy: true,
            ring_packets: 64,
            segment_packets: 16,
            private_rings: 4,
            shared_rings: 2,
            engine_copies: 32,
            spin: Duration::from_micros(200),
        },
        costs: Costs::HIP,
        engines: [0b11; 2],
        link: Some(Link { preferred_engines: 0, kernels: true }),
        interrupts: true,
        needs_flush: false,
    };

    /// The same caches, but gated commands are held and transfers are staged, as on CUDA.
    pub const HOLDING: Self = Self {
        capabilities: Capabilities {
            parks: false,
            signal_cost: SignalCost::Large,
            ..Self::PARKING.capabilities
        },
        costs: Costs { pin_early: false, pin_above: usize::MAX, ..Costs::HIP },
        interrupts: false,
        ..Self::PARKING
    };

    /// Any mix of features, with thresholds so low that a few pages take every path.
    pub fn random(random: &mut Rng) -> Self {
        let (coherent, ring_waits) = (random.u8(..5) == 0, random.u8(..6) > 0);
        let capabilities = Capabilities {
            coherent,
            ring_waits,
            parks: ring_waits && random.bool(),
            ring_copies: coherent && random.bool(),
            signal_cost: [SignalCost::Free, SignalCost::Small, SignalCost::Large][random.usize(..3)],
            zero_copy: random.bool(),
            integrated: random.u8(..6) == 0,
            slow_engine_waits: random.bool(),
            ring_packets: random.u32(16..40),
            segment_packets: random.u32(2..10),
            private_rings: random.u32(0..4),
            shared_rings: random.u32(1..3),
            engine_copies: random.u32(8..16),
            ..Self::PARKING.capabilities
        };
        let mut threshold = || [0, 300, 5000, usize::MAX][random.usize(..4)];
        let costs = Costs {
            inline_up_to: threshold(),
            blit_up_to: threshold(),
            local_blit_up_to: threshold(),
            peer_blit_up_to: threshold(),
            pin_above: threshold(),
            pin_early: random.bool(),
            pin_piece: 4096 << random.u8(..4),
            pin_budget: 8192 << random.u8(..8),
            chunk: 4096 << random.u8(..2),
            chunks: random.usize(1..5),
            staging_threads: random.usize(1..4),
        };
        let engines = [random.u32(..8), random.u32(1..8)];
        let link = Link { preferred_engines: random.u32(..8), kernels: random.bool() };
        Self {
            capabilities,
            costs,
            engines,
            link: (random.u8(..4) > 0).then_some(link),
            interrupts: random.bool(),
            needs_flush: random.u8(..4) == 0,
        }
    }
}
