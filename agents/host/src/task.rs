//! A packet's work, as a number of units that threads can take in any order.

use std::any::Any;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ochre_abi::{HostEntry, HostGroups, KernelInfo, LOCAL_ALIGN, LOCAL_MARGIN};
use ochre_agent::{Dispatch, Error, ErrorKind, Kernel, Packet, Result, copy_uncached};
use ochre_loader::Image;
use smallvec::SmallVec;

use crate::scratch::{Needs, Scratch};
use crate::trial::Trial;

/// A copy's unit.
const BLOCK: usize = 64 << 10;
/// A longer copy would push its own start out of the caches.
const CACHED: usize = 32 << 20;
/// About how many bytes one thread copies in a nanosecond.
const COPY_SPEED: u64 = 10;

pub(crate) struct HostKernel {
    _image: Arc<Image>,
    entry: HostEntry,
    static_local: usize,
    barrier_state: u64,
    stack: u64,
    /// Picoseconds that a work-item took last time.
    pace: AtomicU64,
    trial: Option<Trial>,
}

impl Kernel for HostKernel {}

impl HostKernel {
    pub fn new(image: &Arc<Image>, info: &KernelInfo) -> Result<Self> {
        let missing = || Error::new(ErrorKind::Refused, format!("the code has no symbol {}", info.symbol));
        Ok(Self {
            entry: image.entry(&info.symbol).ok_or_else(missing)?,
            _image: image.clone(),
            static_local: (info.static_local as usize).next_multiple_of(LOCAL_ALIGN),
            barrier_state: info.barrier_state,
            stack: info.private_size,
            // A guess: enough that a first launch of any size is shared.
            pace: AtomicU64::new(1_000_000),
            trial: info.lanes_in_doubt.then(Trial::default),
        })
    }
}

#[expect(
    clippy::large_enum_variant,
    reason = "launches are the common case, and a box would cost each of them"
)]
pub(crate) enum Task {
    Nothing,
    Copy { to: usize, from: usize, len: usize },
    Launch(Launch),
}

pub(crate) struct Launch {
    kernel: Arc<HostKernel>,
    groups: [u32; 3],
    group_size: [u32; 3],
    /// Where the barrier state starts in the group memory.
    local: usize,
    needs: Needs,
    arguments: SmallVec<[u8; 192]>,
}

impl Task {
    /// A task whose threads together use at most `budget` bytes of scratch.
    #[inline]
    pub fn new(packet: Packet<'_>, budget: usize) -> Result<Self> {
        match packet {
            Packet::Dispatch(dispatch) => Launch::new(dispatch, budget).map(Self::Launch),
            Packet::Copy(copy) => {
                Ok(Self::Copy { to: copy.to as usize, from: copy.from as usize, len: copy.len })
            }
            Packet::Barrier([]) => Ok(Self::Nothing),
            _ => Err(Error::new(ErrorKind::Refused, "the CPU's rings neither wait nor take recordings")),
        }
    }

    pub fn units(&self) -> u64 {
        match self {
            Self::Nothing => 0,
            Self::Copy { len, .. } => len.div_ceil(BLOCK) as u64,
            Self::Launch(launch) => product(launch.groups),
        }
    }

    /// How many threads the budget allows.
    pub fn most_threads(&self, budget: usize) -> usize {
        if let Self::Launch(launch) = self { budget / launch.needs.bytes().max(1) } else { usize::MAX }
    }

    /// The nanoseconds that one thread would need, as far as is known.
    pub fn estimate(&self) -> u64 {
        match self {
            Self::Nothing => 0,
            Self::Copy { len, .. } => *len as u64 / COPY_SPEED,
            Self::Launch(launch) => {
                launch.items().saturating_mul(launch.kernel.pace.load(Ordering::Relaxed)) / 1000
            }
        }
    }

    /// Remembers that all threads together took this many nanoseconds.
    pub fn learn(&self, took: u64) {
        if let Self::Launch(launch) = self {
            launch.kernel.pace.store(took.saturating_mul(1000) / launch.items(), Ordering::Relaxed);
        }
    }

    pub fn prepare(&self, scratch: &mut Scratch) -> Result<()> {
        if let Self::Launch(launch) = self { scratch.reserve(launch.needs) } else { Ok(()) }
    }

    /// Runs some units, with a scratch that has been prepared.
    pub fn run(&self, units: Range<u64>, scratch: &mut Scratch) {
        match self {
            Self::Nothing => {}
            &Self::Copy { to, from, len } => {
                let (start, end) = (units.start as usize * BLOCK, len.min(units.end as usize * BLOCK));
                let copy = if len > CACHED { copy_uncached } else { ptr::copy };
                // SAFETY: whoever submitted the packet keeps both ranges until it completes.
                unsafe { copy((from + start) as *const u8, (to + start) as *mut u8, end - start) };
            }
            Self::Launch(launch) => scratch.enter(|memory| match &launch.kernel.trial {
                Some(trial) => {
                    trial.run(units, product(launch.group_size), |units, without| {
                        launch.run(units, memory, without)
                    });
                }
                None => launch.run(units, memory, false),
            }),
        }
    }
}

impl Launch {
    #[inline]
    fn new(dispatch: Dispatch<'_>, budget: usize) -> Result<Self> {
        let Dispatch { kernel, groups, group_size, dynamic_local, arguments } = dispatch;
        let foreign = |_| Error::new(ErrorKind::Refused, "the kernel is another agent's");
        let kernel: Arc<HostKernel> =
            (kernel.clone() as Arc<dyn Any + Send + Sync>).downcast().map_err(foreign)?;
        let local =
            kernel.static_local + (dynamic_local as usize).next_multiple_of(LOCAL_ALIGN) + 2 * LOCAL_MARGIN;
        let barrier_state = kernel.barrier_state.saturating_mul(product(group_size).next_multiple_of(64));
        let needs =
            Needs { stack: kernel.stack as usize, memory: local.saturating_add(barrier_state as usize) };
        if needs.bytes() > budget {
            let (bytes, items) = (needs.bytes(), product(group_size));
            let reason = format!(
                "a group of {items} needs {bytes} bytes of private memory, and the CPU allows {budget}"
            );
            return Err(Error::new(ErrorKind::Refused, reason));
        }
        Ok(Self { kernel, groups, group_size, local, needs, arguments: SmallVec::from_slice(arguments) })
    }

    fn items(&self) -> u64 {
        product(self.groups).saturating_mul(product(self.group_size))
    }

    fn run(&self, mut groups: Range<u64>, memory: *mut u8, without_lanes: bool) {
        let [width, height, _] = self.groups.map(u64::from);
        while !groups.is_empty() {
            let (x, row) = (groups.start % width, groups.start / width);
            let count = (width - x).min(groups.end - groups.start);
            let call = HostGroups {
                first: [x, row % height, row / height].map(|id| id as u32),
                count: count as u32,
                local_size: self.group_size,
                local_memory: memory.wrapping_add(LOCAL_MARGIN),
                barrier_state: memory.wrapping_add(self.local),
                without_lanes,
            };
            // SAFETY: the scratch meets the kernel's needs, the image is loaded, and whoever
            // submitted the packet keeps the memory that the arguments name.
            unsafe { (self.kernel.entry)(self.arguments.as_ptr(), &call) };
            groups.start += count;
        }
    }
}

fn product(extent: [u32; 3]) -> u64 {
    extent.into_iter().fold(1, |product, size| product.saturating_mul(size.into()))
}
