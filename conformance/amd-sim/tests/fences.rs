//! The rules about fences, judged only by the bytes that come out of the simulated caches.
//!
//! `make test-rules` weakens each rule in turn, and expects a test with its number to fail.

use crate::simulator::{pause, simulated};
use crate::support::*;

/// Words that a blit kernel moves, and that a copy engine moves.
const SMALL: usize = 1000;
const LARGE: usize = 300_000;

/// A buffer of ones that the caches hold, and a kernel that adds 10 to it.
struct Fixture {
    buffer: Owned,
    add: Owned,
    words: usize,
    rig: Rig,
}

impl Fixture {
    fn new(flags: cl_mem_flags, words: usize) -> Self {
        let rig = Rig::new();
        let (buffer, add) = (rig.buffer_with(flags, &vec![1_u32; words]), rig.kernel(ADD));
        // The ring's first dispatch has an acquire for the sake of its arguments, which would hide a missing one.
        rig.launch(add.set(0, *buffer).set(1, 0), &[words], &[]);
        add.set(1, 10);
        let fixture = Self { buffer, add, words, rig };
        fixture.expect(&fixture.rig.queue, 1);
        fixture
    }

    fn add(&self, queue: &Owned, after: &[cl_event]) -> Owned {
        launch_after(queue, &self.add, self.words, after)
    }

    fn write(&self, value: u32) {
        let (queue, words) = (*self.rig.queue, vec![value; self.words]);
        enqueue!(clEnqueueWriteBuffer(queue, *self.buffer, CL_TRUE, 0, 4 * self.words, input(&words[..])));
    }

    fn read(&self, queue: &Owned, to: &mut [u32], after: &[cl_event]) -> Owned {
        enqueue!(clEnqueueReadBuffer(**queue, *self.buffer, CL_FALSE, 0, size_of_val(to), output(to)), *after)
    }

    #[track_caller]
    fn expect(&self, queue: &Owned, value: u32) {
        same(&read_through::<u32>(queue, &self.buffer), &vec![value; self.words]);
    }
}

#[test]
fn r9_a_blit_sees_new_bytes_in_a_staging_slot_that_it_has_read_before() {
    simulated(&[], || {
        let fixture = Fixture::new(0, SMALL);
        for value in [2, 3] {
            fixture.write(value);
        }
        fixture.expect(&fixture.rig.queue, 3);
    });
}

#[test]
fn r10_a_kernel_sees_what_the_host_wrote_to_a_buffer_in_host_memory() {
    simulated(&[], || {
        let fixture = Fixture::new(CL_MEM_ALLOC_HOST_PTR, SMALL);
        fixture.write(2);
        fixture.add(&fixture.rig.queue, &[]).wait();
        fixture.expect(&fixture.rig.queue, 12);
    });
}

#[test]
fn r10_a_blit_sees_what_the_host_wrote_to_a_buffer_in_host_memory() {
    simulated(&[], || {
        let fixture = Fixture::new(CL_MEM_ALLOC_HOST_PTR, SMALL);
        let (queue, copy) = (*fixture.rig.queue, fixture.rig.buffer(&[0_u32; SMALL]));
        for value in [2, 3] {
            fixture.write(value);
            enqueue!(clEnqueueCopyBuffer(queue, *fixture.buffer, *copy, 0, 0, 4 * SMALL)).wait();
        }
        same(&fixture.rig.read::<u32>(&copy), &[3; SMALL]);
    });
}

#[test]
fn r11_a_kernel_sees_what_an_engine_wrote_and_the_host_what_a_kernel_wrote() {
    simulated(&[], || {
        for words in [SMALL, LARGE] {
            let fixture = Fixture::new(0, words);
            fixture.write(2);
            let _added = fixture.add(&fixture.rig.queue, &[]);
            fixture.expect(&fixture.rig.queue, 12);
        }
    });
}

#[test]
fn r12_an_engine_sees_what_the_kernel_of_another_queue_wrote() {
    simulated(&[], || {
        let fixture = Fixture::new(0, LARGE);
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
        let fixture = Fixture::new(0, LARGE);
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
