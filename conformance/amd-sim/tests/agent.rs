//! The agent alone, without the core.

use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{slice, thread};

use ochre_abi::Implicit;
use ochre_agent::*;
use ochre_os::{self as os, Block};

use crate::simulator::{self, PAGE, simulated, simulated_with_locks};
use crate::support::{noise, same};

const DELIVER_FAULTS: &[(&str, &str)] = &[("AMD_SIM_FAULTS", "deliver")];
const COUNT: &str = "kernel void k(global uint *p) { ++*p; }";

/// A GPU and one of its rings.
struct Gpu {
    agent: Arc<dyn Agent>,
    ring: Arc<dyn Ring>,
    /// Those of every packet. They start as the strongest, since choosing them is the core's job.
    fences: Fences,
}

impl Gpu {
    fn all() -> Vec<Self> {
        let fences = Fences { acquire: Scope::System, release: Scope::System };
        ochre_rocr::discover()
            .into_iter()
            .map(|agent| Self { ring: agent.ring(Default::default()).unwrap(), agent, fences })
            .collect()
    }

    fn new() -> Self {
        Self::all().pop().expect("a GPU")
    }

    fn signal(&self) -> Arc<dyn Signal> {
        self.agent.signal(SignalKind { interrupts: true, timed: true }).unwrap()
    }

    fn compile(&self, source: &str) -> DeviceCode {
        ochre_cc::compile_source(source, "-cl-std=CL3.0", &self.agent.properties().target)
            .unwrap_or_else(|log| panic!("{log}"))
    }

    fn kernel(&self, source: &str) -> Arc<dyn Kernel> {
        self.agent.load(&self.compile(source)).unwrap().remove(0)
    }

    fn submit(&self, packet: Packet<'_>) -> Arc<dyn Signal> {
        let done = self.signal();
        // SAFETY: each test keeps what a packet names until it has completed or the GPU has stopped.
        unsafe { self.ring.submit(packet, self.fences, Some(&done)) }.unwrap();
        done
    }

    /// Launches one work-item. The kernel's arguments are whole words.
    fn launch(&self, kernel: &Arc<dyn Kernel>, arguments: &[u64]) -> Arc<dyn Signal> {
        let arguments = &[bytemuck::cast_slice(arguments), bytemuck::bytes_of(&Implicit::default())].concat();
        self.submit(Packet::Dispatch(Dispatch {
            kernel,
            groups: [1; 3],
            group_size: [1; 3],
            dynamic_local: 0,
            arguments,
        }))
    }

    fn copy(
        &self,
        direction: Direction,
        to: &dyn Memory,
        from: &dyn Memory,
        after: &[Arc<dyn Signal>],
    ) -> Arc<dyn Signal> {
        let (engine, done) = (self.agent.engines(&direction).ilog2(), self.signal());
        let copy = MemoryCopy { to: to.address(), from: from.address(), len: Host::LEN, direction };
        // SAFETY: each test keeps the memory and the signals until the copy has completed.
        unsafe { self.agent.copy(engine, &copy, after, &done) }.unwrap();
        done
    }

    fn await_fault(&self) -> Error {
        loop {
            match self.ring.fault() {
                Some(fault) => return fault,
                None => thread::sleep(Duration::from_millis(1)),
            }
        }
    }
}

fn finish(signal: &Arc<dyn Signal>) {
    while signal.value() > 0 {
        signal.sleep(Duration::from_secs(1));
    }
    assert_eq!(signal.value(), 0);
}

/// Ordinary host memory, in whole pages.
struct Host(Block);

impl Host {
    const LEN: usize = 700 * PAGE;

    fn new(seed: u64) -> Self {
        let block = Block::new(Self::LEN, PAGE).unwrap();
        // SAFETY: the block has this length.
        unsafe { block.host().copy_from(noise(Self::LEN, seed).as_ptr(), Self::LEN) };
        Self(block)
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: `new` filled the block, and tests look only while the GPU is not writing.
        unsafe { slice::from_raw_parts(self.0.host(), Self::LEN) }
    }

    fn pin(&self, gpu: &Gpu, len: usize) -> Box<dyn Memory> {
        let start = self.0.host().addr();
        // SAFETY: the block outlives the work that uses it.
        unsafe { gpu.agent.pin(HostPtr::new(start as *const u8).range(len)) }.unwrap()
    }
}

