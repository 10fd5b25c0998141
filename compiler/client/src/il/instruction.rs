//! A module's words, cut into instructions.

use std::{fmt, iter};

use spirv::Op;

/// The words before the first instruction.
const HEADER: usize = 5;

/// One instruction. It is shown as its name and the offset that `spirv-dis --offsets` gives it.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    /// What it does.
    pub op: Op,
    /// The words after the first.
    pub operands: &'a [u32],
    /// Where it starts in the module, in bytes.
    pub offset: usize,
}

/// The instructions of a module. They end after the first that is malformed.
pub fn instructions(module: &[u32]) -> impl Iterator<Item = Result<Instruction<'_>, String>> {
    let mut next = Some(HEADER);
    iter::from_fn(move || {
        let start = next.take()?;
        let first = *module.get(start)?;
        let (end, code, offset) = (start + (first >> 16) as usize, first & 0xffff, 4 * start);
        Some(match (Op::from_u32(code), module.get(start + 1..end)) {
            (Some(op), Some(operands)) => {
                next = Some(end);
                Ok(Instruction { op, operands, offset })
            }
            (None, _) => Err(format!("the opcode {code} at {offset:#x} is unknown")),
            (_, None) => Err(format!("the instruction at {offset:#x} is cut short")),
        })
    })
}

impl<'a> Instruction<'a> {
    /// One operand.
    pub fn word(&self, index: usize) -> Result<u32, String> {
        self.operands.get(index).copied().ok_or_else(|| "it has too few operands".to_owned())
    }

    /// The operands from `index` on, if there are any.
    pub fn rest(&self, index: usize) -> &'a [u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    /// The same instruction without its first operands.
    pub fn skip(&self, count: usize) -> Self {
        Self { operands: self.rest(count), ..*self }
    }

    /// An operand that is one of an enumeration, given that enumeration's `from_u32`.
    pub fn choice<T>(&self, index: usize, decode: fn(u32) -> Option<T>) -> Result<T, String> {
        let word = self.word(index)?;
        decode(word).ok_or_else(|| format!("its operand {word} means nothing"))
    }

    /// The string that starts at operand `index`.
    pub fn text(&self, index: usize) -> Result<String, String> {
        let bytes: Vec<_> = self.rest(index).iter().flat_map(|word| word.to_le_bytes()).collect();
        let length = bytes.iter().position(|&byte| byte == 0).ok_or("its string has no end")?;
        Ok(String::from_utf8_lossy(&bytes[..length]).into_owned())
    }
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Op{:?} at {:#x}", self.op, self.offset)
    }
}
