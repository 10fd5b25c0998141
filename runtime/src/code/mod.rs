//! A kernel's code on one device. It has one general variant, and may gain specialised ones.
//!
//! A build usually makes no code. The general variant is begun in the background when the kernel is created, and
//! urgently when it is first enqueued. A launch that finds no code is held until there is some. `profile` decides
//! which specialised variants are worth making, and each launch runs the one that knows the most about it.

mod profile;
mod source;
mod toolchain;
mod variant;

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use ochre_abi::{Contents, DeviceCode, Facts, KernelInfo, Target};
use ochre_os::{self as os, Mutex, Once, rank};

use self::profile::{Profile, Verdict};
pub(crate) use self::source::Source;
pub(crate) use self::toolchain::Priority;
pub use self::toolchain::Toolchain;
use self::variant::SpecialisedVariants;
pub(crate) use self::variant::{Choice, Variant};
use crate::device::{Module, OpenDevice};
use crate::error::{Result, reject};
use crate::settings::Specialisation;

/// The launches that pass unwatched once a kernel has proved brief.
const UNWATCHED_LAUNCHES: u32 = 8192;

/// A compilation takes about this many nanoseconds, and this many more for each byte of the general code.
const COMPILE_NANOS: (u64, u64) = (20_000_000, 2_000);

/// The value of [`KernelCode::progress`] once a thread has begun to make the general variant.
const BEGUN: u8 = u8::MAX;

/// One kernel of an executable, on one device.
pub struct KernelCode {
    /// What the build has reported.
    info: KernelInfo,
    pub(crate) device: Arc<OpenDevice>,
    /// `None` for code that was loaded without a program.
    source: Option<Source>,
    /// The general variant. The specialised ones that the disk cache has are loaded before this is set.
    general: Once<Variant, rank::Compilation>,
    /// The general variant, if the build has made it.
    built: Option<(Arc<Module>, usize)>,
    /// 0, then the highest [`Priority`] at which the general variant has been asked for, then [`BEGUN`].
    progress: AtomicU8,
    specialisation: Specialisation,
    specialised: SpecialisedVariants,
    /// Held while a launch waits for a forced variant.
    forcing: Mutex<(), rank::Compilation>,
    profile: Mutex<Profile>,
    /// The launches that are still to pass unwatched. Threads may lose each other's counts.
    unwatched: AtomicU32,
}

impl KernelCode {
    /// The kernels of an executable. Their code is loaded now, unless it is deferred.
    pub(crate) fn of_executable(
        code: DeviceCode,
        device: &Arc<OpenDevice>,
        source: &Source,
    ) -> Result<Vec<Arc<Self>>> {
        let kernels = code.kernels.clone();
        let module = if code.contents == Contents::Deferred { None } else { Some(device.load(code)?) };
        let kernel = |(index, info)| {
            Self::new(info, device, Some(source.clone()), module.clone().map(|module| (module, index)))
        };
        Ok(kernels.into_iter().enumerate().map(kernel).collect())
    }

    /// The kernels of code that was loaded without a program. They are never specialised.
    pub(crate) fn of_module(module: &Arc<Module>) -> Vec<Arc<Self>> {
        let kernel = |(index, info)| Self::new(info, &module.device, None, Some((module.clone(), index)));
        module.kernels().iter().cloned().enumerate().map(kernel).collect()
    }

    fn new(
        info: KernelInfo,
        device: &Arc<OpenDevice>,
        source: Option<Source>,
        built: Option<(Arc<Module>, usize)>,
    ) -> Arc<Self> {
        let specialisation = match &source {
            Some(source) if info.specialises => source.toolchain.specialisation,
            _ => Specialisation::Off,
        };
        Arc::new(Self {
            info,
            device: device.clone(),
            source,
            general: Once::default(),
            built,
            progress: AtomicU8::new(0),
            specialisation,
            specialised: SpecialisedVariants::default(),
            forcing: Mutex::new(()),
            profile: Mutex::default(),
            unwatched: AtomicU32::new(0),
        })
    }

