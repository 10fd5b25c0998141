//! Fences: enough for the right bytes, and no more.

use ochre_agent::Scope;
use ochre_model::{Config, Sent};
use ochre_runtime::{Backing, HostPtr, MapFlags, Offset, QueueOptions, Rect, Status, When};

use crate::rig::*;

/// Large enough for an engine.
const LARGE: usize = 40 * KIB;

#[test]
fn r9_thousands_of_tiny_staged_writes_all_arrive() {
    on(Config::HOLDING, |rig| {
        let (queue, buffer, source) = (rig.queue(), rig.buffer(&[0; 8000]), noise(8000, 1));
        for at in (0..source.len()).step_by(4) {
            queue
                .run(
                    NOW,
                    copying(
                        Base::Host(HostPtr::new(source.as_ptr())),
                        &buffer,
                        Rect::linear(Offset(at), Offset(at), 4),
                    ),
                )
                .unwrap();
        }
        assert_same(&queue.contents(&buffer), &source);
    });
}

#[test]
fn r10_blits_and_kernels_see_host_memory_that_was_rewritten_through_a_map() {
    on_both(|rig| {
        let (queue, shared) = (rig.queue(), rig.buffer_in(Backing::PinnedHost, &[0; 512]));
        let (copy, sum) = (rig.buffer(&[0; 512]), rig.buffer(&[0; 512]));
        let mut expected = vec![0; 512];
        for round in 0..6 {
            queue
                .map(NOW, &shared.mapping(0..512, MapFlags::WRITE_INVALIDATE_REGION))
                .unwrap()
                .wait()
                .unwrap();
            // SAFETY: the buffer is mapped, and has this many bytes.
            unsafe { shared.host_address().unwrap().as_ptr().copy_from(noise(512, round).as_ptr(), 512) };
            queue.unmap(NOW, &shared.mapping(0..512, MapFlags::WRITE)).unwrap();
            if round % 2 == 0 {
                queue.duplicate(NOW, &shared, &copy);
                assert_same(&queue.contents(&copy), &noise(512, round));
            } else {
                queue.mix(NOW, &sum, &shared, 0);
                expected = mixed(&expected, &noise(512, round), 0);
                assert_same(&queue.contents(&sum), &expected);
            }
        }
    });
}

#[test]
fn r11_a_polled_read_has_its_bytes_when_its_status_says_so() {
    on_both(|rig| {
        let (buffer, mut host) = (rig.buffer(&noise(64, 1)), Host::zeros(64));
        let read = rig.queue().get(NOW, &buffer, &mut host);
        eventually(|| read.poll() == Status::Complete);
        assert_same(&host, &noise(64, 1));
    });
}

#[test]
fn r11_a_kernel_sees_what_an_engine_wrote_over_lines_that_it_had_read() {
    on_both(|rig| {
        let (queue, input, sum) = (rig.queue(), rig.buffer(&[0; LARGE]), rig.buffer(&[0; LARGE]));
        let fresh = Host::of(&noise(LARGE, 1));
        queue.mix(NOW, &sum, &input, 0);
        queue.put(NOW, &input, &fresh);
        queue.mix(NOW, &sum, &input, 0);
        assert_same(&queue.contents(&sum), &fresh);
    });
}

#[test]
fn r11_an_engines_write_is_acquired_even_with_another_copy_in_between() {
    on(Config::PARKING, |rig| {
        let (queue, input, sum) = (rig.queue(), rig.buffer(&[0; LARGE]), rig.buffer(&[0; LARGE]));
        let (fresh, mut echo) = (Host::of(&noise(LARGE, 1)), Host::zeros(LARGE));
        rig.machine.pause();
        queue.mix(NOW, &sum, &input, 0);
        queue.put(NOW, &input, &fresh);
        queue.get(NOW, &input, &mut echo);
        queue.mix(NOW, &sum, &input, 0);
        rig.machine.resume();
        assert_same(&queue.contents(&sum), &fresh);
    });
}

