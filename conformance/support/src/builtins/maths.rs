//! The maths functions on their edge cases and on a seeded sample, against the C library's doubles.

use std::f64::consts::FRAC_PI_2;

use super::cases::{APPROXIMATE, Case, IN_BOTH_PRECISIONS, RELAXED, case};
use super::{GROUP, Runner};

/// Declares what a case's expression may use, but for `x` and `y`.
pub(super) const VARIABLES: &str = "int n = convert_int_sat(y), count; T other; T3 others;";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Precision {
    Float,
    Double,
}

impl Precision {
    pub(super) fn declarations(self) -> String {
        let name = self.either("float", "double");
        format!("typedef {name} T; typedef {name}2 T2; typedef {name}3 T3;")
    }

    fn either<T>(self, float: T, double: T) -> T {
        if self == Self::Float { float } else { double }
    }

    fn nearest(self, x: f64) -> f64 {
        // The C library treats a signalling NaN in its own way.
        if x.is_nan() { f64::NAN } else { self.either((x as f32).into(), x) }
    }

    /// The distance between the numbers at `x`. At a power of 2, that is the distance to the one below.
    fn ulp(self, x: f64) -> f64 {
        let (float, double) = ((x.abs() as f32).clamp(1e-45, f32::MAX), x.abs().clamp(5e-324, f64::MAX));
        self.either((float - float.next_down()).into(), double - double.next_down())
    }

    /// Every pair of special values, and then `count` pairs of which each is of some difficult kind.
    fn inputs(self, count: usize) -> Vec<[f64; 2]> {
        let (least, normal, most) =
            self.either((1e-45, 1.2e-38, f32::MAX.into()), (5e-324, f64::MIN_POSITIVE, f64::MAX));
        // These lie extremely near a multiple of pi/2. The C library is wrong at the nearest double of all.
        let hardest_angle =
            self.either(16_367_173.0 * 2f64.powi(72), 6_411_027_962_775_774.0 / 2f64.powi(47));
        let sizes = [
            0.0,
            1.5e-13,
            0.5,
            1.0,
            1.5,
            2.0,
            3.0,
            12.0,
            least,
            normal,
            most,
            f64::INFINITY,
            f64::NAN,
            hardest_angle,
        ];
        let special: Vec<_> = sizes.into_iter().flat_map(|size| [size, -size]).collect();
        let mut pairs: Vec<_> = special.iter().flat_map(|&x| special.iter().map(move |&y| [x, y])).collect();

        let mut random = fastrand::Rng::with_seed(crate::seeds(0..1).start);
        let mut number = || {
            let (sign, fraction) = (if random.bool() { 1.0 } else { -1.0 }, random.f64());
            sign * match random.u8(..9) {
                0 | 1 => self.either(f32::from_bits(random.u32(..)).into(), f64::from_bits(random.u64(..))),
                2 => fraction,
                3 => fraction * 16.0,
                4 => fraction * self.either(160.0, 1100.0),
                5 => 2f64.powf(fraction * 120.0 - 60.0),
                6 => 1.0 + (fraction - 0.5) * 2f64.powi(-random.i32(0..50)),
                7 => (2f64.powf(fraction * 50.0)).round() * FRAC_PI_2,
                _ => f64::from(random.u8(..40)),
            }
        };
        while pairs.len() < count || !pairs.len().is_multiple_of(GROUP) {
            let [x, y] = [number(), number()].map(|number| self.nearest(number));
            // Some powers are near the ends of the range, where the logarithm's error counts most.
            let steep = self.either(85.0f64, 700.0).copysign(y) / x.abs().ln();
            pairs.push([x, if pairs.len().is_multiple_of(8) { steep } else { y }]);
        }
        pairs.into_iter().map(|pair| pair.map(|number| self.nearest(number))).collect()
    }
}

/// Checks the functions of floats on about `count` inputs each.
pub fn check_floats(runner: &impl Runner, count: usize) {
    let next = case("nextafter(x, y)", 0.0, next_float);
    check(runner, Precision::Float, &[IN_BOTH_PRECISIONS, APPROXIMATE, &[next]].concat(), "", count);
    check(runner, Precision::Float, RELAXED, "-cl-fast-relaxed-math", count);
}

/// Checks the functions of doubles. The C library's own error counts against the limit.
pub fn check_doubles(runner: &impl Runner, count: usize) {
    let hardest_angle = case("cos(x == 1 ? 0x1.6ac5b262ca1ffp849 : 0)", 1.0, |x, _| {
        if x == 1.0 { -4.687_165_924_254_628e-19 } else { 1.0 }
    });
    check(runner, Precision::Double, &[IN_BOTH_PRECISIONS, &[hardest_angle]].concat(), "", count);
}

fn next_float(x: f64, y: f64) -> f64 {
    match x.partial_cmp(&y) {
        Some(std::cmp::Ordering::Less) => (x as f32).next_up().into(),
        Some(std::cmp::Ordering::Greater) => (x as f32).next_down().into(),
        Some(std::cmp::Ordering::Equal) => y,
        None => f64::NAN,
    }
}

fn check(runner: &impl Runner, precision: Precision, cases: &[Case], options: &str, count: usize) {
    let mut source = precision.declarations();
    for (index, Case { call, .. }) in cases.iter().enumerate() {
        source += &format!(
            "kernel void k{index}(global double *p) {{
                 p += 2 * get_global_id(0);
                 T x = p[0], y = p[1];
                 {VARIABLES}
                 *p = (T)({call});
             }}"
        );
    }
    let (program, inputs) = (runner.build_source(&source, options), precision.inputs(count));
    let words: Vec<_> = inputs.iter().flatten().map(|number| number.to_bits()).collect();
    let mut faults = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        let results = runner.run_on(&program, &format!("k{index}"), inputs.len(), &words);
        let found = results.into_iter().step_by(2).map(f64::from_bits);
        let errors = inputs
            .iter()
            .zip(found)
            .map(|(&[x, y], found)| (error(precision, case, x, y, found), x, y, found));
        let (worst, x, y, found) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        if worst > case.limit {
            faults.push(format!("{} is {found:e} at {x:e}, {y:e}: {worst:.2} ulp", case.call));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// The error of a result in ulps. A wrong NaN, infinity or sign of zero has an infinite one.
fn error(precision: Precision, case: &Case, x: f64, y: f64, found: f64) -> f64 {
    let exact = (case.exact)(x, y);
    let is_outside = case.domain.is_some_and(|(low, high)| !(low..=high).contains(&(x.abs() as f32)));
    if is_outside || found.to_bits() == precision.nearest(exact).to_bits() || found.is_nan() && exact.is_nan()
    {
        return 0.0;
    }
    let has_wrong_zero = exact == 0.0 && found == 0.0 && case.domain.is_none() && case.least_ulp == 0.0;
    let least_ulp = case.least_ulp * precision.either(1.0, 2f64.powi(-29));
    let error = (found - exact).abs() / precision.ulp(exact).max(least_ulp);
    if has_wrong_zero || error.is_nan() { f64::INFINITY } else { error }
}
