//! Atomic operations on global and local memory. The lanes perform theirs one after another, in order.

use std::array;

use super::Action;
use super::address::Addressing;
use super::float::{max, min};
use super::text::Text;
use super::value::{Float, Value};

/// Makes the new value from the old one, the operand and, for an exchange, the expected value.
type Update = fn(u64, u64, u64) -> u64;

pub fn bind(name: &str, text: &mut Text<'_>) -> Option<Action> {
    let (family, rest) = name.split_once('_')?;
    let (operation, kind, returns) = if family == "ds" {
        let (operation, kind) = rest.rsplit_once('_')?;
        (operation.trim_end_matches("_rtn"), kind.to_owned(), operation.ends_with("_rtn"))
    } else {
        let rest = rest.strip_prefix("atomic_")?;
        let (operation, kind) = match rest.rsplit_once('_') {
            Some((operation, "x2")) => without_class(operation, 64),
            Some((operation, kind)) => (operation, kind.to_owned()),
            None => without_class(rest, 32),
        };
        text.flag("sc1");
        (operation, kind, text.flag("glc") | text.flag("sc0"))
    };
    if operation == "cmpst" {
        // Every other instruction has the new value before the expected one.
        let last = text.operands.len() - 1;
        text.operands.swap(last - 1, last);
    }
    let (class, bits) = kind.split_at_checked(1)?;
    match bits {
        "32" => typed::<u32, 4>(family, update::<i32, f32>(operation, class)?, returns, text),
        "64" => typed::<u64, 8>(family, update::<i64, f64>(operation, class)?, returns, text),
        _ => None,
    }
}

/// Takes the letter for the type off an older name such as `smin`, and makes a type such as `s32` of it.
fn without_class(operation: &str, bits: u32) -> (&str, String) {
    match operation.split_at_checked(1) {
        Some((class, operation @ ("min" | "max"))) => (operation, format!("{class}{bits}")),
        _ => (operation, format!("u{bits}")),
    }
}

fn update<Signed: Value + Ord, Real: Float>(operation: &str, class: &str) -> Option<Update> {
    fn real<T: Float>(a: u64, b: u64, operation: fn(f64, f64) -> f64) -> u64 {
        T::rounded(operation(T::from_raw(a).wide(), T::from_raw(b).wide())).raw()
    }
    Some(match (operation, class) {
        ("add", "f") => |old, a, _| real::<Real>(old, a, |old, a| old + a),
        ("min", "f") => |old, a, _| real::<Real>(old, a, min),
        ("max", "f") => |old, a, _| real::<Real>(old, a, max),
        (_, "f") => return None,
        ("min", "i" | "s") => |old, a, _| Signed::from_raw(old).min(Signed::from_raw(a)).raw(),
        ("max", "i" | "s") => |old, a, _| Signed::from_raw(old).max(Signed::from_raw(a)).raw(),
        ("min", _) => |old, a, _| old.min(a),
        ("max", _) => |old, a, _| old.max(a),
        ("add", _) => |old, a, _| old.wrapping_add(a),
        ("sub", _) => |old, a, _| old.wrapping_sub(a),
        ("and", _) => |old, a, _| old & a,
        ("or", _) => |old, a, _| old | a,
        ("xor", _) => |old, a, _| old ^ a,
        ("inc", _) => |old, limit, _| if old >= limit { 0 } else { old + 1 },
        ("dec", _) => |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
        ("swap" | "wrxchg" | "storexchg", _) => |_, new, _| new,
        ("cmpswap" | "cmpst" | "cmpstore", _) => |old, new, expected| if old == expected { new } else { old },
        _ => return None,
    })
}

fn typed<T: Value, const N: usize>(
    family: &str,
    update: Update,
    returns: bool,
    text: &mut Text<'_>,
) -> Option<Action> {
    let target = if returns { Some(text.target::<T>()?) } else { None };
    let (addressing, operand) = (Addressing::take(family, text)?, text.vector_register()?);
    // Local memory names the register of the expected value, and the others keep it after the new one.
    let expected = text.vector_register().unwrap_or(operand + N / 4);
    Some(Box::new(move |wave, spaces| {
        let addresses = addressing.addresses(wave);
        let mut olds = array::from_fn(|_| T::from_raw(0));
        for lane in wave.active() {
            let [operand, expected] = [operand, expected].map(|register| {
                (0..N / 4)
                    .fold(0, |raw, word| raw | u64::from(wave.vector(register + word)[lane]) << (32 * word))
            });
            let old = spaces.read::<N>(addresses[lane], true)?;
            let old = u64::from_le_bytes(array::from_fn(|at| *old.get(at).unwrap_or(&0)));
            let new = update(old, operand, expected).to_le_bytes();
            spaces.write::<N>(addresses[lane], array::from_fn(|at| new[at]))?;
            olds[lane] = T::from_raw(old);
        }
        if let Some(target) = &target {
            target.write(wave, &mut olds);
        }
        Ok(())
    }))
}
