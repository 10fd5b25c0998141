//! The inputs and results of `kernels/groups.cl`.

use std::ops::Range;

use super::case::*;

super::family!("groups.cl": reduction, scan, scan_tree, histogram, bitonic_sort);

pub const BY_SUB_GROUPS: super::Family = super::Family {
    source: include_str!("../../kernels/sub_groups.cl"),
    kernels: &[("reduction_by_sub_groups", reduction)],
};

const GROUP: usize = 256;

fn input(count: usize) -> Argument {
    words(count, |i| noise(1, i))
}

fn sum(of: Range<usize>) -> f64 {
    of.map(|i| noise(1, i)).fold(0, u32::wrapping_add).into()
}

/// The case of a kernel that reads `count` words and writes as many. A work-item handles `each` of them.
fn in_groups(count: usize, each: usize, expected: fn(usize) -> f64) -> Case {
    Case {
        global: vec![count / each],
        local: vec![GROUP],
        output: Output::Words(count),
        inputs: vec![input(count)],
        expected: Box::new(expected),
    }
}

fn reduction(scale: usize) -> Case {
    let count = (2 << 20) * scale * scale;
    Case {
        global: vec![count],
        local: vec![GROUP],
        output: Output::Words(count / GROUP),
        inputs: vec![input(count), Argument::Local(4 * GROUP)],
        expected: Box::new(|group| sum(group * GROUP..(group + 1) * GROUP)),
    }
}

fn scan(scale: usize) -> Case {
    in_groups((1 << 20) * scale * scale, 1, |i| sum(i - i % GROUP..i + 1))
}

fn scan_tree(scale: usize) -> Case {
    in_groups((1 << 20) * scale * scale, 2, |i| sum(i - i % (2 * GROUP)..i))
}

fn histogram(scale: usize) -> Case {
    let (count, mut bins) = ((2 << 20) * scale * scale, [0.0; 256]);
    for i in 0..count {
        bins[noise(1, i) as usize % 256] += 1.0;
    }
    Case {
        global: vec![count / 64],
        local: vec![GROUP],
        output: Output::Words(256),
        inputs: vec![input(count), number(count)],
        expected: Box::new(move |bin| bins[bin]),
    }
}

fn bitonic_sort(scale: usize) -> Case {
    in_groups((256 << 10) * scale * scale, 1, |i| {
        let mut keys: Vec<_> = (0..GROUP).map(|k| noise(1, i - i % GROUP + k)).collect();
        (*keys.select_nth_unstable(i % GROUP).1).into()
    })
}
