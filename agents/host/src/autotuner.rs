//! Chooses by timing between a kernel's SIMD clone and its scalar one.
//!
//! If the SIMD lanes gather or diverge, the faster clone depends on the data. Both give the same results. So
//! from time to time the autotuner holds a comparison: it runs a few groups of a launch in each clone by turns,
//! and times them. All other groups run in the clone that won the last comparison.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use ochre_os::{self as os, Mutex};

/// How long one timed sample should take. A sample of less than a tenth of this is mostly noise.
const SAMPLE_NANOS: u64 = 20_000;
/// The most SIMD lanes that a kernel has. Small groups may share one vector, so a sample needs enough of them to
/// fill it.
const MAX_LANES: u64 = 32;
/// A comparison has at most this many pairs of samples.
const PAIRS: usize = 6;
/// Before a comparison starts, the kernel must have run this many times as long as a sample, and as the last
/// comparison. That keeps the autotuner's cost to a small share of the kernel's time.
const RUN_TIME_FACTOR: u64 = 40;

#[derive(Default)]
pub(crate) struct Autotuner {
    /// Whether the scalar clone is the current one.
    use_scalar: AtomicBool,
    /// How long the kernel has run since the last comparison.
    nanos_since_comparison: AtomicU64,
    /// How long one work-item took in the latest run.
    picos_per_item: AtomicU64,
    /// One thread at a time takes samples.
    comparison: Mutex<Comparison>,
}

/// A comparison in progress, which may span several launches.
#[derive(Default)]
struct Comparison {
    /// The picoseconds for each work-item, in the current clone and in the other by turns.
    samples: Vec<u64>,
    /// How long those samples took in all.
    nanos: u64,
    /// The same for the previous comparison.
    previous_nanos: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Keep,
    Switch,
}

#[derive(Clone, Copy)]
struct Timing {
    nanos: u64,
    picos_per_item: u64,
}

impl Autotuner {
    /// Runs each of `groups` once, through calls of `run` with a range and whether to use the scalar clone.
    pub fn run(&self, mut groups: Range<u64>, group_size: u64, mut run: impl FnMut(Range<u64>, bool)) {
        let mut run_timed = |groups: Range<u64>, scalar| {
            let items = (groups.end - groups.start).saturating_mul(group_size);
            let start = os::now();
            run(groups, scalar);
            let nanos = os::now() - start;
            Timing { nanos, picos_per_item: nanos.saturating_mul(1000) / items }
        };
        self.sample_if_due(&mut groups, group_size, &mut run_timed);
        if !groups.is_empty() {
            let timing = run_timed(groups, self.use_scalar.load(Relaxed));
            self.nanos_since_comparison.fetch_add(timing.nanos, Relaxed);
            self.picos_per_item.store(timing.picos_per_item, Relaxed);
        }
    }

    /// If a comparison is due, runs groups from the front of `groups` as its samples, and removes them.
    fn sample_if_due(
        &self,
        groups: &mut Range<u64>,
        group_size: u64,
        run_timed: &mut impl FnMut(Range<u64>, bool) -> Timing,
    ) {
        let Some(mut comparison) = self.comparison.try_lock() else { return };
        let group_nanos = (self.picos_per_item.load(Relaxed).saturating_mul(group_size) / 1000).max(1);
        let groups_per_vector = MAX_LANES.div_ceil(group_size);
        let cost = SAMPLE_NANOS.max(group_nanos * groups_per_vector).max(comparison.previous_nanos);
        if self.nanos_since_comparison.load(Relaxed) / RUN_TIME_FACTOR <= cost {
            return;
        }
        let groups_per_sample = SAMPLE_NANOS.div_ceil(group_nanos).next_multiple_of(groups_per_vector);
        while (groups.end - groups.start).saturating_mul(group_nanos) > SAMPLE_NANOS / 10 {
            let sample = groups.start..groups.end.min(groups.start + groups_per_sample);
            groups.start = sample.end;
            let current = self.use_scalar.load(Relaxed);
            let scalar = if comparison.samples.len().is_multiple_of(2) { current } else { !current };
            if let Some(verdict) = comparison.add(run_timed(sample, scalar)) {
                if verdict == Verdict::Switch {
                    self.use_scalar.store(!current, Relaxed);
                }
                self.nanos_since_comparison.store(0, Relaxed);
                return;
            }
        }
    }
}

impl Comparison {
    /// Adds a sample, and returns the verdict if that ends the comparison.
    ///
    /// To win, the other clone must be 10% faster in total and faster in most pairs. So one sample in which the
    /// thread was preempted decides nothing.
    fn add(&mut self, sample: Timing) -> Option<Verdict> {
        self.samples.push(sample.picos_per_item);
        self.nanos += sample.nanos;
        let (pairs, []) = self.samples.as_chunks::<2>() else { return None };
        let [current, other] = [0, 1].map(|side| pairs.iter().map(|pair| pair[side] as f64).sum::<f64>());
        let wins = pairs.iter().filter(|[current, other]| other < current).count();
        // A clone that has won no pair is given up early: at once if it is 5 times slower, after two pairs if
        // it is 2.5 times slower, and so on.
        let is_hopeless = wins == 0 && other * pairs.len() as f64 >= 5.0 * current;
        if pairs.len() < PAIRS && !is_hopeless {
            return None;
        }
        let other_is_faster = other < 0.9 * current && 2 * wins > PAIRS;
        *self = Self { previous_nanos: self.nanos, ..Self::default() };
        Some(if other_is_faster { Verdict::Switch } else { Verdict::Keep })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict, and the number of pairs that it took.
    fn verdict(pairs: [[u64; 2]; PAIRS]) -> (Verdict, usize) {
        let mut comparison = Comparison::default();
        for (count, &picos_per_item) in (1..).zip(pairs.as_flattened()) {
            if let Some(verdict) = comparison.add(Timing { nanos: 1, picos_per_item }) {
                return (verdict, count / 2);
            }
        }
        panic!("the comparison did not end");
    }

    #[test]
    fn the_other_clone_wins_only_if_it_is_steadily_faster() {
        assert_eq!(verdict([[100, 60]; PAIRS]), (Verdict::Switch, PAIRS));
        assert_eq!(verdict([[100, 95]; PAIRS]), (Verdict::Keep, PAIRS));
        let one_outlier = [[9000, 110], [100, 110], [100, 110], [100, 110], [100, 110], [100, 110]];
        assert_eq!(verdict(one_outlier), (Verdict::Keep, PAIRS));
    }

    #[test]
    fn a_much_slower_clone_is_soon_given_up() {
        assert_eq!(verdict([[100, 800]; PAIRS]), (Verdict::Keep, 1));
        assert_eq!(verdict([[100, 200]; PAIRS]), (Verdict::Keep, 3));
    }

    #[test]
    fn every_group_runs_once_in_a_comparison() {
        let autotuner = Autotuner {
            nanos_since_comparison: u64::MAX.into(),
            picos_per_item: 1_000_000.into(),
            ..Autotuner::default()
        };
        let (mut groups, mut clones) = (Vec::new(), Vec::new());
        autotuner.run(5..1000, 1, |range, scalar| {
            groups.extend(range);
            clones.push(scalar);
        });
        assert_eq!(groups, Vec::from_iter(5..1000));
        assert_eq!(clones[..2], [false, true]);
    }
}
