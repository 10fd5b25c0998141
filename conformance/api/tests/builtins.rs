//! The values of the maths functions and of the conversions.

use ochre_test_support::builtins::{GROUP, Runner, conversions, every_float, maths};

use crate::support::*;

/// The simulated GPU takes a few seconds for this many inputs to each function.
const INPUTS: usize = 2000;

struct OnDevice(Rig);

impl Runner for OnDevice {
    type Program = Owned;

    fn build_source(&self, source: &str, options: &str) -> Owned {
        self.0.build(self.0.source(source), options)
    }

    fn run_on(&self, program: &Owned, kernel: &str, items: usize, words: &[u64]) -> Vec<u64> {
        self.0.run(&kernel_named(program, kernel), words, &[items], &[GROUP])
    }
}

fn inputs() -> usize {
    if number("OCHRE_TEST_ALL").is_some() { 500 * INPUTS } else { INPUTS }
}

#[test]
fn functions_of_floats_meet_their_limits() {
    maths::check_floats(&OnDevice(Rig::new()), inputs());
}

#[test]
fn functions_of_doubles_meet_their_limits() {
    maths::check_doubles(&OnDevice(Rig::new()), inputs());
}

#[test]
fn conversions_round_and_saturate() {
    conversions::check(&OnDevice(Rig::new()), inputs() / 20);
}

#[test]
fn functions_of_one_float_meet_their_limits_on_every_input() {
    if number("OCHRE_TEST_ALL").is_none() {
        return skip("it takes minutes, and runs only with OCHRE_TEST_ALL=1");
    }
    every_float::check(&OnDevice(Rig::new()), |line| println!("{line}"));
}

#[test]
fn halves_are_loaded_and_stored_at_their_strides() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global half *p) {
            float3 plain = vload_half3(1, p), aligned = vloada_half3(1, p);
            vstore_half3_rtp(plain * 1.0001f, 3, p);
            vstorea_half3_rtn(convert_double3(aligned) * 0.9999, 3, p);
            vstore_half_rtz(1e9f, 0, p);
        }",
    );
    let before: Vec<u16> = (0x4000..0x4010).collect();
    let after = [0x3bff, 1, 2, 3, 4, 5, 6, 7, 8, 4, 5, 6, 3, 4, 5, 15].map(|bits| 0x4000 + bits);
    assert_eq!(rig.run(&kernel, &before, &[1], &[]), after);
}

#[test]
fn two_branches_round_in_different_directions() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global half *p, int is_up) {
            size_t i = get_global_id(0);
            float x = vload_half(i, p) * 1.0001f;
            if (is_up) vstore_half_rtp(x, i, p); else vstore_half_rtn(x, i, p);
        }",
    );
    for is_up in [0, 1] {
        let after = rig.run(kernel.set(1, i32::from(is_up)), &[0x4000_u16; 50], &[50], &[]);
        assert_eq!(after, [0x4000 + is_up; 50]);
    }
}

#[test]
fn a_variable_chooses_the_component_of_a_vector() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global uint8 *p) {
            uint8 mask = p[get_global_id(0)], from = (uint8)(10, 11, 12, 13, 14, 15, 16, 17) + mask.s0;
            uint3 three = from.s012;
            three[mask.s1 % 3] = 99;
            p[get_global_id(0)] = (uint8)(shuffle2(from, from + 8, mask.hi), three, from.s345[mask.s2 % 3]);
        }",
    );
    let masks: Vec<[u32; 8]> = (0..40).map(|n| std::array::from_fn(|at| n * (at as u32 + 1) / 2)).collect();
    let expected = masks.iter().map(|mask| {
        let first = 10 + mask[0];
        std::array::from_fn(|at| match at as u32 {
            0..4 => first + mask[4 + at] % 16,
            7 => first + 3 + mask[2] % 3,
            at => {
                if at - 4 == mask[1] % 3 {
                    99
                } else {
                    first + at - 4
                }
            }
        })
    });
    same(&rig.run(&kernel, &masks, &[40], &[]), &expected.collect::<Vec<_>>());
}
