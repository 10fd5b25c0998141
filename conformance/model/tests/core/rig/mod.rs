//! A runtime on the model, and short ways to use it.

use std::ops::{Deref, DerefMut, Range};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};
use std::{env, slice, thread};

use ochre_abi::{DeviceCode, Target};
use ochre_agent::{Agent, Memory, os};
use ochre_blit::Tuning;
use ochre_events::{Hooks, Scheduler};
use ochre_model::{Config, MIX_SOURCE, Machine, Sent};
use ochre_runtime::{
    Argument, Backing, Buffer, Context, Device, End, Entry, Event, Module, NdRange, Operation, Queue,
    QueueOptions, Rect, Result, Stage, When,
};

pub const KIB: usize = 1 << 10;
pub const NOW: When = When { after: &[], observed: true, blocking: false };

pub fn after(event: &Arc<Event>) -> When<'_> {
    When { after: slice::from_ref(event), ..NOW }
}

/// The devices of a context: 0 and 1 are the model's GPUs, and 2 is the real CPU.
pub const ONE_GPU: &[usize] = &[0];

pub struct Rig {
    pub machine: Arc<Machine>,
    pub context: Arc<Context>,
    pub hooks: &'static Hooks,
    modules: Vec<Arc<Module>>,
}

/// Runs a test on one GPU, with a few seeds.
pub fn on(config: Config, test: impl Fn(&Rig) + Clone + Send + 'static) {
    on_devices(config, ONE_GPU, test);
}

/// Runs a test on a GPU that parks and on one that holds.
pub fn on_both(test: impl Fn(&Rig) + Clone + Send + 'static) {
    on(Config::PARKING, test.clone());
    on(Config::HOLDING, test);
}

pub fn on_devices(config: Config, devices: &'static [usize], test: impl Fn(&Rig) + Clone + Send + 'static) {
    for seed in 0..4 {
        let test = test.clone();
        watch(seed, move || Rig::new(config, seed, devices, &Tuning::default()).check(test));
    }
}

/// The seeds of a random test: the `usual` ones, or those of `OCHRE_TEST_SEEDS=FIRST..END`.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    env::var("OCHRE_TEST_SEEDS").map_or(usual, |seeds| {
        let (first, end) = seeds.split_once("..").expect("FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

/// Runs `body`, and names the seed if it fails or hangs.
pub fn watch(seed: u64, body: impl FnOnce() + Send + 'static) {
    let patience = Duration::from_secs(if env::var_os("OCHRE_BREAK_RULE").is_some() { 3 } else { 60 });
    let (sender, outcome) = mpsc::channel();
    thread::spawn(move || sender.send(panic::catch_unwind(AssertUnwindSafe(body)).is_ok()));
    match outcome.recv_timeout(patience) {
        Ok(passed) => assert!(passed, "failed with seed {seed}"),
        Err(_) => panic!("hung with seed {seed}"),
    }
}

/// Waits for something that another thread brings about. [`watch`] sets the limit.
pub fn eventually(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        thread::sleep(start.elapsed().min(Duration::from_millis(1)));
    }
}

/// Counts an event's completion callback.
pub fn count(event: &Event, calls: &Arc<AtomicUsize>) {
    let calls = calls.clone();
    event.on(Stage::Complete, Box::new(move |_| _ = calls.fetch_add(1, Ordering::SeqCst)));
}

pub fn noise(len: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// What the test kernel makes of `to`.
pub fn mixed(to: &[u8], from: &[u8], add: u8) -> Vec<u8> {
    to.iter().zip(from).map(|(old, &from)| old.wrapping_mul(3).wrapping_add(from).wrapping_add(add)).collect()
}

#[track_caller]
pub fn assert_same(got: &[u8], wanted: &[u8]) {
    let wrong = got.iter().zip(wanted).position(|(got, wanted)| got != wanted);
    assert_eq!((got.len(), wrong), (wanted.len(), None), "the length, and the first wrong byte");
}

impl Rig {
    pub fn new(config: Config, seed: u64, devices: &[usize], tuning: &Tuning) -> Self {
        static CODE: OnceLock<DeviceCode> = OnceLock::new();
        let code =
            CODE.get_or_init(|| ochre_cc::compile_source(MIX_SOURCE, "", &Target::HostBaseline).unwrap());
        let hooks = Box::leak(Box::new(Hooks::new()));
        let (machine, scheduler) = (Machine::new(config, seed), Scheduler::new(hooks));
        let gpus = machine.agents();
        let agent = |index| {
            gpus.get(index).cloned().unwrap_or_else(|| -> Arc<dyn Agent> { ochre_host::discover().remove(0) })
        };
        let devices: Vec<_> =
            devices.iter().map(|&index| Device::new(agent(index), &scheduler, tuning)).collect();
        let modules = devices.iter().map(|device| device.load(code.clone()).unwrap()).collect();
        Self { machine, context: Context::new(devices), hooks, modules }
    }

    pub fn check(self, test: impl FnOnce(&Self)) {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| test(&self)));
        assert_eq!(self.machine.violations(), [""; 0]);
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic));
    }

    pub fn queue(&self) -> Commands {
        self.queue_on(0, QueueOptions { in_order: true, profiling: false })
    }

    pub fn queue_on(&self, device: usize, options: QueueOptions) -> Commands {
        let queue = Queue::new(&self.context, &self.context.devices()[device], options);
        Commands { queue, module: self.modules[device].clone() }
    }

    pub fn gate(&self) -> Arc<Event> {
        self.context.user_event().unwrap()
    }

    pub fn buffer(&self, bytes: &[u8]) -> Arc<Buffer> {
        self.buffer_in(Backing::Device, bytes)
    }

    pub fn buffer_in(&self, backing: Backing, bytes: &[u8]) -> Arc<Buffer> {
        // SAFETY: the length is the slice's. Borrowed memory is a `Host`, which is never freed.
        unsafe { Buffer::new(&self.context, bytes.len(), backing, Some(bytes.as_ptr())) }.unwrap()
    }

    /// A buffer of any kind, which holds `host` or borrows it.
    pub fn any_buffer(&self, host: &Host, random: &mut fastrand::Rng) -> Arc<Buffer> {
        let backings =
            [Backing::Device, Backing::Device, Backing::PinnedHost, Backing::Borrowed(host.start as _)];
        self.buffer_in(backings[random.usize(..4)], host)
    }

    /// The kinds of the packets and copies since the last call.
    pub fn sent(&self) -> Vec<Sent> {
        self.machine.take_records().into_iter().map(|record| record.sent).collect()
    }
}

