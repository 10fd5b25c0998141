//! Random programs on random machines, from several threads. `OCHRE_TEST_SEEDS=FIRST..END` picks the seeds.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{slice, thread};

use fastrand::Rng;
use ochre_model::Config;
use ochre_runtime::{Buffer, Event, HostPtr, MapFlags, When};
use ochre_test_support::seeds;

use crate::program::*;
use crate::rig::*;

const THREADS: usize = 3;
const AT_ONCE: usize = 4;

#[test]
fn random_programs_match_their_sequential_reference() {
    let seeds = seeds(0..400);
    // A program mostly waits, so several run at once.
    thread::scope(|scope| {
        for offset in 0..AT_ONCE {
            let own = seeds.clone().skip(offset).step_by(AT_ONCE);
            scope.spawn(|| own.for_each(|seed| watch(seed, move || check_seed(seed))));
        }
    });
}

fn check_seed(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let devices: &[usize] =
        [&[0][..], &[0], &[0], &[0], &[2], &[0, 1], &[0, 2], &[0, 1, 2]][random.usize(..8)];
    let config = Config::random(&mut random);
    let _explain = OnPanic(|| println!("devices {devices:?}, {config:?}"));
    let rig = Rig::new(config, seed, devices, &Default::default());
    let (program, machine) = (Program::random(&mut random, devices.len()), rig.machine.clone());
    machine.inject(|faults| faults.pin_odds = random.bool().then_some(4));
    rig.check(|rig| Run::new(rig, &program, &mut random).check(&mut random));
    eventually(|| {
        matches!(machine.tally(), ochre_model::Tally { signals: 0, allocations: 0, pinned: 0, .. })
    });
    assert_eq!(machine.violations(), [""; 0]);
}

/// Runs its function if the test is failing.
struct OnPanic<F: Fn()>(F);

impl<F: Fn()> Drop for OnPanic<F> {
    fn drop(&mut self) {
        thread::panicking().then(&self.0);
    }
}

struct Run<'a> {
    rig: &'a Rig,
    program: &'a Program,
    queues: Vec<Commands>,
    /// By memory, less one.
    buffers: Vec<Arc<Buffer>>,
    /// The application's memory, and what buffers borrow.
    hosts: Vec<Host>,
    events: Vec<OnceLock<Arc<Event>>>,
    callbacks: Arc<AtomicUsize>,
}

impl<'a> Run<'a> {
    fn new(rig: &'a Rig, program: &'a Program, random: &mut Rng) -> Self {
        let hosts: Vec<_> = program.initial.iter().map(|bytes| Host::of(bytes)).collect();
        let buffer = |host: &Host| rig.any_buffer(host, random);
        Self {
            rig,
            program,
            queues: program.queues.iter().map(|&(device, options)| rig.queue_on(device, options)).collect(),
            buffers: hosts[1..].iter().map(buffer).collect(),
            hosts,
            events: program.nodes.iter().map(|_| OnceLock::new()).collect(),
            callbacks: Arc::default(),
        }
    }

    fn check(self, random: &mut Rng) {
        let watched: usize = (0..ROUNDS).map(|round| self.round(round, random)).sum();
        for (index, queue) in self.queues.iter().enumerate() {
            let may_fail = self.program.nodes.iter().any(|node| node.queue == index && node.action.fails());
            assert!(queue.finish().is_ok() || may_fail);
        }
        self.program.check(0, &self.hosts[0]);
        for (memory, buffer) in (1..).zip(&self.buffers) {
            self.program.check(memory, &self.queues[random.usize(..self.queues.len())].contents(buffer));
        }
        for (index, node) in self.program.nodes.iter().enumerate() {
            let event = self.events[index].wait();
            assert_eq!(event.wait().is_ok(), node.fate == Fate::Runs, "{index}: {node:?}");
            if let Some(times) = event.times() {
                let ready =
                    node.after.iter().filter_map(|&earlier| Some(self.events[earlier].wait().times()?.ended));
                assert!([times.queued, times.submitted, times.started, times.ended].is_sorted());
                assert!(ready.max() <= Some(times.started), "{index} starts too soon: {node:?}");
            }
        }
        eventually(|| self.callbacks.load(Ordering::SeqCst) == watched);
    }

