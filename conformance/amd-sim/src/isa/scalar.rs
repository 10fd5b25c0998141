//! Scalar arithmetic, and scalar loads.

use super::address::Address;
use super::integer::{field, found, ones, pack};
use super::lanes::ThreadSafe;
use super::operand::{ScalarDestination, Source};
use super::text::Text;
use super::value::Value;
use super::wave::{EXEC, M0};
use super::{Action, compute};

pub fn bind(name: &str, text: &mut Text<'_>) -> Option<Action> {
    let name = name.strip_prefix("s_")?;
    if let Some(width) = name.strip_prefix("load_") {
        return load(width, text);
    }
    arithmetic(name, text).or_else(|| match name.rsplit_once('_')? {
        (operation, "b32") => bitwise::<u32>(operation, text),
        (operation, "b64") => bitwise::<u64>(operation, text),
        _ => None,
    })
}

/// An instruction of two sources, which may read and write the condition code.
fn binary<A: Value, B: Value, R: Value>(
    text: &mut Text<'_>,
    operation: impl Fn(A, B, bool) -> (R, bool) + ThreadSafe,
) -> Option<Action> {
    let (target, a, b) = (text.scalar_target()?, text.source()?, text.source()?);
    compute(move |wave| {
        let result;
        (result, wave.scc) = operation(a.scalar(wave), b.scalar(wave), wave.scc);
        target.write(wave, result);
    })
}

fn unary<A: Value, R: Value>(
    text: &mut Text<'_>,
    operation: impl Fn(A, bool) -> (R, bool) + ThreadSafe,
) -> Option<Action> {
    text.operands.push_back("0");
    binary(text, move |a, _: u32, scc| operation(a, scc))
}

/// Makes the target the first source too.
fn in_place<'t, 'a>(text: &'t mut Text<'a>) -> &'t mut Text<'a> {
    text.operands.push_front(text.operands.front().unwrap_or(&""));
    text
}

/// A result that sets the condition code unless it is 0.
fn tested<R: Value>(result: R) -> (R, bool) {
    (result, result.raw() != 0)
}

fn arithmetic(name: &str, t: &mut Text<'_>) -> Option<Action> {
    fn extract<T: Value>(a: T, spec: u32, _: bool) -> (T, bool) {
        tested(field(a, spec & (T::BITS - 1), spec >> 16 & 0x7f))
    }
    let shifted_sum = |shift: u32| {
        move |a: u32, b: u32, _| {
            let sum = (u64::from(a) << shift) + u64::from(b);
            (sum as u32, sum >> 32 != 0)
        }
    };
    match name {
        "add_u32" => binary(t, |a: u32, b, _| a.overflowing_add(b)),
        "add_i32" => binary(t, |a: i32, b, _| a.overflowing_add(b)),
        "sub_u32" => binary(t, |a: u32, b, _| a.overflowing_sub(b)),
        "sub_i32" => binary(t, |a: i32, b, _| a.overflowing_sub(b)),
        "addc_u32" => binary(t, u32::carrying_add),
        "subb_u32" => binary(t, u32::borrowing_sub),
        "lshl1_add_u32" => binary(t, shifted_sum(1)),
        "lshl2_add_u32" => binary(t, shifted_sum(2)),
        "lshl3_add_u32" => binary(t, shifted_sum(3)),
        "lshl4_add_u32" => binary(t, shifted_sum(4)),
        "mul_i32" => binary(t, |a: i32, b, scc| (a.wrapping_mul(b), scc)),
        "mul_hi_u32" => binary(t, |a: u32, b, scc| (a.carrying_mul(b, 0).1, scc)),
        "mul_hi_i32" => binary(t, |a: i32, b: i32, scc| (((i64::from(a) * i64::from(b)) >> 32) as i32, scc)),
        "movk_i32" => unary(t, |short: i16, scc| (i32::from(short), scc)),
        "cmovk_i32" => {
            binary(in_place(t), |old: i32, short: i16, scc| (if scc { short.into() } else { old }, scc))
        }
        "addk_i32" => binary(in_place(t), |a: i32, short: i16, _| a.overflowing_add(short.into())),
        "mulk_i32" => binary(in_place(t), |a: i32, short: i16, scc| (a.wrapping_mul(short.into()), scc)),
        "min_u32" => binary(t, |a: u32, b, _| (a.min(b), a < b)),
        "min_i32" => binary(t, |a: i32, b, _| (a.min(b), a < b)),
        "max_u32" => binary(t, |a: u32, b, _| (a.max(b), a > b)),
        "max_i32" => binary(t, |a: i32, b, _| (a.max(b), a > b)),
        "abs_i32" => unary(t, |a: i32, _| tested(a.wrapping_abs())),
        "absdiff_i32" => binary(t, |a: i32, b, _| tested(a.wrapping_sub(b).wrapping_abs())),
        "ashr_i32" => binary(t, |a: i32, by, _| tested(a.wrapping_shr(by))),
        "ashr_i64" => binary(t, |a: i64, by, _| tested(a.wrapping_shr(by))),
        "sext_i32_i8" => unary(t, |a: u32, scc| (i32::from(a as i8), scc)),
        "sext_i32_i16" => unary(t, |a: u32, scc| (i32::from(a as i16), scc)),
        "bfe_u32" => binary(t, extract::<u32>),
        "bfe_i32" => binary(t, extract::<i32>),
        "bfe_u64" => binary(t, extract::<u64>),
        "bfe_i64" => binary(t, extract::<i64>),
        "bfm_b32" => binary(t, |bits, at, scc| (ones(bits, at), scc)),
        "flbit_i32" => unary(t, |a: i32, scc| (found((a ^ a >> 31).leading_zeros(), 32), scc)),
        "pack_ll_b32_b16" => binary(t, |a: u32, b: u32, scc| (pack(a as u16, b as u16), scc)),
        "pack_lh_b32_b16" => binary(t, |a: u32, b: u32, scc| (pack(a as u16, (b >> 16) as u16), scc)),
        "pack_hl_b32_b16" => binary(t, |a: u32, b: u32, scc| (pack((a >> 16) as u16, b as u16), scc)),
        "pack_hh_b32_b16" => binary(t, |a: u32, b: u32, scc| (pack((a >> 16) as u16, (b >> 16) as u16), scc)),
        _ => None,
    }
}

