//! Tools that start and stop while commands run.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;

use ochre_events::{Failure, Hooks, Interests, StopError};
use ochre_model::Config;
use ochre_runtime::{QueueOptions, When};

use crate::rig::*;

const SERIAL: Interests = Interests::SERIAL;
const COMMANDS: Interests = Interests::COMMANDS.difference(SERIAL);

/// What a tool has heard: for each ID, whether each record was an end; and a line for each end.
#[derive(Default)]
struct Heard {
    phases: HashMap<u64, Vec<bool>>,
    ends: Vec<(String, Option<Failure>)>,
}

struct Listener(&'static Hooks, u64, Arc<Mutex<Heard>>);

impl Listener {
    fn start(hooks: &'static Hooks, interests: Interests) -> Self {
        let heard = Arc::<Mutex<Heard>>::default();
        let shared = heard.clone();
        let tool = Box::new(move |record: &ochre_events::Record<'_>| {
            let (mut heard, subject) = (shared.lock().unwrap(), record.subject);
            heard.phases.entry(record.id).or_default().push(record.ends);
            let line = format!("{} {}: {}", subject.name, subject.path, subject.reason);
            heard.ends.extend(record.ends.then_some((line, record.failure)));
        });
        Self(hooks, hooks.start(interests, tool), heard)
    }

    /// Stops the tool, which must have heard one beginning and then one end of each ID.
    fn stop(self) -> Vec<(String, Option<Failure>)> {
        self.0.stop(self.1).unwrap();
        let heard = Arc::into_inner(self.2).expect("the tool is dropped").into_inner().unwrap();
        assert!(heard.phases.values().all(|phases| phases == &[false, true]), "{:?}", heard.phases);
        heard.ends
    }
}

#[test]
fn r24_kernels_are_serial_exactly_while_a_tool_wants_that() {
    on_both(|rig| {
        let (queues, buffers) = ([rig.queue(), rig.queue()], [0; 2].map(|_| rig.buffer(&[0; 64])));
        let second_kernel_waits = || {
            rig.machine.pause();
            rig.sent();
            let events = [0, 1].map(|index| queues[index].mix(NOW, &buffers[index], &buffers[index], 1));
            let waits = rig.machine.take_records().iter().any(|record| record.waits > 0);
            rig.machine.resume();
            for event in &events {
                event.wait().unwrap();
            }
            waits
        };
        let [first, second] = [0; 2].map(|_| Listener::start(rig.hooks, SERIAL));
        first.stop();
        assert!(second_kernel_waits());
        second.stop();
        let start = Barrier::new(8);
        thread::scope(|scope| {
            for _ in 0..8 {
                let tool = Listener::start(rig.hooks, SERIAL);
                scope.spawn(|| (start.wait(), tool.stop()));
            }
        });
        assert!(!second_kernel_waits());
    });
}

#[test]
fn a_serial_kernel_does_not_wait_for_a_gated_one() {
    for devices in [ONE_GPU, &[2]] {
        on_devices(Config::PARKING, devices, |rig| {
            let (tool, gate, buffer) = (Listener::start(rig.hooks, SERIAL), rig.gate(), rig.buffer(&[0; 64]));
            let gated = rig.queue().mix(after(&gate), &buffer, &buffer, 1);
            let others = [0; 3].map(|_| rig.queue().mix(NOW, &buffer, &buffer, 1));
            for event in &others {
                event.wait().unwrap();
            }
            gate.set(Ok(()));
            gated.wait().unwrap();
            assert_same(&rig.queue().contents(&buffer), &[85; 64]);
            tool.stop();
        });
    }
}

#[test]
fn r25_while_one_stop_waits_for_a_gate_all_else_goes_on() {
    on_both(|rig| {
        let (tool, gate, buffer) = (Listener::start(rig.hooks, COMMANDS), rig.gate(), rig.buffer(&[0; 64]));
        let (id, heard) = (tool.1, Arc::downgrade(&tool.2));
        rig.queue().fill(after(&gate), &buffer, 0..1, &[1]).unwrap();
        thread::scope(|scope| {
            let stopping = scope.spawn(|| tool.stop());
            // Once the stop has begun, the tool hears of no new command.
            let count = || heard.upgrade().unwrap().lock().unwrap().phases.len();
            eventually(|| count() == (rig.queue().marker(NOW).unwrap(), count()).1);
            assert_eq!(rig.hooks.stop(id), Err(StopError::Unknown));
            let other = Listener::start(rig.hooks, Interests::KERNEL);
            rig.queue().mix(NOW, &buffer, &buffer, 0).wait().unwrap();
            assert_eq!((other.stop().len(), stopping.is_finished()), (1, false));
            gate.set(Ok(()));
        });
    });
}

#[test]
fn r26_each_id_ends_once_whatever_becomes_of_its_command() {
    on(Config::PARKING, |rig| {
        let (queue, gate, buffer) = (rig.queue(), rig.gate(), rig.buffer(&vec![0; 2048 * KIB]));
        let (tool, source) = (Listener::start(rig.hooks, Interests::TRANSFER), Host::zeros(2048 * KIB));
        queue.put(after(&gate), &buffer, &source);
        queue.fill(NOW, &buffer, 0..1, &[1]).unwrap();
        gate.set(Err(-1));
        queue.finish().unwrap();
        rig.machine.inject(|faults| faults.pin = Some(0));
        queue.put(NOW, &buffer, &source).wait().unwrap();
        let failed = Some(Failure::Dependency);
        let mut ends = tool.stop();
        ends.sort_by(|one, other| one.0.cmp(&other.0));
        let expected =
            [("fill direct: ", failed), ("write pinned: large", failed), ("write staged: pin refused", None)];
        assert_eq!(ends, expected.map(|(line, failure)| (line.to_string(), failure)));
    });
}

#[test]
fn tools_that_come_and_go_on_eight_threads_lose_no_record() {
    on_devices(Config::PARKING, &[0, 2], |rig| {
        let (steady, done, launched) =
            (Listener::start(rig.hooks, Interests::KERNEL), AtomicBool::new(false), AtomicUsize::new(0));
        let work = |device| {
            let queue = rig.queue_on(device, QueueOptions { in_order: true, ..QueueOptions::DEFAULT });
            let buffer = rig.buffer(&[0; 64]);
            while !done.load(Ordering::Relaxed) {
                let gate = rig.gate();
                queue.mix(after(&gate), &buffer, &buffer, 1);
                (0..9).for_each(|_| _ = queue.mix(When::default(), &buffer, &buffer, 1));
                gate.set(if launched.fetch_add(10, Ordering::Relaxed).is_multiple_of(70) {
                    Err(-1)
                } else {
                    Ok(())
                });
                queue.contents(&buffer);
            }
        };
        let come_and_go = |index: u32| {
            for _ in 0..20 {
                let (tool, before) = (
                    Listener::start(rig.hooks, if index % 2 == 1 { COMMANDS | SERIAL } else { COMMANDS }),
                    launched.load(Ordering::Relaxed),
                );
                eventually(|| launched.load(Ordering::Relaxed) > before);
                tool.stop();
            }
        };
        thread::scope(|scope| {
            (0..4).for_each(|index| _ = scope.spawn(move || work(index / 2)));
            thread::scope(|tools| (0..8).for_each(|index| _ = tools.spawn(move || come_and_go(index))));
            done.store(true, Ordering::Relaxed);
        });
        assert_eq!(steady.stop().len(), launched.into_inner());
        assert!(!rig.hooks.wanted(Interests::all()));
    });
}
