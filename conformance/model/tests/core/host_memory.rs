//! When and how transfers touch the application's memory.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, RwLock};

use ochre_agent::Costs;
use ochre_blit::{ForcedPaths, Tuning};
use ochre_model::{Config, Sent};
use ochre_runtime::{Backing, HostPtr, MapFlags, Offset, QueueOptions, Rect, Stage};

use crate::rig::*;

const SMALL_PINS: Config = Config { costs: Costs { pin_piece: 8 * KIB, ..Costs::HIP }, ..Config::PARKING };

fn blit() -> Sent {
    Sent::Kernel("copy".into())
}

#[test]
fn r1_a_gated_write_sends_what_its_source_holds_when_the_gate_opens() {
    on_both(|rig| {
        for len in [4 * KIB, 1024 * KIB + 5] {
            let (queue, gate, buffer) = (rig.queue(), rig.gate(), rig.buffer(&noise(len, 0)));
            let mut source = Host::of(&noise(len, 1));
            queue.put(after(&gate), &buffer, &source);
            source.copy_from_slice(&noise(len, 2));
            gate.set(Ok(()));
            assert_same(&queue.contents(&buffer), &noise(len, 2));
        }
    });
}

#[test]
fn r1_a_staged_write_waits_for_the_read_that_fills_its_source() {
    // The read is pinned, and so on the device at once. The write is small enough to be staged.
    on(Config { costs: Costs { pin_above: 4 * KIB, ..Config::HOLDING.costs }, ..Config::HOLDING }, |rig| {
        let (queue, from, to) = (rig.queue(), rig.buffer(&noise(8 * KIB, 1)), rig.buffer(&[0; 64]));
        let mut between = Host::zeros(8 * KIB);
        rig.machine.pause();
        queue.get(NOW, &from, &mut between);
        queue.put(NOW, &to, &between[..64]);
        rig.machine.resume();
        assert_same(&queue.contents(&to), &noise(8 * KIB, 1)[..64]);
    });
}

#[test]
fn r5_overlapping_reads_stay_pinned_until_they_end_and_no_longer() {
    on(SMALL_PINS, |rig| {
        let (len, mut host) = (5001, Host::zeros(20 * KIB));
        let gates = [rig.gate(), rig.gate(), rig.gate()];
        let read = |index: usize| {
            let buffer = rig.buffer(&noise(len, index as u64));
            rig.queue().get(after(&gates[index]), &buffer, &mut host[7 + index * len..][..len])
        };
        let reads = [0, 1, 2].map(read);
        assert_eq!(rig.machine.tally().pinned, 4 * PAGE, "each page is pinned once");
        for (index, still_pinned) in [(1, 4), (2, 2), (0, 0)] {
            gates[index].set(Ok(()));
            reads[index].wait().unwrap();
            assert_same(&host[7 + index * len..][..len], &noise(len, index as u64));
            assert_eq!(rig.machine.tally().pinned, still_pinned * PAGE);
        }
    });
}

#[test]
fn r5_pages_that_no_transfer_uses_any_more_are_not_reached_through_their_old_pin() {
    on(Config::PARKING, |rig| {
        let (host, buffer) = (Host::of(&noise(3 * PAGE, 1)), rig.buffer(&[0; 3 * PAGE]));
        let (first, last, again) = (rig.gate(), rig.gate(), rig.gate());
        let whole = rig.queue().put(after(&first), &buffer, &host);
        let keeper = rig.queue().put(after(&last), &rig.buffer(&[0; 8]), &host[2 * PAGE..][..8]);
        first.set(Ok(()));
        whole.wait().unwrap();
        rig.sent();
        let late = rig.queue().put(after(&again), &buffer, &host[..PAGE]);
        assert_eq!(rig.sent(), [], "it must be staged, and so held");
        for gate in [again, last].iter() {
            _ = gate.set(Ok(()));
        }
        for write in [late, keeper].iter() {
            write.wait().unwrap();
        }
    });
}

