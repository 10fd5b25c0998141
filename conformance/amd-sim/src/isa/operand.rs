//! Operands: the registers and constants that instructions name, with their modifiers.

use std::array;
use std::f64::consts::FRAC_1_PI;
use std::marker::PhantomData;

use super::text::{Text, integer};
use super::value::Value;
use super::wave::{
    ACCUMULATORS, DISCARD, EXEC, FLAT_SCRATCH, LANES, M0, PerLane, TRAP_TEMPORARIES, VCC, Wave,
};
use crate::setup::{LOCAL_APERTURE, PRIVATE_APERTURE};

/// The first register of `v3` or `v[4:7]`.
fn numbered(word: &str, prefix: &str) -> Option<usize> {
    word.strip_prefix(prefix)?.trim_start_matches('[').split(':').next()?.parse().ok()
}

pub fn vector_register(word: &str) -> Option<usize> {
    numbered(word, "v").or_else(|| Some(ACCUMULATORS + numbered(word, "a")?))
}

/// Takes the suffix off gfx11's `v3.l` or `v3.h`, and says whether it named the high half.
fn split_half(word: &str) -> (&str, Option<bool>) {
    match word.rsplit_once('.') {
        Some((register, half @ ("l" | "h"))) => (register, Some(half == "h")),
        _ => (word, None),
    }
}

pub fn scalar_register(word: &str) -> Option<usize> {
    match word {
        "vcc" | "vcc_lo" => Some(VCC),
        "vcc_hi" => Some(VCC + 1),
        "exec" | "exec_lo" => Some(EXEC),
        "exec_hi" => Some(EXEC + 1),
        "flat_scratch" | "flat_scratch_lo" => Some(FLAT_SCRATCH),
        "flat_scratch_hi" => Some(FLAT_SCRATCH + 1),
        "m0" => Some(M0),
        "null" => Some(DISCARD),
        _ => numbered(word, "s").or_else(|| Some(TRAP_TEMPORARIES + numbered(word, "ttmp")?)),
    }
}

fn constant<T: Value>(word: &str) -> Option<u64> {
    let raw = match (word, integer(word)) {
        ("null" | "off", _) => 0,
        ("src_shared_base", _) => LOCAL_APERTURE,
        ("src_private_base", _) => PRIVATE_APERTURE,
        // A literal has 32 bits, which are the high ones of a double.
        (_, Some(literal @ 0..=0xffff_ffff)) if word.starts_with("0x") && T::BITS == 64 => match literal {
            _ if T::FLOAT => (literal as u64) << 32,
            _ if T::SIGNED => literal as i32 as u64,
            _ => literal as u64,
        },
        (_, Some(value)) => value as u64,
        _ if word.starts_with("0.159") => T::constant(FRAC_1_PI / 2.0),
        _ => T::constant(word.parse().ok()?),
    };
    Some(raw)
}

/// A part of a register.
#[derive(Clone, Copy)]
struct Field {
    shift: u32,
    bits: u32,
}

impl Field {
    const WHOLE: Self = Self { shift: 0, bits: 32 };

    fn half(high: bool) -> Self {
        Self { shift: if high { 16 } else { 0 }, bits: 16 }
    }

    fn parse(word: &str) -> Option<Self> {
        let Some((unit, index)) = word.split_once('_') else { return Some(Self::WHOLE) };
        let bits = if unit == "BYTE" { 8 } else { 16 };
        Some(Self { shift: bits * index.parse::<u32>().ok()?, bits })
    }

    fn extract(self, word: u32, signed: bool) -> u32 {
        let (top, spare) = (word << (32 - self.bits - self.shift), 32 - self.bits);
        if signed { (top as i32 >> spare) as u32 } else { top >> spare }
    }

    fn mask(self) -> u32 {
        u32::MAX >> (32 - self.bits) << self.shift
    }
}

#[derive(Clone, Copy)]
enum Location {
    Vector(usize),
    Scalar(usize),
    Constant(u64),
}

#[derive(Clone, Copy)]
pub struct Source<T> {
    location: Location,
    /// The part to read, and whether to extend its sign.
    field: Option<(Field, bool)>,
    /// The sign bit or 0: to clear for the absolute value, then to flip for negation.
    clear: u64,
    flip: u64,
    value: PhantomData<T>,
}

impl<T: Value> Source<T> {
    /// The same operand, in a vector register whose number is so much higher.
    pub fn offset_by(self, registers: usize) -> Self {
        match self.location {
            Location::Vector(at) => Self { location: Location::Vector(at + registers), ..self },
            _ => self,
        }
    }

    /// The value of an operand that is the same in every lane.
    #[inline]
    pub fn scalar(&self, wave: &Wave) -> T {
        let raw = match self.location {
            Location::Constant(raw) => raw,
            Location::Scalar(at) if T::BITS == 64 => wave.pair(at),
            Location::Scalar(at) => wave.scalars[at].into(),
            Location::Vector(_) => unreachable!("no encoding has a vector register there"),
        };
        self.modify(raw)
    }

    #[inline(never)]
    pub fn row(&self, wave: &Wave) -> PerLane<T> {
        let row = match self.location {
            Location::Vector(at) => {
                let (low, high) = (wave.vector(at), wave.vector(at + usize::from(T::BITS == 64)));
                if self.field.is_none() && self.clear | self.flip == 0 {
                    array::from_fn(|lane| T::from_raw(join(low[lane], high[lane])))
                } else {
                    array::from_fn(|lane| self.modify(join(low[lane], high[lane])))
                }
            }
            _ => [self.scalar(wave); LANES],
        };
        if T::FLOAT && wave.flush_denormals { row.map(T::flushed) } else { row }
    }

