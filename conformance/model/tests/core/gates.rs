//! User events: parking, holding, and never blocking.

use ochre_agent::Scope;
use ochre_model::{Config, Sent};
use ochre_runtime::{MapFlags, QueueOptions, Status, When};

use crate::rig::*;

#[test]
fn r2_one_signal_holds_several_queues() {
    on(Config::PARKING, |rig| {
        let (queues, buffers) = ([(); 3].map(|()| rig.queue()), [(); 3].map(|()| rig.buffer(&[0; 64])));
        eventually(|| rig.machine.tally().signals == 0);
        rig.machine.inject(|faults| faults.signal = Some(0));
        assert!(rig.context.user_event().is_err());
        let gate = rig.gate();
        assert_eq!(rig.machine.tally().signals, 1);
        rig.machine.pause();
        queues
            .iter()
            .zip(&buffers)
            .for_each(|(queue, buffer)| _ = queue.fill(after(&gate), buffer, 0..64, &[1]));
        assert_eq!(rig.machine.run(), 0);
        assert!(gate.set(Ok(())) && !gate.set(Ok(())));
        assert_eq!(rig.machine.run(), 6, "a barrier and a fill on each");
        rig.machine.resume();
        queues
            .iter()
            .zip(&buffers)
            .for_each(|(queue, buffer)| assert_same(&queue.contents(buffer), &[1; 64]));
    });
}

#[test]
fn a_gated_transfer_is_pinned_and_parked_and_the_signal_alone_starts_it() {
    on(Config::PARKING, |rig| {
        let (queue, gate, buffer) = (rig.queue(), rig.gate(), rig.buffer(&noise(PAGE, 1)));
        let mut host = Host::zeros(PAGE);
        rig.machine.pause();
        rig.sent();
        let read = queue.get(after(&gate), &buffer, &mut host);
        let [barrier, blit] = &rig.machine.take_records()[..] else { panic!("it is not on the device") };
        assert_eq!((&barrier.sent, barrier.waits), (&Sent::Barrier, 1));
        assert_eq!((blit.fences.acquire, blit.fences.release), (Scope::System, Scope::System));
        assert_eq!(
            (rig.machine.tally().pinned, rig.machine.run(), read.poll()),
            (PAGE, 0, Status::Submitted)
        );
        gate.set(Ok(()));
        assert_eq!((rig.machine.run(), rig.sent()), (2, vec![]));
        assert_same(&host, &noise(PAGE, 1));
        read.wait().unwrap();
        assert_eq!(rig.machine.tally().pinned, 0);
    });
}

#[test]
fn r4_one_thread_overfills_every_ring_and_then_opens_the_gate() {
    const ROUNDS: usize = 100;
    on_both(|rig| {
        for (len, gated) in [(256, true), (20 * KIB, true), (256, false)] {
            let (queue, gate) = (rig.queue(), rig.gate());
            let (a, b) = (rig.buffer(&vec![0; len]), rig.buffer(&vec![0; len]));
            let (source, mut results) = (Host::of(&noise(ROUNDS * len, 1)), Host::zeros(ROUNDS * len));
            rig.machine.pause();
            if gated {
                queue.marker(after(&gate)).unwrap();
            }
            (0..ROUNDS).for_each(|_| _ = queue.fill(NOW, &b, 0..len, &[0]).unwrap());
            for (from, to) in source.chunks(len).zip(results.chunks_mut(len)) {
                queue.put(NOW, &a, from);
                queue.fill(NOW, &b, 0..len, &[0]).unwrap();
                queue.mix(NOW, &b, &a, 0);
                queue.duplicate(NOW, &b, &a);
                queue.map(NOW, &a.mapping(0..len, MapFlags::READ)).unwrap();
                queue.unmap(NOW, &a.mapping(0..len, MapFlags::WRITE)).unwrap();
                queue.call(NOW, std::slice::from_ref(&a), Box::new(|_| {})).unwrap();
                queue.barrier(NOW).unwrap();
                queue.get(NOW, &a, to);
            }
            gate.set(Ok(()));
            rig.machine.resume();
            queue.finish().unwrap();
            assert_same(&results, &source);
        }
    });
}

#[test]
fn a_closed_gate_stalls_no_queue_that_shares_hardware_with_it() {
    on_both(|rig| {
        let (gate, buffer) = (rig.gate(), rig.buffer(&[0; 64]));
        let unordered = rig.queue_on(0, QueueOptions::DEFAULT);
        let gated: Vec<_> = (0..8).map(|_| rig.queue()).collect();
        let waiting = gated
            .iter()
            .chain([&unordered])
            .map(|queue| queue.fill(after(&gate), &buffer, 0..1, &[1]).unwrap());
        let waiting: Vec<_> = waiting.collect();
        for queue in (0..8).map(|_| rig.queue()).chain([unordered]) {
            assert_same(&queue.contents(&buffer), &[0; 64]);
        }
        gate.set(Ok(()));
        for fill in &waiting {
            fill.wait().unwrap();
        }
    });
}

#[test]
fn a_marker_and_a_barrier_order_an_unordered_queue() {
    on_both(|rig| {
        let (queue, gate, buffer) =
            (rig.queue_on(0, QueueOptions::DEFAULT), rig.gate(), rig.buffer(&[0; 64]));
        queue.fill(after(&gate), &buffer, 0..64, &[1]).unwrap();
        let marker = queue.marker(NOW).unwrap();
        queue.fill(NOW, &rig.buffer(&[0]), 0..1, &[0]).unwrap().wait().unwrap();
        queue.barrier(NOW).unwrap();
        let last = queue.fill(When::default(), &buffer, 0..32, &[2]).unwrap();
        assert_eq!([marker.poll(), last.poll()], [Status::Queued; 2]);
        gate.set(Ok(()));
        queue.finish().unwrap();
        assert_same(&queue.contents(&buffer), &[[2; 32], [1; 32]].concat());
    });
}

#[test]
fn a_very_long_chain_behind_a_gate_needs_no_stack() {
    watch(0, || {
        Rig::new(Config::HOLDING, 0, ONE_GPU, &Default::default()).check(|rig| {
            for outcome in [Ok(()), Err(-1)] {
                let (queue, gate) = (rig.queue(), rig.gate());
                let last = (0..50_000).fold(gate.clone(), |last, _| queue.marker(after(&last)).unwrap());
                gate.set(outcome);
                assert_eq!(last.wait().is_ok(), outcome.is_ok());
            }
        });
    });
}
