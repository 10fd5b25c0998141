//! Finds out by timing whether a kernel is faster with vector lanes or without.
//!
//! Where lanes gather or part ways, that depends on the data. Both forms give the same results, so now
//! and then a few groups of a launch take turns in each, and the rest run in the form that won.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use ochre_agent::os;
use ochre_sync::Mutex;

/// The nanoseconds that a sample should take. One of less than a tenth of that is mostly noise.
const SAMPLE: u64 = 20_000;
/// Small groups may be run together, so a sample has enough of them to fill any lanes.
const LANES: u64 = 32;
/// The pairs of samples in a whole contest.
const PAIRS: usize = 6;
/// The kernel runs for this many samples' time before a contest, and this many contests' time after one.
const PATIENCE: u64 = 40;

#[derive(Default)]
pub(crate) struct Trial {
    without_lanes: AtomicBool,
    /// The nanoseconds that the kernel has run since the last contest.
    ran: AtomicU64,
    /// The picoseconds that a work-item took lately.
    pace: AtomicU64,
    contest: Mutex<Contest>,
}

#[derive(Default)]
struct Contest {
    /// The paces of the present form and of the other, by turns.
    paces: Vec<u64>,
    spent: u64,
    /// How long the kernel must run before it starts.
    wait: u64,
}

impl Trial {
    /// Has `run` run all `groups`, of `items` work-items each, with lanes or without.
    pub fn run(&self, mut groups: Range<u64>, items: u64, mut run: impl FnMut(Range<u64>, bool)) {
        let mut timed = |groups: Range<u64>, without_lanes| {
            let (start, count) = (os::now(), groups.end - groups.start);
            run(groups, without_lanes);
            let took = os::now() - start;
            (took, took.saturating_mul(1000) / count.saturating_mul(items))
        };
        let group_time = (self.pace.load(Relaxed).saturating_mul(items) / 1000).max(1);
        if let Some(mut contest) = self.contest.try_lock()
            && self.ran.load(Relaxed) / PATIENCE
                > contest.wait.max(group_time * LANES.div_ceil(items)).max(SAMPLE)
        {
            let sample = SAMPLE.div_ceil(group_time).next_multiple_of(LANES.div_ceil(items));
            while (groups.end - groups.start).saturating_mul(group_time) > SAMPLE / 10 {
                let (end, present) =
                    (groups.end.min(groups.start + sample), self.without_lanes.load(Relaxed));
                let (took, pace) = timed(groups.start..end, present != (contest.paces.len() % 2 == 1));
                groups.start = end;
                if let Some(other_won) = contest.judge(took, pace) {
                    self.without_lanes.store(present != other_won, Relaxed);
                    self.ran.store(0, Relaxed);
                    break;
                }
            }
        }
        if !groups.is_empty() {
            let (took, pace) = timed(groups, self.without_lanes.load(Relaxed));
            self.ran.fetch_add(took, Relaxed);
            self.pace.store(pace, Relaxed);
        }
    }
}

impl Contest {
    /// Takes a sample. If that ends the contest, says whether the other form has won. To win it must
    /// be faster in all and in most pairs, so that a thread which lost its core once decides nothing.
    fn judge(&mut self, took: u64, pace: u64) -> Option<bool> {
        self.paces.push(pace);
        self.spent += took;
        let (pairs, []) = self.paces.as_chunks::<2>() else { return None };
        let [present, other] = [0, 1].map(|side| pairs.iter().map(|pair| pair[side] as f64).sum::<f64>());
        let wins = pairs.iter().filter(|[present, other]| other < present).count();
        if pairs.len() < PAIRS && (wins > 0 || other * (pairs.len() as f64) < 5.0 * present) {
            return None;
        }
        let won = other < 0.9 * present && 2 * wins > PAIRS;
        *self = Self { wait: self.spent, ..Self::default() };
        Some(won)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict, and the pairs that it took.
    fn verdict(pairs: [[u64; 2]; PAIRS]) -> (bool, usize) {
        let mut contest = Contest::default();
        let verdicts = pairs.as_flattened().iter().map(|&pace| contest.judge(1, pace));
        verdicts.zip(1..).find_map(|(verdict, samples)| Some((verdict?, samples / 2))).unwrap()
    }

    #[test]
    fn the_other_form_wins_only_if_it_is_steadily_faster() {
        assert_eq!(verdict([[100, 60]; PAIRS]), (true, PAIRS));
        assert_eq!(verdict([[100, 95]; PAIRS]), (false, PAIRS));
        assert_eq!(
            verdict([[9000, 110], [100, 110], [100, 110], [100, 110], [100, 110], [100, 110]]),
            (false, PAIRS)
        );
    }

    #[test]
    fn a_much_slower_form_is_soon_given_up() {
        assert_eq!(verdict([[100, 800]; PAIRS]), (false, 1));
        assert_eq!(verdict([[100, 200]; PAIRS]), (false, 3));
    }

    #[test]
    fn every_group_runs_once_in_a_contest() {
        let trial = Trial { ran: u64::MAX.into(), pace: 1_000_000.into(), ..Trial::default() };
        let (mut groups, mut forms) = (Vec::new(), Vec::new());
        trial.run(5..1000, 1, |run, without_lanes| (groups.extend(run), forms.push(without_lanes)).0);
        assert_eq!(groups, Vec::from_iter(5..1000));
        assert_eq!(forms[..2], [false, true]);
    }
}
