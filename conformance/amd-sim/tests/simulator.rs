//! Starts a test over the simulator, and looks into the simulated GPU from that test.

use std::env;
use std::ffi::CStr;
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicI64, Ordering};

use ochre_agent::{Fences, Scope};
use ochre_hsa_sys::*;

use crate::support::{Printed, in_new_process, skip, watchdog};

/// The kernel driver's page size.
pub const PAGE: usize = 4096;

/// The simulator, which Cargo has built beside this binary.
pub fn library() -> String {
    env::current_exe().unwrap().with_file_name("libochre_amd_sim.so").to_str().unwrap().into()
}

/// The installed ROCr. The calling test is skipped if there is none.
pub fn rocr() -> Option<Hsa> {
    let hsa = Hsa::open(Hsa::LIBRARY.as_ref()).ok();
    if hsa.is_none() {
        skip("ROCr is not installed");
    }
    hsa
}

/// Whether the installed ROCr is later than 5.2. Such a one can choose engines and uses the driver's SVM interface,
/// and those since 6.3 know every processor. If not, the test's part that `needs` it is skipped.
pub fn has_recent_rocr(needs: &str) -> bool {
    let is_recent = rocr().is_some_and(|hsa| hsa.hsa_amd_memory_copy_engine_status.is_some());
    if !is_recent {
        skip(&format!("this ROCr is too old for {needs}"));
    }
    is_recent
}

