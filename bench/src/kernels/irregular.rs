//! The inputs and results of `kernels/irregular.cl`.

use std::iter::successors;

use super::case::*;

super::family!("irregular.cl": collatz, mandelbrot, gather, sparse_product, binary_search);

fn collatz(scale: usize) -> Case {
    let count = (128 << 10) * scale * scale;
    let next = |&n: &usize| (n != 1).then_some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    Case {
        global: vec![count],
        local: vec![],
        output: Output::Words(count),
        inputs: vec![],
        expected: Box::new(move |i| (successors(Some(i + 1), next).count() - 1) as f64),
    }
}

fn mandelbrot(scale: usize) -> Case {
    let side = 512 * scale;
    let expected = move |at: usize| {
        let (x, y, whole) = ((at % side) as f32, (at / side) as f32, side as f32);
        let (cr, ci) = ((3.0 * x - 2.0 * whole) / whole, (2.0 * y - whole) / whole);
        let orbit = successors(Some((0f32, 0f32)), |&(r, i)| Some((r * r - i * i + cr, 2.0 * r * i + ci)));
        orbit.take(256).take_while(|(r, i)| r * r + i * i < 4.0).count() as f64
    };
    Case {
        global: vec![side, side],
        local: vec![],
        output: Output::Words(side * side),
        inputs: vec![number(side)],
        expected: Box::new(expected),
    }
}

fn gather(scale: usize) -> Case {
    let (count, table) = ((2 << 20) * scale * scale, 1 << 20);
    let index = move |i| noise(2, i) % table as u32;
    Case {
        global: vec![count],
        local: vec![],
        output: Output::Floats(count),
        inputs: vec![floats(1, table), words(count, index)],
        expected: Box::new(move |i| unit(1, index(i) as usize)),
    }
}

/// Rows have from 1 to 31 elements, near the diagonal.
fn sparse_product(scale: usize) -> Case {
    let rows = (128 << 10) * scale * scale;
    let start = |row: usize| 16 * row + noise(1, row) as usize % 16;
    let column = move |k: usize| (k / 16 + noise(2, k) as usize % 4096) % rows;
    let (starts, columns) =
        (words(rows + 1, |row| start(row) as u32), words(start(rows), |k| column(k) as u32));
    Case {
        global: vec![rows],
        local: vec![128],
        output: Output::Floats(rows),
        inputs: vec![starts, columns, floats(3, start(rows)), floats(4, rows)],
        expected: Box::new(move |row| {
            (start(row)..start(row + 1)).map(|k| unit(3, k) * unit(4, column(k))).sum()
        }),
    }
}

fn binary_search(scale: usize) -> Case {
    let (count, sorted) = ((256 << 10) * scale * scale, 100_000);
    let key = move |i| noise(1, i) % (7 * sorted as u32);
    Case {
        global: vec![count],
        local: vec![],
        output: Output::Words(count),
        inputs: vec![words(sorted, |i| 7 * i as u32), words(count, key), number(sorted)],
        expected: Box::new(move |i| key(i).div_ceil(7).into()),
    }
}
