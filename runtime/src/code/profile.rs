//! Decides when a kernel is hot, and what its next specialised variant should assume.
//!
//! The kernel's launches are sampled in *windows*. A window collects the facts that its launches have in common,
//! and the time for which at least one of them was on the device. It ends in one of two ways:
//!
//! - Its time exceeds the cost of a compilation. The common facts are then worth a variant. The next window must be
//!   twice as long, so compiling never takes as long as the kernel has run.
//! - Its launches turn out to be so brief that no code could speed them up. Many launches then pass unsampled.
//!
//! A kernel is *warm* when its first window has reached a part of that cost. That is not worth a compilation for this
//! process's sake, but a program that is run again will gain by it.
//!
//! More knowledge can mislead an optimiser. So the first window that has run only a new variant is compared with one
//! before it, and a variant that is much slower is given up.

use std::mem;
use std::ops::Range;

use ochre_abi::Facts;

use super::Choice;

/// The most specialised variants that one process compiles for a kernel on one device.
pub const MAX_NEW_VARIANTS: usize = 4;

/// So many variants may assume all that their own window had in common. A later one assumes only what also holds for
/// every earlier one, which leaves an argument general if it keeps changing.
const INDEPENDENT_VARIANTS: usize = 2;

/// Launches that take less than this many nanoseconds on average are dominated by the cost of launching.
const BRIEF_NANOS: u64 = 10_000;

/// The launches that show a kernel to be brief.
const BRIEF_LAUNCHES: u64 = 32;

/// A kernel is warm once it has run for the time of a compilation, divided by this.
const WARM_DIVISOR: u64 = 16;

/// A variant is given up if its launches take this many times as long. Less could be noise, or a change in the data.
const SLOWER: f64 = 1.5;

/// What is known of one kernel's launches on one device.
#[derive(Default)]
pub struct Profile {
    window: Window,
    /// When the latest sampled launch ended.
    last_end: u64,
    /// The facts of the variants that have been asked for.
    requested: Vec<Facts>,
    /// The latest window before the newest of them took over, until a later one has been compared with it.
    baseline: Option<Window>,
    /// What the launches had in common when the kernel became warm.
    warm: Option<Facts>,
}

#[derive(Default)]
struct Window {
    common: Option<Facts>,
    launches: u64,
    busy_nanos: u64,
    /// The variant that all its launches have run, if they have run the same one.
    choice: Option<Choice>,
}

impl Window {
    fn mean_nanos(&self) -> f64 {
        self.busy_nanos as f64 / self.launches as f64
    }
}

/// What follows from the end of a launch.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Go on sampling.
    Undecided,
    /// Stop sampling for a while.
    Brief,
    /// The kernel has become warm, and its launches have these facts in common.
    Warm(Box<Facts>),
    /// The launches of a long window had these facts in common.
    Hot(Box<Facts>),
    /// The specialised variant with this index is slower than the code that it has replaced.
    Slower(u8),
}

impl Profile {
    /// Adds the facts of a launch that is being enqueued.
    pub fn observe(&mut self, launch: &Facts) {
        match &mut self.window.common {
            Some(common) => common.intersect(launch),
            None => self.window.common = Some(launch.clone()),
        }
    }

    /// Adds a launch that ran `choice`, from when it was sent to the device until it was seen to have ended. A
    /// compilation takes about `cost` nanoseconds.
    pub fn record_time(&mut self, choice: Choice, time: Range<u64>, cost: u64) -> Verdict {
        let window = &mut self.window;
        window.choice = Some(choice).filter(|_| window.launches == 0 || window.choice == Some(choice));
        window.launches += 1;
        window.busy_nanos += time.end.saturating_sub(time.start.max(self.last_end));
        self.last_end = time.end;
        if window.launches >= BRIEF_LAUNCHES && window.busy_nanos < window.launches * BRIEF_NANOS {
            self.window = Window::default();
            return Verdict::Brief;
        }
        if window.busy_nanos < cost << self.requested.len() {
            let is_first = self.warm.is_none() && self.requested.is_empty() && choice == Choice::General;
            if is_first && window.busy_nanos >= cost / WARM_DIVISOR {
                self.warm.clone_from(&window.common);
                return self.warm.clone().map_or(Verdict::Undecided, |common| Verdict::Warm(common.into()));
            }
            return Verdict::Undecided;
        }
        let window = mem::take(window);
        let Some(common) = window.common.clone() else { return Verdict::Undecided };
        match (self.baseline.take(), window.choice) {
            // Times can be compared only for the same work.
            (Some(baseline), Some(Choice::Specialised(index)))
                if baseline.common == window.common && baseline.choice != window.choice =>
            {
                let has_one_size = common.range.is_some_and(|range| range.size.iter().all(Option::is_some));
                if has_one_size && window.mean_nanos() > SLOWER * baseline.mean_nanos() {
                    return Verdict::Slower(index);
                }
            }
            (baseline, None) => self.baseline = baseline.or(Some(window)),
            _ => self.baseline = Some(window),
        }
        Verdict::Hot(common.into())
    }

