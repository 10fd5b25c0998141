//! The inputs and results of `kernels/images.cl`.

use super::case::*;
use super::stencils::near;

super::family!("images.cl": image_blur, image_zoom);

/// One channel of the input, at a column and a row.
type Channel<'a> = &'a dyn Fn(usize, usize) -> f64;

fn filter(scale: usize, pixel: fn(Channel, usize, usize, usize) -> f64) -> Case {
    let side = 1024 * scale;
    let expected = move |i: usize| {
        let channel = |x, y| (noise(1, 4 * (y * side + x) + i % 4) & 255).into();
        pixel(&channel, i / 4 % side, i / 4 / side, side)
    };
    Case {
        global: vec![side, side],
        local: vec![],
        output: Output::Image(side),
        inputs: vec![Argument::Image(side, bytes(1, 4 * side * side))],
        expected: Box::new(expected),
    }
}

fn image_blur(scale: usize) -> Case {
    filter(scale, |at, x, y, side| {
        (0..9).map(|k| at(near(x, k % 3 - 1, side), near(y, k / 3 - 1, side)) / 9.0).sum()
    })
}

fn image_zoom(scale: usize) -> Case {
    filter(scale, |at, x, y, _| {
        let pair = |along: usize| {
            let (first, share) = (3 * along / 4, (3 * along % 4) as f64 / 4.0);
            [(first, 1.0 - share), (first + 1, share)]
        };
        pair(x).iter().flat_map(|&(x, across)| pair(y).map(|(y, down)| across * down * at(x, y))).sum()
    })
}
