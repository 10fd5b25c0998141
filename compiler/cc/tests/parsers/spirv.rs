//! The SPIR-V translator on modules whose outline is whole, but whose instructions have been changed.

use std::panic;

use ochre_abi::Target;
use ochre_compiler::il::{Il, instructions};
use ochre_compiler::protocol::{Input, Job, Response};

use crate::{CASES, Random, samples};

/// Whether the module gives portable IR. If not, the log must say why.
fn translates(words: &[u32]) -> bool {
    let Ok(module) = Il::new(bytemuck::cast_slice(words)) else { return false };
    let job = Job::compile(Input::il(module, "").unwrap(), &Target::Host);
    let Response { log, product, .. } = ochre_cc::respond(&job, None);
    assert_eq!(product.is_err(), log.contains("error: in the SPIR-V module: "), "{log}");
    product.is_ok()
}

/// Changes one instruction's opcode or operand, or drops its last operand.
fn change(words: &mut Vec<u32>, random: &mut Random) {
    let all = instructions(words).map_while(Result::ok).map(|found| (found.offset / 4, found.operands.len()));
    let all: Vec<_> = all.collect();
    let [(start, count), (other, _)] = [(); 2].map(|()| all[random.below(all.len())]);
    let (at, bound) = (start + 1 + random.below(count), words[3] as usize);
    match random.below(8) {
        _ if count == 0 => words[start] = words[start] & !0xffff | words[other] & 0xffff,
        0 | 1 => words[start] = words[start] & !0xffff | words[other] & 0xffff,
        2 => {
            words[start] -= 1 << 16;
            words.remove(start + count);
        }
        3 => words[at] = [0, 1, 64, 1 << 31, u32::MAX][random.below(5)],
        4 => words[at] = words[at].wrapping_add([1, u32::MAX][random.below(2)]),
        _ => words[at] = random.below(bound) as u32,
    }
}

#[test]
fn a_changed_module_gives_valid_ir_or_a_reason() {
    let samples: Vec<Vec<u32>> =
        samples::il().iter().map(|bytes| Il::new(bytes).unwrap().words().to_vec()).collect();
    assert!(samples.iter().all(|words| translates(words)));
    // Each sample gets about the same time.
    let shares = samples.iter().flat_map(|words| vec![words; 20_000 / words.len() + 1]);
    let (shares, mut random, mut accepted) = (shares.collect::<Vec<_>>(), Random::new(9), 0);
    for case in 0..CASES {
        let mut words = shares[random.below(shares.len())].clone();
        for _ in 0..=random.below(2) {
            change(&mut words, &mut random);
        }
        let outcome = panic::catch_unwind(|| translates(&words));
        accepted += usize::from(outcome.unwrap_or_else(|_| panic!("case {case}: {words:x?}")));
    }
    assert!((CASES / 20..CASES - CASES / 20).contains(&accepted), "{accepted} cases are accepted");
}
