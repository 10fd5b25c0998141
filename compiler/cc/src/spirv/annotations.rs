//! What a module says of its IDs before it defines them: names, decorations and entry points.

use std::collections::HashMap;

use ochre_compiler::il::Instruction;
use spirv::{Decoration, ExecutionMode, FunctionParameterAttribute, LinkageType, Op};

use super::{Id, Result};

/// The decorations or the execution modes of each ID. The first operand of each is its kind.
type Notes<'a> = HashMap<Id, Vec<Instruction<'a>>>;

/// `HostAccessINTEL` as `SPV_INTEL_global_variable_decorations` numbers it.
const OLDER_HOST_ACCESS: u32 = 6147;

#[derive(Default)]
pub struct Annotations<'a> {
    pub entries: Vec<Instruction<'a>>,
    pub names: HashMap<Id, String>,
    /// The strings that describe kernels' arguments.
    pub strings: Vec<String>,
    decorations: Notes<'a>,
    modes: Notes<'a>,
    contraction_is_off: bool,
}

impl<'a> Annotations<'a> {
    /// Records an instruction if it is an annotation, and says whether it was.
    pub fn read(&mut self, instruction: Instruction<'a>) -> Result<bool> {
        let target = instruction.word(0);
        match instruction.op {
            Op::EntryPoint => self.entries.push(instruction),
            Op::Name => {
                self.names.insert(target?, instruction.text(1)?);
            }
            Op::String => {
                let text = instruction.text(1)?;
                if text.starts_with("kernel_arg_") {
                    self.strings.push(text);
                }
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                self.contraction_is_off |= instruction.word(1)? == ExecutionMode::ContractionOff as u32;
                self.modes.entry(target?).or_default().push(instruction.skip(1));
            }
            Op::Decorate => self.decorations.entry(target?).or_default().push(instruction.skip(1)),
            Op::GroupDecorate => {
                let group = self.decorations.get(&target?).cloned().unwrap_or_default();
                for &member in instruction.rest(1) {
                    self.decorations.entry(member).or_default().extend(&group);
                }
            }
            // These say nothing that changes a kernel.
            Op::DecorationGroup | Op::DecorateId | Op::DecorateString => {}
            Op::MemberName | Op::MemberDecorate | Op::MemberDecorateString | Op::GroupMemberDecorate => {}
            Op::Source | Op::SourceContinued | Op::SourceExtension | Op::ModuleProcessed => {}
            Op::AliasDomainDeclINTEL | Op::AliasScopeDeclINTEL | Op::AliasScopeListDeclINTEL => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The operands of a decoration.
    pub fn decoration(&self, id: Id, kind: Decoration) -> Option<Instruction<'a>> {
        find(&self.decorations, id, kind as u32).next()
    }

    pub fn has(&self, id: Id, kind: Decoration) -> bool {
        self.decoration(id, kind).is_some()
    }

    /// The one operand of a decoration.
    pub fn number(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.decoration(id, kind)?.word(0).ok()
    }

    pub fn has_attribute(&self, parameter: Id, attribute: FunctionParameterAttribute) -> bool {
        let mut attributes = find(&self.decorations, parameter, Decoration::FuncParamAttr as u32);
        attributes.any(|found| found.operands == [attribute as u32])
    }

    /// The name by which other modules know a function or a variable, and how they share it.
    pub fn linkage(&self, id: Id) -> Result<Option<(String, LinkageType)>> {
        let Some(linkage) = self.decoration(id, Decoration::LinkageAttributes) else { return Ok(None) };
        // Khronos's translator gives its own internal functions a number that SPIR-V does not have.
        let kind = linkage.operands.last().copied().and_then(LinkageType::from_u32);
        Ok(Some(linkage.text(0)?).zip(kind))
    }

    /// The name by which the host may read and write a variable.
    pub fn host_name(&self, id: Id) -> Result<Option<String>> {
        let kinds = [Decoration::HostAccessINTEL as u32, OLDER_HOST_ACCESS];
        let found = kinds.into_iter().find_map(|kind| find(&self.decorations, id, kind).next());
        found.map(|decoration| decoration.text(1)).transpose()
    }

    /// A unique name for a function or a variable with internal linkage.
    pub fn private_name(&self, id: Id) -> String {
        let name = self.names.get(&id).map_or("", String::as_str);
        format!("{}${id}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
    }

    /// The operands of a function's execution mode.
    pub fn mode(&self, function: Id, mode: ExecutionMode) -> Option<Instruction<'a>> {
        find(&self.modes, function, mode as u32).next()
    }

    /// Whether every kernel that can reach the module's code allows `a * b + c` to be fused.
    pub fn allows_contraction(&self) -> bool {
        // A module with no kernel is a library, and its callers may forbid contraction.
        !self.entries.is_empty() && !self.contraction_is_off
    }
}

fn find<'a>(notes: &Notes<'a>, id: Id, kind: u32) -> impl Iterator<Item = Instruction<'a>> {
    let all = notes.get(&id).into_iter().flatten();
    all.filter(move |note| note.operands.first() == Some(&kind)).map(|note| note.skip(1))
}
