//! One `%` conversion: `%[flags][width][.precision][vN][length]letter`.

use super::{Argument, Texts};

/// The largest width or precision that is honoured.
const WIDEST: usize = 4096;

#[derive(Default)]
pub(super) struct Conversion {
    left: bool,
    plus: bool,
    space: bool,
    alternate: bool,
    zeros: bool,
    width: usize,
    pub precision: Option<usize>,
    lanes: usize,
    /// The bits of an integer that the length modifier keeps.
    bits: u32,
    pub letter: u8,
}

impl Conversion {
    /// Reads what follows a `%`. `star` gives the number for each `*`.
    pub fn parse(format: &mut &[u8], mut star: impl FnMut() -> Option<i32>) -> Option<Self> {
        let mut amount = |format: &mut &[u8]| if skip(format, b"*") { star() } else { Some(number(format)) };
        let mut this = Self::default();
        loop {
            match format.first()? {
                b'-' => this.left = true,
                b'+' => this.plus = true,
                b' ' => this.space = true,
                b'#' => this.alternate = true,
                b'0' => this.zeros = true,
                _ => break,
            }
            format.split_off_first();
        }
        let width = amount(format)?;
        this.left |= width < 0;
        this.width = (width.unsigned_abs() as usize).min(WIDEST);
        if skip(format, b".") {
            this.precision = usize::try_from(amount(format)?).ok().map(|n| n.min(WIDEST));
        }
        this.lanes = if skip(format, b"v") { number(format) as usize } else { 1 };
        let lengths = [("hh", 8), ("hl", 32), ("h", 16), ("ll", 64), ("l", 64), ("z", 64), ("t", 64)];
        let length = lengths.into_iter().find(|(name, _)| skip(format, name.as_bytes()));
        this.bits = length.map_or(32, |(_, bits)| bits);
        this.letter = *format.split_off_first()?;
        b"diouxXfFeEgGaAcsp".contains(&this.letter).then_some(this)
    }

    pub fn write(&self, argument: &Argument<'_>, texts: Texts<'_>, text: &mut Vec<u8>) {
        if self.letter == b's' {
            let string = texts.of(argument).unwrap_or(b"(null)");
            let length = string.len().min(self.precision.unwrap_or(usize::MAX));
            return self.pad("", &string[..length], false, text);
        }
        for (lane, bits) in (0..self.lanes).map_while(|lane| argument.element(lane)).enumerate() {
            if lane > 0 {
                text.push(b',');
            }
            match self.letter {
                b'c' => self.pad("", &[bits as u8], false, text),
                b'p' => self.pad("0x", format!("{bits:x}").as_bytes(), false, text),
                b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => {
                    self.integer(bits, self.bits.min(8 * u32::from(argument.tag.width)), text);
                }
                _ if argument.tag.width == 2 => self.float(half(bits), text),
                _ if argument.tag.width == 4 => self.float(f32::from_bits(bits as u32).into(), text),
                _ => self.float(f64::from_bits(bits), text),
            }
        }
    }

    fn integer(&self, raw: u64, bits: u32, text: &mut Vec<u8>) {
        let high = raw << (64 - bits);
        let (signed, value) = (high as i64 >> (64 - bits), high >> (64 - bits));
        let marked = self.alternate && value != 0;
        let (prefix, digits) = match self.letter {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'o' => ("", format!("{value:o}")),
            b'x' => (if marked { "0x" } else { "" }, format!("{value:x}")),
            b'X' => (if marked { "0X" } else { "" }, format!("{value:X}")),
            _ => ("", value.to_string()),
        };
        let digits = digits.trim_start_matches('0');
        let octal_zero = usize::from(self.letter == b'o' && self.alternate);
        let length = self.precision.unwrap_or(1).max(digits.len() + octal_zero);
        let digits = format!("{digits:0>length$}");
        self.pad(prefix, digits.as_bytes(), self.zeros && self.precision.is_none(), text);
    }

