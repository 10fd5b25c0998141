//! One step of the machine: a ring's oldest packet, or any engine's copy.

use std::ptr;
use std::sync::Weak;

use ochre_agent::{Fences, Scope};
use ochre_os as os;

use crate::Config;
use crate::kernels::ModelKernel;
use crate::machine::{Gpu, State};
use crate::signal::Shared;

pub(crate) struct Pending {
    pub action: Action,
    pub fences: Fences,
    pub waits: Vec<Weak<Shared>>,
    pub completion: Option<Weak<Shared>>,
    /// Its ring keeps it back until the next flush.
    pub unflushed: bool,
}

pub(crate) enum Action {
    Nothing,
    Kernel { kernel: Weak<ModelKernel>, extent: [u64; 3], arguments: Vec<u8> },
    Copy { to: u64, from: u64, len: usize },
}

impl Pending {
    /// A destroyed signal lets the packet go, to be found out when it runs.
    fn is_ready(&self) -> bool {
        !self.unflushed
            && self.waits.iter().all(|signal| signal.upgrade().is_none_or(|signal| signal.is_down()))
    }

    fn run(&self, gpu: &mut Gpu, coherent: bool) -> Result<(), String> {
        if self.waits.iter().chain(&self.completion).any(|signal| signal.strong_count() == 0) {
            return Err("a packet names a destroyed signal".into());
        }
        if coherent || self.fences.acquire == Scope::System {
            gpu.cache.invalidate();
        }
        match &self.action {
            Action::Nothing => {}
            Action::Kernel { .. }
                if !coherent && self.fences.acquire.min(self.fences.release) < Scope::Agent =>
            {
                return Err("a kernel is not fenced against the other kernels".into());
            }
            Action::Kernel { kernel, extent, arguments } => {
                kernel
                    .upgrade()
                    .ok_or("a kernel was unloaded before it ran")?
                    .run(gpu, *extent, arguments)?;
            }
            &Action::Copy { to, from, len } => {
                // SAFETY: both ranges are mapped.
                unsafe { ptr::copy(gpu.map.resolve(from, len)?, gpu.map.resolve(to, len)?, len) };
            }
        }
        if coherent || self.fences.release == Scope::System {
            gpu.cache.write_back();
        }
        Ok(())
    }
}

enum Choice {
    Ring(usize),
    Copy(usize),
}

impl State {
    /// Runs one thing that is ready, and says whether there was one.
    pub fn step(&mut self, config: &Config) -> bool {
        let mut ready = Vec::new();
        for (index, gpu) in self.gpus.iter().enumerate().skip(self.faults.lost.is_some().into()) {
            let rings = gpu.rings.iter().enumerate().filter(|&(ring, packets)| {
                packets.front().is_some_and(Pending::is_ready)
                    && (index, Some(ring)) != (0, self.faults.stopped_ring)
            });
            ready.extend(rings.map(|(ring, _)| (index, Choice::Ring(ring))));
            let copies = gpu.copies.iter().enumerate().filter(|(_, copy)| copy.is_ready());
            ready.extend(copies.map(|(copy, _)| (index, Choice::Copy(copy))));
        }
        let Some((index, choice)) = self.random.choice(ready) else { return false };
        let gpu = &mut self.gpus[index];
        let (pending, failed) = match choice {
            Choice::Ring(ring) => (gpu.rings[ring].pop_front(), false),
            Choice::Copy(copy) => (Some(gpu.copies.swap_remove(copy)), self.faults.bad_copies),
        };
        let Some(pending) = pending else { return false };
        let start = os::now();
        if let Err(violation) = pending.run(gpu, config.capabilities.coherent) {
            self.violate(violation);
        }
        if let Some(signal) = pending.completion.and_then(|signal| signal.upgrade()) {
            // A device's clock is only roughly the host's.
            let skew = |time: u64, by: u64| time + by - 20_000;
            let by = self.random.u64(..40_000);
            signal.span.get_or_init(|| skew(start, by)..skew(os::now(), by));
            signal.drop_to(if failed { -1 } else { 0 });
        }
        true
    }
}
