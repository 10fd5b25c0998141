//! A GPU whose rings run nothing until they are flushed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ochre_model::Config;
use ochre_runtime::{Event, When};

use crate::rig::*;

const LAZY: [Config; 2] =
    [Config { needs_flush: true, ..Config::PARKING }, Config { needs_flush: true, ..Config::HOLDING }];

#[test]
fn a_flush_a_poll_a_callback_and_a_held_dependent_each_start_the_work() {
    let starters: [fn(&Rig, &Commands, &Arc<Event>); 4] = [
        |_, queue, _| queue.flush(),
        |_, _, event| _ = event.poll(),
        |_, _, event| count(event, &Arc::default()),
        |rig, _, event| _ = rig.queue().call(after(event), &[], Box::new(|_| {})).unwrap(),
    ];
    for (config, start) in LAZY.into_iter().flat_map(|config| starters.map(|start| (config, start))) {
        on(config, move |rig| {
            let (queue, buffer) = (rig.queue(), rig.buffer(&[0; 64]));
            rig.machine.pause();
            let fill = queue.fill(When::default(), &buffer, 0..64, &[1]).unwrap();
            start(rig, &queue, &fill);
            assert!(rig.machine.run() > 0, "the fill has not been flushed");
            rig.machine.resume();
            fill.wait().unwrap();
        });
    }
}

#[test]
fn work_that_nobody_flushes_still_ends_also_behind_a_gate_and_another_queue() {
    for config in LAZY {
        on(config, |rig| {
            let (first, second, gate) = (rig.queue(), rig.queue(), rig.gate());
            let (buffer, destroyed) = (rig.buffer(&[0; 64]), Arc::new(AtomicUsize::new(0)));
            let counter = destroyed.clone();
            buffer.add_destructor(Box::new(move || _ = counter.fetch_add(1, Ordering::SeqCst)));
            let fill = first.fill(after(&gate), &buffer, 0..64, &[1]).unwrap();
            second.fill(after(&fill), &buffer, 0..64, &[2]).unwrap();
            drop(buffer);
            gate.set(Ok(()));
            eventually(|| destroyed.load(Ordering::SeqCst) == 1);
        });
    }
}
