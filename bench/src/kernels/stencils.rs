//! The inputs and results of `kernels/stencils.cl`.

use super::case::*;

super::family!("stencils.cl": saxpy, stencil_2d, stencil_3d, convolution, grey, transpose);

fn saxpy(scale: usize) -> Case {
    let count = (4 << 20) * scale * scale;
    Case {
        global: vec![count],
        local: vec![],
        output: Output::Floats(count),
        inputs: vec![floats(1, count), floats(2, count), Argument::Word(2.5f32.to_bits())],
        expected: Box::new(|i| 2.5 * unit(1, i) + unit(2, i)),
    }
}

fn stencil_2d(scale: usize) -> Case {
    let side = 2048 * scale;
    let on_edge = move |i: usize| [i % side, i / side].iter().any(|&at| at == 0 || at == side - 1);
    let mean = move |i: usize| [i, i - 1, i + 1, i - side, i + side].map(|at| unit(1, at) / 5.0).iter().sum();
    Case {
        global: vec![side, side],
        local: vec![],
        output: Output::Floats(side * side),
        inputs: vec![floats(1, side * side), number(side)],
        expected: Box::new(move |i| if on_edge(i) { unit(1, i) } else { mean(i) }),
    }
}

/// The place `by` steps from `at`, or the nearest that is below `size`.
pub fn near(at: usize, by: isize, size: usize) -> usize {
    at.saturating_add_signed(by).min(size - 1)
}

fn stencil_3d(scale: usize) -> Case {
    let (side, depth) = (320 * scale, 40);
    let expected = move |i: usize| {
        let (x, y, z) = (i % side, i / side % side, i / side / side);
        let at = |x, y, z| unit(1, (z * side + y) * side + x);
        let three =
            |by| at(near(x, by, side), y, z) + at(x, near(y, by, side), z) + at(x, y, near(z, by, depth));
        at(x, y, z) + three(-1) + three(1)
    };
    Case {
        global: vec![side, side],
        local: vec![32, 4],
        output: Output::Floats(side * side * depth),
        inputs: vec![floats(1, side * side * depth), number(side), number(depth)],
        expected: Box::new(expected),
    }
}

fn convolution(scale: usize) -> Case {
    let side = 1024 * scale;
    let term = move |i: usize, k: usize| {
        let (x, y) = (near(i % side, k as isize % 5 - 2, side), near(i / side, k as isize / 5 - 2, side));
        unit(2, k) * unit(1, y * side + x)
    };
    Case {
        global: vec![side, side],
        local: vec![16, 16],
        output: Output::Floats(side * side),
        inputs: vec![floats(1, side * side), floats(2, 25), number(side), number(2)],
        expected: Box::new(move |i| (0..25).map(|k| term(i, k)).sum()),
    }
}

fn grey(scale: usize) -> Case {
    let count = (4 << 20) * scale * scale - 5;
    let channel = |at| noise(1, at) & 255;
    Case {
        global: vec![count.next_multiple_of(64)],
        local: vec![64],
        output: Output::Bytes(count),
        inputs: vec![Argument::Buffer(bytes(1, 3 * count)), number(count)],
        expected: Box::new(move |i| {
            ((77 * channel(3 * i) + 150 * channel(3 * i + 1) + 29 * channel(3 * i + 2)) >> 8).into()
        }),
    }
}

fn transpose(scale: usize) -> Case {
    let side = 2000 * scale;
    Case {
        global: vec![side, side],
        local: vec![16, 16],
        output: Output::Floats(side * side),
        inputs: vec![floats(1, side * side), number(side)],
        expected: Box::new(move |i| unit(1, i % side * side + i / side)),
    }
}
