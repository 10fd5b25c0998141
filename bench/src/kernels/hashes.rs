//! The inputs and results of `kernels/hashes.cl`.

use std::array;

use super::case::*;

super::family!("hashes.cl": chacha, table_hash, mix_64);

fn hashes(count: usize, inputs: Vec<Argument>, hash: impl Fn(usize) -> u32 + 'static) -> Case {
    let expected = Box::new(move |i| hash(i).into());
    Case { global: vec![count], local: vec![], output: Output::Words(count), inputs, expected }
}

fn chacha(scale: usize) -> Case {
    hashes((256 << 10) * scale * scale, vec![], |item| {
        let mut s: [u32; 16] = array::from_fn(|i| (16 * item + i) as u32);
        for (slant, i) in (0..80).map(|quarter| (quarter / 4 % 2, quarter % 4)) {
            let [a, b, c, d] = array::from_fn(|row| 4 * row + (i + slant * row) % 4);
            for (sum, term, mixed, bits) in [(a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)] {
                s[sum] = s[sum].wrapping_add(s[term]);
                s[mixed] = (s[mixed] ^ s[sum]).rotate_left(bits);
            }
        }
        s.into_iter().fold(0, |folded, word| folded ^ word)
    })
}

fn table_hash(scale: usize) -> Case {
    let (count, length) = ((32 << 10) * scale * scale, 100);
    let inputs =
        vec![Argument::Buffer(bytes(1, count * length)), words(256, |i| noise(2, i)), number(length)];
    let step = |hash: u32, at| noise(2, (hash ^ noise(1, at)) as usize % 256) ^ hash >> 8;
    hashes(count, inputs, move |i| (i * length..(i + 1) * length).fold(!0, step))
}

fn mix_64(scale: usize) -> Case {
    let step = |x: u64, round| (x ^ x >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(round);
    hashes((256 << 10) * scale * scale, vec![number(32)], move |i| {
        ((0..32).fold(i as u64, step) % 1_000_003) as u32
    })
}
