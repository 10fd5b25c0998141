//! The one place that chooses how bytes move (R8). Its functions are pure.

use ochre_agent::Costs;
use ochre_events::{Route, Subject, Topic};

use crate::ForcedPaths;

/// Chooses paths for one device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Planner {
    pub costs: Costs,
    pub forced: ForcedPaths,
    /// The device reaches all host memory, as the CPU does.
    pub host_memory: bool,
    /// Its rings take copy packets.
    pub ring_copies: bool,
}

/// A transfer, as far as its path depends on it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PathRequest {
    pub len: usize,
    pub reach: Reach,
    /// Its dependencies have all ended.
    pub ready: bool,
    /// It would gain from going to the device before they end, and only a pin makes that possible.
    pub needs_pin_to_go_early: bool,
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
pub(crate) enum Path {
    /// A host thread copies, once the dependencies have ended.
    Plain,
    /// The device copies what it can already reach.
    Direct,
    /// The host memory is pinned first, and stays so until the end (R5).
    Pinned,
    /// The bytes pass through the staging ring, once the dependencies have ended (R1).
    Staged,
}

/// A path, and the reason for it that a trace shows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PathChoice {
    pub path: Path,
    pub reason: &'static str,
}

impl Path {
    pub const fn because(self, reason: &'static str) -> PathChoice {
        PathChoice { path: self, reason }
    }
}

impl PathChoice {
    /// What tools are told of a transfer on this path.
    pub fn subject(self, name: &'static str, bytes: usize) -> Subject<'static> {
        let path = match self.path {
            Path::Plain => "plain",
            Path::Direct => "direct",
            Path::Pinned => "pinned",
            Path::Staged => "staged",
        };
        Subject { topic: Topic::Transfer, name, bytes, path, reason: self.reason }
    }
}

/// A copy that the device makes, as every path but the plain one has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CopyRequest {
    pub len: usize,
    pub kind: CopyKind,
    /// Each side is one run of bytes.
    pub linear: bool,
    /// An engine can copy in its direction.
    pub has_engine: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CopyKind {
    /// Between the device and the host, in either direction.
    Host,
    /// Within the device.
    Local,
    /// From another device. If `by_kernel` is false, only an engine can read that device's memory.
    Peer { by_kernel: bool },
}

/// The part of a device that copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CopyMethod {
    Blit,
    /// A copy packet on the queue's ring.
    Ring,
    Engine,
}

impl Planner {
    /// The first rule that fits decides. `docs/transfers.md` has the same rules as a table.
    pub fn path(&self, request: PathRequest) -> PathChoice {
        let PathRequest { len, reach, ready, needs_pin_to_go_early, all_on_host } = request;
        let Self { costs, forced, host_memory, .. } = *self;
        let pageable = reach != Reach::Both;
        let can_be_staged = pageable && (host_memory || !all_on_host);
        if can_be_staged && forced.intersects(ForcedPaths::STAGED | ForcedPaths::PINNED) {
            let pins = forced.contains(ForcedPaths::PINNED) && reach == Reach::Pageable;
            return if pins { Path::Pinned } else { Path::Staged }.because("forced");
        }
        let brief = ready && len <= costs.inline_up_to && !forced.contains(ForcedPaths::BLIT);
        match reach {
            _ if all_on_host && forced.contains(ForcedPaths::PLAIN) => Path::Plain.because("forced"),
            _ if all_on_host && brief => Path::Plain.because("small and ready"),
            _ if all_on_host && pageable && !host_memory => Path::Plain.because("buffer is in host memory"),
            _ if all_on_host || !pageable => Path::Direct.because("device reaches both sides"),
            Reach::Pageable if len > costs.pin_above => Path::Pinned.because("large"),
            Reach::Pageable if needs_pin_to_go_early && costs.pin_early => {
                Path::Pinned.because("enqueued early")
            }
            Reach::Unpinnable => Path::Staged.because("pin refused"),
            _ => Path::Staged.because("cheaper than a pin"),
        }
    }

    /// The path of a copy or a fill whose buffers all lie in host memory.
    pub fn path_within_host_memory(&self, len: usize, ready: bool) -> PathChoice {
        self.path(PathRequest {
            len,
            reach: Reach::Both,
            ready,
            needs_pin_to_go_early: false,
            all_on_host: true,
        })
    }

    /// The route of a transfer on the plain path.
    pub fn plain_route(&self, len: usize) -> Route {
        if len <= self.costs.inline_up_to { Route::Inline } else { Route::Thread }
    }

    pub fn copy_method(&self, CopyRequest { len, kind, linear, has_engine }: CopyRequest) -> CopyMethod {
        let Self { costs, forced, ring_copies, .. } = *self;
        let blit_up_to = match kind {
            CopyKind::Peer { by_kernel: false } if has_engine => return CopyMethod::Engine,
            CopyKind::Peer { by_kernel: false } => return CopyMethod::Ring,
            CopyKind::Peer { by_kernel: true } => costs.peer_blit_up_to,
            CopyKind::Host => costs.blit_up_to,
            CopyKind::Local => costs.local_blit_up_to,
        };
        if !linear || forced.contains(ForcedPaths::BLIT) {
            CopyMethod::Blit
        } else if has_engine && (forced.contains(ForcedPaths::ENGINE) || len > blit_up_to) {
            CopyMethod::Engine
        } else if ring_copies {
            CopyMethod::Ring
        } else {
            CopyMethod::Blit
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu() -> Planner {
        Planner { costs: Costs::HIP, forced: ForcedPaths::empty(), host_memory: false, ring_copies: false }
    }

    #[test]
    fn an_early_transfer_is_pinned_at_any_size_unless_that_was_refused() {
        let path = |reach, ready: bool| {
            gpu()
                .path(PathRequest { len: 1, reach, ready, needs_pin_to_go_early: !ready, all_on_host: false })
                .path
        };
        let paths =
            [path(Reach::Pageable, false), path(Reach::Pageable, true), path(Reach::Unpinnable, false)];
        assert_eq!(paths, [Path::Pinned, Path::Staged, Path::Staged]);
    }

    #[test]
    fn the_caller_copies_for_the_cpu_only_what_is_small_and_ready() {
        let (cpu, small) = (Planner { host_memory: true, ..gpu() }, Costs::HIP.inline_up_to);
        let request = |len, ready| PathRequest {
            len,
            reach: Reach::Pageable,
            ready,
            needs_pin_to_go_early: false,
            all_on_host: true,
        };
        let requests = [request(small, true), request(small + 1, true), request(1, false)];
        assert_eq!(requests.map(|request| cpu.path(request).path), [Path::Plain, Path::Direct, Path::Direct]);
        let plain = Planner { forced: ForcedPaths::PLAIN, ..cpu };
        assert_eq!(requests.map(|request| plain.path(request).path), [Path::Plain; 3]);
    }

    #[test]
    fn only_a_kernel_copies_a_rectangle_with_gaps() {
        let planner = Planner { forced: ForcedPaths::ENGINE, ring_copies: true, ..gpu() };
        let method = |linear| {
            planner.copy_method(CopyRequest { len: 1 << 30, kind: CopyKind::Host, linear, has_engine: true })
        };
        assert_eq!([method(false), method(true)], [CopyMethod::Blit, CopyMethod::Engine]);
    }
}
