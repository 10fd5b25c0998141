//! Blocks, branches and phis. Each block of the module is one block of the IR.

use std::collections::{HashMap, HashSet};

use ochre_compiler::il::Instruction;
use spirv::{LoopControl, Op};

use super::body::Body;
use super::code::{Value, list};
use super::types::Type;
use super::{Id, Result, at, refuse};

pub struct ControlFlow<'a> {
    body: &'a Body<'a>,
    /// If `OpReturn` must return a structure: its type, and the stack slot that holds it.
    returned: Option<(Type, Value)>,
    /// The block that has begun and not ended.
    block: Option<Id>,
    has_begun: bool,
    /// How many edges go from one block to another. A phi of LLVM's has a value for each.
    edges: HashMap<(Id, Id), usize>,
    /// Each phi with its block and its line, which is completed once all values are known.
    phis: Vec<(Instruction<'a>, Id, usize)>,
    /// The hints on loops, by header.
    loops: HashMap<Id, String>,
}

impl<'a> ControlFlow<'a> {
    pub fn new(body: &'a Body<'a>, returned: Option<(Type, Value)>) -> Self {
        Self {
            body,
            returned,
            block: None,
            has_begun: false,
            edges: HashMap::new(),
            phis: Vec::new(),
            loops: HashMap::new(),
        }
    }

    /// Translates a function's blocks, and gives the metadata that they name.
    pub fn translate(mut self, instructions: &[Instruction<'a>]) -> Result<String> {
        for &instruction in instructions.iter().filter(|&&i| !self.body.scope.has_no_effect(i)) {
            self.body.code.set_origin(instruction);
            self.translate_instruction(instruction).map_err(at(instruction))?;
        }
        if let Some(block) = self.block {
            refuse!("the block %{block} has no end");
        }
        for &(phi, block, line) in &self.phis {
            self.body.code.complete(line, &self.incoming(phi, block).map_err(at(phi))?);
        }
        let mut loops: Vec<_> = self.loops.into_iter().collect();
        loops.sort();
        Ok(loops.iter().map(|(id, hint)| format!("!{id} = distinct !{{!{id}, !{{{hint}}}}}\n")).collect())
    }

    fn translate_instruction(&mut self, instruction: Instruction<'a>) -> Result<()> {
        let (body, word) = (self.body, |index| instruction.word(index));
        let Some(block) = self.block else { return self.begin(instruction) };
        let (end, targets) = match instruction.op {
            Op::Branch => (format!("br label %b{}", word(0)?), vec![word(0)?]),
            Op::BranchConditional => {
                let (condition, then, otherwise) = (body.value(word(0)?)?, word(1)?, word(2)?);
                (format!("br {condition}, label %b{then}, label %b{otherwise}"), vec![then, otherwise])
            }
            Op::Switch => self.switch(instruction)?,
            Op::Return => (self.ret(), Vec::new()),
            Op::ReturnValue => (format!("ret {}", body.value(word(0)?)?), Vec::new()),
            Op::Unreachable => ("unreachable".into(), Vec::new()),
            Op::Label => refuse!("the block before it has no end"),
            Op::LoopMerge => return self.hint(block, instruction),
            Op::Phi => {
                let value = body.code.fresh(&body.scope.ty(word(0)?)?);
                let line = body.code.line(format_args!("{} = phi {} ", value.text, value.ty));
                self.phis.push((instruction, block, line));
                return body.define(word(1)?, value);
            }
            _ => return body.translate(instruction),
        };
        // A header comes before the rest of its loop, so a branch to a header that has been seen is a back edge.
        let header = targets.iter().find(|target| self.loops.contains_key(target));
        body.code.line(header.map_or(end.clone(), |header| format!("{end}, !llvm.loop !{header}")));
        for target in targets {
            *self.edges.entry((block, target)).or_default() += 1;
        }
        self.block = None;
        Ok(())
    }

    fn begin(&mut self, label: Instruction) -> Result<()> {
        if label.op != Op::Label {
            refuse!("it is in no block");
        }
        // The prologue is a block of its own, since later instructions may still add to it.
        let block = label.word(0)?;
        if !self.has_begun {
            self.has_begun = true;
            self.body.code.line(format_args!("br label %b{block}"));
        }
        self.body.code.line(format_args!("b{block}:"));
        self.block = Some(block);
        Ok(())
    }

    fn ret(&self) -> String {
        let Some((ty, place)) = &self.returned else { return "ret void".into() };
        format!("ret {}", self.body.code.emit(ty, format_args!("load {ty}, {place}")))
    }

    fn switch(&self, instruction: Instruction) -> Result<(String, Vec<Id>)> {
        let (selector, default) = (self.body.value(instruction.word(0)?)?, instruction.word(1)?);
        let (bits, mut cases, mut targets) = (selector.ty.bits()?, String::new(), vec![default]);
        for case in instruction.rest(2).chunks(bits.div_ceil(32) as usize + 1) {
            let (value, target) = match *case {
                [low, target] if bits <= 32 => (u64::from(low & u32::MAX >> (32 - bits)), target),
                [low, high, target] => (u64::from(high) << 32 | u64::from(low), target),
                _ => refuse!("its last case is cut short"),
            };
            cases += &format!(" {} {value}, label %b{target}", selector.ty);
            targets.push(target);
        }
        Ok((format!("switch {selector}, label %b{default} [{cases}]"), targets))
    }

    fn hint(&mut self, header: Id, merge: Instruction) -> Result<()> {
        let control = LoopControl::from_bits_retain(merge.word(2)?);
        let hint = if control.contains(LoopControl::DONT_UNROLL) {
            "!\"llvm.loop.unroll.disable\"".to_owned()
        } else if control.contains(LoopControl::PARTIAL_COUNT) {
            // Each bit from DependencyLength on has an operand, in the bits' order.
            let before =
                control.bits() & (LoopControl::PARTIAL_COUNT.bits() - LoopControl::DEPENDENCY_LENGTH.bits());
            format!(
                "!\"llvm.loop.unroll.count\", i32 {}",
                merge.word(3 + before.count_ones() as usize)?.max(1)
            )
        } else if control.contains(LoopControl::UNROLL) {
            "!\"llvm.loop.unroll.enable\"".to_owned()
        } else {
            return Ok(());
        };
        self.loops.insert(header, hint);
        Ok(())
    }

    fn incoming(&self, phi: Instruction, block: Id) -> Result<String> {
        let (mut pairs, mut parents) = (Vec::new(), HashSet::new());
        for &[value, parent] in phi.rest(2).as_chunks().0 {
            if !parents.insert(parent) {
                continue;
            }
            let Some(&edges) = self.edges.get(&(parent, block)) else {
                refuse!("%{parent} does not branch to its block")
            };
            pairs.extend(vec![format!("[{}, %b{parent}]", self.body.value(value)?.text); edges]);
        }
        Ok(list(pairs))
    }
}
