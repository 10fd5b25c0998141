//! Seeded random kernels must give the same bytes unoptimised, as general code and as specialised variants.
//!
//! `OCHRE_TEST_SEEDS=n` tries more of them.

use std::hash::{DefaultHasher, Hash, Hasher};

use ochre_test_support::random_kernels::{END_SIZE, ENDS_SIZE, Generator, INPUT_WORDS, OUTPUT_WORDS};
use ochre_test_support::seeds;

use crate::support::*;
use crate::variants::compare_with_general;

const PAGE: usize = 4096;

/// Each launch's global size, local size and last argument.
const LAUNCHES: [([usize; 2], [usize; 2], i32); 5] = [
    ([256, 1], [64, 1], 1),
    ([256, 1], [128, 1], 2),
    ([255, 1], [51, 1], 1),
    ([16, 16], [8, 8], 1),
    ([10, 6], [5, 3], 2),
];

/// The kernels' parameter `ends`. Only the parts that they read are written.
fn ends(rig: &Rig) -> Owned {
    let buffer = new!(clCreateBuffer(*rig.context, 0, ENDS_SIZE, null_mut()), clReleaseMemObject);
    for (seed, offset) in [(1, 0), (2, ENDS_SIZE - END_SIZE)] {
        let bytes = noise(END_SIZE, seed);
        enqueue!(clEnqueueWriteBuffer(*rig.queue, *buffer, CL_TRUE, offset, END_SIZE, input(&bytes[..])));
    }
    buffer
}

#[test]
fn random_kernels_agree_unoptimised_general_and_specialised() {
    if device_info(CL_DEVICE_MAX_MEM_ALLOC_SIZE).get::<usize>() < ENDS_SIZE {
        return skip("the device has no buffer of 4 GiB");
    }
    let specialised = compare_with_general(|| {
        let rig = Rig::new();
        let (words, edge, ends) =
            (rig.buffer(&noise(4 * INPUT_WORDS, 3)), rig.buffer(&noise(PAGE, 4)), ends(&rig));
        for seed in seeds(0..5) {
            let source = Generator::kernel(seed);
            let kernels = ["-w", "-w -cl-opt-disable"]
                .map(|options| kernel_of(&rig.build(rig.source(&source), options)));
            // The first launch gets a variant with all its facts, and the second breaks some of them.
            for (size, group, one) in
                LAUNCHES.into_iter().cycle().skip(seed as usize % LAUNCHES.len()).take(2)
            {
                let [found, expected] = kernels.each_ref().map(|kernel| {
                    let (out, mirror) =
                        (rig.buffer(&vec![0_u32; OUTPUT_WORDS]), rig.buffer(&[7_u8; 2 * PAGE]));
                    for (index, buffer) in (0..).zip([&words, &out, &edge, &ends, &mirror]) {
                        kernel.set(index, **buffer);
                    }
                    rig.launch(kernel.set(5, 13).set(6, one), &size, &group);
                    [&out, &mirror].map(|buffer| rig.read::<u32>(buffer))
                });
                assert!(found == expected, "seed {seed} differs in {size:?} and {group:?}:\n{source}");
                let mut hasher = DefaultHasher::new();
                found.hash(&mut hasher);
                println!("seed {seed}, {size:?} in {group:?}: {:x}", hasher.finish());
            }
        }
    });
    assert!(specialised >= seeds(0..5).count(), "{specialised}");
}
