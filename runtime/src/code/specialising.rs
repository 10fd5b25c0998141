//! Adds a kernel's specialised variants: those that its profile asks for, forced ones, and those of earlier processes.

use std::sync::atomic::Ordering::Relaxed;

use ochre_abi::{Facts, VariantKind};
use ochre_os as os;

use super::profile::Verdict;
use super::{Choice, KernelCode, Priority, Source};
use crate::settings::Specialisation;

/// The launches that pass unsampled once a kernel has proved brief.
const UNSAMPLED_LAUNCHES: u32 = 8192;

/// A compilation takes about this many nanoseconds, and this many more for each byte of the general code.
const COMPILE_NANOS: (u64, u64) = (20_000_000, 8_000);

impl KernelCode {
    /// Loads the variants that earlier processes have asked for, or has them made.
    pub(super) fn take_over_remembered(&self) {
        let Some(source) = self.source.as_ref().filter(|_| self.specialisation != Specialisation::Off) else {
            return;
        };
        for (facts, variant) in source.remembered(&self.info, &self.device) {
            match variant {
                Some(variant) => self.specialised.push(facts, variant),
                // A program that ends sooner than the compilation would otherwise begin it again in every run.
                None if source.was_begun(&self.info, &facts, &self.device) => {
                    self.specialise(source, facts);
                }
                None => self.specialise_in_background(facts),
            }
        }
    }

    /// Makes a variant for a `launch` that has none, if there is room for one.
    pub(super) fn force(&self, launch: &Facts) {
        let _forcing = self.forcing.lock();
        if self.specialised.choose(launch) == Choice::General {
            let facts = self.profile.lock().request(launch.clone());
            if let Some((source, facts)) = self.source.as_ref().zip(facts) {
                self.specialise(source, facts);
            }
        }
    }

    /// Whether the next launch should be [observed](Self::observe), and its time [recorded](Self::record_time).
    #[inline]
    pub(crate) fn samples_next_launch(&self) -> bool {
        if self.specialisation != Specialisation::Auto {
            return false;
        }
        let left = self.unsampled.load(Relaxed);
        self.unsampled.store(left.saturating_sub(1), Relaxed);
        left == 0
    }

    /// Takes note of a sampled launch that is being enqueued.
    pub(crate) fn observe(&self, launch: &Facts) {
        self.profile.lock().observe(launch);
    }

    /// Takes note of the end of a sampled launch, which was sent to the device at the time `sent`.
    pub(crate) fn record_time(&self, choice: Choice, sent: u64) {
        let Some(general) = self.general.get() else { return };
        let cost = COMPILE_NANOS.0 + COMPILE_NANOS.1 * general.module().bytes_per_kernel();
        let mut profile = self.profile.lock();
        match profile.record_time(choice, sent..os::now(), cost) {
            Verdict::Undecided => {}
            Verdict::Brief => self.unsampled.store(UNSAMPLED_LAUNCHES, Relaxed),
            Verdict::Warm(common) => {
                drop(profile);
                if self.specialised.is_empty() && common.count() > 0 {
                    self.remember(*common, None);
                }
            }
            Verdict::Hot(common) => {
                let facts = if self.specialised.contains(&common) { None } else { profile.request(*common) };
                let outdated = profile.outdated();
                drop(profile);
                if let Some(facts) = facts {
                    self.remember(facts.clone(), outdated);
                    self.specialise_in_background(facts);
                }
            }
            Verdict::Slower(index) => {
                drop(profile);
                if let Some(facts) = self.specialised.give_up(index).cloned() {
                    self.in_background(Priority::Background, move |code, source| {
                        source.forget(&code.info, &facts, &code.device);
                    });
                }
            }
        }
    }

    /// Has later processes start with the variant that assumes `facts`, in place of an `outdated` one. If this process
    /// ends without having made it, the next one makes it.
    fn remember(&self, facts: Facts, outdated: Option<Facts>) {
        self.in_background(Priority::Urgent, move |code, source| {
            if let Some(outdated) = outdated {
                source.forget(&code.info, &outdated, &code.device);
            }
            source.remember(&code.info, &facts, &code.device);
        });
    }

    fn specialise_in_background(&self, facts: Facts) {
        self.in_background(Priority::Background, |code, source| {
            source.set_begun(&code.info, &facts, &code.device);
            code.specialise(source, facts);
        });
    }

    /// Adds the variant that assumes `facts`. If it cannot be made, the launches go on without it.
    fn specialise(&self, source: &Source, facts: Facts) {
        if self.specialised.contains(&facts) {
            return;
        }
        match source.make(&self.info, &VariantKind::Specialised(facts.clone().into()), &self.device) {
            Ok(variant) => self.specialised.push(facts, variant),
            Err(error) => {
                tracing::warn!("{error}");
                source.forget(&self.info, &facts, &self.device);
            }
        }
    }
}