/// A word of fine-grained memory, which starts as 0.
struct Word(Box<dyn Memory>);

impl Word {
    fn new(gpu: &Gpu) -> Self {
        let memory = gpu.agent.allocate(Pool::FineGrained, 4).unwrap();
        // SAFETY: the allocation holds a word.
        unsafe { memory.host().cast::<u32>().write(0) };
        Self(memory)
    }

    fn get(&self) -> u32 {
        // SAFETY: as above.
        unsafe { self.0.host().cast::<u32>().read_volatile() }
    }
}

#[test]
fn a_barrier_holds_its_ring_until_the_host_lowers_every_signal() {
    simulated(&[], || {
        let gpu = Gpu::new();
        let (kernel, count, gates) =
            (gpu.kernel(COUNT), Word::new(&gpu), [(); MAX_WAITS].map(|()| gpu.signal()));
        let (_passed, done) =
            (gpu.submit(Packet::Barrier(&gates)), gpu.launch(&kernel, &[count.0.address().0]));
        let (wake, woken) = mpsc::channel();
        assert!(done.clone().watch(Arc::new(move || wake.send(()).unwrap())));

        for gate in &gates[..MAX_WAITS - 1] {
            gate.lower();
        }
        assert!(woken.recv_timeout(Duration::from_millis(50)).is_err());
        assert_eq!((done.value(), count.get()), (1, 0));
        gates[MAX_WAITS - 1].lower();
        woken.recv().unwrap();
        assert_eq!((done.value(), count.get()), (0, 1));
    });
}

#[test]
fn every_dispatch_keeps_its_own_arguments_while_the_ring_wraps() {
    simulated(&[], || {
        // The agent alone must make sure that no stale arguments are read.
        let gpu = Gpu { fences: Fences::NONE, ..Gpu::new() };
        let (state, mut expected) = (Word::new(&gpu), 0u32);
        let small = gpu.kernel("kernel void k(global uint *p, ulong n) { *p = *p * 3 + n; }");
        let large = gpu.kernel(
            "typedef struct { ulong n[100]; } S; kernel void k(global uint *p, S s) { *p = *p * 3 + s.n[99]; }",
        );
        let launch = |n: u32| {
            expected = expected.wrapping_mul(3).wrapping_add(n);
            let (kernel, words) = if n.is_multiple_of(7) { (&large, 100) } else { (&small, 1) };
            gpu.launch(kernel, &[vec![state.0.address().0], vec![n.into(); words]].concat())
        };
        let signals: Vec<_> = (0..5 * gpu.agent.capabilities().ring_packets).map(launch).collect();
        finish(signals.last().unwrap());
        assert_eq!(state.get(), expected);
        assert!(signals[0].interrupts() && !signals.last().unwrap().interrupts());
    });
}

#[test]
fn scratch_grows_and_is_taken_back_when_large() {
    simulated(&[], || {
        let gpu = Gpu::new();
        let result = Word::new(&gpu);
        for words in [16, 1000, 30_000, 30_001, 500] {
            let kernel = gpu.kernel(&format!(
                "kernel void k(global uint *p) {{
                    volatile uint a[{words}];
                    for (uint i = 0; i < {words}; i++) a[i] = i;
                    *p = a[a[{words} - 1]] + a[a[1]];
                }}"
            ));
            finish(&gpu.launch(&kernel, &[result.0.address().0]));
            assert_eq!(result.get(), words);
        }
    });
}

#[test]
fn engines_wait_for_signals_and_all_work_is_timed_on_the_cores_clock() {
    simulated(&[], || {
        let (gpu, source, target) = (Gpu::new(), Host::new(1), Host::new(2));
        let (from, to) = (source.pin(&gpu, Host::LEN), target.pin(&gpu, Host::LEN));
        let video = gpu.agent.allocate(Pool::Device, Host::LEN).unwrap();
        let (kernel, gate) = (gpu.kernel("kernel void k(global uchar *p) { p[5] ^= 1; }"), [gpu.signal()]);

        let up = [gpu.copy(Direction::ToDevice, &*video, &*from, &gate)];
        let _passed = gpu.submit(Packet::Barrier(&up));
        let run = [gpu.launch(&kernel, &[video.address().0])];
        let down = gpu.copy(Direction::ToHost, &*to, &*video, &run);
        assert_eq!(simulator::engines().len(), 2);
        let opened = os::now();
        gate[0].lower();
        finish(&down);
        let seen = os::now();

        let mut expected = source.bytes().to_vec();
        expected[5] ^= 1;
        same(target.bytes(), &expected);
        let spans = [&up[0], &run[0], &down].map(|signal| signal.span().unwrap());
        let times: Vec<_> = spans.iter().flat_map(|span| [span.start, span.end]).collect();
        // The two clocks are matched no better than one reading takes.
        let slack = 1_000_000;
        assert!(times.is_sorted() && opened < times[0] + slack && times[5] < seen + slack, "{times:?}");
    });
}

