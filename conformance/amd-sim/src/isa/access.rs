//! Vector loads and stores, in every kind of memory.

use std::array;

use super::address::{Address, AddressSpaces, Addressing};
use super::text::Text;
use super::wave::{LANES, PerLane, Wave};
use super::{Action, compute};
use crate::trap::Result;

/// What moves between memory and registers.
#[derive(Clone, Copy)]
struct Format {
    bytes: usize,
    signed: bool,
    /// The shift of the half register that is used, if only a half is.
    half: Option<u32>,
}

impl Format {
    fn parse(name: &str) -> Option<Self> {
        let (kind, half) = match name.split_once('_') {
            None => (name, None),
            Some((kind, "d16")) => (kind, Some(0)),
            Some((kind, "d16_hi")) => (kind, Some(16)),
            Some(_) => return None,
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
        Some(Self { bytes, signed: matches!(kind, "sbyte" | "sshort" | "i8" | "i16"), half })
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
    let (family, rest) = name.split_once('_')?;
    let (verb, format) = rest.split_once('_')?;
    let format = Format::parse(format)?;
    let loads = match (family, verb) {
        ("flat" | "global" | "buffer", "load") | ("ds", "read") => true,
        ("flat" | "global" | "buffer", "store") | ("ds", "write") => false,
        ("ds", "read2" | "write2") => return pair(text, format, verb == "read2", 1),
        ("ds", "read2st64" | "write2st64") => return pair(text, format, verb == "read2st64", 64),
        ("ds", "bpermute") => return gather(text),
        _ => return None,
    };
    text.flag("glc");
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

/// `ds_bpermute_b32`: each lane reads another lane's register. It uses the LDS hardware, but no memory.
fn gather(text: &mut Text<'_>) -> Option<Action> {
    let (to, lanes, from) = (text.vector_register()?, text.vector_register()?, text.vector_register()?);
    let constant = text.number("offset")? as u32;
    compute(move |wave| {
        let mut offered = [0; LANES];
        for lane in wave.active() {
            offered[lane] = wave.vector(from)[lane];
        }
        let row = wave.vector(lanes).map(|at| offered[at.wrapping_add(constant) as usize / 4 % LANES]);
        wave.set_vector(to, &row);
    })
}

fn load<const N: usize>(
    format: Format,
    register: usize,
    addresses: &PerLane<Address>,
    wave: &mut Wave,
    spaces: &mut AddressSpaces<'_, '_>,
) -> Result<()> {
    for lane in wave.active() {
        for (index, bytes) in spaces.read::<N>(addresses[lane])?.chunks(4).enumerate() {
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
