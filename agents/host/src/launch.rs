//! A loaded kernel, and one launch of it.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ochre_abi::{HostEntry, HostGroups, KernelInfo, LOCAL_ALIGN, LOCAL_MARGIN};
use ochre_agent::{DevicePtr, Dispatch, Error, ErrorKind, HostPtr, Kernel, Result};
use ochre_loader::Image;
use smallvec::SmallVec;

use crate::autotuner::Autotuner;
use crate::scratch::{Scratch, ScratchSize};

/// A run of this many neighbouring work-items streams through memory at full speed.
const LONG_ROW: u32 = 512;

/// With fewer work units than this for each core, the cores would not finish together.
const UNITS_PER_CORE: u64 = 8;

pub(crate) struct HostKernel {
    image: Arc<Image>,
    entry: HostEntry,
    static_local: usize,
    barrier_state: u64,
    stack: u64,
    may_wait: bool,
    lane_axis: usize,
    lanes: u32,
    /// How long one work-item took in the last launch.
    picos_per_item: AtomicU64,
    autotuner: Option<Autotuner>,
}

impl Kernel for HostKernel {
    fn variable(&self, symbol: &str) -> Result<DevicePtr> {
        let start = self.image.variable(symbol).ok_or_else(|| missing(symbol))?;
        Ok(DevicePtr::same_as_host(HostPtr::new(start)))
    }
}

fn missing(symbol: &str) -> Error {
    Error::new(ErrorKind::Refused, format!("the code has no symbol {symbol}"))
}

impl HostKernel {
    pub fn new(image: &Arc<Image>, info: &KernelInfo) -> Result<Self> {
        Ok(Self {
            entry: image.entry(&info.symbol).ok_or_else(|| missing(&info.symbol))?,
            image: image.clone(),
            static_local: (info.static_local as usize).next_multiple_of(LOCAL_ALIGN),
            barrier_state: info.barrier_state,
            stack: info.private_size,
            may_wait: info.may_wait,
            lane_axis: info.lane_axis.min(2),
            lanes: info.sub_group_size.max(1),
            // Nothing is known yet, so the guess is high: a first launch of over 25 work-items goes to all cores.
            picos_per_item: AtomicU64::new(1_000_000),
            autotuner: info.autotunes.then(Autotuner::default),
        })
    }
}

pub(crate) struct Launch {
    kernel: Arc<HostKernel>,
    /// In this and the next, the kernel's lane axis has changed places with dimension 0.
    groups: [u32; 3],
    group_size: [u32; 3],
    /// The neighbouring groups that one thread runs together. Groups that are narrow along the lane axis need several
    /// to fill the lanes, and more to make a long row.
    groups_per_work_unit: u32,
    /// A group's memory holds its local memory, and from this offset the values that live across barriers.
    barrier_state_offset: usize,
    pub scratch_size: ScratchSize,
    arguments: SmallVec<[u8; 192]>,
}

impl Launch {
    #[inline]
    pub fn new(dispatch: Dispatch<'_>, budget: usize, cores: usize) -> Result<Self> {
        let Dispatch { kernel, mut groups, mut group_size, dynamic_local, arguments } = dispatch;
        let foreign = |_| Error::new(ErrorKind::Refused, "the kernel is another agent's");
        let kernel: Arc<HostKernel> =
            (kernel.clone() as Arc<dyn Any + Send + Sync>).downcast().map_err(foreign)?;
        let mut groups_per_work_unit = 1;
        if kernel.lane_axis != 0 {
            groups.swap(0, kernel.lane_axis);
            group_size.swap(0, kernel.lane_axis);
            let [for_lanes, for_row] =
                [kernel.lanes, LONG_ROW].map(|items| items.div_ceil(group_size[0].max(1)));
            let affordable = (product(groups) / (UNITS_PER_CORE * cores as u64)).min(for_row.into()) as u32;
            groups_per_work_unit = (affordable / for_lanes).max(1) * for_lanes;
        }
        let local =
            kernel.static_local + (dynamic_local as usize).next_multiple_of(LOCAL_ALIGN) + 2 * LOCAL_MARGIN;
        let barrier_state = kernel.barrier_state.saturating_mul(product(group_size).next_multiple_of(64));
        let scratch_size = ScratchSize {
            stack: kernel.stack as usize,
            memory: local.saturating_add(barrier_state as usize),
        };
        if scratch_size.bytes() > budget {
            let (bytes, items) = (scratch_size.bytes(), product(group_size));
            let reason = format!(
                "a group of {items} needs {bytes} bytes of private memory, and the CPU allows {budget}"
            );
            return Err(Error::new(ErrorKind::Refused, reason));
        }
        Ok(Self {
            kernel,
            groups,
            group_size,
            groups_per_work_unit,
            barrier_state_offset: local,
            scratch_size,
            arguments: SmallVec::from_slice(arguments),
        })
    }

    /// The work units that threads take. Each is a run of neighbouring groups.
    pub fn units(&self) -> u64 {
        product(self.groups).div_ceil(self.groups_per_work_unit.into())
    }

    /// Whether one of its groups may wait for another.
    pub fn may_wait(&self) -> bool {
        self.kernel.may_wait
    }

    /// The nanoseconds that one thread would need, judged by the kernel's last launch.
    pub fn estimated_nanos(&self) -> u64 {
        self.items().saturating_mul(self.kernel.picos_per_item.load(Ordering::Relaxed)) / 1000
    }

    /// Records the launch's time, summed over all threads, for later estimates.
    pub fn record_time(&self, nanos: u64) {
        self.kernel.picos_per_item.store(nanos.saturating_mul(1000) / self.items(), Ordering::Relaxed);
    }

    /// Runs some work units. The scratch has been reserved for this launch.
    pub fn run(&self, units: Range<u64>, scratch: &mut Scratch) {
        let first_group =
            |unit: u64| unit.saturating_mul(self.groups_per_work_unit.into()).min(product(self.groups));
        let groups = first_group(units.start)..first_group(units.end);
        scratch.enter(|memory| match &self.kernel.autotuner {
            Some(autotuner) => autotuner.run(groups, product(self.group_size), |groups, use_scalar_clone| {
                self.run_groups(groups, memory, use_scalar_clone)
            }),
            None => self.run_groups(groups, memory, false),
        })
    }

    fn items(&self) -> u64 {
        product(self.groups).saturating_mul(product(self.group_size))
    }

    /// Calls the entry point. Groups are numbered with x fastest, and those of one call differ only in x.
    fn run_groups(&self, mut groups: Range<u64>, memory: *mut u8, use_scalar_clone: bool) {
        let [width, height, _] = self.groups.map(u64::from);
        while !groups.is_empty() {
            let (x, yz) = (groups.start % width, groups.start / width);
            // The groups of one call may share the lanes of a vector, where none can wait for another.
            let count = if self.may_wait() { 1 } else { (width - x).min(groups.end - groups.start) };
            let call = HostGroups {
                first: [x, yz % height, yz / height].map(|id| id as u32),
                count: count as u32,
                local_size: self.group_size,
                local_memory: memory.wrapping_add(LOCAL_MARGIN),
                barrier_state: memory.wrapping_add(self.barrier_state_offset),
                use_scalar_clone,
            };
            // SAFETY: the scratch is large enough for the kernel, the image is loaded, and whoever
            // submitted the packet keeps the memory that the arguments name.
            unsafe { (self.kernel.entry)(self.arguments.as_ptr(), &call) };
            groups.start += count;
        }
    }
}

fn product(extent: [u32; 3]) -> u64 {
    extent.into_iter().fold(1, |product, size| product.saturating_mul(size.into()))
}
