//! Vector loads and stores, in every kind of memory.

use std::array;

use super::Action;
use super::address::{Address, AddressSpaces, Addressing};
use super::text::Text;
use super::wave::{PerLane, Wave};
use crate::trap::Result;

/// What moves between memory and registers.
#[derive(Clone, Copy)]
struct Format {
    bytes: usize,
    signed: bool,
    /// The shift of the half register that is used, if only a half is.
    half: Option<u32>,
    /// A load passes by the first-level cache.
    coherent: bool,
}

impl Format {
    fn parse(name: &str, text: &mut Text<'_>) -> Option<Self> {
        let (kind, half) = match name.split('_').collect::<Vec<_>>()[..] {
            [kind] => (kind, None),
            [kind, "d16"] | ["d16", kind] => (kind, Some(0)),
            [kind, "d16", "hi"] | ["d16", "hi", kind] => (kind, Some(16)),
            _ => return None,
        };
        let bytes = match kind {
            "byte" | "ubyte" | "sbyte" | "b8" | "u8" | "i8" => 1,
            "short" | "ushort" | "sshort" | "b16" | "u16" | "i16" => 2,
            "dword" | "b32" => 4,
            "dwordx2" | "b64" => 8,
            "dwordx3" | "b96" => 12,
            "dwordx4" | "b128" => 16,
            _ => return None,
        };
        let coherent = text.flag("glc") | text.flag("sc0") | text.flag("sc1");
        Some(Self { bytes, signed: matches!(kind, "sbyte" | "sshort" | "i8" | "i16"), half, coherent })
    }
}

/// Moves data between the registers from this one on and each active lane's address.
type Transfer = fn(Format, usize, &PerLane<Address>, &mut Wave, &mut AddressSpaces<'_, '_>) -> Result<()>;

fn transfer(bytes: usize, loads: bool) -> Transfer {
    fn sized<const N: usize>(loads: bool) -> Transfer {
        if loads { load::<N> } else { store::<N> }
    }
    match bytes {
        1 => sized::<1>(loads),
        2 => sized::<2>(loads),
        4 => sized::<4>(loads),
        8 => sized::<8>(loads),
        12 => sized::<12>(loads),
        _ => sized::<16>(loads),
    }
}

pub fn bind(name: &str, text: &mut Text<'_>) -> Option<Action> {
    let (family @ ("flat" | "global" | "buffer" | "scratch" | "ds"), rest) = name.split_once('_')? else {
        return None;
    };
    let (loads, rest) = match rest.strip_prefix("load").or(rest.strip_prefix("read")) {
        Some(rest) => (true, rest),
        None => (false, rest.strip_prefix("store").or(rest.strip_prefix("write"))?),
    };
    for (spelling, stride) in [("2_", 1), ("2st64_", 64), ("_2addr_stride64_", 64), ("_2addr_", 1)] {
        if let Some(format) = rest.strip_prefix(spelling) {
            let format = Format::parse(format, text)?;
            return pair(text, format, loads, stride);
        }
    }
    let format = Format::parse(rest.strip_prefix('_')?, text)?;
    if !loads && family != "buffer" {
        text.operands.swap(0, 1);
    }
    let (register, addressing) = (text.vector_register()?, Addressing::take(family, text)?);
    let transfer = transfer(format.bytes, loads);
    Some(Box::new(move |wave, spaces| transfer(format, register, &addressing.addresses(wave), wave, spaces)))
}

/// Two accesses to local memory, at offsets that count in `stride` elements.
fn pair(text: &mut Text<'_>, format: Format, loads: bool, stride: usize) -> Option<Action> {
    let (registers, offset) = if loads {
        let first = text.vector_register()?;
        ([first, first + format.bytes / 4], text.source()?)
    } else {
        let offset = text.source()?;
        ([text.vector_register()?, text.vector_register()?], offset)
    };
    let addressing = [text.number("offset0")?, text.number("offset1")?].map(|elements| Addressing::Local {
        offset,
        constant: (elements as usize * stride * format.bytes) as u32,
    });
    let transfer = transfer(format.bytes, loads);
    Some(Box::new(move |wave, spaces| {
        let addresses = addressing.map(|addressing| addressing.addresses(wave));
        (0..2).try_for_each(|which| transfer(format, registers[which], &addresses[which], wave, spaces))
    }))
}

fn load<const N: usize>(
    format: Format,
    register: usize,
    addresses: &PerLane<Address>,
    wave: &mut Wave,
    spaces: &mut AddressSpaces<'_, '_>,
) -> Result<()> {
    for lane in wave.active() {
        for (index, bytes) in spaces.read::<N>(addresses[lane], format.coherent)?.chunks(4).enumerate() {
            let fill = if format.signed && bytes[bytes.len() - 1] >= 0x80 { 0xff } else { 0 };
            let word = u32::from_le_bytes(array::from_fn(|at| *bytes.get(at).unwrap_or(&fill)));
            let old = &mut wave.vector_mut(register + index)[lane];
            *old = format.half.map_or(word, |shift| *old & !(0xffff << shift) | (word & 0xffff) << shift);
        }
    }
    Ok(())
}

fn store<const N: usize>(
    format: Format,
    register: usize,
    addresses: &PerLane<Address>,
    wave: &mut Wave,
    spaces: &mut AddressSpaces<'_, '_>,
) -> Result<()> {
    for lane in wave.active() {
        let mut bytes = [0; N];
        for (index, bytes) in bytes.chunks_mut(4).enumerate() {
            let word = wave.vector(register + index)[lane] >> format.half.unwrap_or(0);
            bytes.copy_from_slice(&word.to_le_bytes()[..bytes.len()]);
        }
        spaces.write(addresses[lane], bytes)?;
    }
    Ok(())
}
