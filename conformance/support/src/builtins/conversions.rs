//! The conversions between numbers, in each rounding mode, with and without saturation.

use std::cmp::Ordering;

use super::{GROUP, Runner};

const MODES: [&str; 5] = ["", "_rte", "_rtz", "_rtp", "_rtn"];

/// Each row has the operand, and then a result for each mode, and for each again with saturation.
const ROW: usize = 1 + 2 * MODES.len();

#[derive(Clone, Copy)]
enum Kind {
    Signed,
    Unsigned,
    /// It has this many bits after the point.
    Float(u32),
}

/// A type's name, that of the unsigned type of its size, its bits and its kind.
#[derive(Clone, Copy)]
struct Scalar(&'static str, &'static str, u32, Kind);

const TYPES: [Scalar; 9] = [
    Scalar("uchar", "uchar", 8, Kind::Unsigned),
    Scalar("short", "ushort", 16, Kind::Signed),
    Scalar("int", "uint", 32, Kind::Signed),
    Scalar("uint", "uint", 32, Kind::Unsigned),
    Scalar("long", "ulong", 64, Kind::Signed),
    Scalar("ulong", "ulong", 64, Kind::Unsigned),
    Scalar("half", "ushort", 16, Kind::Float(10)),
    Scalar("float", "uint", 32, Kind::Float(23)),
    Scalar("double", "ulong", 64, Kind::Float(52)),
];

/// An exact value: the nearest double, and what an integer has beyond that.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Exact(f64, i128);

impl Scalar {
    fn value(self, word: u64) -> Exact {
        let Self(_, _, bits, kind) = self;
        let (top, word) = (word << (64 - bits), word & u64::MAX >> (64 - bits));
        let integer = |n: i128| Exact(n as f64, n - n as f64 as i128);
        let size = match kind {
            Kind::Signed => return integer((top as i64 >> (64 - bits)).into()),
            Kind::Unsigned => return integer(word.into()),
            Kind::Float(52) => f64::from_bits(word),
            Kind::Float(23) => f32::from_bits(word as u32).into(),
            Kind::Float(_) => match (word >> 10 & 31, (word & 1023) as f64) {
                (0, fraction) => fraction * 2f64.powi(-24),
                (31, fraction) => {
                    if fraction == 0.0 {
                        f64::INFINITY
                    } else {
                        f64::NAN
                    }
                }
                (exponent, fraction) => (1024.0 + fraction) * 2f64.powi(exponent as i32 - 25),
            },
        };
        Exact(size.copysign(if top >> 63 == 1 { -1.0 } else { 1.0 }), 0)
    }

    /// The bits of a converted value, unless they are undefined or those of a NaN.
    fn convert(self, from: Scalar, Exact(x, rest): Exact, mode: &str, saturates: bool) -> Option<u64> {
        let Self(_, _, bits, kind) = self;
        let (low, high) = match kind {
            Kind::Float(fraction) => {
                return (!x.is_nan()).then(|| self.round(fraction, Exact(x, rest), mode));
            }
            Kind::Signed => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
            Kind::Unsigned => (0, (1 << bits) - 1),
        };
        let whole = match mode {
            "_rte" => x.round_ties_even(),
            "_rtp" => x.ceil(),
            "_rtn" => x.floor(),
            _ => x,
        } as i128
            + rest;
        let is_defined = !matches!(from.3, Kind::Float(_)) || (low..=high).contains(&whole) && !x.is_nan();
        let result = if saturates { whole.clamp(low, high) } else { is_defined.then_some(whole)? };
        Some(result as u64 & u64::MAX >> (64 - bits))
    }

