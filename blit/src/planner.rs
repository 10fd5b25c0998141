//! The one function that chooses a transfer's path (R8).

use ochre_agent::Costs;
use ochre_events::rules;

use crate::Forced;

/// What the planner knows of a device.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// Its thresholds.
    pub costs: Costs,
    /// The paths that the user asks for.
    pub forced: Forced,
    /// It reaches all host memory.
    pub host_memory: bool,
    /// Its rings take copy packets.
    pub ring_copies: bool,
}

/// A transfer, as far as its path depends on it.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// The bytes moved.
    pub len: usize,
    /// Between which memories.
    pub way: Way,
    /// Each side is one run of bytes.
    pub linear: bool,
    /// Its dependencies have all ended.
    pub settled: bool,
    /// An engine can copy in its direction.
    pub engine: bool,
    /// The host can reach both sides.
    pub all_on_host: bool,
}

/// Between which memories a transfer goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// Between the device and the host, in either direction.
    Host(HostMemory),
    /// Within the device.
    Local,
    /// From another device.
    Peer {
        /// Kernels can read its memory.
        kernels: bool,
    },
}

/// What is known of host memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostMemory {
    /// The device cannot reach it yet.
    Pageable,
    /// A pin was refused (R6).
    Unpinnable,
    /// The device can reach it.
    Pinned,
}

/// A path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    /// A host thread copies, once the dependencies have ended.
    Plain,
    /// The device copies what it can already reach.
    Direct(Carrier),
    /// The host memory is pinned first, and stays so until the end (R5).
    Pinned,
    /// The bytes pass through the staging ring, once the dependencies have ended (R1).
    Staged,
}

/// The part of a device that copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    /// A blit kernel.
    Kernel,
    /// A copy packet on the queue's ring.
    Ring,
    /// A copy engine.
    Engine,
}

/// Chooses the path. After [`Plan::Pinned`], and for each staged piece, the caller asks again with
/// [`HostMemory::Pinned`] to learn the carrier.
pub fn plan(request: Request, terms: &Terms) -> Plan {
    let Terms { costs, forced, host_memory, .. } = *terms;
    let pageable = matches!(request.way, Way::Host(HostMemory::Pageable | HostMemory::Unpinnable));
    let pinnable = request.way == Way::Host(HostMemory::Pageable);
    if pageable && (forced.staged || forced.pinned) && (host_memory || !request.all_on_host) {
        return if forced.pinned && pinnable { Plan::Pinned } else { Plan::Staged };
    }
    if request.all_on_host {
        let brief = request.settled && request.len <= costs.inline_up_to && !forced.blit;
        if forced.plain || brief || pageable && !host_memory {
            return Plan::Plain;
        }
    } else if pageable {
        let early = !request.settled && costs.pin_early;
        return if pinnable && (early || request.len > costs.pin_above) {
            Plan::Pinned
        } else {
            Plan::Staged
        };
    }
    Plan::Direct(carrier(request, terms))
}

pub(crate) fn carrier(request: Request, &Terms { costs, forced, ring_copies, .. }: &Terms) -> Carrier {
    let blit_up_to = match request.way {
        Way::Peer { kernels: false } if request.engine => return Carrier::Engine,
        Way::Peer { kernels: false } => return Carrier::Ring,
        Way::Peer { kernels: true } if rules::holds(8) => costs.peer_blit_up_to,
        Way::Host(_) => costs.blit_up_to,
        Way::Local | Way::Peer { .. } => costs.local_blit_up_to,
    };
    if !request.linear || forced.blit {
        Carrier::Kernel
    } else if request.engine && (forced.engine || request.len > blit_up_to) {
        Carrier::Engine
    } else if ring_copies {
        Carrier::Ring
    } else {
        Carrier::Kernel
    }
}