    /// Enqueues a round while this thread opens its gates. Returns the callbacks that were set.
    fn round(&self, round: usize, random: &mut Rng) -> usize {
        let gates: Vec<_> = (0..GATES).map(|_| self.rig.gate()).collect();
        let watched = thread::scope(|scope| {
            let enqueuer = |thread| {
                let (mut random, gates) = (random.fork(), &gates);
                let nodes = self.program.nodes.iter().enumerate();
                let own =
                    nodes.filter(move |(_, node)| node.round == round && node.queue % THREADS == thread);
                scope.spawn(move || {
                    own.filter(|&(index, node)| self.enqueue(index, node, gates, &mut random)).count()
                })
            };
            let enqueuers: Vec<_> = (0..THREADS.min(self.queues.len())).map(enqueuer).collect();
            for gate in &gates[LAST_GATE + 1..] {
                thread::sleep(Duration::from_micros(random.u64(..300)));
                gate.set(Ok(()));
            }
            enqueuers.into_iter().map(|enqueuer| enqueuer.join().unwrap()).sum()
        });
        gates[FAILING_GATE].set(Err(-1));
        let nodes = || self.program.nodes.iter().zip(&self.events).filter(|(node, _)| node.round == round);
        let failing = || nodes().filter(|(node, _)| node.action.fails());
        // A parent whose child fails does run, and fetches its buffers. No command can follow it without failing too, so
        // those that it would race with go first.
        for (node, event) in nodes().filter(|(node, _)| node.fate == Fate::Runs) {
            if failing().any(|(parent, _)| parent.action.conflicts(&node.action)) {
                event.wait().wait().unwrap();
            }
        }
        gates[LAST_GATE].set(Ok(()));
        for (_, event) in failing() {
            event.wait().wait().unwrap_err();
        }
        watched
    }

    /// Returns whether it set a callback.
    fn enqueue(&self, index: usize, node: &Node, gates: &[Arc<Event>], random: &mut Rng) -> bool {
        let earlier = node.after.iter().map(|&earlier| self.events[earlier].wait());
        let list: Vec<_> = earlier.chain(node.gate.map(|gate| &gates[gate])).cloned().collect();
        let blocking = node.fate == Fate::Runs && random.u8(..12) == 0;
        let when = When { after: &list, observed: random.bool(), blocking };
        let event = self.command(&self.queues[node.queue], when, &node.action);
        self.events[index].get_or_init(|| event.clone());
        match random.u8(..8) {
            _ if blocking => event.wait().unwrap(),
            0 => _ = event.poll(),
            1 => self.queues[node.queue].flush(),
            2 => return (count(&event, &self.callbacks), true).1,
            _ => {}
        }
        false
    }

    fn command(&self, queue: &Commands, when: When<'_>, action: &Action) -> Arc<Event> {
        let (host, buffer) = (self.hosts[0].start, |memory: usize| &self.buffers[memory - 1]);
        let view = |span: &Span| buffer(span.memory).view(span.bytes.clone());
        // SAFETY: the spans are inside the memories, which outlive the commands. Commands that
        // conflict are ordered, so host code has its bytes to itself.
        let bytes = |start: HostPtr, len| unsafe { slice::from_raw_parts_mut(start.as_ptr(), len) };
        let enqueued = match action.clone() {
            Action::Transfer { .. } | Action::Fill { .. } | Action::Kernel { .. } => {
                queue.run(when, action.operation(queue, host, &self.buffers))
            }
            Action::Call { to, add } => {
                let buffers = Vec::from_iter((to.memory > 0).then(|| view(&to)));
                let start = move |buffers: &[*mut u8]| {
                    buffers.first().map_or(host + to.bytes.start, |&start| HostPtr::new(start))
                };
                let len = to.bytes.len();
                queue.call(when, &buffers, Box::new(move |buffers| scramble(bytes(start(buffers), len), add)))
            }
            Action::Map { mapped, copy_to, add } => {
                let (view, len, written) = (view(&mapped), mapped.bytes.len(), copy_to.is_none());
                let start = view.host_address().unwrap();
                let use_map = move |_: &[*mut u8]| match copy_to {
                    Some(to) => bytes(host + to.bytes.start, len).copy_from_slice(bytes(start, len)),
                    None => scramble(bytes(start, len), add),
                };
                let map = queue.map(when, &view.mapping(0..len, MapFlags::READ)).unwrap();
                let used = queue.call(after(&map), &[], Box::new(use_map)).unwrap();
                let flags = if written { MapFlags::WRITE } else { MapFlags::READ };
                queue.unmap(after(&used), &view.mapping(0..len, flags))
            }
            Action::Migrate { span, to_host } => queue.migrate(when, &[view(&span)], to_host, true),
            Action::Marker { barrier: true } => queue.barrier(when),
            Action::Marker { barrier: false } => queue.marker(when),
        };
        enqueued.unwrap()
    }
}
