//! Reads, writes, copies and fills.

use crate::support::*;

/// Sizes on both sides of the thresholds between transfer paths.
const SIZES: [usize; 6] = [1, 255, 4096, 16 << 10 | 3, 64 << 10 | 1, 1 << 20 | 7];

#[test]
fn writes_and_reads_move_exactly_their_range() {
    let rig = Rig::new();
    for (size, blocking) in SIZES.into_iter().zip([CL_TRUE, CL_FALSE].into_iter().cycle()) {
        let (mut expected, data, mut back) = (noise(size + 40, 1), noise(size + 1, 2), vec![9_u8; size + 4]);
        let buffer = rig.buffer(&expected);
        let write =
            enqueue!(clEnqueueWriteBuffer(*rig.queue, *buffer, blocking, 13, size, input(&data[1..])));
        let read =
            enqueue!(clEnqueueReadBuffer(*rig.queue, *buffer, blocking, 14, size, output(&mut back[3..])));
        read.wait();
        expected[13..][..size].copy_from_slice(&data[1..]);
        same(&back, &[&[9; 3], &expected[14..][..size], &[9]].concat());
        same(&rig.read(&buffer), &expected);
        assert_eq!([write.command(), read.command()], [CL_COMMAND_WRITE_BUFFER, CL_COMMAND_READ_BUFFER]);
    }
}

#[test]
fn copies_move_exactly_their_range() {
    let rig = Rig::new();
    for (&size, (from, to)) in SIZES[..5].iter().zip([(0, 0), (1, 2), (16, 32), (7, 0), (4, 12)]) {
        let (source, mut expected) = (noise(size + 40, 1), noise(size + 40, 2));
        let buffers = [rig.buffer(&source), rig.buffer(&expected)];
        enqueue!(clEnqueueCopyBuffer(*rig.queue, *buffers[0], *buffers[1], from, to, size));
        expected[to..][..size].copy_from_slice(&source[from..][..size]);
        same(&rig.read(&buffers[1]), &expected);
    }
}

#[test]
fn fills_repeat_a_pattern_that_is_copied_at_enqueue() {
    let rig = Rig::new();
    for width in (0..8).map(|power| 1 << power) {
        let (mut expected, mut pattern, gate) = (noise(width * 41, 1), noise(width, 2), rig.gate());
        let buffer = rig.buffer(&expected);
        enqueue!(
            clEnqueueFillBuffer(*rig.queue, *buffer, input(&pattern[..]), width, width * 3, width * 37),
            [*gate]
        );
        expected[width * 3..width * 40].copy_from_slice(&pattern.repeat(37));
        pattern.fill(0);
        ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
        same(&rig.read(&buffer), &expected);
    }
}

/// One side of a rectangle: its origin, row pitch and slice pitch.
type Side = ([usize; 3], usize, usize);

fn copy_rect(from: &[u8], to: &mut [u8], sides: [Side; 2], [width, height, depth]: [usize; 3]) {
    for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
        let [source, target] = sides.map(|(origin, row, slice)| {
            let row = if row == 0 { width } else { row };
            origin[0]
                + (origin[1] + y) * row
                + (origin[2] + z) * if slice == 0 { row * height } else { slice }
        });
        to[target..][..width].copy_from_slice(&from[source..][..width]);
    }
}

#[test]
fn rectangles_follow_their_origins_and_pitches() {
    let rig = Rig::new();
    let queue = *rig.queue;
    let shapes: [([Side; 2], [usize; 3]); 4] = [
        ([([1, 2, 1], 19, 190), ([3, 0, 2], 11, 77)], [7, 5, 3]),
        ([([0, 0, 0], 0, 0), ([16, 1, 0], 64, 0)], [32, 9, 1]),
        ([([5, 0, 0], 0, 0), ([0, 0, 1], 0, 0)], [13, 4, 6]),
        ([([2, 1, 0], 3, 30), ([0, 0, 0], 1, 12)], [1, 9, 8]),
    ];
    for (sides @ [(a, a_row, a_slice), (b, b_row, b_slice)], size) in shapes {
        let (source, mut host, mut expected) = (noise(1000, 1), noise(1000, 2), noise(1000, 2));
        let (from, written, copied) = (rig.buffer(&source), rig.buffer(&host), rig.buffer(&host));
        copy_rect(&source, &mut expected, sides, size);
        let [a, b, size] = [&a, &b, &size].map(|triple| triple.as_ptr());
        let (data, place) = (input(&source[..]), output(&mut host));
        enqueue!(clEnqueueWriteBufferRect(
            queue, *written, CL_FALSE, b, a, size, b_row, b_slice, a_row, a_slice, data
        ));
        enqueue!(clEnqueueCopyBufferRect(queue, *from, *copied, a, b, size, a_row, a_slice, b_row, b_slice));
        enqueue!(clEnqueueReadBufferRect(
            queue, *from, CL_TRUE, a, b, size, a_row, a_slice, b_row, b_slice, place
        ));
        for got in [host, rig.read(&written), rig.read(&copied)] {
            same(&got, &expected);
        }
    }
}

