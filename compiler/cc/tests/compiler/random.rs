//! Seeded random kernels must give the same in lanes as one work-item at a time, and when they are specialised.
//!
//! `OCHRE_TEST_SEEDS=n` tries more of them. A kernel that touches a guard page ends the process, and
//! `--nocapture` then shows its seed.

use fastrand::Rng;
use ochre_abi::{ArgumentFact, Target};
use ochre_test_support::random_kernels::{END_SIZE, ENDS_SIZE, Generator, INPUT_WORDS, OUTPUT_WORDS};
use ochre_test_support::seeds;

use crate::client::specialised;
use crate::launch::{Program, Range, buffer, value};
use crate::mappings::{Mapping, PAGE};

/// The memory that the kernels read. `random_kernels` describes it.
struct Inputs {
    words: Vec<u32>,
    edge: Mapping,
    ends: Mapping,
    mirror: Mapping,
}

impl Inputs {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut edge = Mapping::reserve(PAGE);
        random.fill(edge.open(0..PAGE));
        let mut ends = Mapping::reserve(ENDS_SIZE);
        random.fill(ends.open(0..END_SIZE));
        random.fill(ends.open(ENDS_SIZE - END_SIZE..ENDS_SIZE));
        let words = (0..INPUT_WORDS).map(|_| random.u32(..)).collect();
        Self { words, edge, ends, mirror: Mapping::mirrored_page() }
    }

    /// Runs the kernel, and gives all that it wrote.
    fn run(&mut self, program: &Program, range: Range, one: i32) -> (Vec<u32>, Vec<u8>) {
        let mut output = vec![0u32; OUTPUT_WORDS];
        self.mirror.open(0..PAGE).fill(7);
        let mut arguments = [
            buffer(&mut self.words),
            buffer(&mut output),
            self.edge.argument(),
            self.ends.argument(),
            self.mirror.argument(),
            value(&13),
            value(&one),
        ];
        program.run("k", range, &mut arguments);
        (output, self.mirror.open(0..PAGE).to_vec())
    }
}

#[test]
fn random_kernels_agree_with_single_work_items() {
    let tile = |x, y| Range { groups: [2, 2, 1], local: [x, y, 1], offset: [0; 3] };
    for seed in seeds(0..24) {
        println!("seed {seed}");
        let (source, mut inputs) = (Generator::kernel(seed), Inputs::new(seed));
        let target = if seed % 4 == 3 { Target::HostBaseline } else { Target::Host };
        let [wide, single] =
            ["-w", "-w -cl-opt-disable"].map(|options| Program::build_for(&target, &source, options));
        let lanes = [&wide, &single].map(|program| program.code.kernels[0].sub_group_size);
        assert!(lanes[0] > 1 && lanes[1] == 1, "seed {seed} has {lanes:?} lanes:\n{source}");
        let launches = [
            (Range::line(4, 64), 1),
            (Range::line(2, 128), 2),
            (Range::line(5, 51), 1),
            (tile(8, 8), 1),
            (tile(5, 3), 2),
        ];
        let (range, one) = launches[seed as usize % launches.len()];
        let buffers = [ArgumentFact::Pointer { is_distinct: true, is_aligned: false }; 5];
        let facts = [&buffers[..], &[13, one].map(|n: i32| ArgumentFact::value(&n.to_le_bytes()))].concat();
        let variant = Program::new(specialised(&source, &target, &facts, range.facts()));
        let [found, expected] = [&variant, &single].map(|program| inputs.run(program, range, one));
        assert!(
            found == expected,
            "seed {seed} differs when specialised on {target:?} in {range:?}:\n{source}"
        );
        for (range, one) in launches {
            let [found, expected] = [&wide, &single].map(|program| inputs.run(program, range, one));
            assert!(found == expected, "seed {seed} differs on {target:?} in {range:?}:\n{source}");
        }
    }
}
