//! Command buffers.

use std::slice;
use std::sync::Arc;

use fastrand::Rng;
use ochre_model::{Config, Sent};
use ochre_runtime::{
    Backing, Buffer, CommandBuffer, Event, Offset, Operation, QueueOptions, Rect, Replay, Status, When,
};
use ochre_test_support::seeds;

use crate::program::{Action, MEMORIES, SIZE};
use crate::rig::*;

const OUT_OF_ORDER: QueueOptions = QueueOptions { in_order: false, ..QueueOptions::DEFAULT };

fn graph(queues: &[Commands], replay: Replay) -> CommandBuffer {
    CommandBuffer::new(queues.iter().map(|queue| queue.runtime().clone()).collect(), replay)
}

fn launch(graph: &mut CommandBuffer, queues: &[Commands], when: When<'_>) -> Arc<Event> {
    graph.finalize();
    graph.enqueue(&queues.iter().map(|queue| &**queue).collect::<Vec<_>>(), when).unwrap()
}

/// The application's memory and three buffers.
struct Memories {
    hosts: Vec<Host>,
    buffers: Vec<Arc<Buffer>>,
}

impl Memories {
    fn new(rig: &Rig, mut random: Rng) -> Self {
        let hosts: Vec<_> = (0..MEMORIES).map(|_| Host::zeros(SIZE)).collect();
        let buffer = |host: &Host| rig.any_buffer(host, &mut random);
        Self { buffers: hosts[1..].iter().map(buffer).collect(), hosts }
    }

    fn refill(&mut self, queue: &Commands, seed: u64) {
        self.hosts[0].copy_from_slice(&noise(SIZE, seed));
        for (index, buffer) in (1..).zip(&self.buffers) {
            queue.put(NOW, buffer, &Host::of(&noise(SIZE, seed + index))).wait().unwrap();
        }
    }

    fn operation(&self, queue: &Commands, action: &Action) -> Operation {
        action.operation(queue, self.hosts[0].start, &self.buffers)
    }
}

#[test]
fn random_graphs_match_plain_enqueues() {
    for seed in seeds(0..150) {
        watch(seed, move || {
            let mut random = Rng::with_seed(seed);
            let devices: &[usize] = [&[0][..], &[0, 1], &[0, 1], &[0, 1, 2]][random.usize(..4)];
            let rig = Rig::new(Config::random(&mut random), seed, devices, &Default::default());
            for replay in [Replay::Auto, Replay::Captured, Replay::Plain] {
                check_graph(&rig, replay, random.clone());
            }
            rig.check(|_| {});
        });
    }
}

fn check_graph(rig: &Rig, replay: Replay, mut random: Rng) {
    let devices = rig.context.devices().len();
    let options = |random: &mut Rng| QueueOptions {
        in_order: random.bool(),
        profiling: random.u8(..4) == 0,
        ..QueueOptions::DEFAULT
    };
    let queues: Vec<_> = (0..random.usize(1..4))
        .map(|_| rig.queue_on(random.usize(..devices), options(&mut random)))
        .collect();
    let (mut recorded, mut reference) =
        (Memories::new(rig, random.fork()), Memories::new(rig, random.fork()));
    let (mut graph, mut actions, plain) =
        (graph(&queues, replay), Vec::<(usize, Action)>::new(), rig.queue());
    for _ in 0..random.usize(..30) {
        // Commands come in runs on one queue, or few could be captured together.
        let last = actions.last().map(|last| last.0).filter(|_| random.u8(..4) > 0);
        let (queue, action) = (last.unwrap_or(random.usize(..queues.len())), Action::random(&mut random));
        let after: Vec<_> = (0..actions.len()).filter(|&index| actions[index].1.conflicts(&action)).collect();
        match action {
            Action::Marker { barrier: true } => graph.add_barrier(queue, &[]),
            _ => graph.add(queue, &after, recorded.operation(&queues[queue], &action)),
        };
        actions.push((queue, action));
    }
    for _ in 0..3 {
        let (data, gate, times) = (random.u64(..1 << 60), rig.gate(), random.usize(1..3));
        for memories in [&mut recorded, &mut reference] {
            memories.refill(&plain, data);
        }
        let mut last = if random.bool() { gate.clone() } else { plain.marker(NOW).unwrap() };
        for _ in 0..times {
            last = launch(&mut graph, &queues, after(&last));
            for (_, action) in actions.iter() {
                _ = plain.run(NOW, reference.operation(&plain, action)).unwrap();
            }
        }
        gate.set(Ok(()));
        last.wait().unwrap();
        last.times().inspect(|times| {
            assert!([times.queued, times.submitted, times.started, times.ended].is_sorted())
        });
        plain.finish().unwrap();
        assert_same(&recorded.hosts[0], &reference.hosts[0]);
        for (got, wanted) in recorded.buffers.iter().zip(&reference.buffers) {
            assert_same(&plain.contents(got), &plain.contents(wanted));
        }
        for (index, (queue, action)) in actions.iter_mut().enumerate() {
            if let (Action::Kernel { add, .. }, 0) = (&mut *action, random.u8(..4)) {
                *add = random.u8(..);
                graph.update(index, recorded.operation(&queues[*queue], action));
            }
        }
    }
}

