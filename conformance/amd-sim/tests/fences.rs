//! The rules about fences, judged only by the bytes that come out of the simulated caches.
//!
//! `make test-rules` weakens each rule in turn, and expects a test with its number to fail.

use crate::fixture::Fixture;
use crate::simulator::{pause, simulated};
use crate::support::*;

/// Words that a blit kernel moves, and that a copy engine moves.
const SMALL: usize = 1000;
const LARGE: usize = 300_000;

#[test]
fn r9_a_blit_sees_new_bytes_in_a_staging_slot_that_it_has_read_before() {
    simulated(&[], || {
        let fixture = Fixture::cached(0, SMALL);
        for value in [2, 3] {
            fixture.overwrite(value);
        }
        fixture.expect(&fixture.rig.queue, 3);
    });
}

#[test]
fn r10_a_kernel_sees_what_the_host_wrote_to_a_buffer_in_host_memory() {
    simulated(&[], || {
        let fixture = Fixture::cached(CL_MEM_ALLOC_HOST_PTR, SMALL);
        fixture.overwrite(2);
        fixture.add(&fixture.rig.queue, &[]).wait();
        fixture.expect(&fixture.rig.queue, 12);
    });
}

#[test]
fn r10_a_blit_sees_what_the_host_wrote_to_a_buffer_in_host_memory() {
    simulated(&[], || {
        let fixture = Fixture::cached(CL_MEM_ALLOC_HOST_PTR, SMALL);
        let (queue, copy) = (*fixture.rig.queue, fixture.rig.buffer(&[0_u32; SMALL]));
        for value in [2, 3] {
            fixture.overwrite(value);
            enqueue!(clEnqueueCopyBuffer(queue, *fixture.buffer, *copy, 0, 0, 4 * SMALL)).wait();
        }
        same(&fixture.rig.read::<u32>(&copy), &[3; SMALL]);
    });
}

#[test]
fn r11_a_kernel_sees_what_an_engine_wrote_and_the_host_what_a_kernel_wrote() {
    simulated(&[], || {
        for words in [SMALL, LARGE] {
            let fixture = Fixture::cached(0, words);
            fixture.overwrite(2);
            let _added = fixture.add(&fixture.rig.queue, &[]);
            fixture.expect(&fixture.rig.queue, 12);
        }
    });
}

#[test]
fn r12_an_engine_sees_what_the_kernel_of_another_queue_wrote() {
    simulated(&[], || {
        let fixture = Fixture::cached(0, LARGE);
        let (first, second) = (&fixture.rig.queue, &fixture.rig.queue_with(0));
        fixture.add(first, &[]).wait();
        fixture.expect(second, 11);

        pause(true);
        let (added, mut words) = (fixture.add(first, &[]), vec![0; LARGE]);
        let read = fixture.read(second, &mut words, &[*added]);
        pause(false);
        read.wait();
        same(&words, &vec![21; LARGE]);
    });
}

#[test]
fn r13_a_release_that_came_before_a_kernel_does_not_stand_for_one_after_it() {
    simulated(&[], || {
        let fixture = Fixture::cached(0, LARGE);
        let (first, second) =
            (&fixture.rig.queue, &fixture.rig.queue_with(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE));
        let (other, elsewhere) = (fixture.rig.kernel(ADD), fixture.rig.buffer(&[0_u32]));
        other.set(0, *elsewhere).set(1, 1);
        // The second queue's ring makes a release for this read, and only then does the first queue write.
        launch_after(second, &other, 1, &[]).wait();
        fixture.expect(second, 1);
        fixture.add(first, &[]).wait();

        pause(true);
        let (_keeps_the_ring_busy, mut words) = (launch_after(second, &other, 1, &[]), vec![0; LARGE]);
        let read = fixture.read(second, &mut words, &[]);
        pause(false);
        read.wait();
        same(&words, &vec![11; LARGE]);
    });
}