#[test]
fn a_copy_within_one_buffer_may_interleave_but_not_overlap() {
    let (rig, mut expected) = (Rig::new(), noise(512, 1));
    let (queue, buffer) = (*rig.queue, rig.buffer(&expected));
    let (low, high) = (sub_buffer(&buffer, 0, 0, 256), sub_buffer(&buffer, 0, 128, 256));
    refused!(CL_MEM_COPY_OVERLAP, clEnqueueCopyBuffer(queue, *buffer, *buffer, 0, 9, 10));
    refused!(CL_MEM_COPY_OVERLAP, clEnqueueCopyBuffer(queue, *low, *high, 120, 0, 9));
    let [left, near, right, size] =
        [&[0, 0, 0], &[7, 1, 0], &[8, 0, 0], &[8, 4, 2]].map(|triple| triple.as_ptr());
    refused!(
        CL_MEM_COPY_OVERLAP,
        clEnqueueCopyBufferRect(queue, *buffer, *buffer, left, near, size, 16, 0, 16, 0)
    );
    enqueue!(clEnqueueCopyBufferRect(queue, *buffer, *buffer, left, right, size, 16, 0, 16, 0));
    enqueue!(clEnqueueCopyBuffer(queue, *low, *high, 120, 0, 8));
    copy_rect(&expected.clone(), &mut expected, [([0; 3], 16, 0), ([8, 0, 0], 16, 0)], [8, 4, 2]);
    expected.copy_within(120..128, 128);
    same(&rig.read(&buffer), &expected);
}

#[test]
fn bad_ranges_are_refused() {
    let (rig, mut host) = (Rig::new(), [0_u8; 256]);
    let (buffer, other) = (rig.buffer(&host), rig.buffer(&host));
    let (queue, host) = (*rig.queue, output(&mut host));
    for (offset, size) in [(0, 257), (256, 1), (257, 0), (usize::MAX, 2), (2, usize::MAX)] {
        refused!(CL_INVALID_VALUE, clEnqueueReadBuffer(queue, *buffer, CL_TRUE, offset, size, host));
        refused!(CL_INVALID_VALUE, clEnqueueWriteBuffer(queue, *buffer, CL_TRUE, offset, size, host));
        refused!(CL_INVALID_VALUE, clEnqueueCopyBuffer(queue, *buffer, *other, offset, 0, size));
        refused!(CL_INVALID_VALUE, clEnqueueCopyBuffer(queue, *buffer, *other, 0, offset, size));
        refused!(CL_INVALID_VALUE, clEnqueueFillBuffer(queue, *buffer, host, 1, offset, size));
    }
    refused!(CL_INVALID_VALUE, clEnqueueReadBuffer(queue, *buffer, CL_TRUE, 0, 4, null_mut()));
    refused!(CL_INVALID_VALUE, clEnqueueFillBuffer(queue, *buffer, null(), 4, 0, 4));
    for (width, offset, size) in [(0, 0, 4), (3, 0, 6), (256, 0, 256), (4, 2, 4), (4, 0, 6)] {
        refused!(CL_INVALID_VALUE, clEnqueueFillBuffer(queue, *buffer, host, width, offset, size));
    }
    let zero = [0; 3].as_ptr();
    let regions =
        [([0, 1, 1], 0, 0), ([8, 2, 1], 7, 0), ([8, 2, 2], 8, 8), ([8, 2, 2], 8, 20), ([16, 4, 5], 0, 0)];
    for (size, row, slice) in regions {
        refused!(
            CL_INVALID_VALUE,
            clEnqueueReadBufferRect(
                queue,
                *buffer,
                CL_TRUE,
                zero,
                zero,
                size.as_ptr(),
                row,
                slice,
                0,
                0,
                host
            )
        );
    }
}

#[test]
fn an_empty_transfer_keeps_its_place_in_the_order() {
    let rig = Rig::new();
    let (buffer, gate) = (rig.buffer(&[1]), rig.gate());
    let write = enqueue!(clEnqueueWriteBuffer(*rig.queue, *buffer, CL_FALSE, 4, 0, input(&2)), [*gate]);
    assert!(write.status() > CL_RUNNING);
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    write.wait();
    assert_eq!((write.command(), rig.read(&buffer)), (CL_COMMAND_WRITE_BUFFER, vec![1]));
}

#[test]
fn a_gated_write_sends_what_its_source_holds_when_the_gate_opens() {
    let rig = Rig::new();
    for size in [64, 16 << 10 | 3, 64 << 10 | 1] {
        let (mut data, gate) = (noise(size, 1), rig.gate());
        let buffer = rig.buffer(&data);
        enqueue!(clEnqueueWriteBuffer(*rig.queue, *buffer, CL_FALSE, 0, size, output(&mut data)), [*gate]);
        ok!(clFlush(*rig.queue));
        data.copy_from_slice(&noise(size, 2));
        ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
        same(&rig.read(&buffer), &data);
    }
}
