//! Comparisons, of scalars and of vectors.

use std::array;
use std::cmp::Ordering;

use half::f16;

use super::lanes::ThreadSafe;
use super::text::Text;
use super::value::{Float, Value};
use super::wave::EXEC;
use super::{Action, compute};

/// A predicate is the set of these outcomes for which it holds.
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

pub fn bind(name: &str, text: &mut Text<'_>) -> Option<Action> {
    let (rest, kind) = name.rsplit_once('_')?;
    let (family @ ("s_cmp" | "s_cmpk" | "v_cmp" | "v_cmpx"), relation) = rest.rsplit_once('_')? else {
        return None;
    };
    let bind = match (relation, kind) {
        ("class", "f16") => class::<f16, u16>,
        ("class", "f32") => class::<f32, u32>,
        ("class", "f64") => class::<f64, u64>,
        (_, "u16") => relate::<u16>,
        (_, "i16") => relate::<i16>,
        (_, "f16") => relate::<f16>,
        (_, "u32") => relate::<u32>,
        (_, "i32") => relate::<i32>,
        (_, "f32") => relate::<f32>,
        (_, "u64") => relate::<u64>,
        (_, "i64") => relate::<i64>,
        (_, "f64") => relate::<f64>,
        _ => return None,
    };
    bind(family, relation, text)
}

fn outcomes(relation: &str) -> Option<u8> {
    Some(match relation {
        "lt" => LESS,
        "eq" => EQUAL,
        "gt" => GREATER,
        "le" => LESS | EQUAL,
        "ge" => GREATER | EQUAL,
        "lg" | "ne" => LESS | GREATER,
        "o" => LESS | EQUAL | GREATER,
        "u" => UNORDERED,
        _ => !outcomes(relation.strip_prefix('n')?)?,
    })
}

fn relate<T: Value>(family: &str, relation: &str, text: &mut Text<'_>) -> Option<Action> {
    let outcomes = outcomes(relation)?;
    let holds = move |a: T, b: T| {
        let outcome = match a.partial_cmp(&b) {
            Some(Ordering::Less) => LESS,
            Some(Ordering::Equal) => EQUAL,
            Some(Ordering::Greater) => GREATER,
            None => UNORDERED,
        };
        outcomes & outcome != 0
    };
    if family.starts_with('v') {
        return vector(family, text, holds);
    }
    let (a, b) = (text.source()?, text.source::<T>()?);
    let short = family == "s_cmpk" && T::SIGNED;
    compute(move |wave| {
        let b = b.scalar(wave);
        wave.scc = holds(a.scalar(wave), if short { T::from_raw(b.raw() as i16 as u64) } else { b });
    })
}

/// `v_cmp_class`. It reads the number as `Bits`, so that a denormal is classed as one even if the mode flushes it.
fn class<T: Float, Bits: Value>(family: &str, _: &str, text: &mut Text<'_>) -> Option<Action> {
    vector(family, text, |bits: Bits, classes: u32| {
        let value = T::from_raw(bits.raw()).wide();
        let rank =
            [0.0, T::MIN_NORMAL.next_down(), f64::MAX].iter().filter(|&&limit| value.abs() > limit).count();
        let quiet = T::rounded(f64::NAN).raw() & !(1 << (T::BITS - 1));
        let class = match (value.is_nan(), value.is_sign_negative()) {
            (true, _) => usize::from(bits.raw() & quiet == quiet),
            (false, true) => 5 - rank,
            (false, false) => 6 + rank,
        };
        classes >> class & 1 != 0
    })
}

fn vector<A: Value, B: Value>(
    family: &str,
    text: &mut Text<'_>,
    holds: impl Fn(A, B) -> bool + ThreadSafe,
) -> Option<Action> {
    // On gfx9, `v_cmpx` writes a register of its choice too.
    let target = if text.operands.len() == 3 { Some(text.scalar_register()?) } else { None };
    let targets: Vec<_> = target.into_iter().chain((family == "v_cmpx").then_some(EXEC)).collect();
    let (a, b) = (text.source()?, text.source()?);
    compute(move |wave| {
        let (a, b) = (a.row(wave), b.row(wave));
        let row = array::from_fn(|lane| holds(a[lane], b[lane]));
        for &target in &targets {
            wave.set_mask(target, row);
        }
    })
}
