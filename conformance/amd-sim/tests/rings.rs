//! What OpenCL calls put in the rings. Each test stops the GPU, enqueues, and reads the very memory
//! from which the GPU will take its packets. `Rn` is a transfer rule.

use ochre_agent::{Fences, Scope};

use crate::fixture::Fixture;
use crate::simulator::{PAGE, Packet, engines, locked_at, pause, rings, simulated_with_locks as simulated};
use crate::support::*;

/// Words that a blit kernel moves, and that a copy engine moves.
const SMALL: usize = 1000;
const LARGE: usize = 1 << 20;

const PLAIN: Fences = Fences { acquire: Scope::Agent, release: Scope::Agent };
const ACQUIRES: Fences = Fences { acquire: Scope::System, release: Scope::Agent };
const RELEASES: Fences = Fences { acquire: Scope::Agent, release: Scope::System };
const BOTH: Fences = Fences { acquire: Scope::System, release: Scope::System };

/// Words of ordinary memory that share no page with any others.
fn host(value: u32, words: usize) -> &'static mut [u32] {
    &mut vec![value; words + 2 * PAGE].leak()[PAGE..][..words]
}

#[track_caller]
fn exactly<T: std::fmt::Debug, const N: usize>(list: Vec<T>) -> [T; N] {
    list.try_into().unwrap_or_else(|list| panic!("expected {N}: {list:#?}"))
}

/// The packets in the only ring that has any.
#[track_caller]
fn ring<const N: usize>() -> [Packet; N] {
    let [packets] = exactly(rings());
    exactly(packets)
}

/// Where the first word is on the device, if the whole range is locked.
fn locked(words: &[u32]) -> Option<u64> {
    let range = words.as_ptr_range();
    let (first, last) = (locked_at(range.start.cast()), locked_at(range.end.cast::<u8>().wrapping_sub(1)));
    assert_eq!(first.is_some(), last.is_some(), "only one end is locked");
    first
}

#[test]
fn gated_commands_wait_in_the_ring_behind_the_user_events_own_signal() {
    simulated(&[], || {
        let fixture = Fixture::paused(SMALL);
        let (queue, gate, unrelated) = (&fixture.rig.queue, fixture.rig.gate(), fixture.rig.gate());
        let (source, target) = (host(2, SMALL), host(0, SMALL));
        assert_eq!((locked(source), locked(target)), (None, None));
        let _earlier = [fixture.write(queue, source, &[*gate]), fixture.add(queue, &[])];
        let last = fixture.read(queue, target, &[]);

        // A running GPU gets no further than the barrier.
        pause(false);
        std::thread::sleep(std::time::Duration::from_millis(50));
        pause(true);
        let [barrier, write, add, read] = ring();
        assert!(!barrier.dispatch && write.dispatch && add.dispatch && read.dispatch);
        assert!(write.arguments.contains(&locked(source).unwrap()), "R5");
        assert!(read.arguments.contains(&locked(target).unwrap()), "R5");
        // Each reads its guard word, and the blits touch host memory (R10, R11). The kernel releases too,
        // because the context may get shared virtual memory on the host before the gate opens.
        assert_eq!(
            [barrier.fences, write.fences, add.fences, read.fences],
            [Fences::NONE, ACQUIRES, BOTH, BOTH]
        );

        // The signal is this event's: any queue names it, no other event lowers it, and setting the
        // event adds no packet.
        let [signal] = exactly(barrier.waits);
        let other_queue = fixture.rig.queue_with(0);
        let marker = enqueue!(clEnqueueMarkerWithWaitList(*other_queue), [*gate]);
        let first_waits =
            || rings().into_iter().map(|ring| (ring[0].waits.clone(), ring.len())).collect::<Vec<_>>();
        let before = first_waits();
        assert!(before.len() == 2 && before.iter().all(|(waits, _)| waits == &[signal]), "{before:?}");
        ok!(clSetUserEventStatus(*unrelated, CL_COMPLETE));
        assert_eq!(signal.value(), 1);
        source.fill(5);
        ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
        assert_eq!((signal.value(), first_waits()), (0, before));
        assert!(locked(source).is_some() && locked(target).is_some() && last.status() > CL_COMPLETE);

        pause(false);
        last.wait();
        marker.wait();
        assert_eq!((locked(source), locked(target)), (None, None));
        same(target, &[15; SMALL]);
    });
}

#[test]
fn a_failed_gate_drains_the_ring_and_leaves_memory_untouched() {
    simulated(&[], || {
        let fixture = Fixture::paused(SMALL);
        let (queue, gate) = (&fixture.rig.queue, fixture.rig.gate());
        let (source, target) = (host(2, SMALL), host(7, SMALL));
        let events = [
            fixture.write(queue, source, &[*gate]),
            fixture.add(queue, &[]),
            fixture.read(queue, target, &[]),
        ];

        ok!(clSetUserEventStatus(*gate, -5));
        let [barrier, _, _, _] = ring();
        assert_eq!(barrier.waits[0].value(), 0);
        assert!(locked(source).is_some() && locked(target).is_some(), "packets still name them");
        pause(false);
        for event in &events {
            gives!(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, clWaitForEvents(1, &**event));
        }
        same(&fixture.rig.read::<u32>(&fixture.buffer), &[1; SMALL]);
        same(target, &[7; SMALL]);
        assert!(rings().is_empty() && (locked(source), locked(target)) == (None, None));
    });
}