#[test]
fn r12_a_kernel_on_one_queue_feeds_an_engine_on_an_idle_one() {
    on_both(|rig| {
        for producer_has_retired in [false, true] {
            let (sum, input) = (rig.buffer(&[0; LARGE]), rig.buffer(&noise(LARGE, 1)));
            let (producer, consumer, mut host) = (rig.queue(), rig.queue(), Host::zeros(LARGE));
            rig.machine.pause();
            let produced = producer.mix(NOW, &sum, &input, 0);
            if producer_has_retired {
                rig.machine.run();
                produced.wait().unwrap();
            }
            let read = consumer.get(after(&produced), &sum, &mut host);
            rig.machine.resume();
            read.wait().unwrap();
            assert_same(&host, &noise(LARGE, 1));
        }
    });
}

#[test]
fn r13_dependent_kernels_and_their_read_cost_no_barrier_and_one_system_release() {
    on(Config::PARKING, |rig| {
        let (queue, sum, input) = (rig.queue(), rig.buffer(&[0; 64]), rig.buffer(&[1; 64]));
        rig.sent();
        let mut last = queue.mix(NOW, &sum, &input, 0);
        for _ in 1..40 {
            last = queue.mix(after(&last), &sum, &input, 0);
        }
        assert_same(&queue.contents(&sum), &(0..40).fold(vec![0; 64], |sum, _| mixed(&sum, &[1; 64], 0)));
        queue.finish().unwrap();
        let records = rig.machine.take_records();
        assert_eq!(records.len(), 41);
        assert!(records.iter().all(|record| matches!(record.sent, Sent::Kernel(_))));
        assert_eq!(records.iter().filter(|record| record.fences.release == Scope::System).count(), 1);
    });
}

#[test]
fn r13_engines_share_one_release_and_need_none_when_the_caches_are_clean() {
    on(Config::PARKING, |rig| {
        let (queue, buffer) = (rig.queue(), rig.buffer(&[0; LARGE]));
        let barriers = || rig.sent().into_iter().filter(|sent| *sent == Sent::Barrier).count();
        queue.contents(&buffer);
        assert_eq!(barriers(), 0);
        queue.fill(NOW, &buffer, 0..LARGE, &[7]).unwrap().wait().unwrap();
        let mut hosts = [(); 3].map(|()| Host::zeros(LARGE));
        rig.machine.pause();
        for host in &mut hosts {
            _ = queue.get(NOW, &buffer, host);
        }
        rig.machine.resume();
        queue.finish().unwrap();
        assert_eq!(barriers(), 1);
        for host in &hosts {
            assert_same(host, &[7; LARGE]);
        }
    });
}

#[test]
fn r13_a_release_that_came_before_a_kernel_does_not_stand_for_one_after_it() {
    on_both(|rig| {
        let (sum, input) = (rig.buffer(&[0; LARGE]), rig.buffer(&noise(LARGE, 1)));
        let (elsewhere, ones) = (rig.buffer(&[0; 64]), rig.buffer(&[1; 64]));
        let (producer, mut host) = (rig.queue(), Host::zeros(LARGE));
        let consumer = rig.queue_on(0, QueueOptions { in_order: false, ..QueueOptions::DEFAULT });
        // The consumer's ring makes a release for this read, and only then does the producer write.
        consumer.mix(NOW, &elsewhere, &ones, 0).wait().unwrap();
        consumer.contents(&sum);
        rig.machine.pause();
        let produced = producer.mix(NOW, &sum, &input, 0);
        rig.machine.run();
        produced.wait().unwrap();
        let _keeps_the_ring_busy = consumer.mix(NOW, &elsewhere, &ones, 0);
        let read = consumer.get(NOW, &sum, &mut host);
        rig.machine.resume();
        read.wait().unwrap();
        assert_same(&host, &noise(LARGE, 1));
    });
}

#[test]
fn r13_a_wait_returns_while_later_work_is_gated() {
    on_both(|rig| {
        let (queue, gate, buffer) = (rig.queue(), rig.gate(), rig.buffer(&[0; 64]));
        rig.machine.pause();
        let early = queue.fill(When::default(), &buffer, 0..64, &[1]).unwrap();
        let late = queue.fill(after(&gate), &buffer, 0..64, &[2]).unwrap();
        rig.machine.resume();
        assert_eq!(early.wait(), Ok(()));
        assert_ne!(late.poll(), Status::Complete);
        gate.set(Ok(()));
        assert_same(&queue.contents(&buffer), &[2; 64]);
    });
}
