//! How much the process holds, and whether that grows.

use std::{fmt, fs};

use crate::process::system::resident_kib;

/// Each measure, and by how much a pool that is still filling may raise it.
const MEASURES: [(&str, usize); 5] = [
    ("KiB resident", 16 << 10),
    ("KiB allocated", 6 << 10),
    ("mappings", 128),
    ("threads", 16),
    ("descriptors", 8),
];

pub struct Sample([usize; MEASURES.len()]);

impl Sample {
    pub fn take() -> Self {
        // Free pages that the C library keeps are nobody's leak.
        call!(libc::malloc_trim(0));
        let heap = call!(libc::mallinfo2());
        let entries = |folder| fs::read_dir(folder).unwrap().count();
        Self([
            resident_kib(),
            (heap.uordblks + heap.hblkhd) >> 10,
            fs::read_to_string("/proc/self/maps").unwrap().lines().count(),
            entries("/proc/self/task"),
            entries("/proc/self/fd"),
        ])
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().zip(MEASURES).map(|(value, (name, _))| format!("{value} {name}"));
        f.write_str(&Vec::from_iter(parts).join(", "))
    }
}

/// The name of a measure that is higher in the last third of the run than in the middle one. In the
/// first third, pools and caches fill.
pub fn growth(samples: &[Sample]) -> Option<&'static str> {
    let third = samples.len() / 3;
    let grown = |&index: &usize| {
        let [middle, last] = [third, samples.len() - third].map(|start| {
            let mut values =
                Vec::from_iter(samples[start..start + third].iter().map(|sample| sample.0[index]));
            *values.select_nth_unstable(third / 2).1
        });
        last > middle + MEASURES[index].1
    };
    (0..MEASURES.len()).find(grown).map(|index| MEASURES[index].0)
}

#[test]
fn a_leak_is_growth_but_warming_up_and_a_spike_are_not() {
    let run = |descriptors: [usize; 9]| growth(&descriptors.map(|open| Sample([1, 1, 1, 1, open])));
    assert_eq!(run([3, 20, 40, 40, 41, 40, 90, 40, 41]), None);
    assert_eq!(run([3, 6, 9, 12, 15, 18, 21, 24, 27]), Some("descriptors"));
}
