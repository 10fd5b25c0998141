//! Ochre's parsers on real samples and on seeded changes to them, with the fuzzer's checks.
//!
//! With `FUZZ_SEEDS` set, the samples are also written to that folder for the fuzzer to start from.

mod samples;
mod spirv;

use std::path::Path;
use std::{env, fs, panic};

const CASES: usize = 2000;

struct Random(fastrand::Rng);

impl Random {
    fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0.usize(..bound.max(1))
    }

    /// Half of the places are near an end, where the headers and tables are.
    fn place(&mut self, length: usize) -> usize {
        match self.below(4) {
            0 => self.below(length.min(64)),
            1 => length - self.below(length.min(512)),
            _ => self.below(length),
        }
    }

    fn change(&mut self, bytes: &mut Vec<u8>, other: &[u8]) {
        let at = self.place(bytes.len());
        let end = bytes.len().min(at + (1 << self.below(4)));
        let from = self.below(other.len());
        let piece = &other[from..other.len().min(from + self.below(8) + 1)];
        match self.below(8) {
            0 => bytes.truncate(at),
            1 => drop(bytes.drain(at..end)),
            2 => drop(bytes.splice(at..at, piece.iter().copied())),
            3 => bytes[at..end].fill([0, 1, 0x7f, 0x80, 0xff][self.below(5)]),
            4 | 5 => {
                for (byte, new) in bytes[at..].iter_mut().zip(piece) {
                    *byte = *new;
                }
            }
            _ => {
                if let Some(byte) = bytes.get_mut(at) {
                    *byte ^= 1 << self.below(8);
                }
            }
        }
    }
}

fn holds_for_changed_samples(parser: &str, samples: &[Vec<u8>]) {
    let (check, mut random, mut accepted) = (ochre_fuzz::named(parser), Random::new(6), 0);
    for (index, sample) in samples.iter().enumerate() {
        assert!(check(sample), "sample {index} is refused");
        if let Some(seeds) = env::var_os("FUZZ_SEEDS") {
            let folder = Path::new(&seeds).join(parser);
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join(format!("sample-{index}")), sample).unwrap();
        }
    }
    for case in 0..CASES {
        let mut bytes = samples[case % samples.len()].clone();
        for _ in 0..=random.below(3) {
            let other = &samples[random.below(samples.len())];
            random.change(&mut bytes, other);
        }
        let outcome = panic::catch_unwind(|| check(&bytes));
        accepted += usize::from(outcome.unwrap_or_else(|_| panic!("case {case}: {}", bytes.escape_ascii())));
    }
    // Otherwise the changes would be testing a checksum, or nothing.
    assert!((CASES / 20..CASES - CASES / 20).contains(&accepted), "{accepted} cases are accepted");
}

macro_rules! parsers {
    ($($parser:ident)*) => {$(
        #[test]
        fn $parser() {
            holds_for_changed_samples(stringify!($parser), &samples::$parser());
        }
    )*};
}

parsers!(binary cache il loader options printf protocol requests);
