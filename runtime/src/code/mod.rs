//! A kernel's code on one device. It has one general variant, and may gain specialised ones.
//!
//! A build usually makes no code. The general variant is begun in the background when the kernel is created, and
//! urgently when it is first enqueued. A launch that finds no code is held until there is some. On the CPU, a
//! small launch of a large kernel waits only for a provisional variant, which has no SIMD lanes. `specialising` adds
//! the specialised variants that `profile` finds worth making, and each launch runs the one that knows the most about it.

pub(crate) mod exit;
mod prediction;
mod profile;
mod source;
mod specialising;
mod toolchain;
mod variant;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use ochre_abi::{Contents, DeviceCode, Facts, KernelInfo, RangeFacts, Target, VariantKind};
use ochre_os::{Mutex, rank};

use self::exit::ExitDelay;
use self::profile::Profile;
pub(crate) use self::source::Source;
pub(crate) use self::toolchain::Priority;
pub use self::toolchain::Toolchain;
pub(crate) use self::variant::{Choice, Variant};
use self::variant::{LazyVariant, SpecialisedVariants};
use crate::device::{Module, OpenDevice};
use crate::error::{Result, reject};
use crate::settings::Specialisation;

/// The most work-items in a launch that may run the provisional variant.
const SMALL_LAUNCH: u64 = 256;

/// The least code with which a launch can run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    General,
    Provisional,
}

/// One kernel of an executable, on one device.
pub struct KernelCode {
    /// For jobs on other threads, which must not keep the code alive.
    this: Weak<Self>,
    /// What the build has reported.
    info: KernelInfo,
    pub(crate) device: Arc<OpenDevice>,
    /// `None` for code that was loaded without a program.
    source: Option<Source>,
    /// The general variant. The specialised ones that the disk cache has are loaded before this is set.
    general: LazyVariant,
    provisional: LazyVariant,
    /// The general variant, if the build has made it.
    built: Option<(Arc<Module>, usize)>,
    /// The kernels that are made from the program's blocks, if this one can enqueue them.
    blocks: Box<[Arc<Self>]>,
    /// Whether the application has ever created the kernel.
    is_created: AtomicBool,
    /// Whether it has been [asked for ahead](Self::compile_ahead). Once is enough, since that reads the disk cache.
    is_predicted: AtomicBool,
    specialisation: Specialisation,
    specialised: SpecialisedVariants,
    /// Held while a launch waits for a forced variant.
    forcing: Mutex<(), rank::Compilation>,
    profile: Mutex<Profile>,
    /// The launches that are still to pass unsampled. Threads may lose each other's counts.
    unsampled: AtomicU32,
}

impl KernelCode {
    /// The kernels of an executable. Their code is loaded now, unless it is deferred.
    pub(crate) fn of_executable(
        code: DeviceCode,
        device: &Arc<OpenDevice>,
        source: &Source,
    ) -> Result<Vec<Arc<Self>>> {
        let kernels = code.kernels.clone();
        let module = if code.contents == Contents::Deferred {
            device.agent().check_loading()?;
            None
        } else {
            let _delay = exit::delay(&device.properties().target);
            Some(device.load(code)?)
        };
        Ok(Self::of_kernels(kernels, device, Some(source), module.as_ref()))
    }

    /// The kernels of code that was loaded without a program. They are never specialised.
    pub(crate) fn of_module(module: &Arc<Module>) -> Vec<Arc<Self>> {
        Self::of_kernels(module.kernels().into(), &module.device, None, Some(module))
    }

    /// Gives the kernels that the host can enqueue.
    fn of_kernels(
        kernels: Vec<KernelInfo>,
        device: &Arc<OpenDevice>,
        source: Option<&Source>,
        module: Option<&Arc<Module>>,
    ) -> Vec<Arc<Self>> {
        let (blocks, named): (Vec<_>, Vec<_>) =
            kernels.into_iter().enumerate().partition(|(_, info)| info.is_block);
        let new = |(index, info): (usize, KernelInfo), blocks: &[Arc<Self>]| {
            let blocks = if info.parent_offset.is_some() { blocks.into() } else { Box::default() };
            Self::new(info, device, source.cloned(), module.map(|module| (module.clone(), index)), blocks)
        };
        let blocks: Vec<_> = blocks.into_iter().map(|block| new(block, &[])).collect();
        named.into_iter().map(|kernel| new(kernel, &blocks)).collect()
    }

