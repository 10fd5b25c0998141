//! An interpreter for the machine code of gfx90a, gfx942, gfx103x and gfx110x.
//!
//! It has no encoding tables. LLVM's disassembler turns each instruction into text once, and the
//! text is bound to a closure that works on 32 lanes. A wave of 64 runs a vector instruction once for
//! each half. An instruction with any unknown part, even a modifier, traps and is named.
//!
//! Of other processors it knows only what ROCr's own copy kernels need, so that code can be loaded.

mod access;
mod address;
mod atomic;
mod compare;
mod control;
mod cross_lane;
mod disassembler;
mod division;
mod dual;
mod fence;
mod float;
mod generations;
mod integer;
mod lanes;
mod operand;
mod packed;
mod scalar;
#[cfg(test)]
mod tests;
mod text;
mod value;
mod wave;

use std::collections::hash_map::Entry;
use std::sync::{Arc, LazyLock};

use ochre_os::Mutex;
use rustc_hash::FxHashMap;

pub use self::address::AddressSpaces;
use self::disassembler::Disassembler;
use self::text::Text;
pub use self::wave::{FLAT_SCRATCH, Status, TRAP_TEMPORARIES, Wave};
use crate::device::memory::Bus;
use crate::setup::Processor;
use crate::trap::{Result, Trap};

/// What an instruction does.
type Action = Box<dyn Fn(&mut Wave, &mut AddressSpaces<'_, '_>) -> Result<()> + Send + Sync>;

/// An action that cannot fail, and touches only registers.
fn compute(action: impl Fn(&mut Wave) + Send + Sync + 'static) -> Option<Action> {
    Some(Box::new(move |wave, _| {
        action(wave);
        Ok(())
    }))
}

/// Finds the action for an instruction, unless any part of it is unknown.
fn bind(line: &str, generation: u32) -> Option<Action> {
    if let Some((first, second)) = line.split_once(" :: ") {
        return dual::bind(first, second, generation);
    }
    let mut text = Text::parse(line, generation);
    let name = text.name;
    if control::has_no_effect(name) {
        return compute(|_| {});
    }
    let families = [
        control::bind,
        fence::bind,
        cross_lane::bind,
        scalar::bind,
        access::bind,
        atomic::bind,
        compare::bind,
        packed::bind,
        integer::bind,
        float::bind,
    ];
    families.iter().find_map(|family| family(name, &mut text)).filter(|_| text.is_fully_consumed())
}

struct Instruction {
    bytes: u64,
    /// In a wave of 64, the action runs once for each half.
    per_half: bool,
    ends_block: bool,
    action: Action,
}

impl Instruction {
    fn new(line: &str, bytes: usize, generation: u32) -> Option<Self> {
        Some(Self {
            bytes: bytes as u64,
            per_half: !line.starts_with("s_") && !cross_lane::spans_the_wave(line),
            ends_block: control::ends_block(line),
            action: bind(line, generation)?,
        })
    }

    #[inline]
    fn run(&self, wave: &mut Wave, spaces: &mut AddressSpaces<'_, '_>) -> Result<()> {
        wave.pc += self.bytes;
        (self.action)(wave, spaces)?;
        if self.per_half && wave.lanes == 64 {
            wave.run_upper_half(|wave| (self.action)(wave, spaces))?;
        }
        Ok(())
    }
}

/// The longest instruction, in words.
const MAX_WORDS: usize = 3;

/// Every instruction met so far for one processor and wave size, by its encoding.
struct Decoder {
    generation: u32,
    disassembler: Disassembler,
    known: FxHashMap<Box<[u32]>, Arc<Instruction>>,
}

impl Decoder {
    fn decode(&mut self, bus: &mut Bus<'_>, address: u64) -> Result<Arc<Instruction>> {
        let mut words = [bus.read(address)?; MAX_WORDS];
        for len in 1..=MAX_WORDS {
            words[len - 1] = bus.read(address + 4 * (len as u64 - 1)).unwrap_or(0);
            if let Some(instruction) = self.known.get(&words[..len]) {
                return Ok(instruction.clone());
            }
        }
        let unknown = |what| Trap::Instruction(format!("unknown instruction {what} at {address:#x}"));
        let (line, bytes) = self.disassembler.read(words).ok_or_else(|| unknown(format!("{words:08x?}")))?;
        let instruction = Instruction::new(&line, bytes, self.generation);
        let instruction = Arc::new(instruction.ok_or_else(|| unknown(format!("`{line}`")))?);
        self.known.insert(words[..bytes / 4].into(), instruction.clone());
        Ok(instruction)
    }
}

/// Runs the waves of one dispatch. Code may change between dispatches, so blocks are not kept longer.
pub struct Interpreter {
    processor: &'static Processor,
    lanes: usize,
    blocks: FxHashMap<u64, Vec<Arc<Instruction>>>,
}

impl Interpreter {
    pub fn new(processor: &'static Processor, lanes: usize) -> Self {
        Self { processor, lanes, blocks: FxHashMap::default() }
    }

    /// Runs at most `limit` basic blocks of a wave, and returns how many.
    pub fn run(&mut self, wave: &mut Wave, spaces: &mut AddressSpaces<'_, '_>, limit: u32) -> Result<u32> {
        let mut blocks = 0;
        while blocks < limit && wave.status == Status::Running {
            blocks += 1;
            for instruction in self.block(spaces.bus, wave.pc)? {
                instruction.run(wave, spaces)?;
            }
        }
        Ok(blocks)
    }

    fn block(&mut self, bus: &mut Bus<'_>, mut address: u64) -> Result<&[Arc<Instruction>]> {
        static DECODERS: LazyLock<Mutex<FxHashMap<(&str, usize), Decoder>>> = LazyLock::new(Mutex::default);
        let vacancy = match self.blocks.entry(address) {
            Entry::Occupied(block) => return Ok(block.into_mut()),
            Entry::Vacant(vacancy) => vacancy,
        };
        let mut decoders = DECODERS.lock();
        let decoder = decoders.entry((&self.processor.name, self.lanes)).or_insert_with(|| Decoder {
            generation: self.processor.generation,
            disassembler: Disassembler::new(&self.processor.name, self.lanes),
            known: FxHashMap::default(),
        });
        let mut block = Vec::new();
        loop {
            let instruction = decoder.decode(bus, address)?;
            address += instruction.bytes;
            let is_last = instruction.ends_block;
            block.push(instruction);
            if is_last {
                return Ok(vacancy.insert(block));
            }
        }
    }
}
