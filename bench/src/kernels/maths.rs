//! The inputs and results of `kernels/maths.cl`.

use std::f64::consts::TAU;

use super::case::*;

super::family!("maths.cl": option_price, waves, angles, waves_double);

fn of_each(scale: usize, function: fn(f64) -> f64) -> Case {
    let count = (1 << 20) * scale * scale;
    Case {
        global: vec![count],
        local: vec![],
        output: Output::Floats(count),
        inputs: vec![floats(1, count)],
        expected: Box::new(move |i| function(unit(1, i))),
    }
}

/// The cumulative normal distribution at `x`, from its power series.
fn normal_share(x: f64) -> f64 {
    let terms =
        (0..80).scan(x, |term, k| Some(std::mem::replace(term, *term * x * x / f64::from(2 * k + 3))));
    0.5 + terms.sum::<f64>() * (-x * x / 2.0).exp() / TAU.sqrt()
}

fn option_price(scale: usize) -> Case {
    of_each(scale, |x| {
        let (price, years) = (50.0 + 100.0 * x, 0.5 + x);
        let spread = 0.3 * years.sqrt();
        let d = ((price / 100.0).ln() + 0.065 * years) / spread;
        price * normal_share(d) - 100.0 * (-0.02 * years).exp() * normal_share(d - spread)
    })
}

fn waves(scale: usize) -> Case {
    of_each(scale, |x| (20.0 * x).sin() + x.exp() + (1.0 + x).powf(2.5 + x))
}

fn angles(scale: usize) -> Case {
    of_each(scale, |x| (x - 0.5).atan2((9.0 * x).cos()) + (4.0 * x - 2.0).tanh() + x.acos() + x.tan() + 4.0)
}

fn waves_double(scale: usize) -> Case {
    of_each(scale, |x| (20.0 * x).sin() + x.exp() + (2.0 + x).ln() * x.sqrt() + (1.0 + x).powf(2.5 + x))
}
