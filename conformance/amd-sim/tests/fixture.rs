//! The buffer and the kernel with which the tests of fences and of rings begin.

use crate::simulator::pause;
use crate::support::*;

/// A buffer of ones, and a kernel that adds 10 to it.
pub struct Fixture {
    pub buffer: Owned,
    pub add: Owned,
    pub words: usize,
    pub rig: Rig,
}

impl Fixture {
    /// The caches hold the buffer.
    pub fn cached(flags: cl_mem_flags, words: usize) -> Self {
        let fixture = Self::launched_once(flags, words);
        fixture.add.set(1, 10);
        fixture.expect(&fixture.rig.queue, 1);
        fixture
    }

    /// The buffer is in video memory. The GPU has loaded all code, needs no fence for earlier work, and is paused.
    pub fn paused(words: usize) -> Self {
        let fixture = Self::launched_once(0, words);
        assert_eq!(fixture.rig.run(&fixture.add, &[1u32], &[1], &[]), [1]);
        fixture.add.set(0, *fixture.buffer).set(1, 10);
        pause(true);
        fixture
    }

    /// A ring's first dispatch has an acquire for the sake of its arguments, which would hide a missing one.
    fn launched_once(flags: cl_mem_flags, words: usize) -> Self {
        let rig = Rig::new();
        let (buffer, add) = (rig.buffer_with(flags, &vec![1_u32; words]), rig.kernel(ADD));
        rig.launch(add.set(0, *buffer).set(1, 0), &[words], &[]);
        Self { buffer, add, words, rig }
    }

    pub fn add(&self, queue: &Owned, after: &[cl_event]) -> Owned {
        launch_after(queue, &self.add, self.words, after)
    }

    pub fn write(&self, queue: &Owned, from: &[u32], after: &[cl_event]) -> Owned {
        enqueue!(
            clEnqueueWriteBuffer(**queue, *self.buffer, CL_FALSE, 0, size_of_val(from), input(from)),
            *after
        )
    }

    /// Sets every word with a blocking write.
    pub fn overwrite(&self, value: u32) {
        let (queue, words) = (*self.rig.queue, vec![value; self.words]);
        enqueue!(clEnqueueWriteBuffer(queue, *self.buffer, CL_TRUE, 0, 4 * self.words, input(&words[..])));
    }

    pub fn read(&self, queue: &Owned, to: &mut [u32], after: &[cl_event]) -> Owned {
        enqueue!(clEnqueueReadBuffer(**queue, *self.buffer, CL_FALSE, 0, size_of_val(to), output(to)), *after)
    }

    #[track_caller]
    pub fn expect(&self, queue: &Owned, value: u32) {
        same(&read_through::<u32>(queue, &self.buffer), &vec![value; self.words]);
    }
}