/// Application memory on pages of its own. If a test fails with work in flight, it is leaked.
pub struct Host {
    block: Option<os::Block>,
    pub start: usize,
    len: usize,
}

impl Host {
    pub fn of(bytes: &[u8]) -> Self {
        let block = os::Block::new(bytes.len(), os::PAGE).unwrap();
        let mut host = Self { start: block.host() as usize, block: Some(block), len: bytes.len() };
        host.copy_from_slice(bytes);
        host
    }

    pub fn zeros(len: usize) -> Self {
        Self::of(&vec![0; len])
    }
}

impl Deref for Host {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the block has this many bytes. Tests look only when no command touches them.
        unsafe { slice::from_raw_parts(self.start as *const u8, self.len) }
    }
}

impl DerefMut for Host {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { slice::from_raw_parts_mut(self.start as *mut u8, self.len) }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        std::mem::forget(self.block.take().filter(|_| thread::panicking()));
    }
}

/// A queue, with whole-buffer forms of its commands.
pub struct Commands {
    queue: Arc<Queue>,
    module: Arc<Module>,
}

impl Deref for Commands {
    type Target = Queue;

    fn deref(&self) -> &Queue {
        &self.queue
    }
}

impl Commands {
    pub fn runtime(&self) -> &Arc<Queue> {
        &self.queue
    }

    pub fn run(&self, when: When<'_>, operation: Operation) -> Result<Arc<Event>> {
        // SAFETY: tests keep their memory until the command has ended.
        unsafe { self.perform(when, &operation) }
    }

    pub fn fill(
        &self,
        when: When<'_>,
        to: &Arc<Buffer>,
        range: Range<usize>,
        pattern: &[u8],
    ) -> Result<Arc<Event>> {
        self.run(when, Operation::fill(to, range, pattern))
    }

    pub fn put(&self, when: When<'_>, buffer: &Arc<Buffer>, from: &[u8]) -> Arc<Event> {
        self.run(
            when,
            Operation::copy(End::Host(from.as_ptr() as usize), buffer, Rect::linear(0, 0, from.len())),
        )
        .unwrap()
    }

    pub fn get(&self, when: When<'_>, buffer: &Arc<Buffer>, to: &mut [u8]) -> Arc<Event> {
        self.run(
            when,
            Operation::copy(buffer, End::Host(to.as_mut_ptr() as usize), Rect::linear(0, 0, to.len())),
        )
        .unwrap()
    }

    pub fn duplicate(&self, when: When<'_>, from: &Arc<Buffer>, to: &Arc<Buffer>) -> Arc<Event> {
        self.run(when, Operation::copy(from, to, Rect::linear(0, 0, from.len()))).unwrap()
    }

    pub fn mix(&self, when: When<'_>, to: &Arc<Buffer>, from: &Arc<Buffer>, add: u8) -> Arc<Event> {
        self.try_mix(when, to, from, add).unwrap()
    }

    pub fn try_mix(
        &self,
        when: When<'_>,
        to: &Arc<Buffer>,
        from: &Arc<Buffer>,
        add: u8,
    ) -> Result<Arc<Event>> {
        self.run(when, self.mixing(to, from, add))
    }

    /// In groups of 64, so most sizes take two dispatches.
    pub fn mixing(&self, to: &Arc<Buffer>, from: &Arc<Buffer>, add: u8) -> Operation {
        let pointer =
            |buffer: &Arc<Buffer>, writable| Argument::Buffer { buffer: Some(buffer.clone()), writable };
        let arguments = [pointer(to, true), pointer(from, false), Argument::Value([add][..].into())];
        let range =
            NdRange { dimensions: 1, offset: [0; 3], size: [to.len() as u64, 1, 1], group: Some([64, 1, 1]) };
        Operation::Launch(
            Entry { module: self.module.clone(), index: 0 },
            arguments.into_iter().collect(),
            range,
        )
    }

    /// Copies into host memory from a native kernel.
    pub fn overwrite(&self, when: When<'_>, to: &mut [u8], bytes: Vec<u8>) -> Arc<Event> {
        let to = to.as_mut_ptr() as usize;
        // SAFETY: tests keep their memory until the command has ended.
        let copy = move |_: &[*mut u8]| unsafe { (to as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
        self.call(when, &[], Box::new(copy)).unwrap()
    }

    /// A blocking read.
    pub fn contents(&self, buffer: &Arc<Buffer>) -> Host {
        let mut host = Host::zeros(buffer.len());
        self.get(When { blocking: true, ..NOW }, buffer, &mut host).wait().unwrap();
        host
    }
}
