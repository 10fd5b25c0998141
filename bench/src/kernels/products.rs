//! The inputs and results of `kernels/products.cl`.

use super::case::*;

super::family!("products.cl": product_plain, product_tiled, product_float4, matrix_vector, n_body, nearest_centre);

/// A product of square matrices, in which a work-item makes `block` by `block` elements.
fn product(scale: usize, block: usize, local: Vec<usize>) -> Case {
    let n = 448 * scale;
    Case {
        global: vec![n / block; 2],
        local,
        output: Output::Floats(n * n),
        inputs: vec![floats(1, n * n), floats(2, n * n), number(n)],
        expected: Box::new(move |i| (0..n).map(|k| unit(1, i / n * n + k) * unit(2, k * n + i % n)).sum()),
    }
}

fn product_plain(scale: usize) -> Case {
    product(scale, 1, vec![])
}

fn product_tiled(scale: usize) -> Case {
    product(scale, 1, vec![16, 16])
}

fn product_float4(scale: usize) -> Case {
    product(scale, 4, vec![8, 8])
}

fn matrix_vector(scale: usize) -> Case {
    let (rows, n) = (4096 * scale * scale, 1000);
    Case {
        global: vec![rows],
        local: vec![],
        output: Output::Floats(rows),
        inputs: vec![floats(1, rows * n), floats(2, n), number(n)],
        expected: Box::new(move |row| (0..n).map(|k| unit(1, row * n + k) * unit(2, k)).sum()),
    }
}

fn n_body(scale: usize) -> Case {
    let (pulled, count) = (4096 * scale * scale, 2048);
    let pull = |own: usize, other: usize, axis: usize| {
        let towards = [0, 1, 2].map(|axis| unit(1, 4 * other + axis) - unit(1, 4 * own + axis));
        let square: f64 = towards.iter().map(|part| part * part).sum();
        towards.get(axis).unwrap_or(&0.0) * unit(1, 4 * other + 3) * (square + 0.01).powf(-1.5)
    };
    Case {
        global: vec![pulled],
        local: vec![128],
        output: Output::Floats(4 * pulled),
        inputs: vec![floats(1, 4 * pulled), number(count)],
        expected: Box::new(move |i| (0..count).map(|other| pull(i / 4, other, i % 4)).sum()),
    }
}

fn nearest_centre(scale: usize) -> Case {
    let (count, centres, dimensions) = (100_000 * scale * scale, 24, 12);
    let distance = move |i: usize, c: usize| {
        (0..dimensions).map(|d| (unit(1, d * count + i) - unit(2, c * dimensions + d)).powi(2)).sum()
    };
    let data = [floats(1, count * dimensions), floats(2, centres * dimensions)];
    Case {
        global: vec![count],
        local: vec![],
        output: Output::Floats(count),
        inputs: data.into_iter().chain([count, centres, dimensions].map(number)).collect(),
        expected: Box::new(move |i| (0..centres).map(|c| distance(i, c)).fold(f64::INFINITY, f64::min)),
    }
}