#[test]
fn r18_a_kernel_never_overtakes_the_large_copy_that_it_follows() {
    const LEN: usize = 48 * KIB;
    for replay in [Replay::Captured, Replay::Plain] {
        on_both(move |rig| {
            let queues = [rig.queue_on(0, OUT_OF_ORDER)];
            let [source, copy, half] = [LEN, LEN, LEN / 2].map(|len| rig.buffer(&vec![0; len]));
            let (mut input, outputs) = (Host::zeros(LEN), [Host::zeros(LEN), Host::zeros(LEN)]);
            let (mut graph, whole) = (graph(&queues, replay), Rect::linear(Offset(0), Offset(0), LEN));
            let written = graph.add(0, &[], copying(Base::Host(input.start), &source, whole));
            let filled = graph.add(0, &[], filling(&half, 0..LEN / 2, &[9]));
            graph.add(0, &[written], copying(&source, Base::Host(outputs[0].start), whole));
            let copied = graph.add(0, &[written], copying(&source, &copy, whole));
            let mixed_in =
                graph.add(0, &[filled, copied], queues[0].mixing(&copy.view(0..LEN / 2), &half, 1));
            graph.add(0, &[mixed_in], copying(&copy, Base::Host(outputs[1].start), whole));
            for round in 0..4 {
                input.copy_from_slice(&noise(LEN, round));
                launch(&mut graph, &queues, NOW).wait().unwrap();
                assert_same(&outputs[0], &input);
                assert_same(
                    &outputs[1],
                    &[&mixed(&input[..LEN / 2], &[9; LEN / 2], 1), &input[LEN / 2..]].concat(),
                );
            }
        });
    }
}

#[test]
fn r19_a_segment_owes_the_fences_of_all_its_commands() {
    on_both(|rig| {
        let (queues, middle) = ([rig.queue()], rig.buffer(&[0; 64]));
        let [input, output] = [0; 2].map(|_| rig.buffer_in(Backing::PinnedHost, &[0; 64]));
        let (mut graph, whole) = (graph(&queues, Replay::Auto), Rect::linear(Offset(0), Offset(0), 64));
        let zeros = || filling(&middle, 0..64, &[0]);
        let steps =
            [zeros(), queues[0].mixing(&middle, &input, 1), copying(&middle, &output, whole), zeros()];
        for operation in steps {
            _ = graph.add(0, &[], operation);
        }
        for round in 0..3 {
            // SAFETY: the buffers lie in host memory, and no command is using them.
            let window = |buffer: &Buffer| unsafe {
                slice::from_raw_parts_mut(buffer.host_address().unwrap().as_ptr(), 64)
            };
            window(&input).fill(round);
            rig.sent();
            launch(&mut graph, &queues, NOW).wait().unwrap();
            assert_same(window(&output), &[round + 1; 64]);
            assert_eq!(
                rig.sent(),
                ["fill", "mix_bytes", "copy", "fill"].map(|name| Sent::Kernel(name.into()))
            );
        }
    });
}

#[test]
fn a_failed_gate_terminates_a_launch_and_the_next_one_runs() {
    for replay in [Replay::Captured, Replay::Plain] {
        on_both(move |rig| {
            let (queues, gate, buffer) = ([rig.queue()], rig.gate(), rig.buffer(&[0; 64]));
            let mut graph = graph(&queues, replay);
            (0..3).for_each(|_| _ = graph.add(0, &[], queues[0].mixing(&buffer, &buffer, 1)));
            let doomed = launch(&mut graph, &queues, after(&gate));
            assert_eq!(doomed.poll(), Status::Queued);
            gate.set(Err(-1));
            assert!(doomed.wait().is_err());
            launch(&mut graph, &queues, When::default());
            assert_same(&queues[0].contents(&buffer), &[21; 64]);
        });
    }
}

#[test]
fn a_gated_launch_does_not_hold_up_another_on_an_out_of_order_queue() {
    on_both(|rig| {
        let (queues, gate) = ([rig.queue_on(0, OUT_OF_ORDER)], rig.gate());
        let (mut graph, buffers) = (graph(&queues, Replay::Auto), [0; 6].map(|_| rig.buffer(&[0; 64])));
        for buffer in &buffers {
            _ = graph.add(0, &[], queues[0].mixing(buffer, buffer, 1));
        }
        let gated = launch(&mut graph, &queues, after(&gate));
        launch(&mut graph, &queues, NOW).wait().unwrap();
        gate.set(Ok(()));
        gated.wait().unwrap();
        for buffer in &buffers {
            assert_same(&queues[0].contents(buffer), &[5; 64]);
        }
    });
}

#[test]
fn a_launch_that_is_refused_halfway_fails_once_its_earlier_commands_have_ended() {
    on(Config::PARKING, |rig| {
        let (queues, buffer) = ([rig.queue()], rig.buffer(&[0; 64]));
        let mut graph = graph(&queues, Replay::Plain);
        for value in 1..4 {
            graph.add(0, &[], filling(&buffer, 0..64, &[value]));
        }
        rig.machine.pause();
        rig.machine.inject(|faults| faults.packet = Some(1));
        let event = launch(&mut graph, &queues, NOW);
        assert!(matches!(event.poll(), Status::Queued), "the first fill has yet to run");
        rig.machine.resume();
        assert!(event.wait().is_err() && queues[0].finish().is_err());
        assert_same(&queues[0].contents(&buffer), &[1; 64]);
    });
}
