//! Turns the records that kernels write into the text of their `printf` calls.
//!
//! A record is a run of little-endian `u32` words: its size in bytes, the index of its format in
//! [`DeviceCode::strings`](ochre_abi::DeviceCode), then each argument as a [`Tag`] and its
//! elements, padded to a word. A size of 0 ends the records of a buffer that overflowed. Arguments
//! describe themselves, so a format that does not match them prints wrongly but reads nothing else.
//!
//! A string that is not a literal is copied into a record of its own, before the call's. That record has an index
//! that no format has, and then the string's bytes with their NUL.

mod conversion;

use conversion::Conversion;

use crate::limits::PRINTED_SIZE;

/// What an argument's elements are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Integers.
    Integer = 0,
    /// `float` or `double` values.
    Float = 1,
    /// Two `u64` elements: an address, and the index of the string there, if it is a literal.
    Pointer = 2,
    /// Two `u64` elements: an address, and the offset among the records of a copy of the string there.
    Text = 3,
}

/// The word before an argument's elements.
#[derive(Clone, Copy, Debug)]
pub struct Tag {
    /// What the elements are.
    pub class: Class,
    /// The bytes in each: 1, 2, 4 or 8.
    pub width: u8,
    /// How many there are.
    pub count: u8,
}

impl Tag {
    /// The word as a kernel stores it.
    pub fn word(self) -> u32 {
        u32::from_le_bytes([self.class as u8, self.width, self.count, 0])
    }

    /// The bytes between this word and the next argument's.
    pub fn payload(self) -> usize {
        (usize::from(self.width) * usize::from(self.count)).next_multiple_of(4)
    }
}

struct Argument<'a> {
    tag: Tag,
    bytes: &'a [u8],
}

impl<'a> Argument<'a> {
    fn take(record: &mut &'a [u8]) -> Option<Self> {
        let [class, width, count, _] = take_word(record)?.to_le_bytes();
        let class = *[Class::Integer, Class::Float, Class::Pointer, Class::Text].get(usize::from(class))?;
        let tag = matches!(width, 1 | 2 | 4 | 8).then_some(Tag { class, width, count })?;
        Some(Self { tag, bytes: record.split_off(..tag.payload())? })
    }

    fn element(&self, index: usize) -> Option<u64> {
        let width = usize::from(self.tag.width);
        let bytes = self.bytes.chunks(width).take(self.tag.count.into()).nth(index)?;
        Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }
}

/// Gives the string that a kernel has copied to an offset of its buffer.
pub type Copies<'a> = &'a dyn Fn(usize) -> Option<&'a [u8]>;

/// What a launch's `%s` arguments refer to.
#[derive(Clone, Copy)]
struct Texts<'a> {
    literals: &'a [Vec<u8>],
    copies: Copies<'a>,
}

impl<'a> Texts<'a> {
    fn of(self, argument: &Argument<'_>) -> Option<&'a [u8]> {
        let place = usize::try_from(argument.element(1)?).ok()?;
        match argument.tag.class {
            Class::Pointer => self.literals.get(place).map(Vec::as_slice),
            Class::Text => (self.copies)(place),
            Class::Integer | Class::Float => None,
        }
    }
}

/// The most bytes that a `%s` reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// All, up to the NUL.
    Unlimited,
    /// This many.
    Fixed(usize),
    /// As many as the argument before the string says.
    Argument,
}

/// The `%s` conversions of a format, by the index of their argument among those after the format.
pub fn string_conversions(mut format: &[u8]) -> Vec<(usize, Precision)> {
    // A negative precision counts as none.
    const STAR: i32 = -1;
    let (mut found, mut taken) = (Vec::new(), 0);
    while let Some(&byte) = format.split_off_first() {
        if byte != b'%' {
            continue;
        }
        let before = format;
        if let Some(rest) = format.strip_prefix(b"%") {
            format = rest;
        } else if let Some(conversion) = Conversion::parse(&mut format, || {
            taken += 1;
            Some(STAR)
        }) {
            if conversion.letter == b's' {
                let has_star = before[..before.len() - format.len()].windows(2).any(|pair| pair == b".*");
                let otherwise = if has_star { Precision::Argument } else { Precision::Unlimited };
                found.push((taken, conversion.precision.map_or(otherwise, Precision::Fixed)));
            }
            taken += 1;
        } else {
            format = before;
        }
    }
    found
}

fn take_word(bytes: &mut &[u8]) -> Option<u32> {
    bytes.split_off(..4)?.try_into().ok().map(u32::from_le_bytes)
}

/// Formats `records`, the used bytes that follow a [`PrintfHeader`](ochre_abi::PrintfHeader).
pub fn render(strings: &[Vec<u8>], records: &[u8]) -> Vec<u8> {
    render_up_to(PRINTED_SIZE, strings, records)
}

/// Formats `records`, but truncates the text at `limit` bytes. A short record can ask for a huge width.
pub fn render_up_to(limit: usize, strings: &[Vec<u8>], records: &[u8]) -> Vec<u8> {
    render_apart(limit, strings, records, &|offset| records.get(offset..)?.split(|&byte| byte == 0).next())
}

/// The same for `records` that are not in the buffer which has the copies of their strings.
pub fn render_apart<'a>(
    limit: usize,
    strings: &'a [Vec<u8>],
    mut records: &[u8],
    copies: Copies<'a>,
) -> Vec<u8> {
    let (mut text, texts) = (Vec::new(), Texts { literals: strings, copies });
    while let Some(size) = take_word(&mut records)
        && let Some(mut record) = size.checked_sub(4).and_then(|n| records.split_off(..n as usize))
    {
        if let Some(format) = take_word(&mut record).and_then(|index| strings.get(index as usize)) {
            render_call(texts, format, record, limit, &mut text);
        }
        if text.len() > limit {
            tracing::warn!("a kernel printed more than {limit} bytes; the rest is dropped");
            text.truncate(limit);
            break;
        }
    }
    text
}

/// A conversion that is malformed or lacks its argument is copied as it stands.
fn render_call(texts: Texts<'_>, mut format: &[u8], mut record: &[u8], limit: usize, text: &mut Vec<u8>) {
    while text.len() <= limit
        && let Some(&byte) = format.split_off_first()
    {
        let mut rest = format;
        if byte != b'%' {
            text.push(byte);
        } else if let Some(rest) = format.strip_prefix(b"%") {
            text.push(b'%');
            format = rest;
        } else if let Some(conversion) =
            Conversion::parse(&mut rest, || Some(Argument::take(&mut record)?.element(0)? as i32))
            && let Some(argument) = Argument::take(&mut record)
        {
            conversion.write(&argument, texts, text);
            format = rest;
        } else {
            text.push(b'%');
        }
    }
}

#[cfg(test)]
mod tests;