    fn modify(&self, raw: u64) -> T {
        let raw = self.field.map_or(raw, |(field, signed)| field.extract(raw as u32, signed).into());
        T::from_raw(raw & !self.clear ^ self.flip)
    }
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

/// A vector register that receives a result.
pub struct Destination<T> {
    register: usize,
    field: Field,
    /// Whether the rest of the register keeps its bits, rather than becoming 0.
    preserve: bool,
    /// A factor, and whether to clamp to [0, 1].
    output: Option<(f64, bool)>,
    value: PhantomData<T>,
}

impl<T: Value> Destination<T> {
    /// The same operand, in a register whose number is so much higher.
    pub fn offset_by(&self, registers: usize) -> Self {
        Self { register: self.register + registers, ..*self }
    }

    #[inline(never)]
    pub fn write(&self, wave: &mut Wave, row: &mut PerLane<T>) {
        if let Some((factor, clamp)) = self.output {
            *row = row.map(|value| value.scaled(factor, clamp));
        }
        if T::FLOAT && wave.flush_denormals {
            *row = row.map(T::flushed);
        }
        let mut low: PerLane<u32> = array::from_fn(|lane| row[lane].raw() as u32);
        if self.field.bits < 32 {
            let (old, mask) = (wave.vector(self.register), self.field.mask());
            let kept = if self.preserve { !mask } else { 0 };
            low = array::from_fn(|lane| low[lane] << self.field.shift & mask | old[lane] & kept);
        }
        wave.set_vector(self.register, &low);
        if T::BITS == 64 {
            wave.set_vector(self.register + 1, &array::from_fn(|lane| (row[lane].raw() >> 32) as u32));
        }
    }
}

/// A scalar register, or a pair of them, that receives a result.
#[derive(Clone, Copy)]
pub struct ScalarDestination(pub usize);

impl ScalarDestination {
    pub fn write<T: Value>(self, wave: &mut Wave, value: T) {
        wave.scalars[self.0] = value.raw() as u32;
        if T::BITS == 64 {
            wave.scalars[self.0 + 1] = (value.raw() >> 32) as u32;
        }
    }
}

/// Each of these takes the next operand.
impl Text<'_> {
    pub fn vector_register(&mut self) -> Option<usize> {
        vector_register(self.operand()?)
    }

    pub fn scalar_register(&mut self) -> Option<usize> {
        scalar_register(self.operand()?)
    }

    pub fn scalar_target(&mut self) -> Option<ScalarDestination> {
        self.scalar_register().map(ScalarDestination)
    }

    pub fn source<T: Value>(&mut self) -> Option<Source<T>> {
        let mut word = self.operand()?;
        let mut unwrap = |open: &str, close: &str| {
            word.strip_prefix(open)
                .and_then(|rest| rest.strip_suffix(close))
                .map(|inner| word = inner)
                .is_some()
        };
        let signed = unwrap("sext(", ")");
        let negated = unwrap("neg(", ")");
        let negated_absolute = unwrap("-|", "|");
        let absolute = negated_absolute || unwrap("|", "|");
        unwrap("lit(", ")");
        let negated_register = word.strip_prefix('-').filter(|rest| rest.starts_with(char::is_alphabetic));
        let (word, named_half) = split_half(negated_register.unwrap_or(word));

        let location = (constant::<T>(word).map(Location::Constant))
            .or_else(|| scalar_register(word).map(Location::Scalar))
            .or_else(|| vector_register(word).map(Location::Vector))?;
        let field = match self.modifier(&format!("src{}_sel", self.sources)) {
            Some(selection) => Some(Field::parse(selection)?),
            None => {
                let high = named_half.or(self.high_halves.get(self.sources).copied());
                (high == Some(true)).then_some(Field::half(true))
            }
        };
        self.sources += 1;
        let sign = |wanted| u64::from(wanted) << (T::BITS - 1);
        Some(Source {
            location,
            field: field.map(|field| (field, signed)),
            clear: sign(absolute),
            flip: sign(negated || negated_absolute || negated_register.is_some()),
            value: PhantomData,
        })
    }

    /// The first operand of a vector instruction.
    pub fn target<T: Value>(&mut self) -> Option<Destination<T>> {
        let (word, named_half) = split_half(self.operand()?);
        let register = vector_register(word)?;
        let high = named_half.or(self.high_halves.last().copied()) == Some(true);
        let (field, preserve) = match (self.modifier("dst_sel"), self.modifier("dst_unused")) {
            (Some(selection), Some("UNUSED_PAD")) => (Field::parse(selection)?, false),
            (Some(selection), Some("UNUSED_PRESERVE")) => (Field::parse(selection)?, true),
            (None, None) if T::BITS == 16 => (Field::half(high), self.keeps_other_half),
            (None, None) => (Field::WHOLE, false),
            _ => return None,
        };
        let mut output = None;
        if T::FLOAT {
            let (times, over, clamp) =
                (self.number("mul")?.max(1), self.number("div")?.max(1), self.flag("clamp"));
            output = (times != over || clamp).then_some((times as f64 / over as f64, clamp));
        }
        Some(Destination { register, field, preserve, output, value: PhantomData })
    }
}
