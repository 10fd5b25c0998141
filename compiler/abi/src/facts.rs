//! What a specialised variant of a kernel assumes about its launches.
//!
//! The same type describes one launch, which has the strongest facts, and what several launches have in common.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// The alignment that a [pointer's fact](ArgumentFact::Pointer) speaks of. It is that of a GPU's widest access.
pub const POINTER_ALIGN: u64 = 16;

/// In a range that has [facts](RangeFacts), every global size is at most this, so each ID fits an `int`.
pub const MAX_KNOWN_SIZE: u32 = i32::MAX as u32;

/// One of the forms that a kernel's code can have. All give the same results.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum VariantKind {
    /// It runs any launch.
    General,
    /// It does so too, but without the CPU's SIMD lanes. It serves small launches until the general one is made.
    Provisional,
    /// It runs the launches for which these facts hold.
    Specialised(Box<Facts>),
}

/// What is known of a launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts {
    /// One for each of the kernel's arguments.
    pub arguments: SmallVec<[ArgumentFact; 12]>,
    /// What is known of the range, if anything.
    pub range: Option<RangeFacts>,
}

/// What is known of one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArgumentFact {
    /// Nothing.
    Unknown,
    /// The bytes of an integer, a vector of integers, a sampler or an image's format, followed by zeros.
    Value([u8; 16]),
    /// It is a `global` or `constant` pointer.
    Pointer {
        /// No other argument reaches the memory that this one does.
        is_distinct: bool,
        /// The address is a multiple of [`POINTER_ALIGN`].
        is_aligned: bool,
    },
}

/// A range that starts at ID 0, has only full groups, and is a single dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RangeFacts {
    /// `get_work_dim`.
    pub dimensions: u32,
    /// The size of each group; 1 in unused dimensions.
    pub group: [u32; 3],
    /// The global size in each dimension where that is known.
    pub size: [Option<u32>; 3],
}

impl Facts {
    /// Whether all of these hold for a `launch`.
    pub fn hold_for(&self, launch: &Self) -> bool {
        let range_holds =
            self.range.is_none_or(|own| launch.range.and_then(|other| own.common(other)) == Some(own));
        range_holds
            && self.arguments.iter().zip(&launch.arguments).all(|(&own, &other)| own.common(other) == own)
    }

    /// Keeps only the facts that also hold for `other`.
    pub fn intersect(&mut self, other: &Self) {
        for (own, &other) in self.arguments.iter_mut().zip(&other.arguments) {
            *own = own.common(other);
        }
        self.range = self.range.zip(other.range).and_then(|(own, other)| own.common(other));
    }

    /// The number of things that are known. An intersection that loses any has fewer.
    pub fn count(&self) -> usize {
        let of_argument = |fact: &ArgumentFact| match *fact {
            ArgumentFact::Unknown => 0,
            ArgumentFact::Value(_) => 1,
            ArgumentFact::Pointer { is_distinct, is_aligned } => {
                usize::from(is_distinct) + usize::from(is_aligned)
            }
        };
        let of_range = self.range.map_or(0, |range| 1 + range.size.iter().flatten().count());
        of_range + self.arguments.iter().map(of_argument).sum::<usize>()
    }
}

impl ArgumentFact {
    /// The fact of a value with these bytes. A longer one than a fact holds is unknown.
    pub fn value(bytes: &[u8]) -> Self {
        let mut padded = [0; 16];
        let Some(start) = padded.get_mut(..bytes.len()) else { return Self::Unknown };
        start.copy_from_slice(bytes);
        Self::Value(padded)
    }

    fn common(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (
                Self::Pointer { is_distinct, is_aligned },
                Self::Pointer { is_distinct: other_is_distinct, is_aligned: other_is_aligned },
            ) => Self::Pointer {
                is_distinct: is_distinct && other_is_distinct,
                is_aligned: is_aligned && other_is_aligned,
            },
            _ => Self::Unknown,
        }
    }
}

impl RangeFacts {
    /// The most groups that the range can have along `axis`.
    pub fn max_groups(&self, axis: usize) -> u32 {
        self.size[axis].unwrap_or(MAX_KNOWN_SIZE) / self.group[axis]
    }

    fn common(self, other: Self) -> Option<Self> {
        let size = [0, 1, 2].map(|axis| self.size[axis].filter(|_| self.size[axis] == other.size[axis]));
        (self.dimensions == other.dimensions && self.group == other.group).then_some(Self { size, ..self })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(value: u8, is_distinct: bool, group: u32, size: u32) -> Facts {
        let arguments =
            [ArgumentFact::value(&[value]), ArgumentFact::Pointer { is_distinct, is_aligned: true }];
        let range = RangeFacts { dimensions: 1, group: [group, 1, 1], size: [size, 1, 1].map(Some) };
        Facts { arguments: arguments.into_iter().collect(), range: Some(range) }
    }

    #[test]
    fn an_intersection_holds_for_both_launches_and_loses_only_what_differs() {
        let first = launch(1, true, 8, 64);
        let others = [
            (launch(2, true, 8, 64), 1),
            (launch(1, false, 8, 64), 1),
            (launch(1, true, 8, 128), 1),
            (launch(1, true, 16, 64), 4),
            (Facts { range: None, ..first.clone() }, 4),
        ];
        for (other, lost) in others {
            let mut common = first.clone();
            common.intersect(&other);
            assert!(
                !first.hold_for(&other) && common.hold_for(&first) && common.hold_for(&other),
                "{other:?}"
            );
            assert_eq!(first.count() - common.count(), lost, "{other:?}");
        }
    }
}
