//! One variant of a kernel that is loaded on a device, and the list of a kernel's specialised ones.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use ochre_abi::{Facts, KernelInfo};
use ochre_compiler::REMEMBERED_VARIANTS;
use ochre_os::{Once, rank};

use super::Priority;
use super::profile::MAX_NEW_VARIANTS;
use crate::device::Module;
use crate::error::Result;

const MAX_VARIANTS: usize = REMEMBERED_VARIANTS + MAX_NEW_VARIANTS;

/// Code that a launch can run.
pub(crate) struct Variant {
    module: Arc<Module>,
    /// The kernel's index in the module.
    index: usize,
}

impl Variant {
    pub fn new(module: Arc<Module>, index: usize) -> Self {
        Self { module, index }
    }

    pub fn module(&self) -> &Arc<Module> {
        &self.module
    }

    pub fn info(&self) -> &KernelInfo {
        &self.module.kernels()[self.index]
    }

    /// The agent's kernel.
    #[inline]
    pub fn loaded(&self) -> &Arc<dyn ochre_agent::Kernel> {
        &self.module.loaded[self.index]
    }
}

/// Which of a kernel's variants a launch runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    General,
    Provisional,
    /// The one with this index in the [`SpecialisedVariants`].
    Specialised(u8),
}

/// A variant that is made by the first thread to need it.
#[derive(Default)]
pub(super) struct LazyVariant {
    variant: Once<Variant, rank::Compilation>,
    /// 0, then the highest [`Priority`] at which it has been asked for, then [`Self::BEGUN`].
    progress: AtomicU8,
}

impl LazyVariant {
    const BEGUN: u8 = u8::MAX;

    #[inline]
    pub fn get(&self) -> Option<&Variant> {
        self.variant.get()
    }

    /// The variant. This thread makes it, or waits for the one that is doing so.
    pub fn get_or_make(&self, make: impl FnOnce() -> Result<Variant>) -> Result<&Variant> {
        self.variant.get_or_try(|| {
            self.progress.store(Self::BEGUN, Relaxed);
            make()
        })
    }

    /// Whether a job of this priority would get it begun any sooner. The caller then posts one.
    pub fn raise(&self, priority: Priority) -> bool {
        self.progress.fetch_max(priority as u8, Relaxed) < priority as u8
    }

    /// Whether a job should make it, since no other thread has begun to.
    pub fn claim(&self) -> bool {
        self.progress.swap(Self::BEGUN, Relaxed) != Self::BEGUN
    }
}

/// A list that only grows, so that a launch needs no lock to read it, and can name a variant by its index.
#[derive(Default)]
pub(super) struct SpecialisedVariants([OnceLock<Box<Specialised>>; MAX_VARIANTS]);

struct Specialised {
    facts: Facts,
    /// The count of those facts.
    strength: usize,
    variant: Variant,
    /// No new launch chooses it.
    is_given_up: AtomicBool,
}

impl SpecialisedVariants {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0[0].get().is_none()
    }

    pub fn push(&self, facts: Facts, variant: Variant) {
        let mut entry =
            Box::new(Specialised { strength: facts.count(), facts, variant, is_given_up: false.into() });
        for slot in &self.0 {
            match slot.set(entry) {
                Ok(()) => return,
                Err(refused) => entry = refused,
            }
        }
    }

    #[inline]
    pub fn get(&self, index: u8) -> Option<&Variant> {
        Some(&self.0.get(usize::from(index))?.get()?.variant)
    }

    /// Keeps later launches from choosing a variant, and gives its facts.
    pub fn give_up(&self, index: u8) -> Option<&Facts> {
        let entry = self.iter().nth(index.into())?;
        entry.is_given_up.store(true, Relaxed);
        Some(&entry.facts)
    }

    /// Whether one of them assumes exactly these facts.
    pub fn contains(&self, facts: &Facts) -> bool {
        self.iter().any(|entry| entry.facts == *facts)
    }

    /// The variant that assumes the most among those whose facts hold for a `launch`.
    pub fn choose(&self, launch: &Facts) -> Choice {
        let fits = |entry: &Specialised| !entry.is_given_up.load(Relaxed) && entry.facts.hold_for(launch);
        let best =
            (0..).zip(self.iter()).filter(|(_, entry)| fits(entry)).max_by_key(|(_, entry)| entry.strength);
        best.map_or(Choice::General, |(index, _)| Choice::Specialised(index))
    }

    fn iter(&self) -> impl Iterator<Item = &Specialised> {
        self.0.iter().map_while(|slot| Some(&**slot.get()?))
    }
}