#[test]
fn a_gated_engine_copy_is_pinned_at_once_but_kept_off_the_shared_engine() {
    simulated(&[], || {
        let fixture = Fixture::paused(LARGE);
        let (gate, source) = (fixture.rig.gate(), host(2, LARGE));
        let written = fixture.write(&fixture.rig.queue, source, &[*gate]);
        let address = locked(source).expect("R5");
        assert!(engines().is_empty());

        source.fill(3);
        ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
        let [copies] = exactly(engines());
        assert_eq!((copies[0].from, locked(source)), (address, Some(address)));
        pause(false);
        written.wait();
        assert_eq!(locked(source), None);
        same(&fixture.rig.read::<u32>(&fixture.buffer), source);
    });
}

#[test]
fn staged_blits_acquire_and_release_at_system_scope_and_kernels_do_not() {
    simulated(&[], || {
        let fixture = Fixture::paused(SMALL);
        let (queue, source, target) = (&fixture.rig.queue, host(2, SMALL), host(0, SMALL));
        let _earlier = [fixture.write(queue, source, &[]), fixture.add(queue, &[])];
        let last = fixture.read(queue, target, &[]);

        let [write, add, read] = ring();
        assert!(locked(source).is_none() && write.arguments[1].is_multiple_of(256), "R9");
        assert_eq!([write.fences, add.fences, read.fences], [ACQUIRES, PLAIN, RELEASES], "R9, R11");
        pause(false);
        last.wait();
        same(target, &[12; SMALL]);
    });
}

#[test]
fn whatever_reads_a_buffer_in_host_memory_acquires_at_system_scope() {
    simulated(&[], || {
        let fixture = Fixture::paused(SMALL);
        let (queue, size) = (&fixture.rig.queue, 4 * SMALL);
        let on_host = fixture.rig.buffer_with(CL_MEM_ALLOC_HOST_PTR, &[4u32; SMALL]);
        fixture.add.set(0, *on_host);
        let _added = fixture.add(queue, &[]);
        let _copied = enqueue!(clEnqueueCopyBuffer(**queue, *on_host, *fixture.buffer, 0, 0, size));

        let [add, copy] = ring();
        assert_eq!([add.fences, copy.fences], [BOTH, ACQUIRES], "R10, R11");
        pause(false);
        same(&fixture.rig.read::<u32>(&fixture.buffer), &[14; SMALL]);
    });
}

#[test]
fn fences_stand_between_engines_and_kernels_even_across_queues() {
    simulated(&[], || {
        let fixture = Fixture::paused(LARGE);
        let (first, second) = (&fixture.rig.queue, &fixture.rig.queue_with(0));
        let (source, target) = (host(2, LARGE), host(0, LARGE));
        let written = fixture.write(first, source, &[]);
        let added = fixture.add(first, &[]);
        let last = fixture.read(second, target, &[*added]);

        let [producer, consumer] = exactly(rings());
        let ([wait, add], [release]) = (exactly(producer), exactly(consumer));
        assert_eq!((wait.dispatch, wait.waits.len(), add.fences), (false, 1, ACQUIRES), "R11");
        // The second queue has run no kernel of its own.
        assert_eq!(
            (release.waits, release.fences.release),
            (vec![add.completion.unwrap()], Scope::System),
            "R12"
        );
        let read = engines().into_iter().flatten().find(|copy| Some(copy.to) == locked(target)).unwrap();
        assert_eq!(read.waits, [release.completion.unwrap()], "R14");
        pause(false);
        last.wait();
        assert_eq!((written.status(), wait.waits[0].value()), (CL_COMPLETE, 0));
        same(target, &vec![12; LARGE]);
    });
}

#[test]
fn the_caller_of_a_blocking_read_waits_in_place_of_the_engine() {
    simulated(&[], || {
        let fixture = Fixture::paused(LARGE);
        let _added = fixture.add(&fixture.rig.queue, &[]);
        let observer = std::thread::spawn(|| {
            while rings().concat().len() < 2 {
                std::thread::yield_now();
            }
            std::thread::sleep(std::time::Duration::from_millis(50));
            let seen = (ring::<2>(), engines().len());
            pause(false);
            seen
        });
        same(&fixture.rig.read::<u32>(&fixture.buffer), &vec![11; LARGE]);
        let ([add, release], busy_engines) = observer.join().unwrap();
        assert_eq!((add.fences, release.fences.release, busy_engines), (PLAIN, Scope::System, 0));
    });
}

#[test]
fn a_kernel_that_follows_another_gets_a_signal_only_for_its_event() {
    simulated(&[], || {
        let fixture = Fixture::paused(SMALL);
        for _ in 0..3 {
            fixture.rig.launch(&fixture.add, &[SMALL], &[]);
        }
        let _observed = fixture.add(&fixture.rig.queue, &[]);
        let dispatches = rings().concat().into_iter().filter(|packet| packet.dispatch);
        assert_eq!(
            Vec::from_iter(dispatches.map(|packet| packet.completion.is_some())),
            [true, false, false, true]
        );
        pause(false);
    });
}