#[test]
fn r6_a_transfer_is_staged_when_any_of_its_pins_is_refused() {
    on(SMALL_PINS, |rig| {
        for refused in 0..4 {
            let (queue, gate, buffer) = (rig.queue(), rig.gate(), rig.buffer(&[0; 30 * KIB]));
            let mut source = Host::zeros(30 * KIB);
            rig.machine.inject(|faults| faults.pin = Some(refused));
            queue.put(after(&gate), &buffer, &source);
            assert_eq!(rig.machine.tally().pinned, 0);
            source.copy_from_slice(&noise(30 * KIB, 1));
            gate.set(Ok(()));
            assert_same(&queue.contents(&buffer), &source);
        }
    });
}

#[test]
fn r6_pins_keep_within_their_budget() {
    on(Config { costs: Costs { pin_budget: 5 * PAGE, ..Costs::HIP }, ..Config::PARKING }, |rig| {
        let (queue, gate, source) = (rig.queue(), rig.gate(), Host::of(&noise(16 * PAGE, 1)));
        let buffers: Vec<_> = (0..8).map(|_| rig.buffer(&[0; 2 * PAGE])).collect();
        buffers
            .iter()
            .zip(source.chunks(2 * PAGE))
            .for_each(|(buffer, part)| _ = queue.put(after(&gate), buffer, part));
        assert_eq!(rig.machine.tally().pinned, 4 * PAGE);
        gate.set(Ok(()));
        buffers
            .iter()
            .zip(source.chunks(2 * PAGE))
            .for_each(|(buffer, part)| assert_same(&queue.contents(buffer), part));
    });
}

#[test]
fn r7_a_chunk_is_reused_only_after_its_last_user() {
    on(
        Config { costs: Costs { chunk: PAGE, chunks: 2, ..Config::HOLDING.costs }, ..Config::HOLDING },
        |rig| {
            const LEN: usize = 700;
            let (queues, right) = ([rig.queue(), rig.queue(), rig.queue()], Arc::new(AtomicUsize::new(0)));
            let buffers: Vec<_> = (0..200).map(|seed| rig.buffer(&noise(LEN, seed))).collect();
            for (seed, buffer) in buffers.iter().enumerate() {
                let (mut host, right) = (Host::zeros(LEN), right.clone());
                let read = queues[seed % 3].get(NOW, buffer, &mut host);
                let check =
                    move |_| _ = right.fetch_add((*host == noise(LEN, seed as u64)).into(), Ordering::SeqCst);
                read.on(Stage::Complete, Box::new(check));
            }
            for queue in &queues {
                queue.finish().unwrap();
            }
            eventually(|| right.load(Ordering::SeqCst) == 200);
        },
    );
}

#[test]
fn r8_sizes_around_each_threshold_take_the_planned_path() {
    const MIB: usize = KIB * KIB;
    on_devices(Config::PARKING, ONE_GPU, |rig| {
        let (queue, buffer, host) = (rig.queue(), rig.buffer(&[0; MIB + 1]), Host::zeros(MIB + 1));
        let pinned = rig.buffer_in(Backing::PinnedHost, &host);
        let path = |start: *const u8, len| {
            let (pins, _) = (rig.machine.tally().pins, rig.sent());
            let write =
                copying(Base::Host(HostPtr::new(start)), &buffer, Rect::linear(Offset(0), Offset(0), len));
            queue.run(NOW, write).unwrap().wait().unwrap();
            (rig.sent().contains(&blit()), rig.machine.tally().pins - pins)
        };
        let sizes = [16 * KIB, 16 * KIB + 1, MIB, MIB + 1];
        assert_eq!(
            sizes.map(|len| path(host.as_ptr(), len)),
            [(true, 0), (false, 0), (false, 0), (false, 1)]
        );
        assert_eq!(path(pinned.host_address().unwrap().as_ptr(), MIB + 1), (false, 0), "its owner is known");
    });
    on_devices(Config::PARKING, &[0, 1], |rig| {
        let queues = [0, 1].map(|device| rig.queue_on(device, QueueOptions::DEFAULT));
        let by_kernel = [MIB, MIB + 1].map(|len| {
            let buffer = rig.buffer(&vec![0; len]);
            queues[0].fill(NOW, &buffer, 0..len, &[1]).unwrap().wait().unwrap();
            queues[1].migrate(NOW, &[buffer], false, true).unwrap().wait().unwrap();
            rig.sent().contains(&blit())
        });
        assert_eq!(by_kernel, [true, false]);
    });
}

