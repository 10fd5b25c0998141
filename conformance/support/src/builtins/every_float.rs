//! The functions of one float on all 2^32 inputs, against the same device's functions of doubles.

use super::cases::{APPROXIMATE, Case, IN_BOTH_PRECISIONS};
use super::maths::{Precision, VARIABLES};
use super::{GROUP, Runner};

/// Together, the work-items take every float, and a few twice.
const ITEMS: usize = (1usize << 20).next_multiple_of(GROUP);

const KERNEL: &str = "
kernel void k(global ulong *worst) {
    double most = 0;
    uint where = 0;
    for (uint step = 0; step < 4096; step++) {
        uint bits = step << 20 ^ (uint)get_global_id(0);
        float x = as_float(bits), y = 1;
        double exact = in_doubles(x, y), found = in_floats(x, y);
        // The distance between the floats there, or at a power of 2 that to the one below.
        double power = as_double(as_ulong(clamp(fabs(exact), 0x1.1p-126, 0x1p128)) - 1 & 0x7ff0000000000000);
        double error = fabs(clamp(found, -0x1p128, 0x1p128) - clamp(exact, -0x1p128, 0x1p128));
        error /= fmax(power * 0x1p-23, LEAST_ULP);
        bool has_wrong_zero = IS_TOTAL && found == 0 && exact == 0 && as_ulong(found) != as_ulong(exact);
        error = isnan(found) != isnan(exact) || has_wrong_zero ? INFINITY : error;
        bool counts = error > most && (IS_TOTAL || fabs(x) >= LOW && fabs(x) <= HIGH);
        most = counts ? error : most;
        where = counts ? bits : where;
    }
    worst[get_global_id(0)] = upsample(as_uint(convert_float_rtp(most)), where);
}";

/// Checks them all, and calls `report` with a line for each that gives its largest error.
pub fn check(runner: &impl Runner, report: impl Fn(&str)) {
    let has_one_argument = |case: &&Case| !case.call.contains(" y") && !case.call.contains(" n)");
    let mut faults = Vec::new();
    for case in IN_BOTH_PRECISIONS.iter().chain(APPROXIMATE).filter(has_one_argument) {
        let worst = runner.run_on(&runner.build_source(&source(case), ""), "k", ITEMS, &vec![0; ITEMS]);
        let worst = worst.into_iter().max().unwrap();
        let [error, x] = [worst >> 32, worst].map(|bits| f32::from_bits(bits as u32));
        let line = format!("{}: {error:.2} ulp at {x:e}", case.call);
        report(&line);
        if f64::from(error) > case.limit {
            faults.push(line);
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn source(&Case { call, least_ulp, domain, .. }: &Case) -> String {
    let exact_call = call.replace("half_", "").replace("native_", "").replace("recip", "1 / ");
    let function = |name, precision: Precision, call: &str| {
        let types = precision.declarations();
        format!(
            "double {name}(float a, float b) {{ {types} T x = a, y = b; {VARIABLES} return (T)({call}); }}\n"
        )
    };
    let (low, high) = domain.unwrap_or_default();
    format!(
        "#define LEAST_ULP {least_ulp:e}
         #define IS_TOTAL {}
         #define LOW as_float({})
         #define HIGH as_float({})
         {}{}{KERNEL}",
        domain.is_none(),
        low.to_bits(),
        high.to_bits(),
        function("in_floats", Precision::Float, call),
        function("in_doubles", Precision::Double, &exact_call),
    )
}