/// The instructions that come in 32 and 64 bits.
fn bitwise<T: Value>(operation: &str, t: &mut Text<'_>) -> Option<Action> {
    let unused = 64 - T::BITS;
    let bit = |at: u32| 1 << (at % T::BITS);
    match operation {
        "mov" => unary(t, |a: T, scc| (a, scc)),
        "cmov" => binary(in_place(t), |old: T, new: T, scc| (if scc { new } else { old }, scc)),
        "cselect" => binary(t, |a: T, b: T, scc| (if scc { a } else { b }, scc)),
        "not" => unary(t, |a: T, _| tested(T::from_raw(!a.raw()))),
        "brev" => unary(t, move |a: T, scc| (T::from_raw(a.raw().reverse_bits() >> unused), scc)),
        "lshl" => binary(t, |a: T, by: u32, _| tested(T::from_raw(a.raw() << (by % T::BITS)))),
        "lshr" => binary(t, |a: T, by: u32, _| tested(T::from_raw(a.raw() >> (by % T::BITS)))),
        "bcnt0_i32" => unary(t, |a: T, _| tested(T::BITS - a.raw().count_ones())),
        "bcnt1_i32" => unary(t, |a: T, _| tested(a.raw().count_ones())),
        "ff1_i32" => unary(t, |a: T, scc| (found(a.raw().trailing_zeros(), 64), scc)),
        "flbit_i32" => unary(t, move |a: T, scc| (found((a.raw() << unused).leading_zeros(), 64), scc)),
        "bitset0" => binary(in_place(t), move |a: T, at, scc| (T::from_raw(a.raw() & !bit(at)), scc)),
        "bitset1" => binary(in_place(t), move |a: T, at, scc| (T::from_raw(a.raw() | bit(at)), scc)),
        "bitcmp0" | "bitcmp1" => {
            let (a, at, wanted) = (t.source::<T>()?, t.source()?, operation == "bitcmp1");
            compute(move |wave| wave.scc = (a.scalar(wave).raw() & bit(at.scalar(wave)) != 0) == wanted)
        }
        "movrels" => {
            let (to, from) = (t.scalar_register()?, t.scalar_register()?);
            compute(move |wave| {
                let from = from + wave.scalars[M0] as usize;
                wave.scalars.copy_within(from..from + size_of::<T>() / 4, to);
            })
        }
        "movreld" => {
            let (to, from) = (t.scalar_register()?, t.source::<T>()?);
            compute(move |wave| {
                ScalarDestination(to + wave.scalars[M0] as usize).write(wave, from.scalar(wave))
            })
        }
        _ => match operation.strip_suffix("_saveexec") {
            Some(operation) => save_exec::<T>(logic(operation)?, t),
            None => {
                let logic = logic(operation)?;
                binary(t, move |a: T, b: T, _| tested(T::from_raw(logic(a.raw(), b.raw()))))
            }
        },
    }
}

fn logic(operation: &str) -> Option<fn(u64, u64) -> u64> {
    Some(match operation {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "nand" => |a, b| !(a & b),
        "nor" => |a, b| !(a | b),
        "xnor" => |a, b| !(a ^ b),
        "andn1" | "and_not0" => |a, b| !a & b,
        "andn2" | "and_not1" => |a, b| a & !b,
        "orn1" | "or_not0" => |a, b| !a | b,
        "orn2" | "or_not1" => |a, b| a | !b,
        _ => return None,
    })
}

fn save_exec<T: Value>(logic: fn(u64, u64) -> u64, text: &mut Text<'_>) -> Option<Action> {
    text.operands.push_back("exec");
    let (target, a, exec): (_, Source<T>, Source<T>) =
        (text.scalar_target()?, text.source()?, text.source()?);
    compute(move |wave| {
        let old = exec.scalar(wave);
        let new;
        (new, wave.scc) = tested(T::from_raw(logic(a.scalar(wave).raw(), old.raw())));
        target.write(wave, old);
        ScalarDestination(EXEC).write(wave, new);
    })
}

fn load(width: &str, text: &mut Text<'_>) -> Option<Action> {
    let words: usize = match width.strip_prefix('b') {
        Some(bits) => bits.parse::<usize>().ok()? / 32,
        None => width.strip_prefix("dword")?.strip_prefix('x').map_or(Ok(1), str::parse).ok()?,
    };
    let (target, base) = (text.scalar_register()?, text.source::<u64>()?);
    // A constant offset is signed, and one in a register is not.
    let signed = text.operands.front()?.starts_with('-');
    let (offset, extra) = (text.source::<u32>()?, text.number("offset")?);
    Some(Box::new(move |wave, spaces| {
        let offset =
            if signed { (offset.scalar(wave) as i32).into() } else { i64::from(offset.scalar(wave)) };
        let address = base.scalar(wave).wrapping_add_signed(offset + extra) & !3;
        for word in 0..words {
            wave.scalars[target + word] =
                u32::from_le_bytes(spaces.read(Address::Global(address + 4 * word as u64), false)?);
        }
        Ok(())
    }))
}
