//! Vector instructions on integers and bits, and moves between registers.

use std::array;
use std::ops::{BitAnd, BitOr, BitXor};

use super::lanes::{ThreadSafe, binary, flagging, ternary, unary, unpack};
use super::text::Text;
use super::value::Value;
use super::wave::{LANES, M0};
use super::{Action, compute};

pub fn bind(name: &str, text: &mut Text<'_>) -> Option<Action> {
    let name = name.strip_prefix("v_")?;
    [arithmetic, bitwise, ordering, movement].iter().find_map(|family| family(name, text))
}

fn arithmetic(name: &str, t: &mut Text<'_>) -> Option<Action> {
    let u24 = |value: u32| u64::from(value & 0xff_ffff);
    let i24 = |value: i32| i64::from(value << 8 >> 8);
    match name {
        "add_nc_u32" if t.flag("clamp") => binary(t, u32::saturating_add),
        "add_nc_i32" if t.flag("clamp") => binary(t, i32::saturating_add),
        "add_nc_u16" if t.flag("clamp") => binary(t, u16::saturating_add),
        "add_nc_i16" if t.flag("clamp") => binary(t, i16::saturating_add),
        "sub_nc_u32" if t.flag("clamp") => binary(t, u32::saturating_sub),
        "sub_nc_i32" if t.flag("clamp") => binary(t, i32::saturating_sub),
        "sub_nc_u16" if t.flag("clamp") => binary(t, u16::saturating_sub),
        "sub_nc_i16" if t.flag("clamp") => binary(t, i16::saturating_sub),
        "subrev_nc_u32" if t.flag("clamp") => binary(t, |a: u32, b: u32| b.saturating_sub(a)),
        "subrev_u16" if t.flag("clamp") => binary(t, |a: u16, b: u16| b.saturating_sub(a)),
        "subrev_u16" => binary(t, |a: u16, b: u16| b.wrapping_sub(a)),
        "add_nc_u32" | "add_nc_i32" => binary(t, u32::wrapping_add),
        "add_nc_u16" | "add_nc_i16" => binary(t, u16::wrapping_add),
        "sub_nc_u32" | "sub_nc_i32" => binary(t, u32::wrapping_sub),
        "sub_nc_u16" | "sub_nc_i16" => binary(t, u16::wrapping_sub),
        "subrev_nc_u32" => binary(t, |a: u32, b: u32| b.wrapping_sub(a)),
        "add_co_u32" | "add_co_ci_u32" => carrying(t, u32::carrying_add),
        "sub_co_u32" | "sub_co_ci_u32" => carrying(t, u32::borrowing_sub),
        "subrev_co_u32" | "subrev_co_ci_u32" => carrying(t, |a, b, borrow| b.borrowing_sub(a, borrow)),
        "add3_u32" => ternary(t, |a: u32, b, c| a.wrapping_add(b).wrapping_add(c)),
        "add_lshl_u32" => ternary(t, |a: u32, b, c| a.wrapping_add(b).wrapping_shl(c)),
        "lshl_add_u32" => ternary(t, |a: u32, b, c| a.wrapping_shl(b).wrapping_add(c)),
        "lshl_add_u64" => ternary(t, |a: u64, b: u32, c| (a << (b & 7)).wrapping_add(c)),
        "xad_u32" => ternary(t, |a: u32, b: u32, c| (a ^ b).wrapping_add(c)),
        "sad_u32" => ternary(t, |a: u32, b, c| a.abs_diff(b).wrapping_add(c)),
        "mul_lo_u32" => binary(t, u32::wrapping_mul),
        "mul_lo_u16" => binary(t, u16::wrapping_mul),
        "mul_hi_u32" => binary(t, |a: u32, b| a.carrying_mul(b, 0).1),
        "mul_hi_i32" => binary(t, |a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mul_u32_u24" => binary(t, move |a, b| (u24(a) * u24(b)) as u32),
        "mul_i32_i24" => binary(t, move |a, b| (i24(a) * i24(b)) as i32),
        "mul_hi_u32_u24" => binary(t, move |a, b| ((u24(a) * u24(b)) >> 32) as u32),
        "mul_hi_i32_i24" => binary(t, move |a, b| ((i24(a) * i24(b)) >> 32) as i32),
        "mad_u32_u24" => ternary(t, move |a, b, c: u32| c.wrapping_add((u24(a) * u24(b)) as u32)),
        "mad_i32_i24" => ternary(t, move |a, b, c: i32| c.wrapping_add((i24(a) * i24(b)) as i32)),
        "mad_u16" | "mad_i16" => ternary(t, |a: u16, b, c| a.wrapping_mul(b).wrapping_add(c)),
        "mad_u32_u16" => ternary(t, |a: u16, b: u16, c: u32| c.wrapping_add(u32::from(a) * u32::from(b))),
        "mad_i32_i16" => ternary(t, |a: i16, b: i16, c: i32| c.wrapping_add(i32::from(a) * i32::from(b))),
        "mad_u64_u32" => flagging(t, |a: u32, b, c: u64| c.overflowing_add(u64::from(a) * u64::from(b))),
        "mad_i64_i32" => flagging(t, |a: i32, b, c: i64| {
            let sum = i128::from(a) * i128::from(b) + i128::from(c);
            (sum as i64, sum < 0)
        }),
        "dot4_u32_u8" => dot(t, 8, [false; 2]),
        "dot4_i32_i8" => dot(t, 8, [true; 2]),
        "dot4c_i32_i8" => dot(t.accumulate()?, 8, [true; 2]),
        "dot4_i32_iu8" => {
            let signed = t.bits("neg_lo").unwrap_or(vec![false; 2]);
            dot(t, 8, [signed[0], signed[1]])
        }
        "dot2_u32_u16" => dot(t, 16, [false; 2]),
        "dot2_i32_i16" => dot(t, 16, [true; 2]),
        "dot2c_i32_i16" => dot(t.accumulate()?, 16, [true; 2]),
        _ => None,
    }
}

/// An addition or subtraction that writes a mask of carries, and may read one.
fn carrying(
    text: &mut Text<'_>,
    operation: impl Fn(u32, u32, bool) -> (u32, bool) + ThreadSafe,
) -> Option<Action> {
    let (target, carries_out) = (text.target()?, text.scalar_register()?);
    let (a, b) = (text.source()?, text.source()?);
    let carries_in = if text.operands.is_empty() { None } else { Some(text.scalar_register()?) };
    compute(move |wave| {
        let (mut a, b) = (a.row(wave), b.row(wave));
        let mut carries = unpack(carries_in.map_or(0, |register| wave.mask(register)));
        for lane in 0..LANES {
            (a[lane], carries[lane]) = operation(a[lane], b[lane], carries[lane]);
        }
        target.write(wave, &mut a);
        wave.set_mask(carries_out, carries);
    })
}

/// A dot product of the parts of two words, each of which may be `signed`.
fn dot(text: &mut Text<'_>, bits: u32, signed: [bool; 2]) -> Option<Action> {
    let part = move |word: u32, at, signed| {
        if signed { field(word as i32, at, bits) as u32 } else { field(word, at, bits) }
    };
    ternary(text, move |a, b, sum: u32| {
        let product = |at| part(a, at, signed[0]).wrapping_mul(part(b, at, signed[1]));
        (0..32).step_by(bits as usize).map(product).fold(sum, u32::wrapping_add)
    })
}

fn bitwise(name: &str, t: &mut Text<'_>) -> Option<Action> {
    let funnel =
        |high: u32, low: u32, bits: u32| ((u64::from(high) << 32 | u64::from(low)) >> (bits & 31)) as u32;
    match name {
        "not_b16" => unary(t, |a: u16| !a),
        "and_b16" => binary::<u16, u16, _>(t, u16::bitand),
        "or_b16" => binary::<u16, u16, _>(t, u16::bitor),
        "xor_b16" => binary::<u16, u16, _>(t, u16::bitxor),
        "cvt_u32_u16" => unary::<u16, _>(t, u32::from),
        "cvt_i32_i16" => unary::<i16, _>(t, i32::from),
        "not_b32" => unary(t, |a: u32| !a),
        "and_b32" => binary::<u32, u32, _>(t, u32::bitand),
        "or_b32" => binary::<u32, u32, _>(t, u32::bitor),
        "xor_b32" => binary::<u32, u32, _>(t, u32::bitxor),
        "xnor_b32" => binary(t, |a: u32, b: u32| !(a ^ b)),
        "or3_b32" => ternary(t, |a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => ternary(t, |a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => ternary(t, |a: u32, b: u32, c: u32| a & b | c),
        "lshl_or_b32" => ternary(t, |a: u32, b, c: u32| a.wrapping_shl(b) | c),
        "lshlrev_b16" => binary(t, |by: u16, a: u16| a.wrapping_shl(by.into())),
        "lshrrev_b16" => binary(t, |by: u16, a: u16| a.wrapping_shr(by.into())),
        "ashrrev_i16" => binary(t, |by: u16, a: i16| a.wrapping_shr(by.into())),
        "lshlrev_b32" => binary(t, |by, a: u32| a.wrapping_shl(by)),
        "lshrrev_b32" => binary(t, |by, a: u32| a.wrapping_shr(by)),
        "ashrrev_i32" => binary(t, |by, a: i32| a.wrapping_shr(by)),
        "lshlrev_b64" => binary(t, |by, a: u64| a.wrapping_shl(by)),
        "lshrrev_b64" => binary(t, |by, a: u64| a.wrapping_shr(by)),
        "ashrrev_i64" => binary(t, |by, a: i64| a.wrapping_shr(by)),
        "alignbit_b32" => ternary(t, funnel),
        "alignbyte_b32" => ternary(t, move |high, low, bytes: u32| funnel(high, low, bytes << 3)),
        "bfe_u32" => ternary(t, |a: u32, at: u32, bits: u32| field(a, at & 31, bits & 31)),
        "bfe_i32" => ternary(t, |a: i32, at: u32, bits: u32| field(a, at & 31, bits & 31)),
        "bfi_b32" => ternary(t, |mask: u32, a: u32, b: u32| mask & a | !mask & b),
        "bfm_b32" => binary(t, ones),
        "bfrev_b32" => unary(t, u32::reverse_bits),
        "bcnt_u32_b32" => binary(t, |a: u32, b| a.count_ones().wrapping_add(b)),
        "ffbh_u32" => unary(t, |a: u32| found(a.leading_zeros(), 32)),
        "ffbh_i32" => unary(t, |a: i32| found((a ^ a >> 31).leading_zeros(), 32)),
        "ffbl_b32" => unary(t, |a: u32| found(a.trailing_zeros(), 32)),
        "perm_b32" => ternary(t, permute),
        "pack_b32_f16" => binary(t, pack),
        "cvt_pk_u16_u32" => binary(t, |a: u32, b: u32| pack(a.min(0xffff) as u16, b.min(0xffff) as u16)),
        "cvt_pk_i16_i32" => {
            binary(t, |a: i32, b: i32| pack(a.clamp(-0x8000, 0x7fff) as u16, b.clamp(-0x8000, 0x7fff) as u16))
        }
        _ => None,
    }
}

/// `bits` bits from position `at`, extended as `T` asks.
pub fn field<T: Value>(value: T, at: u32, bits: u32) -> T {
    let extend = |raw: u64, bits: u32| {
        let top = raw.unbounded_shl(64 - bits);
        if T::SIGNED { (top as i64).unbounded_shr(64 - bits) as u64 } else { top.unbounded_shr(64 - bits) }
    };
    T::from_raw(extend(value.raw() >> at, bits.min(T::BITS - at)))
}

pub fn ones(bits: u32, at: u32) -> u32 {
    (1u32.wrapping_shl(bits) - 1).wrapping_shl(at)
}

/// A search for a bit gives -1 if there is none.
pub fn found(position: u32, bits: u32) -> u32 {
    if position == bits { u32::MAX } else { position }
}

pub fn pack(low: u16, high: u16) -> u32 {
    u32::from(low) | u32::from(high) << 16
}

fn permute(high: u32, low: u32, selectors: u32) -> u32 {
    let bytes = (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
    u32::from_le_bytes(selectors.to_le_bytes().map(|selector| match usize::from(selector) {
        byte @ 0..8 => bytes[byte],
        sign @ 8..12 => (bytes[2 * (sign - 8) + 1] as i8 >> 7) as u8,
        12 => 0,
        _ => 0xff,
    }))
}

fn ordering(name: &str, text: &mut Text<'_>) -> Option<Action> {
    fn typed<T: Value + Ord>(operation: &str, t: &mut Text<'_>) -> Option<Action> {
        match operation {
            "min" => binary(t, T::min),
            "max" => binary(t, T::max),
            "min3" => ternary(t, |a: T, b, c| a.min(b).min(c)),
            "max3" => ternary(t, |a: T, b, c| a.max(b).max(c)),
            "minmax" => ternary(t, |a: T, b, c| a.min(b).max(c)),
            "maxmin" => ternary(t, |a: T, b, c| a.max(b).min(c)),
            "med3" => ternary(t, |a: T, b: T, c: T| c.clamp(a.min(b), a.max(b))),
            _ => None,
        }
    }
    match name.split_once('_')? {
        (operation, "u16") => typed::<u16>(operation, text),
        (operation, "i16") => typed::<i16>(operation, text),
        (operation, "u32") => typed::<u32>(operation, text),
        (operation, "i32") => typed::<i32>(operation, text),
        _ => None,
    }
}

fn select<T: Value>(text: &mut Text<'_>) -> Option<Action> {
    let (target, no, yes, mask) =
        (text.target::<T>()?, text.source()?, text.source()?, text.scalar_register()?);
    compute(move |wave| {
        let (no, yes, chosen) = (no.row(wave), yes.row(wave), unpack(wave.mask(mask)));
        target.write(wave, &mut array::from_fn(|lane| if chosen[lane] { yes[lane] } else { no[lane] }));
    })
}

fn movement(name: &str, t: &mut Text<'_>) -> Option<Action> {
    match name {
        "mov_b16" => unary(t, |a: u16| a),
        "mov_b64" => unary(t, |a: u64| a),
        "mov_b32" => {
            let (to, from) = (t.target::<u32>()?, t.source()?);
            compute(move |wave| {
                let (source, target) = wave.move_offsets;
                to.offset_by(target).write(wave, &mut from.offset_by(source).row(wave));
            })
        }
        "cndmask_b16" => select::<u16>(t),
        "cndmask_b32" => select::<u32>(t),
        "swap_b16" => {
            t.operands = [t.operands.clone(), t.operands.clone()].into_iter().flatten().collect();
            let (to_a, to_b, a, b) = (t.target::<u16>()?, t.target::<u16>()?, t.source()?, t.source()?);
            compute(move |wave| {
                let (mut a, mut b) = (a.row(wave), b.row(wave));
                to_a.write(wave, &mut b);
                to_b.write(wave, &mut a);
            })
        }
        "swap_b32" => {
            let (a, b) = (t.vector_register()?, t.vector_register()?);
            compute(move |wave| {
                let rows = (*wave.vector(a), *wave.vector(b));
                wave.set_vector(a, &rows.1);
                wave.set_vector(b, &rows.0);
            })
        }
        "movrels_b32" => {
            let (to, from) = (t.vector_register()?, t.vector_register()?);
            compute(move |wave| wave.set_vector(to, &{ *wave.vector(from + wave.scalars[M0] as usize) }))
        }
        "movreld_b32" => {
            let (to, from) = (t.vector_register()?, t.source()?);
            compute(move |wave| wave.set_vector(to + wave.scalars[M0] as usize, &from.row(wave)))
        }
        _ => None,
    }
}