    /// Searches the type's numbers, whose bits are in the order of their sizes, for the two around a value.
    fn round(self, fraction: u32, Exact(x, rest): Exact, mode: &str) -> u64 {
        let (sign, is_negative) = (1 << (self.2 - 1), x.is_sign_negative());
        let size = Exact(x.abs(), if is_negative { -rest } else { rest });
        let infinity = sign - (1 << fraction);
        let fits = |bits: u64| bits <= infinity && self.value(bits) <= size;
        let below = (0..self.2 - 1)
            .rev()
            .fold(0, |bits, bit| if fits(bits | 1 << bit) { bits | 1 << bit } else { bits });
        let grows = self.value(below) != size
            && match mode {
                "_rtz" => false,
                "_rtp" => !is_negative,
                "_rtn" => is_negative,
                // Only an integer has to be rounded to a double, and that has been done.
                _ if fraction == 52 => self.value(below).0 != size.0,
                _ => {
                    let gap = if below + 1 == infinity {
                        self.value(below).0 - self.value(below - 1).0
                    } else {
                        self.value(below + 1).0 - self.value(below).0
                    };
                    let middle = Exact(self.value(below).0 + gap / 2.0, 0);
                    size.partial_cmp(&middle).unwrap().then((below & 1).cmp(&0)) == Ordering::Greater
                }
            };
        (below + u64::from(grows)) | if is_negative { sign } else { 0 }
    }

    /// Bits that are often near a power of 2, or near the middle between two numbers of a narrower type.
    fn operand(self, random: &mut fastrand::Rng) -> u64 {
        let Self(_, _, bits, kind) = self;
        let few_bits = |random: &mut fastrand::Rng, count: u32| {
            let top = (random.u64(..) >> (64 - count)) & u64::MAX << random.u32(0..=count).min(63);
            top.wrapping_add_signed(random.i64(-1..=1))
        };
        let word = match kind {
            Kind::Float(fraction) if random.u8(..4) > 0 => {
                let bias = (1 << (bits - fraction - 2)) - 1;
                let exponent = (bias + random.i64(-26..67)).clamp(0, 2 * bias + 1) as u64;
                u64::from(random.bool()) << (bits - 1)
                    ^ (exponent << fraction).wrapping_add(few_bits(random, fraction))
            }
            _ => {
                let count = if random.bool() { bits } else { random.u32(1..=bits) };
                few_bits(random, count) ^ if random.bool() { u64::MAX } else { 0 }
            }
        };
        word & u64::MAX >> (64 - bits)
    }
}

/// Checks each pair of types on about `count` operands. Every other pair is converted in vectors of three.
pub fn check(runner: &impl Runner, count: usize) {
    let pairs: Vec<_> = TYPES.into_iter().flat_map(|from| TYPES.map(|to| (from, to))).collect();
    let mut source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n".to_owned();
    for (index, &(Scalar(from, from_bits, ..), to)) in pairs.iter().enumerate() {
        let (width, last) = if index % 2 == 0 { ("", "") } else { ("3", ".z") };
        source += &format!(
            "kernel void k{index}(global ulong *p) {{ p += {ROW} * get_global_id(0); {from}{width} x = as_{from}(({from_bits})*p);"
        );
        for (column, (saturation, mode)) in (1..).zip(forms(to)) {
            source +=
                &format!("p[{column}] = as_{}(convert_{}{width}{saturation}{mode}(x){last});", to.1, to.0);
        }
        source += "}\n";
    }
    let (program, items) = (runner.build_source(&source, ""), count.next_multiple_of(GROUP));
    let mut random = fastrand::Rng::with_seed(crate::seeds(0..1).start);
    for (index, &(from, to)) in pairs.iter().enumerate() {
        let rows: Vec<_> = (0..items).flat_map(|_| [from.operand(&mut random); ROW]).collect();
        for row in runner.run_on(&program, &format!("k{index}"), items, &rows).chunks(ROW) {
            let value = from.value(row[0]);
            for (&found, (saturation, mode)) in row[1..].iter().zip(forms(to)) {
                let is_right = match to.convert(from, value, mode, !saturation.is_empty()) {
                    Some(expected) => found == expected,
                    None => !matches!(to.3, Kind::Float(_)) || to.value(found).0.is_nan(),
                };
                assert!(
                    is_right,
                    "convert_{}{saturation}{mode} of the {} {:#x} is {found:#x}",
                    to.0, from.0, row[0]
                );
            }
        }
    }
}

/// The suffixes of the conversions to a type: for saturation, and for the rounding mode.
fn forms(to: Scalar) -> impl Iterator<Item = (&'static str, &'static str)> {
    let count = if matches!(to.3, Kind::Float(_)) { 1 } else { 2 };
    ["", "_sat"].into_iter().take(count).flat_map(|saturation| MODES.map(|mode| (saturation, mode)))
}