#[test]
fn a_setting_forces_each_path() {
    let cases = [
        (ForcedPaths::BLIT, 64 * KIB, blit(), 0),
        (ForcedPaths::ENGINE, 64, Sent::Engine(0), 0),
        (ForcedPaths::PINNED, 64, blit(), 1),
        (ForcedPaths::STAGED | ForcedPaths::BLIT, 2048 * KIB, blit(), 0),
    ];
    for (forced, len, carrier, pins) in cases {
        let tuning = Tuning { forced, ..Tuning::default() };
        Rig::new(Config::PARKING, 0, ONE_GPU, &tuning).check(|rig| {
            let buffer = rig.buffer(&Host::of(&noise(len, 1)));
            assert!(rig.sent().iter().all(|sent| *sent == carrier), "{forced:?}");
            assert_eq!(rig.machine.tally().pins, pins, "{forced:?}");
            assert_same(&rig.queue().contents(&buffer), &noise(len, 1));
        });
    }
}

#[test]
fn a_held_write_keeps_no_staging_slot() {
    let costs = Costs { chunks: 1, chunk: 4 * KIB, ..Config::HOLDING.costs };
    on(Config { costs, ..Config::HOLDING }, |rig| {
        let (queue, gate) = (rig.queue_on(0, QueueOptions::DEFAULT), rig.gate());
        let (small, large, source) = (rig.buffer(&[0; 64]), rig.buffer(&[1; 40 * KIB]), Host::of(&[2; 64]));
        // These calls take up every helper, so the write stays held after its gate has opened.
        let helpers_wait = Arc::new(RwLock::new(()));
        let closed = helpers_wait.write().unwrap();
        for _ in 0..100 {
            let helpers_wait = helpers_wait.clone();
            queue.call(NOW, &[], Box::new(move |_| drop(helpers_wait.read()))).unwrap();
        }
        queue.put(after(&gate), &small, &source);
        gate.set(Ok(()));
        assert_same(&queue.contents(&large), &[1; 40 * KIB]);
        drop(closed);
        queue.finish().unwrap();
        assert_same(&queue.contents(&small), &[2; 64]);
    });
}

#[test]
fn borrowed_memory_is_read_when_the_first_command_that_uses_its_buffer_is_ready() {
    on_both(|rig| {
        let (queue, zeros) = (rig.queue(), Host::zeros(64));
        for first_use in 0..6 {
            let (mut host, gate) = (Host::zeros(256), rig.gate());
            let buffer = rig.buffer_in(Backing::Borrowed(host.start), &host);
            let (part, when) = (buffer.view(0..64), after(&gate));
            let mut wanted = noise(256, first_use);
            match first_use {
                0 => _ = queue.marker(when).unwrap(),
                1 => {
                    queue.mix(when, &part, &rig.buffer(&zeros), 0);
                    let tripled = mixed(&wanted[..64], &zeros, 0);
                    wanted[..64].copy_from_slice(&tripled);
                }
                2 => {
                    queue.put(when, &part, &zeros);
                    wanted[..64].fill(0);
                }
                3 => {
                    queue.fill(when, &buffer, 0..256, &[7]).unwrap();
                    wanted.fill(7);
                }
                4 => _ = queue.map(when, &buffer.mapping(0..256, MapFlags::READ)).unwrap(),
                _ => _ = queue.call(when, std::slice::from_ref(&buffer), Box::new(|_| {})).unwrap(),
            }
            host.copy_from_slice(&noise(256, first_use));
            gate.set(Ok(()));
            assert_same(&queue.contents(&buffer), &wanted);
        }
    });
}