    fn new(
        info: KernelInfo,
        device: &Arc<OpenDevice>,
        source: Option<Source>,
        built: Option<(Arc<Module>, usize)>,
        blocks: Box<[Arc<Self>]>,
    ) -> Arc<Self> {
        let specialisation = match &source {
            Some(source) if info.specialises => source.toolchain.specialisation,
            _ => Specialisation::Off,
        };
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            info,
            device: device.clone(),
            source,
            general: LazyVariant::default(),
            provisional: LazyVariant::default(),
            built,
            blocks,
            is_created: AtomicBool::new(false),
            is_predicted: AtomicBool::new(false),
            specialisation,
            specialised: SpecialisedVariants::default(),
            forcing: Mutex::new(()),
            profile: Mutex::default(),
            unsampled: AtomicU32::new(0),
        })
    }

    /// The kernel's interface. What depends on its code is only in [`Self::compiled_info`].
    #[inline]
    pub fn info(&self) -> &KernelInfo {
        &self.info
    }

    /// The kernels that this one's descendants run, by the index that their requests give.
    pub(crate) fn blocks(&self) -> &[Arc<Self>] {
        &self.blocks
    }

    /// The module of the whole program, if the build has made one.
    pub(crate) fn built_module(&self) -> Option<&Arc<Module>> {
        self.built.as_ref().map(|(module, _)| module)
    }

    /// The interface and the needs of the general variant. This may wait for the compiler.
    pub fn compiled_info(&self) -> Result<&KernelInfo> {
        Ok(self.general()?.info())
    }

    /// The work-items in the group that the kernel requires, or else in the largest that it runs well.
    /// The latter is a power of two, because programs divide ranges by it and halve it in reductions.
    pub fn group_size(&self) -> Result<u32> {
        let (info, device) = (self.info(), self.device.properties());
        if let Some(required) = info.required_items() {
            return Ok(required.min(device.max_required_group_size));
        }
        let size = match (info.required_sub_groups, &device.target) {
            (Some(count), _) => count.saturating_mul(info.sub_group_size),
            // Only here does it depend on the code, and so wait for the compiler.
            (None, Target::Nvidia { .. }) => {
                1 << self.general()?.loaded().max_group_size().unwrap_or(device.max_group_size).max(1).ilog2()
            }
            (None, _) => device.max_group_size,
        };
        Ok(size.min(device.max_group_size))
    }

    /// Has the general variant of the kernel with this `index` begun in the background, since it is being created.
    /// Those that the program will [probably create](prediction) come first, because a launch of this one gets another thread.
    pub(crate) fn prepare(kernels: &[Arc<Self>], index: usize) {
        let Some(kernel) = kernels.get(index) else { return };
        if !kernel.is_created.swap(true, Relaxed)
            && kernel.built.is_none()
            && let Some(Source { toolchain, .. }) = &kernel.source
        {
            let is_created = |index: usize| kernels[index].is_created.load(Relaxed);
            for next in prediction::next_kernels(kernels.len(), index, toolchain.spare_cores, is_created) {
                kernels[next].compile_ahead();
            }
        }
        kernel.begin(Priority::Background, Need::General);
    }

    /// Has the general variant compiled in the background, unless the disk cache has it. Loading it is quick, and would
    /// begin the specialised variants of a kernel that may never run.
    fn compile_ahead(&self) {
        if self.is_predicted.swap(true, Relaxed) {
            return;
        }
        self.in_background(Priority::Background, |code, source| {
            if code.general.get().is_none()
                && !source.has_general(&code.info, &code.device)
                && code.general.claim()
            {
                // A launch tries again, and reports the error.
                _ = code.general();
            }
        });
    }

    /// Has another thread begin the provisional or the general variant, unless one has.
    fn begin(&self, priority: Priority, need: Need) {
        if self.built.is_some() {
            // Code that is built already needs no thread.
            _ = self.general();
        } else if self.lazy(need).raise(priority) {
            self.in_background(priority, move |code, _| {
                if code.lazy(need).claim() {
                    // A launch tries again, and reports the error.
                    _ = code.make(need);
                }
            });
        }
    }

    fn lazy(&self, need: Need) -> &LazyVariant {
        match need {
            Need::General => &self.general,
            Need::Provisional => &self.provisional,
        }
    }

    /// Makes sure that there is a general variant or, if that is enough, a provisional one.
    fn make(&self, need: Need) -> Result<&Variant> {
        match self.source.as_ref().filter(|_| need == Need::Provisional && self.general.get().is_none()) {
            Some(source) if !source.has_general(&self.info, &self.device) => self
                .provisional
                .get_or_make(|| source.make(&self.info, &VariantKind::Provisional, &self.device)),
            _ => self.general(),
        }
    }

    fn general(&self) -> Result<&Variant> {
        self.general.get_or_make(|| {
            let general = match (&self.built, &self.source) {
                (Some((module, index)), _) => Variant::new(module.clone(), *index),
                (None, Some(source)) => source.make(&self.info, &VariantKind::General, &self.device)?,
                (None, None) => reject!(NoExecutable, "{} has neither code nor a program", self.info.name),
            };
            self.take_over_remembered();
            Ok(general)
        })
    }

    /// Whether every launch can run the general variant at once, whatever its facts.
    #[inline]
    pub(crate) fn has_only_general(&self) -> bool {
        self.general.get().is_some()
            && self.specialised.is_empty()
            && self.specialisation != Specialisation::Forced
    }

    fn need_of(&self, launch: &Facts) -> Need {
        let items = |range: RangeFacts| {
            range.size.into_iter().try_fold(1, |items: u64, size| items.checked_mul(size?.into()))
        };
        let may_be_provisional = self.info.is_slow_to_compile
            && self.specialisation == Specialisation::Auto
            && launch.range.and_then(items).is_some_and(|items| items <= SMALL_LAUNCH);
        if may_be_provisional { Need::Provisional } else { Need::General }
    }

    /// The variant for a `launch`. If it must wait for [`Self::choose_after_compiling`], this gives none, and hurries
    /// the compilation.
    pub(crate) fn choose(&self, launch: &Facts) -> Option<Choice> {
        if self.general.get().is_none() {
            let need = self.need_of(launch);
            if need == Need::Provisional && self.provisional.get().is_some() {
                return Some(Choice::Provisional);
            }
            self.begin(Priority::Urgent, need);
            return None;
        }
        let choice = self.specialised.choose(launch);
        let must_force = self.specialisation == Specialisation::Forced && choice == Choice::General;
        (!must_force || !self.profile.lock().has_room()).then_some(choice)
    }

    /// The variant for a `launch`, once all that it has to wait for is made.
    pub(crate) fn choose_after_compiling(&self, launch: &Facts) -> Result<Choice> {
        self.make(self.need_of(launch))?;
        if self.general.get().is_none() {
            return Ok(Choice::Provisional);
        }
        if self.specialisation == Specialisation::Forced {
            self.force(launch);
        }
        Ok(self.specialised.choose(launch))
    }

    /// The variant that has been chosen.
    #[inline]
    pub(crate) fn variant(&self, choice: Choice) -> Option<&Variant> {
        match choice {
            Choice::General => self.general.get(),
            Choice::Provisional => self.provisional.get(),
            Choice::Specialised(index) => self.specialised.get(index),
        }
    }

    /// One of Ochre's threads holds the result while it makes code.
    pub(crate) fn delay_exit(&self) -> Option<ExitDelay> {
        exit::delay(&self.device.properties().target)
    }

    /// Runs `job` on another thread, unless the kernel has been released by then.
    fn in_background(&self, priority: Priority, job: impl FnOnce(&Self, &Source) + Send + 'static) {
        let (Some(source), code) = (&self.source, self.this.clone()) else { return };
        source.toolchain.run(priority, move || {
            if let Some(code) = code.upgrade()
                && let Some(source) = &code.source
            {
                let _delay = code.delay_exit();
                if priority == Priority::Urgent || !exit::has_begun() {
                    job(&code, source);
                }
            }
        });
    }
}
