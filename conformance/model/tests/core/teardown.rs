//! Retirement, callbacks, first use and the end.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::thread;

use ochre_model::Config;
use ochre_runtime::{Backing, When};

use crate::rig::*;

#[test]
fn r17_commands_that_nobody_waits_for_are_retired() {
    on_both(|rig| {
        let (queue, buffer) = (rig.queue(), rig.buffer(&[0; 64]));
        let fill = |_| Arc::downgrade(&queue.fill(When::default(), &buffer, 0..64, &[1]).unwrap());
        // Less than a ring, and many rings. The queue itself keeps its last command.
        for count in [3, 1000] {
            let events: Vec<_> = (0..count).map(fill).collect();
            eventually(|| {
                rig.machine.run();
                events.iter().filter(|event| event.strong_count() > 0).count() == 1
            });
        }
    });
}

#[test]
fn r20_queues_that_make_first_use_together_load_the_blit_kernels_once() {
    on(Config::PARKING, |rig| {
        let (start, loads) = (Barrier::new(4), rig.machine.tally().loads);
        thread::scope(|scope| {
            for value in 0..4 {
                let start = &start;
                scope.spawn(move || {
                    // SAFETY: there are no initial bytes.
                    let buffer = unsafe { rig.context.create_buffer(64, Backing::Device, None) }.unwrap();
                    start.wait();
                    let queue = rig.queue();
                    queue.fill(NOW, &buffer, 0..64, &[value]).unwrap();
                    assert_same(&queue.contents(&buffer), &[value; 64]);
                });
            }
        });
        assert_eq!(rig.machine.tally().loads, loads + 1);
    });
}

#[test]
fn r21_a_callback_set_while_its_event_completes_runs_once() {
    on_both(|rig| {
        let (queue, buffer, calls) = (rig.queue(), rig.buffer(&[0; 64]), Arc::new(AtomicUsize::new(0)));
        for _ in 0..50 {
            let (fill, start) = (queue.fill(NOW, &buffer, 0..64, &[1]).unwrap(), Barrier::new(2));
            thread::scope(|scope| {
                scope.spawn(|| (start.wait(), fill.wait()));
                start.wait();
                count(&fill, &calls);
            });
        }
        // Callbacks run in order, so once this one has, no other is still to come.
        let last = Arc::new(AtomicUsize::new(0));
        let marker = queue.marker(When { blocking: true, ..NOW }).unwrap();
        count(&marker, &last);
        eventually(|| last.load(Ordering::SeqCst) == 1);
        assert_eq!(calls.load(Ordering::SeqCst), 50);
    });
}

#[test]
fn r22_a_released_queue_drains_while_another_is_gated() {
    on_both(|rig| {
        let (gate, calls) = (rig.gate(), Arc::new(AtomicUsize::new(0)));
        let gated = rig.queue().fill(after(&gate), &rig.buffer(&[0; 64]), 0..64, &[1]).unwrap();
        let (queue, from, to) = (rig.queue(), rig.buffer(&noise(40 * KIB, 1)), rig.buffer(&[0; 40 * KIB]));
        let (destroyed, mut hosts) = (calls.clone(), [(); 8].map(|()| Host::zeros(40 * KIB)));
        from.add_destructor(Box::new(move || _ = destroyed.fetch_add(100, Ordering::SeqCst)));
        rig.machine.pause();
        queue.duplicate(NOW, &from, &to);
        for host in &mut hosts {
            count(&queue.get(NOW, &to, host), &calls);
        }
        drop((queue, from, to));
        assert_eq!(calls.load(Ordering::SeqCst), 0);
        rig.machine.resume();
        eventually(|| calls.load(Ordering::SeqCst) == 108);
        for host in &hosts {
            assert_same(host, &noise(40 * KIB, 1));
        }
        gate.set(Ok(()));
        gated.wait().unwrap();
    });
}

#[test]
fn r23_after_shutdown_live_objects_finish_and_go_without_the_driver() {
    on_both(|rig| {
        let (busy, gated, gate) = (rig.queue(), rig.queue(), rig.gate());
        let (buffer, idle) = (rig.buffer(&[0; 64]), rig.buffer(&[0; 64]));
        let running = busy.fill(When::default(), &buffer, 0..64, &[1]).unwrap();
        gated.fill(after(&gate), &buffer, 0..64, &[2]).unwrap();
        rig.context.devices()[0].shut_down();
        rig.machine.inject(|faults| faults.driver_gone = true);
        rig.machine.pause();
        assert_eq!(running.wait(), Ok(()), "work in flight drains first");
        gate.set(Ok(()));
        assert!(busy.finish().is_ok() && gated.finish().is_ok());
        assert!(busy.fill(NOW, &buffer, 0..64, &[3]).is_err());
        drop((busy, gated, buffer, idle));
    });
}
