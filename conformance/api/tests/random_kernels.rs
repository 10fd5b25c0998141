//! Seeded random kernels must give the same bytes as general code and as specialised variants, and the same as the
//! CPU gives one work-item at a time.
//!
//! `OCHRE_TEST_SEEDS=n` tries more of them.

use std::hash::{DefaultHasher, Hash, Hasher};

use ochre_test_support::random_kernels::{END_SIZE, ENDS_SIZE, Generator, INPUT_WORDS, OUTPUT_WORDS};
use ochre_test_support::seeds;

use crate::support::*;
use crate::variants::compare_with_general;

const PAGE: usize = 4096;

/// A global size, a local size and the kernel's last argument.
type Launch = ([usize; 2], [usize; 2], i32);

const LAUNCHES: [Launch; 5] = [
    ([256, 1], [64, 1], 1),
    ([256, 1], [128, 1], 2),
    ([255, 1], [51, 1], 1),
    ([16, 16], [8, 8], 1),
    ([10, 6], [5, 3], 2),
];

/// A device with the buffers that the kernels only read.
struct Inputs {
    rig: Rig,
    words: Owned,
    edge: Owned,
    /// Only the parts that the kernels read are written. It is `None` if no kernel needs it.
    ends: Option<Owned>,
}

impl Inputs {
    fn new(device: cl_device_id, needs_ends: bool) -> Self {
        let rig = Rig::with(&[device]);
        let ends = needs_ends.then(|| {
            let buffer = new!(clCreateBuffer(*rig.context, 0, ENDS_SIZE, null_mut()), clReleaseMemObject);
            for (seed, offset) in [(1, 0), (2, ENDS_SIZE - END_SIZE)] {
                let bytes = noise(END_SIZE, seed);
                enqueue!(clEnqueueWriteBuffer(
                    *rig.queue,
                    *buffer,
                    CL_TRUE,
                    offset,
                    END_SIZE,
                    input(&bytes[..])
                ));
            }
            buffer
        });
        Self { words: rig.buffer(&noise(4 * INPUT_WORDS, 3)), edge: rig.buffer(&noise(PAGE, 4)), ends, rig }
    }

    fn build(&self, source: &str, options: &str) -> Owned {
        kernel_of(&self.rig.build(self.rig.source(source), options))
    }

    /// Runs a kernel, and gives all that it wrote.
    fn run(&self, kernel: &Owned, (size, group, one): Launch) -> [Vec<u32>; 2] {
        let Self { rig, words, edge, ends } = self;
        let (out, mirror) = (rig.buffer(&vec![0_u32; OUTPUT_WORDS]), rig.buffer(&[7_u8; 2 * PAGE]));
        for (index, buffer) in (0..).zip([words, &out, edge, ends.as_ref().unwrap_or(edge), &mirror]) {
            kernel.set(index, **buffer);
        }
        rig.launch(kernel.set(5, 13).set(6, one), &size, &group);
        [&out, &mirror].map(|buffer| rig.read(buffer))
    }
}

#[test]
fn random_kernels_agree_unoptimised_general_and_specialised() {
    // The CPU is listed last. Without it, the device under test is its own reference.
    let devices = [device(), *devices().last().unwrap()];
    let largest = |device| ask!(clGetDeviceInfo(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)).get::<usize>();
    let has_room = devices.into_iter().all(|device| largest(device) >= ENDS_SIZE);
    let mut sources: Vec<_> = seeds(0..5).map(|seed| (seed, Generator::kernel(seed))).collect();
    if !has_room {
        skip("there is no buffer of 4 GiB, so the kernels that read one are left out");
        sources.retain(|(_, source)| !Generator::reads_ends(source));
    }
    let specialised = compare_with_general(|| {
        let [tested, reference] = devices.map(|device| Inputs::new(device, has_room));
        for (seed, source) in &sources {
            let (kernel, unoptimised) =
                (tested.build(source, "-w"), reference.build(source, "-w -cl-opt-disable"));
            // The first launch gets a variant with all its facts, and the second breaks some of them.
            for launch in LAUNCHES.into_iter().cycle().skip(*seed as usize % LAUNCHES.len()).take(2) {
                let found = tested.run(&kernel, launch);
                assert!(
                    found == reference.run(&unoptimised, launch),
                    "seed {seed} differs in {launch:?}:\n{source}"
                );
                let mut hasher = DefaultHasher::new();
                found.hash(&mut hasher);
                println!("seed {seed}, {launch:?}: {:x}", hasher.finish());
            }
        }
    });
    assert!(specialised >= sources.len(), "{specialised}");
}
