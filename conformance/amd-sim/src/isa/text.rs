//! An instruction as LLVM prints it. Binding takes its operands and modifiers one by one, and
//! whatever is left over makes the instruction unknown.

use std::collections::VecDeque;

use super::generations;

const FLAGS: [&str; 10] = ["clamp", "offen", "idxen", "glc", "sc0", "sc1", "gds", "lds", "tfe", "high"];

/// These modifiers are about how long a line is kept, or about a cache level that the simulator lacks.
const CACHE_HINTS: [&str; 3] = ["slc", "dlc", "nt"];

pub struct Text<'a> {
    /// The mnemonic as gfx10 has it, without the suffix that names its encoding.
    pub name: &'a str,
    /// See [`generations::keeps_other_half`].
    pub keeps_other_half: bool,
    pub operands: VecDeque<&'a str>,
    modifiers: Vec<(&'a str, &'a str)>,
    /// Which operands use the high half of their register: the sources in order, then the target.
    pub high_halves: Vec<bool>,
    /// How many sources have been taken.
    pub sources: usize,
}

impl<'a> Text<'a> {
    pub fn parse(line: &'a str, generation: u32) -> Self {
        let mut words = split_outside_brackets(line, &[' ', '\t', ',']).filter(|word| !word.is_empty());
        let mnemonic = words.next().unwrap_or_default();
        let name = ["_e32", "_e64", "_sdwa"].iter().find_map(|suffix| mnemonic.strip_suffix(suffix));
        let (mut operands, mut modifiers) = (VecDeque::new(), Vec::new());
        for word in words.filter(|word| !CACHE_HINTS.contains(word)) {
            let mut parts = split_outside_brackets(word, &[':']);
            match (parts.next(), parts.next()) {
                (Some(key), Some(value)) => modifiers.push((key, value)),
                _ if FLAGS.contains(&word) => modifiers.push((word, "")),
                _ => operands.push_back(word),
            }
        }
        let name = name.unwrap_or(mnemonic);
        let mut text = Self {
            name: generations::gfx10_name(name),
            keeps_other_half: generations::keeps_other_half(generation, name),
            operands,
            modifiers,
            high_halves: vec![],
            sources: 0,
        };
        text.high_halves = text.bits("op_sel").unwrap_or_default();
        text
    }

    pub fn operand(&mut self) -> Option<&'a str> {
        self.operands.pop_front()
    }

    pub fn modifier(&mut self, key: &str) -> Option<&'a str> {
        let found = self.modifiers.iter().position(|modifier| modifier.0 == key)?;
        Some(self.modifiers.remove(found).1)
    }

    pub fn flag(&mut self, key: &str) -> bool {
        self.modifier(key).is_some()
    }

    /// Makes the target the last source too.
    pub fn accumulate(&mut self) -> Option<&mut Self> {
        self.operands.push_back(self.operands.front()?);
        Some(self)
    }

    /// A modifier such as `offset:16`, which is 0 if absent.
    pub fn number(&mut self, key: &str) -> Option<i64> {
        self.modifier(key).map_or(Some(0), integer)
    }

    /// A modifier such as `neg_lo:[0,1]`.
    pub fn bits(&mut self, key: &str) -> Option<Vec<bool>> {
        Some(self.modifier(key)?.trim_matches(['[', ']']).split(',').map(|bit| bit == "1").collect())
    }

    pub fn is_fully_consumed(&self) -> bool {
        self.operands.is_empty() && self.modifiers.is_empty()
    }
}

pub fn integer(word: &str) -> Option<i64> {
    match (word.strip_prefix('-'), word.strip_prefix("0x")) {
        (Some(magnitude), _) => Some(-integer(magnitude)?),
        (_, Some(digits)) => Some(u64::from_str_radix(digits, 16).ok()? as i64),
        _ => word.parse().ok(),
    }
}

fn split_outside_brackets<'a>(text: &'a str, separators: &'static [char]) -> impl Iterator<Item = &'a str> {
    let mut depth = 0;
    text.split(move |character| {
        depth += i32::from(matches!(character, '[' | '(')) - i32::from(matches!(character, ']' | ')'));
        depth == 0 && separators.contains(&character)
    })
}
