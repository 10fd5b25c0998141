//! The one place that chooses how bytes move (R8). Its functions are pure.

use ochre_agent::Costs;
use ochre_events::{Subject, Topic};

use crate::Forced;

/// What the planner knows of a device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub costs: Costs,
    pub forced: Forced,
    /// It reaches all host memory.
    pub host_memory: bool,
    /// Its rings take copy packets.
    pub ring_copies: bool,
}

/// A transfer, as far as its path depends on it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub len: usize,
    pub reach: Reach,
    /// Its dependencies have all ended.
    pub settled: bool,
    /// The host can reach both sides.
    pub all_on_host: bool,
}

/// Whether the device can reach both sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Both,
    /// One is the application's ordinary memory.
    Pageable,
    /// The same, and a pin was refused (R6).
    Unpinnable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Plan {
    /// A host thread copies, once the dependencies have ended.
    Plain,
    /// The device copies what it can already reach.
    Direct,
    /// The host memory is pinned first, and stays so until the end (R5).
    Pinned,
    /// The bytes pass through the staging ring, once the dependencies have ended (R1).
    Staged,
}

impl Plan {
    /// How a transfer on this path describes itself.
    pub fn subject(
        (plan, reason): (Self, &'static str),
        name: &'static str,
        bytes: usize,
    ) -> Subject<'static> {
        let path = match plan {
            Self::Plain => "plain",
            Self::Direct => "direct",
            Self::Pinned => "pinned",
            Self::Staged => "staged",
        };
        Subject { topic: Topic::Transfer, name, bytes, path, reason }
    }
}

/// What the device copies on any path but the plain one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Load {
    pub len: usize,
    pub way: Way,
    /// Each side is one run of bytes.
    pub linear: bool,
    /// An engine can copy in its direction.
    pub engine: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    /// Between the device and the host, in either direction.
    Host,
    Local,
    /// From another device, whose memory `kernels` may be able to read.
    Peer {
        kernels: bool,
    },
}

/// The part of a device that copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Carrier {
    Kernel,
    /// A copy packet on the queue's ring.
    Ring,
    Engine,
}

impl Terms {
    /// The path, and the reason for it that a trace shows.
    pub fn plan(&self, Request { len, reach, settled, all_on_host }: Request) -> (Plan, &'static str) {
        let Self { costs, forced, host_memory, .. } = *self;
        let (pageable, pinnable) = (reach != Reach::Both, reach == Reach::Pageable);
        if pageable && (forced.staged || forced.pinned) && (host_memory || !all_on_host) {
            return (if forced.pinned && pinnable { Plan::Pinned } else { Plan::Staged }, "forced");
        }
        let brief = settled && len <= costs.inline_up_to && !forced.blit;
        match reach {
            _ if all_on_host && forced.plain => (Plan::Plain, "forced"),
            _ if all_on_host && brief => (Plan::Plain, "small and ready"),
            _ if all_on_host && pageable && !host_memory => (Plan::Plain, "buffer is in host memory"),
            _ if all_on_host || !pageable => (Plan::Direct, "device reaches both sides"),
            Reach::Pageable if len > costs.pin_above => (Plan::Pinned, "large"),
            Reach::Pageable if !settled && costs.pin_early => (Plan::Pinned, "enqueued early"),
            Reach::Unpinnable => (Plan::Staged, "pin refused"),
            _ => (Plan::Staged, "cheaper than a pin"),
        }
    }

    pub fn carrier(&self, Load { len, way, linear, engine }: Load) -> Carrier {
        let Self { costs, forced, ring_copies, .. } = *self;
        let blit_up_to = match way {
            Way::Peer { kernels: false } => return if engine { Carrier::Engine } else { Carrier::Ring },
            Way::Peer { kernels: true } => costs.peer_blit_up_to,
            Way::Host => costs.blit_up_to,
            Way::Local => costs.local_blit_up_to,
        };
        if !linear || forced.blit {
            Carrier::Kernel
        } else if engine && (forced.engine || len > blit_up_to) {
            Carrier::Engine
        } else if ring_copies {
            Carrier::Ring
        } else {
            Carrier::Kernel
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu() -> Terms {
        Terms { costs: Costs::HIP, forced: Forced::default(), host_memory: false, ring_copies: false }
    }

    #[test]
    fn an_early_transfer_is_pinned_at_any_size_unless_that_was_refused() {
        let plan = |reach, settled| gpu().plan(Request { len: 1, reach, settled, all_on_host: false }).0;
        let plans =
            [plan(Reach::Pageable, false), plan(Reach::Pageable, true), plan(Reach::Unpinnable, false)];
        assert_eq!(plans, [Plan::Pinned, Plan::Staged, Plan::Staged]);
    }

    #[test]
    fn the_caller_copies_for_the_cpu_only_what_is_small_and_ready() {
        let (cpu, small) = (Terms { host_memory: true, ..gpu() }, Costs::HIP.inline_up_to);
        let request = |len, settled| Request { len, reach: Reach::Pageable, settled, all_on_host: true };
        let requests = [request(small, true), request(small + 1, true), request(1, false)];
        assert_eq!(requests.map(|request| cpu.plan(request).0), [Plan::Plain, Plan::Direct, Plan::Direct]);
        let plain = Terms { forced: Forced { plain: true, ..Forced::default() }, ..cpu };
        assert_eq!(requests.map(|request| plain.plan(request).0), [Plan::Plain; 3]);
    }

    #[test]
    fn only_a_kernel_copies_a_rectangle_with_gaps() {
        let terms =
            Terms { forced: Forced { engine: true, ..Forced::default() }, ring_copies: true, ..gpu() };
        let carrier = |linear| terms.carrier(Load { len: 1 << 30, way: Way::Host, linear, engine: true });
        assert_eq!([carrier(false), carrier(true)], [Carrier::Kernel, Carrier::Engine]);
    }
}
