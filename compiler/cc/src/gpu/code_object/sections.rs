//! Joins the object's sections into four and those of debug information, and relocates them.

use std::collections::HashMap;

use object::read::elf::SectionHeader as _;
use object::write::elf::Rel;
use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionIndex, elf};

use super::{Elf, LITTLE, PAGE, Result};

const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_REL32: u32 = 4;
const R_AMDGPU_REL64: u32 = 5;
const R_AMDGPU_ABS32: u32 = 6;
const R_AMDGPU_REL32_LO: u32 = 10;
const R_AMDGPU_REL32_HI: u32 = 11;
const R_AMDGPU_RELATIVE64: u32 = 13;

/// A section of the result, joined from those of the object.
pub struct Output {
    pub name: &'static str,
    pub kind: u32,
    pub flags: u32,
    pub align: usize,
    pub bytes: Vec<u8>,
    pub address: usize,
}

const NOTE: usize = 0;
const CONSTANTS: usize = 1;
const CODE: usize = 2;
const VARIABLES: usize = 3;

const DEBUG_SECTIONS: [&str; 6] =
    [".debug_abbrev", ".debug_frame", ".debug_info", ".debug_line", ".debug_ranges", ".debug_str"];

/// The sections of the result, and where in them each section of the object went.
pub struct Sections {
    pub outputs: Vec<Output>,
    places: HashMap<SectionIndex, (usize, usize)>,
}

impl Sections {
    pub fn join(file: &Elf) -> Result<Self> {
        let output =
            |name, kind, flags, align| Output { name, kind, flags, align, bytes: Vec::new(), address: 0 };
        let mut outputs = vec![
            output(".note", elf::SHT_NOTE, elf::SHF_ALLOC, 4),
            output(".rodata", elf::SHT_PROGBITS, elf::SHF_ALLOC, 256),
            output(".text", elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR, PAGE),
            output(".data", elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_WRITE, PAGE),
        ];
        let mut places = HashMap::new();
        for section in file.sections() {
            let header = section.elf_section_header();
            let index = match header.sh_flags(LITTLE) as u32 {
                flags if flags & elf::SHF_ALLOC == 0 => {
                    let Some(name) = DEBUG_SECTIONS.into_iter().find(|&name| section.name() == Ok(name))
                    else {
                        continue;
                    };
                    outputs.push(output(name, elf::SHT_PROGBITS, 0, 1));
                    outputs.len() - 1
                }
                flags if flags & elf::SHF_EXECINSTR != 0 => CODE,
                flags if flags & elf::SHF_WRITE != 0 => VARIABLES,
                _ if header.sh_type(LITTLE) == elf::SHT_NOTE => NOTE,
                _ => CONSTANTS,
            };
            let (output, align) = (&mut outputs[index], section.align().max(1) as usize);
            let start = output.bytes.len().next_multiple_of(align);
            output.align = output.align.max(align);
            output.bytes.resize(start, 0);
            output.bytes.extend(section.data()?);
            output.bytes.resize(start + section.size() as usize, 0);
            places.insert(section.index(), (index, start));
        }
        Ok(Self { outputs, places })
    }

    /// The section of the result that holds a symbol, and the symbol's address.
    pub fn locate<'a>(&self, symbol: &impl ObjectSymbol<'a>) -> Result<(usize, u64)> {
        let place = symbol.section_index().and_then(|section| self.places.get(&section));
        let &(index, start) =
            place.ok_or_else(|| format!("{} is undefined", symbol.name().unwrap_or("a symbol")))?;
        // Debug information is not loaded, and refers to its own sections by offset.
        let base = if index > VARIABLES { 0 } else { self.outputs[index].address };
        Ok((index, (base + start) as u64 + symbol.address()))
    }

    /// Applies the relative relocations, and gives those that must wait for the load address.
    pub fn relocate(&mut self, file: &Elf) -> Result<Vec<Rel>> {
        let mut at_load = Vec::new();
        for section in file.sections() {
            let Some(&(index, start)) = self.places.get(&section.index()) else { continue };
            for (offset, relocation) in section.relocations() {
                let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                    (relocation.target(), relocation.flags())
                else {
                    return Err("a relocation has no symbol".into());
                };
                let target = self.locate(&file.symbol_by_index(symbol)?)?.1 as i64 + relocation.addend();
                let (output, offset) = (&mut self.outputs[index], start + offset as usize);
                let place = (output.address + offset) as u64;
                let (absolute, distance) = (target.to_le_bytes(), (target - place as i64).to_le_bytes());
                let field = match r_type {
                    R_AMDGPU_ABS64 if index > VARIABLES => &absolute[..],
                    R_AMDGPU_ABS32 if index > VARIABLES => &absolute[..4],
                    R_AMDGPU_REL64 => &distance[..],
                    R_AMDGPU_REL32 | R_AMDGPU_REL32_LO => &distance[..4],
                    R_AMDGPU_REL32_HI => &distance[4..],
                    R_AMDGPU_ABS64 => {
                        at_load.push(Rel {
                            r_offset: place,
                            r_sym: 0,
                            r_type: R_AMDGPU_RELATIVE64,
                            r_addend: target,
                        });
                        &[]
                    }
                    _ => return Err(format!("there is a relocation of type {r_type}").into()),
                };
                output.bytes[offset..][..field.len()].copy_from_slice(field);
            }
        }
        Ok(at_load)
    }
}