    fn float(&self, value: f64, text: &mut Vec<u8>) {
        let mut prefix = self.sign(value.is_sign_negative() && !value.is_nan()).to_owned();
        let (size, precision) = (value.abs(), self.precision.unwrap_or(6));
        let (mut digits, mut exponent) = match self.letter.to_ascii_lowercase() {
            _ if value.is_nan() => ("nan".to_owned(), String::new()),
            _ if value.is_infinite() => ("inf".to_owned(), String::new()),
            b'f' => (format!("{size:.precision$}"), String::new()),
            b'e' => scientific(size, precision),
            b'g' => self.general(size, precision.max(1)),
            _ => {
                prefix += "0x";
                hexadecimal(size, self.precision)
            }
        };
        if self.alternate && value.is_finite() && !digits.contains('.') {
            exponent.insert(0, '.');
        }
        digits += &exponent;
        if self.letter.is_ascii_uppercase() {
            prefix.make_ascii_uppercase();
            digits.make_ascii_uppercase();
        }
        self.pad(&prefix, digits.as_bytes(), self.zeros && value.is_finite(), text);
    }

    fn general(&self, size: f64, significant: usize) -> (String, String) {
        let (mut digits, mut exponent) = scientific(size, significant - 1);
        let power: isize = exponent[1..].parse().unwrap_or(0);
        if (-4..significant as isize).contains(&power) {
            digits = format!("{size:.0$}", (significant as isize - 1 - power) as usize);
            exponent.clear();
        }
        if !self.alternate && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        (digits, exponent)
    }

    fn sign(&self, negative: bool) -> &'static str {
        match (negative, self.plus, self.space) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    fn pad(&self, prefix: &str, body: &[u8], with_zeros: bool, text: &mut Vec<u8>) {
        let room = self.width.saturating_sub(prefix.len() + body.len());
        let (before, zeros, after) = match (self.left, with_zeros) {
            (true, _) => (0, 0, room),
            (false, true) => (0, room, 0),
            (false, false) => (room, 0, 0),
        };
        text.resize(text.len() + before, b' ');
        text.extend(prefix.as_bytes());
        text.resize(text.len() + zeros, b'0');
        text.extend(body);
        text.resize(text.len() + after, b' ');
    }
}

fn scientific(size: f64, precision: usize) -> (String, String) {
    let text = format!("{size:.precision$e}");
    let (digits, power) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), format!("e{:+03}", power.parse::<i32>().unwrap_or(0)))
}

fn hexadecimal(size: f64, precision: Option<usize>) -> (String, String) {
    const DIGITS: usize = 13;
    let (biased, fraction) = (size.to_bits() >> 52, size.to_bits() & ((1 << 52) - 1));
    let power = if size == 0.0 { 0 } else { biased.max(1) as i64 - 1023 };
    let mut mantissa = u64::from(biased != 0) << 52 | fraction;
    let needed = DIGITS.saturating_sub(fraction.trailing_zeros() as usize / 4);
    let shown = precision.unwrap_or(needed);
    if shown < DIGITS {
        let dropped = 4 * (DIGITS - shown);
        mantissa += (1 << (dropped - 1)) - 1 + (mantissa >> dropped & 1);
    }
    let all = format!("{:0<1$}", format!("{mantissa:014x}"), shown + 1);
    let point = if shown > 0 { "." } else { "" };
    (format!("{}{point}{}", &all[..1], &all[1..=shown]), format!("p{power:+}"))
}

fn skip(format: &mut &[u8], prefix: &[u8]) -> bool {
    format.strip_prefix(prefix).map(|rest| *format = rest).is_some()
}

fn number(format: &mut &[u8]) -> i32 {
    let mut value = 0i32;
    while let [digit @ b'0'..=b'9', rest @ ..] = *format {
        value = value.saturating_mul(10).saturating_add((digit - b'0').into());
        *format = rest;
    }
    value
}

/// The value of a half-precision number's bits.
fn half(bits: u64) -> f64 {
    let fraction = (bits & 0x3ff) as f64 / 1024.0;
    let size = match bits >> 10 & 31 {
        0 => fraction * 2_f64.powi(-14),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        exponent => (1.0 + fraction) * 2_f64.powi(exponent as i32 - 15),
    };
    if bits & 0x8000 == 0 { size } else { -size }
}