#[test]
fn two_gpus_pin_one_page_apart_and_copy_between_them() {
    simulated_with_locks(&[("AMD_SIM_GPUS", "gfx1030,gfx1030")], || {
        let ([first, second], source, target) = (&Gpu::all()[..], Host::new(1), Host::new(2)) else {
            panic!("two GPUs")
        };
        let (from, other) = (source.pin(first, Host::LEN), source.pin(second, PAGE));
        drop(other);
        assert_eq!(simulator::locked_at(source.0.host()), Some(from.address().0));

        let [near, far] = [first, second].map(|gpu| gpu.agent.allocate(Pool::Device, Host::LEN).unwrap());
        assert!(second.agent.link(&*first.agent).is_some());
        near.share_with(&*second.agent).unwrap();
        let to = target.pin(second, Host::LEN);
        let up = [first.copy(Direction::ToDevice, &*near, &*from, &[])];
        let across = [second.copy(Direction::FromPeer(first.agent.clone()), &*far, &*near, &up)];
        finish(&second.copy(Direction::ToHost, &*to, &*far, &across));
        same(target.bytes(), source.bytes());
        drop(from);
        assert_eq!(simulator::locked_at(source.0.host()), None);
    });
}

#[test]
fn refusals_leave_the_gpu_working() {
    simulated_with_locks(&[], || {
        static READ_ONLY: [u8; 2 * PAGE] = [1; _];
        let gpu = Gpu::new();
        let page = READ_ONLY.as_ptr().addr().next_multiple_of(PAGE);
        // SAFETY: the page is static.
        assert!(unsafe { gpu.agent.pin(HostPtr::new(page as *const u8).range(PAGE)) }.is_err());
        let too_much = gpu.agent.allocate(Pool::Device, gpu.agent.properties().memory as usize + PAGE);
        assert_eq!(too_much.err().unwrap().kind, ErrorKind::OutOfMemory);
        let foreign =
            ochre_cc::compile_source(COUNT, "", &Target::Amd { processor: "gfx906".into() }).unwrap();
        assert_eq!(gpu.agent.load(&foreign).err().unwrap().kind, ErrorKind::Refused);
        let (kernel, count) = (gpu.kernel(COUNT), Word::new(&gpu));
        let rocrs_own = count.0.host().addr();
        // SAFETY: an allocation is whole pages.
        assert!(unsafe { gpu.agent.pin(HostPtr::new(rocrs_own as *const u8).range(PAGE)) }.is_err());

        finish(&gpu.launch(&kernel, &[count.0.address().0]));
        assert_eq!(count.get(), 1);
    });
}

#[test]
fn touching_memory_that_is_no_longer_pinned_stops_the_gpu_but_not_the_process() {
    let printed = simulated_with_locks(DELIVER_FAULTS, || {
        let (gpu, host) = (Gpu::new(), Host::new(1));
        let (kernel, stale) = (gpu.kernel(COUNT), host.pin(&gpu, PAGE).address().0);
        let _never = gpu.launch(&kernel, &[stale]);
        let fault = gpu.await_fault();
        assert_eq!(
            (fault.kind, &*fault.reason),
            (ErrorKind::Lost, &*format!("a GPU memory fault at {stale:#x}"))
        );
        assert!(gpu.agent.fault().is_some() && gpu.agent.ring(Default::default()).is_err());
        same(host.bytes(), &noise(Host::LEN, 1));
    });
    assert!(printed.is_none_or(|printed| printed.err.contains("forbidden")));
}

