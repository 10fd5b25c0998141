//! A runtime on the model, and short ways to use it.

mod commands;
mod fixed;
mod host;
mod operations;

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};
use std::{env, slice, thread};

use ochre_abi::{DeviceCode, Target};
use ochre_blit::Tuning;
use ochre_events::{Hooks, Scheduler};
use ochre_model::{Config, MIX_SOURCE, Machine, Sent};
use ochre_runtime::{
    Backing, Buffer, Context, Device, Event, HostPtr, Module, Queue, QueueOptions, Stage, When,
};

pub use self::commands::Commands;
pub use self::host::Host;
pub use self::operations::{Base, Parts, copying, filling};

pub const KIB: usize = 1 << 10;
/// The size of a page on x86-64.
pub const PAGE: usize = 4 * KIB;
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
    /// Both GPUs and the CPU, whether or not they are in the context.
    machine_devices: Vec<Arc<Device>>,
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

/// Runs `body`, and names the seed if it fails, or has not ended after `OCHRE_TEST_TIMEOUT` seconds.
pub fn watch(seed: u64, body: impl FnOnce() + Send + 'static) {
    let seconds =
        env::var("OCHRE_TEST_TIMEOUT").map_or(60, |text| text.parse().expect("a number of seconds"));
    let (sender, outcome) = mpsc::channel();
    thread::spawn(move || sender.send(panic::catch_unwind(AssertUnwindSafe(body)).is_ok()));
    match outcome.recv_timeout(Duration::from_secs(seconds)) {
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
        // Unlike OpenCL C 1.2, version 3.0 allows a group that does not divide the range.
        let code = CODE.get_or_init(|| {
            ochre_cc::compile_source(MIX_SOURCE, "-cl-std=CL3.0", &Target::HostBaseline).unwrap()
        });
        let hooks = Box::leak(Box::new(Hooks::new()));
        let (machine, scheduler) = (Machine::new(config, seed), Scheduler::new(hooks));
        let agents = machine.agents().into_iter().chain(ochre_host::discover());
        let machine_devices: Vec<_> = agents.map(|agent| Device::new(agent, &scheduler, tuning)).collect();
        let devices: Vec<_> = devices.iter().map(|&index| machine_devices[index].clone()).collect();
        let modules = devices.iter().map(|device| device.load(code.clone()).unwrap()).collect();
        Self { machine, context: Context::new(devices).unwrap(), hooks, modules, machine_devices }
    }

    pub fn check(self, test: impl FnOnce(&Self)) {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| test(&self)));
        assert_eq!(self.machine.violations(), [""; 0]);
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic));
    }

    pub fn queue(&self) -> Commands {
        self.queue_on(0, QueueOptions { in_order: true, ..QueueOptions::DEFAULT })
    }

    pub fn queue_on(&self, device: usize, options: QueueOptions) -> Commands {
        let queue = Queue::new(&self.context, &self.context.devices()[device], options).unwrap();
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
        unsafe { self.context.create_buffer(bytes.len(), backing, Some(HostPtr::new(bytes.as_ptr()))) }
            .unwrap()
    }

    /// A buffer of any kind, which holds `host` or borrows it.
    pub fn any_buffer(&self, host: &Host, random: &mut fastrand::Rng) -> Arc<Buffer> {
        if random.u8(..3) == 0
            && let Some(buffer) = self.any_fixed_buffer(host, random)
        {
            return buffer;
        }
        let backings = [Backing::Device, Backing::Device, Backing::PinnedHost, Backing::Borrowed(host.start)];
        self.buffer_in(backings[random.usize(..4)], host)
    }

    /// The kinds of the packets and copies since the last call.
    pub fn sent(&self) -> Vec<Sent> {
        self.machine.take_records().into_iter().map(|record| record.sent).collect()
    }
}
