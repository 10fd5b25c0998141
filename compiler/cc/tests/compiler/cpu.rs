//! Each language feature, run on the CPU.

use std::sync::LazyLock;

use ochre_abi::Target;

use crate::launch::{Argument, Program, Range, buffer, value};

pub const FEATURES: &str = include_str!("kernels/features.cl");

static PROGRAMS: LazyLock<[Program; 2]> = LazyLock::new(|| {
    [Target::Host, Target::HostBaseline].map(|target| Program::build_for(&target, FEATURES, "-cl-std=CL3.0"))
});

/// The bytes of the kernels' `Record`.
fn record(weight: f64, table: [i32; 3]) -> Vec<u8> {
    [&[0; 8][..], &weight.to_le_bytes(), bytemuck::bytes_of(&table), &[0; 4]].concat()
}

#[test]
fn work_items_know_their_places() {
    for (program, local) in PROGRAMS.iter().zip([[19, 2, 3], [32, 1, 2]]) {
        let range = Range { groups: [3, 2, 2], local, offset: [5, 6, 7] };
        let mut out = vec![[0u64; 8]; range.items()];
        program.run("places", range, &mut [buffer(&mut out)]);
        for (linear, found) in (0..).zip(out) {
            let (mut rest, mut expected) = (linear, [0, 0, 0, 0, 0, 0, 0, 1_001_001]);
            for d in 0..3 {
                let (local, groups) = (u64::from(local[d]), u64::from(range.groups[d]));
                let id = rest % (local * groups);
                rest /= local * groups;
                expected[d] = id + range.offset[d] + 1000 * (id % local) + 1_000_000 * (id / local);
                expected[4 + d] = local * groups + 1000 * local + 1_000_000 * groups;
            }
            assert_eq!(found, expected);
        }
    }
}

#[test]
fn arguments_of_every_kind_arrive() {
    for program in &*PROGRAMS {
        let (mut out, record, wide) =
            ([0f64; 6], record(2.5, [10, 20, 30]), std::array::from_fn::<_, 16, _>(|i| i as i64));
        let mut index = [1];
        let arguments = &mut [
            value(&-3i8),
            buffer(&mut out),
            value(&[1f32, 2.0, 3.0, 0.0]),
            Argument::Value(&record),
            value(&-300i16),
            buffer(&mut index),
            value(&wide),
        ];
        program.run("arguments", Range::line(1, 2), arguments);
        assert_eq!(out, [-3.0, 3.0, 2.5, 21.0, -300.0, 15.0]);
    }
}

#[test]
fn values_and_arrays_live_across_barriers() {
    for program in &*PROGRAMS {
        for size in [1, 7, 48, 100, 1024] {
            let before: Vec<i32> = (0..3 * size).map(|i| i * 7 % 11).collect();
            let (mut data, bytes) = (before.clone(), 4 * size as usize);
            let arguments = &mut [buffer(&mut data), Argument::Local(bytes), Argument::Local(bytes)];
            program.run("reduce", Range::line(3, size as u32), arguments);
            let expected = before.chunks(size as usize).flat_map(|group| {
                let total = 3 * group.iter().sum::<i32>() + size;
                group.iter().map(move |own| total + own * (own % 5))
            });
            assert_eq!(data, expected.collect::<Vec<_>>(), "groups of {size}");
        }
    }
}

#[test]
fn tiles_of_any_width_share_local_memory() {
    for program in &*PROGRAMS {
        for side in [16, 8, 3] {
            let range = Range { groups: [3, 1, 1], local: [side, side, 1], offset: [0; 3] };
            let mut data: Vec<_> = (0..range.items() as u32).collect();
            program.run("transpose_tiles", range, &mut [buffer(&mut data)]);
            let places = (0..side).flat_map(|y| (0..3 * side).map(move |x| (x, y)));
            assert!(data.into_iter().eq(places.map(|(x, y)| x % side * 3 * side + x - x % side + y)));
        }
    }
}

#[test]
fn a_barrier_does_not_wait_for_work_items_that_have_returned() {
    for (program, size) in PROGRAMS.iter().zip([64, 63]) {
        let mut data = [0; 21];
        program.run("leave_early", Range::line(1, size), &mut [buffer(&mut data), value(&21)]);
        assert!(data.into_iter().eq((0..21).rev()));
    }
}

#[test]
fn atomics_count_every_work_item() {
    for program in &*PROGRAMS {
        let (mut counts, mut wide, mut lock) = ([0; 3], [0i64], [0; 2]);
        program.run("atomics", Range::line(3, 32), &mut [buffer(&mut counts), buffer(&mut wide)]);
        program.run("lock", Range::line(3, 32), &mut [buffer(&mut lock)]);
        assert_eq!((counts, wide, lock), ([96, 95, -192], [96 << 33], [0, 96]));
    }
}

#[test]
fn pointers_can_be_stored_in_constants_and_structures() {
    for program in &*PROGRAMS {
        let (mut out, mut records, mut chosen) = ([0; 6], record(0.0, [100, 200, 300]), [1]);
        program.run("constants", Range::line(1, 6), &mut [buffer(&mut out), buffer(&mut records)]);
        program.run("local_pointers", Range::line(1, 1), &mut [buffer(&mut chosen)]);
        assert_eq!((out, chosen), ([100, 201, 302, 103, 204, 305], [9]));
    }
}

#[test]
fn printf_writes_whole_records_until_the_buffer_is_full() {
    for program in &*PROGRAMS {
        let text = program.run("print", Range::line(1, 2), &mut []);
        assert_eq!(text, "0 zero 0.50 1,-2 10000000000%\n1 one 0.50 1,-2 10000000000%\n");
        let text = program.run("print", Range::line(4, 64), &mut []);
        assert!((10..256).contains(&text.lines().count()) && text.lines().all(|line| line.ends_with('%')));
    }
}

#[test]
fn division_never_traps_and_buffers_need_no_alignment() {
    for program in &*PROGRAMS {
        let mut bytes = [&[0][..], bytemuck::bytes_of(&[1, i32::MIN, 17, -17, 0, -1, 5, 5])].concat();
        let mut wide = [i64::MIN, -1];
        program.run("divide", Range::line(1, 1), &mut [buffer(&mut bytes[1..]), buffer(&mut wide)]);
        assert_eq!(bytemuck::pod_read_unaligned::<[i32; 2]>(&bytes[9..17]), [5, -5]);
    }
}

#[test]
fn a_group_copies_together() {
    for program in &*PROGRAMS {
        let mut data: Vec<_> = (0..32).map(|i| [i as f32; 4]).collect();
        program.run("copy_async", Range::line(1, 32), &mut [buffer(&mut data), Argument::Local(512)]);
        assert!(data.into_iter().eq((0..32).rev().map(|i| [2.0 * i as f32; 4])));
    }
}

#[test]
fn maths_works_with_and_without_instruction_set_extensions() {
    for program in &*PROGRAMS {
        let (x, y) = (1.5f32, 4f64);
        let (mut f, mut d, mut h) = ([x, 0.0], [y, 0.0], [0x3e00u16, 0]);
        program.run("maths", Range::line(1, 1), &mut [buffer(&mut f), buffer(&mut d), buffer(&mut h)]);
        assert!((f[1] - (x.sin() + x.exp() + x.powf(2.5) + x.ln() + x.cos() + 1.0 + x * x + x)).abs() < 1e-5);
        assert!((d[1] - (y.cosh() + 6.5)).abs() < 1e-13);
        assert_eq!(h[1], 0x4600);
    }
}