#[test]
fn an_unknown_instruction_is_named_and_stops_only_its_ring() {
    let printed = simulated(DELIVER_FAULTS, || {
        const END_PROGRAM: [u8; 4] = 0xbf81_0000_u32.to_le_bytes();
        const SET_HALT: [u8; 4] = 0xbf8d_0001_u32.to_le_bytes();
        let (gpu, other) = (Gpu::new(), Gpu::new());
        let (mut code, count) = (gpu.compile(COUNT), Word::new(&gpu));
        let (words, _) = code.image.as_chunks_mut();
        for word in words.iter_mut().filter(|word| **word == END_PROGRAM) {
            *word = SET_HALT;
        }
        let broken = gpu.agent.load(&code).unwrap().remove(0);
        let _never = gpu.launch(&broken, &[count.0.address().0]);
        assert!(gpu.await_fault().reason.contains("ILLEGAL_INSTRUCTION"));

        let (kernel, count) = (other.kernel(COUNT), Word::new(&other));
        finish(&other.launch(&kernel, &[count.0.address().0]));
        assert_eq!(count.get(), 1);
        assert!(gpu.agent.fault().is_none());
    });
    assert!(printed.is_none_or(|printed| printed.err.contains("unknown instruction `s_sethalt 1`")));
}

#[test]
fn after_shutdown_nothing_reaches_the_driver_but_signals_still_read() {
    simulated_with_locks(&[], || {
        let (gpu, host) = (Gpu::new(), Host::new(1));
        let (pin, gate) = (host.pin(&gpu, PAGE), [gpu.signal()]);
        let done = gpu.submit(Packet::Barrier(&gate));
        gpu.agent.shut_down();
        assert_eq!(gpu.agent.allocate(Pool::Host, 1).err().unwrap().kind, ErrorKind::Lost);
        drop((pin, gpu));
        assert!(simulator::locked_at(host.0.host()).is_some());
        assert_eq!(simulator::rings().len(), 1);
        gate[0].lower();
        finish(&done);
    });
}

#[test]
fn the_test_kernels_load_on_other_generations() {
    const KERNELS: [&str; 2] = [
        include_str!("../../../compiler/cc/tests/compiler/kernels/features.cl"),
        include_str!("../../../blit/src/kernels.cl"),
    ];
    for processor in ["gfx906", "gfx90a", "gfx942", "gfx1010", "gfx1100", "gfx1201"] {
        let is_new = ["gfx942", "gfx1100", "gfx1201"].contains(&processor);
        if is_new && !simulator::has_recent_rocr(processor) {
            continue;
        }
        let printed = simulated(&[("AMD_SIM_GPUS", processor)], || {
            let gpu = Gpu { fences: Fences::NONE, ..Gpu::new() };
            for code in KERNELS.map(|source| gpu.compile(source)) {
                assert_eq!(gpu.agent.load(&code).unwrap().len(), code.kernels.len());
            }
            // The dispatches are only read, since the simulator cannot run the code of all these processors.
            let kernel = gpu.kernel(COUNT);
            simulator::pause(true);
            let _never = [gpu.launch(&kernel, &[0]), gpu.launch(&kernel, &[0])];
            println!("{}: {:?}", gpu.agent.properties().name, simulator::rings()[0][1].fences.acquire);
        });
        let Some(printed) = printed else { return };
        let least_acquire = if processor == "gfx1201" { "System" } else { "Agent" };
        assert_eq!(printed.out, format!("Simulated AMD GPU ({processor}): {least_acquire}\n"));
    }
}

#[test]
fn an_engine_that_was_busy_at_the_first_query_is_offered_once_it_is_idle() {
    if !simulator::has_recent_rocr("choosing an engine") {
        return;
    }
    simulated(&[], || {
        let (gpu, source) = (Gpu::new(), Host::new(1));
        let (from, video) =
            (source.pin(&gpu, Host::LEN), gpu.agent.allocate(Pool::Device, Host::LEN).unwrap());
        let gate = [gpu.signal()];
        let done = gpu.copy(Direction::ToDevice, &*video, &*from, &gate);

        let other = Gpu::new().agent;
        let state = || [other.idle_engines(&Direction::ToDevice), other.engines(&Direction::ToDevice)];
        assert_eq!(state(), [0b01, 0b01]);
        gate[0].lower();
        finish(&done);
        // The engine lowers the signal a moment before it is idle.
        while state()[0] != 0b11 {
            thread::yield_now();
        }
        assert_eq!(state(), [0b11, 0b11]);
    });
}