    /// The kernel's interface. What depends on its code is only in [`Self::compiled_info`].
    #[inline]
    pub fn info(&self) -> &KernelInfo {
        &self.info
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

    /// Has another thread begin the general variant, unless one has. Code that is built already needs no thread.
    pub(crate) fn prepare(self: &Arc<Self>, priority: Priority) {
        let Some(source) = self.source.as_ref().filter(|_| self.built.is_none()) else {
            _ = self.general();
            return;
        };
        if self.progress.fetch_max(priority as u8, Relaxed) < priority as u8 {
            let code = Arc::downgrade(self);
            source.toolchain.run(priority, move || {
                if let Some(code) = code.upgrade().filter(|code| code.progress.swap(BEGUN, Relaxed) != BEGUN)
                {
                    // A launch tries again, and reports the error.
                    _ = code.general();
                }
            });
        }
    }

    /// The general variant. This thread makes it, or waits for the one that is doing so.
    fn general(&self) -> Result<&Variant> {
        self.general.get_or_try(|| {
            self.progress.store(BEGUN, Relaxed);
            let general = match (&self.built, &self.source) {
                (Some((module, index)), _) => Variant::new(module.clone(), *index),
                (None, Some(source)) => source.make(&self.info, None, &self.device)?,
                (None, None) => reject!(NoExecutable, "{} has neither code nor a program", self.info.name),
            };
            if let Some(source) = self.source.as_ref().filter(|_| self.specialises()) {
                for (facts, variant) in source.remembered(&self.info, &self.device) {
                    self.specialised.push(facts, variant);
                }
            }
            Ok(general)
        })
    }

    #[inline]
    fn specialises(&self) -> bool {
        self.specialisation != Specialisation::Off
    }

    /// Whether the next launch should be [observed](Self::observe), and its time [recorded](Self::record_time).
    #[inline]
    pub(crate) fn watches_next_launch(&self) -> bool {
        if self.specialisation != Specialisation::Auto {
            return false;
        }
        let left = self.unwatched.load(Relaxed);
        self.unwatched.store(left.saturating_sub(1), Relaxed);
        left == 0
    }

    /// Whether every launch can run the general variant at once, whatever its facts.
    #[inline]
    pub(crate) fn has_only_general(&self) -> bool {
        self.general.get().is_some()
            && self.specialised.is_empty()
            && self.specialisation != Specialisation::Forced
    }

    /// The variant for a `launch`, or none if it must wait for [`Self::choose_after_compiling`].
    pub(crate) fn choose(&self, launch: &Facts) -> Option<Choice> {
        self.general.get()?;
        let choice = self.specialised.choose(launch);
        let must_force = self.specialisation == Specialisation::Forced && choice == Choice::General;
        (!must_force || !self.profile.lock().has_room()).then_some(choice)
    }

    /// The variant for a `launch`, once all that it has to wait for is made.
    pub(crate) fn choose_after_compiling(&self, launch: &Facts) -> Result<Choice> {
        self.general()?;
        if self.specialisation == Specialisation::Forced {
            let _forcing = self.forcing.lock();
            if self.specialised.choose(launch) == Choice::General {
                let facts = self.profile.lock().request(launch.clone());
                self.specialise(facts);
            }
        }
        Ok(self.specialised.choose(launch))
    }

    /// The variant that has been chosen.
    #[inline]
    pub(crate) fn variant(&self, choice: Choice) -> Option<&Variant> {
        match choice {
            Choice::General => self.general.get(),
            Choice::Specialised(index) => self.specialised.get(index),
        }
    }

    /// Takes note of a watched launch that is being enqueued.
    pub(crate) fn observe(&self, launch: &Facts) {
        self.profile.lock().observe(launch);
    }

    /// Takes note of the end of a watched launch, which was sent to the device at the time `sent`.
    pub(crate) fn record_time(self: &Arc<Self>, sent: u64) {
        let (Some(general), Some(source)) = (self.general.get(), &self.source) else { return };
        let cost = COMPILE_NANOS.0 + COMPILE_NANOS.1 * general.module().bytes_per_kernel();
        let mut profile = self.profile.lock();
        let facts = match profile.record_time(sent, os::now(), cost) {
            Verdict::Hot(common) if profile.has_room() => {
                if self.specialised.contains(&common) {
                    None
                } else {
                    profile.request(*common)
                }
            }
            Verdict::Hot(_) | Verdict::Brief => return self.unwatched.store(UNWATCHED_LAUNCHES, Relaxed),
            Verdict::Undecided => None,
        };
        drop(profile);
        if facts.is_some() {
            let code = Arc::downgrade(self);
            source.toolchain.run(Priority::Background, move || {
                if let Some(code) = code.upgrade() {
                    code.specialise(facts);
                }
            });
        }
    }

    /// Adds the variant that assumes `facts`. If it cannot be made, the launches go on without it.
    fn specialise(&self, facts: Option<Facts>) {
        let (Some(source), Some(facts)) = (&self.source, facts) else { return };
        match source.make(&self.info, Some(&facts), &self.device) {
            Ok(variant) => self.specialised.push(facts, variant),
            Err(error) => tracing::warn!("{error}"),
        }
    }
}
