//! One variant of a kernel that is loaded on a device, and the list of a kernel's specialised ones.

use std::sync::{Arc, OnceLock};

use ochre_abi::{Facts, KernelInfo};
use ochre_compiler::REMEMBERED_VARIANTS;

use super::profile::MAX_NEW_VARIANTS;
use crate::device::Module;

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

    pub fn module(&self) -> &Module {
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
    /// The one with this index in the [`SpecialisedVariants`].
    Specialised(u8),
}

/// A list that only grows, so that a launch needs no lock to read it, and can name a variant by its index.
#[derive(Default)]
pub(super) struct SpecialisedVariants([OnceLock<Box<(Facts, Variant)>>; MAX_VARIANTS]);

impl SpecialisedVariants {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0[0].get().is_none()
    }

    pub fn push(&self, facts: Facts, variant: Variant) {
        let mut entry = Box::new((facts, variant));
        for slot in &self.0 {
            match slot.set(entry) {
                Ok(()) => return,
                Err(refused) => entry = refused,
            }
        }
    }

    #[inline]
    pub fn get(&self, index: u8) -> Option<&Variant> {
        Some(&self.0.get(usize::from(index))?.get()?.1)
    }

    /// Whether one of them assumes exactly these facts.
    pub fn contains(&self, facts: &Facts) -> bool {
        self.facts().any(|own| own == facts)
    }

    /// The variant that assumes the most among those whose facts hold for a `launch`.
    pub fn choose(&self, launch: &Facts) -> Choice {
        let fitting = (0..).zip(self.facts()).filter(|(_, facts)| facts.hold_for(launch));
        let best = fitting.reduce(|best, next| if next.1.count() > best.1.count() { next } else { best });
        best.map_or(Choice::General, |(index, _)| Choice::Specialised(index))
    }

    fn facts(&self) -> impl Iterator<Item = &Facts> {
        self.0.iter().map_while(|slot| Some(&slot.get()?.0))
    }
}