/// Runs `body` in a new process over the simulator, and returns what it printed. A test calls this
/// first, and with one body.
pub fn simulated(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<Printed> {
    // The new process does not look again, since its variables may be meant to hide ROCr.
    if env::var("LD_PRELOAD") != Ok(library()) {
        rocr()?;
    }
    let _alive = watchdog();
    // ROCr sends a packet of its own when it loads code, which a variant would have it do at any time.
    let library = library();
    let common = [("LD_PRELOAD", &*library), ("OCHRE_SPECIALISE", "off")];
    Some(in_new_process(&[&common, variables].concat(), body))
}

/// Like [`simulated`], for a test that looks at locks. Only without the SVM interface does an unlock do anything.
pub fn simulated_with_locks(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<Printed> {
    simulated(&[&[("HSA_USE_SVM", "0")], variables].concat(), body)
}

/// Like [`simulated`], with the simulator's log on.
pub fn simulated_with_log(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<Printed> {
    let log = tempfile::NamedTempFile::new().unwrap();
    simulated(&[&[("AMD_SIM_LOG", log.path().to_str().unwrap())], variables].concat(), body)
}

/// The lines of the log that `action` causes and that start with one of these words.
pub fn logged(kinds: &[&str], action: impl FnOnce()) -> Vec<String> {
    let read = || std::fs::read_to_string(env::var("AMD_SIM_LOG").unwrap()).unwrap();
    let before = read().len();
    action();
    let is_wanted = |line: &&str| line.split(' ').next().is_some_and(|kind| kinds.contains(&kind));
    read()[before..].lines().filter(is_wanted).map(String::from).collect()
}

/// # Safety
/// `F` is the type of this function in the simulator's `inspect` module.
unsafe fn function<F>(name: &CStr) -> F {
    // SAFETY: the caller's promise.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        assert!(!address.is_null(), "the simulator is not preloaded");
        std::mem::transmute_copy(&address)
    }
}

/// Stops or restarts the GPU. While it is stopped, all that is submitted stays in the rings.
pub fn pause(paused: bool) {
    // SAFETY: the type is the function's.
    unsafe { function::<extern "C" fn(bool)>(c"amd_sim_pause")(paused) };
}

/// Makes every allocation of the kernel driver fail, or work again.
pub fn refuse_allocations(refuse: bool) {
    // SAFETY: the type is the function's.
    unsafe { function::<extern "C" fn(bool)>(c"amd_sim_refuse_allocations")(refuse) };
}

/// A new dma-buf in the video memory of the GPU with this index.
pub fn dma_buf(gpu: usize, size: usize) -> OwnedFd {
    // SAFETY: the type is the function's, and the descriptor is new.
    unsafe {
        OwnedFd::from_raw_fd(function::<extern "C" fn(usize, usize) -> i32>(c"amd_sim_dma_buf")(gpu, size))
    }
}

/// The device address at which this byte is locked.
pub fn locked_at(byte: *const u8) -> Option<u64> {
    // SAFETY: the type is the function's.
    let address = unsafe { function::<extern "C" fn(usize) -> u64>(c"amd_sim_locked_at")(byte.addr()) };
    (address != 0).then_some(address)
}

/// How many of the process's pages are registered through the driver's SVM interface.
pub fn registered_pages() -> usize {
    // SAFETY: the type is the function's.
    unsafe { function::<extern "C" fn() -> usize>(c"amd_sim_registered_pages")() }
}

/// The handle of an HSA signal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Handle(u64);

impl Handle {
    fn new(signal: hsa_signal_t) -> Option<Self> {
        (signal.handle != 0).then_some(Self(signal.handle))
    }

    pub fn value(self) -> i64 {
        // SAFETY: ROCr keeps signals in a pool that it never unmaps.
        unsafe { AtomicI64::from_ptr(&raw mut (*(self.0 as *mut amd_signal_t)).value) }
            .load(Ordering::Acquire)
    }
}

/// An AQL packet.
#[derive(Clone, Debug)]
pub struct Packet {
    pub fences: Fences,
    /// Whether it is a dispatch, rather than a barrier-AND.
    pub dispatch: bool,
    /// A dispatch's work-items in each dimension.
    pub grid: [u32; 3],
    pub waits: Vec<Handle>,
    /// The first words of a dispatch's arguments.
    pub arguments: Vec<u64>,
    pub completion: Option<Handle>,
}

impl Packet {
    fn parse(words: &[u32]) -> Self {
        let bytes: [u32; 16] = words.try_into().unwrap();
        // SAFETY: both packets are 64 bytes of integers.
        let (barrier, dispatch): (hsa_barrier_and_packet_t, hsa_kernel_dispatch_packet_t) =
            unsafe { (std::mem::transmute_copy(&bytes), std::mem::transmute_copy(&bytes)) };
        let header = barrier.header;
        assert_ne!(header & 1 << HSA_PACKET_HEADER_BARRIER, 0, "a packet may overlap the one before it");
        let scope = |shift: u16| [Scope::None, Scope::Agent, Scope::System][usize::from(header >> shift & 3)];
        let (waits, arguments) = match header & 0xff {
            HSA_PACKET_TYPE_BARRIER_AND => {
                (barrier.dep_signal.into_iter().filter_map(Handle::new).collect(), vec![])
            }
            HSA_PACKET_TYPE_KERNEL_DISPATCH => {
                // SAFETY: an argument slot is host memory, and is larger than this.
                (vec![], unsafe { *(dispatch.kernarg_address as *const [u64; 8]) }.into())
            }
            other => panic!("a packet of type {other}"),
        };
        Self {
            fences: Fences {
                acquire: scope(HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE),
                release: scope(HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE),
            },
            dispatch: !arguments.is_empty(),
            grid: [dispatch.grid_size_x, dispatch.grid_size_y, dispatch.grid_size_z],
            waits,
            arguments,
            completion: Handle::new(barrier.completion_signal),
        }
    }
}

/// A copy in an SDMA ring, with the signals that are polled before it.
#[derive(Debug, Default)]
pub struct EngineCopy {
    pub waits: Vec<Handle>,
    pub from: u64,
    pub to: u64,
}

/// Each queue, as `amd_sim_queue` describes it.
fn queues() -> impl Iterator<Item = [u64; 5]> {
    // SAFETY: the type is the function's.
    let describe = unsafe { function::<extern "C" fn(usize, &mut [u64; 5]) -> bool>(c"amd_sim_queue") };
    (0..).map_while(move |nth| {
        let mut queue = [0; 5];
        describe(nth, &mut queue).then_some(queue)
    })
}

/// The words that have been published and not consumed, in each SDMA or each AQL ring that has any.
fn pending(sdma: bool) -> Vec<Vec<u32>> {
    let words = |[_, ring, size, read, published]: [u64; 5]| {
        // SAFETY: the ring is live, and the GPU is stopped or waiting.
        (read..published)
            .step_by(4)
            .map(|at| unsafe { *((ring + at % size) as *const u32) })
            .collect::<Vec<_>>()
    };
    queues().filter(|queue| queue[0] == sdma.into()).map(words).filter(|words| !words.is_empty()).collect()
}

/// How many AQL queues there are.
pub fn ring_count() -> usize {
    queues().filter(|queue| queue[0] == 0).count()
}

/// The packets waiting in each AQL ring that has any.
pub fn rings() -> Vec<Vec<Packet>> {
    pending(false).iter().map(|words| words.chunks(16).map(Packet::parse).collect()).collect()
}

/// The copies waiting on each engine that has any.
pub fn engines() -> Vec<Vec<EngineCopy>> {
    let parse = |mut words: &[u32]| {
        let (mut copies, mut waits) = (Vec::new(), Vec::new());
        while let Some(&header) = words.first() {
            let address = |at: usize| u64::from(words[at]) | u64::from(words[at + 1]) << 32;
            // The low byte is the operation: 8 polls, in memory if the top bit is set, and 1 copies.
            match header & 0x8000_00ff {
                0x8000_0008 => waits.push(Handle(address(1) & !63)),
                1 => {
                    waits.dedup();
                    copies.push(EngineCopy {
                        waits: std::mem::take(&mut waits),
                        from: address(3),
                        to: address(5),
                    });
                }
                _ => {}
            }
            // Each operation that ROCr uses, and the words in its packet.
            let lengths = [(0, 1), (1, 7), (5, 4), (6, 2), (8, 6), (10, 8), (13, 3), (17, 5)];
            words = &words[lengths.iter().find(|known| known.0 == header as u8).unwrap().1..];
        }
        copies
    };
    pending(true).iter().map(|words| parse(words)).collect()
}
