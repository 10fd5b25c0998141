//! SPIR-V modules, as far as the application's process reads them. `ochre-cc` checks the rest.

mod instruction;
pub mod support;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use spirv::{AddressingModel, Decoration, MAGIC_NUMBER, MemoryModel, Op};

pub use self::instruction::{Instruction, instructions};
use crate::limits::{SOURCE_SIZE, check_size};

/// A SPIR-V module, and the values chosen for its specialization constants. Clones share the module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Il {
    words: Arc<[u32]>,
    constants: BTreeMap<u32, Constant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Constant {
    size: usize,
    chosen: Option<u64>,
}

/// Why a specialization constant was not set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    /// No constant has that ID.
    Id,
    /// The constant has this many bytes.
    Size(usize),
}

impl Il {
    /// Whether a file starts as SPIR-V does, in either byte order.
    pub fn is_in(bytes: &[u8]) -> bool {
        bytes.starts_with(&MAGIC_NUMBER.to_le_bytes()) || bytes.starts_with(&MAGIC_NUMBER.to_be_bytes())
    }

    /// Checks that `bytes` are a whole module for these devices. The error is a line of a build log.
    pub fn new(bytes: &[u8]) -> Result<Self, String> {
        check_size("the SPIR-V module", bytes.len(), SOURCE_SIZE)?;
        Self::parse(bytes).map_err(|why| format!("error: the SPIR-V module is refused: {why}\n"))
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let (words, rest) = bytes.as_chunks();
        let words: Arc<[u32]> = words.iter().copied().map(u32::from_ne_bytes).collect();
        check_header(&words)?;
        if !rest.is_empty() {
            return Err(format!("its {} bytes are not a whole number of words", bytes.len()));
        }
        Ok(Self { constants: survey(&words)?, words })
    }

    /// The whole module.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// Chooses a specialization constant's value. `read` is asked only for the right number of bytes.
    pub fn specialize<'a>(
        &mut self,
        id: u32,
        size: usize,
        read: impl FnOnce() -> &'a [u8],
    ) -> Result<(), Mismatch> {
        let constant = self.constants.get_mut(&id).ok_or(Mismatch::Id)?;
        if size != constant.size {
            return Err(Mismatch::Size(constant.size));
        }
        constant.chosen = Some(read().iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        Ok(())
    }

    /// The bits chosen for the specialization constant with this ID.
    pub fn chosen(&self, id: u32) -> Option<u64> {
        self.constants.get(&id)?.chosen
    }
}

fn check_header(words: &[u32]) -> Result<(), String> {
    match *words {
        [MAGIC_NUMBER, version, _, _, _, ..] => {
            let [_, major, minor, _] = version.to_be_bytes().map(u32::from);
            let known = support::VERSIONS.contains(&(major, minor, 0));
            known.then_some(()).ok_or_else(|| format!("version {major}.{minor} is not supported"))
        }
        [MAGIC_NUMBER, ..] => Err("its header is cut short".into()),
        [magic, ..] if magic.swap_bytes() == MAGIC_NUMBER => Err("it is not in the host's byte order".into()),
        _ => Err("it does not start with SPIR-V's magic number".into()),
    }
}

/// Checks the module's outline, and finds its specialization constants.
fn survey(words: &[u32]) -> Result<BTreeMap<u32, Constant>, String> {
    const PHYSICAL_64: u32 = AddressingModel::Physical64 as u32;
    const OPENCL: u32 = MemoryModel::OpenCL as u32;
    const SPEC_ID: u32 = Decoration::SpecId as u32;
    let (mut ids, mut sizes, mut constants) = (HashMap::new(), HashMap::new(), BTreeMap::new());
    let (mut has_model, mut in_function) = (false, false);
    for instruction in instructions(words) {
        let Instruction { op, operands, .. } = instruction?;
        match (op, operands) {
            (Op::MemoryModel, [PHYSICAL_64, OPENCL]) => has_model = true,
            (Op::MemoryModel, [_, OPENCL]) => return Err("its addresses must have 64 bits".into()),
            (Op::MemoryModel, _) => return Err("its memory model is not OpenCL's".into()),
            (Op::Function | Op::FunctionEnd, _) => in_function = op == Op::Function,
            (Op::Decorate, &[target, SPEC_ID, id]) => drop(ids.insert(target, id)),
            (Op::TypeBool, &[ty]) => drop(sizes.insert(ty, 1)),
            (Op::TypeInt | Op::TypeFloat, &[ty, bits, ..]) => drop(sizes.insert(ty, bits.div_ceil(8))),
            (Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse, [ty, target, ..]) => {
                if let (Some(&id), Some(&size)) = (ids.get(target), sizes.get(ty)) {
                    constants.insert(id, Constant { size: size as usize, chosen: None });
                }
            }
            _ => {}
        }
    }
    match (has_model, in_function) {
        (false, _) => Err("it has no OpMemoryModel".into()),
        (_, true) => Err("it ends inside a function".into()),
        _ => Ok(constants),
    }
}