    /// The facts of [`Verdict::Warm`], unless a variant with just those has been asked for.
    pub fn outdated(&self) -> Option<Facts> {
        self.warm.clone().filter(|warm| !self.requested.contains(warm))
    }

    /// Whether another variant may be asked for.
    pub fn has_room(&self) -> bool {
        self.requested.len() < MAX_NEW_VARIANTS
    }

    /// The facts of the variant to compile for launches that have `facts`, if it would be a new one.
    pub fn request(&mut self, mut facts: Facts) -> Option<Facts> {
        if !self.has_room() || self.requested.contains(&facts) {
            return None;
        }
        if self.requested.len() >= INDEPENDENT_VARIANTS {
            for earlier in &self.requested {
                facts.intersect(earlier);
            }
        }
        let is_new = facts.count() > 0 && !self.requested.contains(&facts);
        self.requested.extend(is_new.then(|| facts.clone()));
        is_new.then_some(facts)
    }
}

#[cfg(test)]
mod tests {
    use ochre_abi::{ArgumentFact, RangeFacts};

    use super::*;

    const COST: u64 = 1_000_000;

    fn facts(values: [Option<u8>; 2]) -> Facts {
        let fact =
            |value: Option<u8>| value.map_or(ArgumentFact::Unknown, |value| ArgumentFact::value(&[value]));
        Facts { arguments: values.into_iter().map(fact).collect(), range: None }
    }

    /// The variants that are asked for by back-to-back launches of this length, each with its launch's number.
    fn variants(nanos: u64, launches: impl Iterator<Item = [u8; 2]>) -> Vec<(u64, Facts)> {
        let (mut profile, mut made) = (Profile::default(), Vec::new());
        for (number, values) in (1..).zip(launches) {
            profile.observe(&facts(values.map(Some)));
            // All were sent at once, so each has waited for those before it.
            if let Verdict::Hot(common) = profile.record_time(Choice::General, 0..number * nanos, COST) {
                made.extend(profile.request(*common).map(|facts| (number, facts)));
            }
        }
        made
    }

    #[test]
    fn a_kernel_is_hot_once_it_has_run_for_as_long_as_a_compilation_takes() {
        assert_eq!(variants(COST / 10, [[1, 2]; 1000].into_iter()), [(10, facts([Some(1), Some(2)]))]);
        assert_eq!(variants(BRIEF_NANOS - 1, [[1, 2]; 1000].into_iter()), []);
    }

    #[test]
    fn a_kernel_becomes_warm_once_and_a_variant_with_other_facts_outdates_that() {
        let mut profile = Profile::default();
        let verdicts = [0, 1, 2].map(|step| {
            profile.observe(&facts([Some(step), Some(7)]));
            profile.record_time(Choice::General, 0..u64::from(step + 1) * COST * 2 / 5, COST)
        });
        let (first, common) = (facts([Some(0), Some(7)]), facts([None, Some(7)]));
        assert_eq!(
            verdicts,
            [Verdict::Warm(first.clone().into()), Verdict::Undecided, Verdict::Hot(common.clone().into())]
        );
        profile.request(common);
        assert_eq!(profile.outdated(), Some(first));
    }

    #[test]
    fn an_argument_that_keeps_changing_is_left_general() {
        let steps = || (0..=255).map(|step| [step, 7]);
        assert_eq!(variants(COST / 10, steps()), [(10, facts([None, Some(7)]))]);
        let slow =
            [(1, facts([Some(0), Some(7)])), (2, facts([Some(1), Some(7)])), (3, facts([None, Some(7)]))];
        assert_eq!(variants(100 * COST, steps()), slow);
    }

    #[test]
    fn only_a_much_slower_variant_is_given_up() {
        let range = RangeFacts { dimensions: 1, group: [1; 3], size: [Some(1); 3] };
        let launch = Facts { range: Some(range), ..facts([Some(1); 2]) };
        for (nanos, is_given_up) in [(COST, false), (5 * COST, false), (7 * COST, true)] {
            let mut profile = Profile::default();
            let [_, second] =
                [(Choice::General, 0..4 * COST), (Choice::Specialised(3), 4 * COST..4 * COST + nanos)].map(
                    |(choice, time)| {
                        profile.observe(&launch);
                        profile.record_time(choice, time, COST)
                    },
                );
            assert_eq!(second == Verdict::Slower(3), is_given_up, "{nanos}");
        }
    }

    #[test]
    fn launches_with_nothing_in_common_get_no_variant() {
        assert_eq!(variants(COST / 10, (0..=255).map(|step| [step, step])), []);
    }
}
