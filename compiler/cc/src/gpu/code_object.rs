//! Links one relocatable AMDGPU object into the shared object that ROCr loads.
//!
//! The object refers to nothing outside itself and has no writable data, so this is much less than
//! a linker does. Every address equals its file offset. There are three segments: the tables and
//! constants, the code, and the dynamic section.

use std::collections::HashMap;

use object::read::elf::{ElfFile64, FileHeader as _, SectionHeader as _};
use object::write::elf::{FileHeader, ProgramHeader, Rel, SectionHeader, Sym, Writer};
use object::{
    Endianness, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionIndex, elf,
};

type Elf<'a> = ElfFile64<'a, Endianness>;
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const PAGE: usize = 0x1000;
const LITTLE: Endianness = Endianness::Little;

const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_REL32: u32 = 4;
const R_AMDGPU_REL64: u32 = 5;
const R_AMDGPU_REL32_LO: u32 = 10;
const R_AMDGPU_REL32_HI: u32 = 11;
const R_AMDGPU_RELATIVE64: u32 = 13;

/// The bytes of local and of private memory that a kernel's descriptor asks for.
pub fn segment_sizes(object: &[u8], kernel: &str) -> Result<(u32, u32)> {
    let file = Elf::parse(object)?;
    let descriptor = file.symbol_by_name(&format!("{kernel}.kd")).ok_or("a kernel has no descriptor")?;
    let section = file.section_by_index(descriptor.section_index().ok_or("a descriptor is undefined")?)?;
    let (words, _) = section.data()?[descriptor.address() as usize..].as_chunks();
    Ok((u32::from_le_bytes(words[0]), u32::from_le_bytes(words[1])))
}

/// A section of the result, joined from those of the object.
struct Output {
    name: &'static str,
    kind: u32,
    flags: u32,
    align: usize,
    bytes: Vec<u8>,
    address: usize,
}

const NOTE: usize = 0;
const CONSTANTS: usize = 1;
const CODE: usize = 2;

/// The sections of the result, and where in them each section of the object went.
struct Sections {
    outputs: [Output; 3],
    places: HashMap<SectionIndex, (usize, usize)>,
}

impl Sections {
    fn join(file: &Elf) -> Result<Self> {
        let output =
            |name, kind, flags, align| Output { name, kind, flags, align, bytes: Vec::new(), address: 0 };
        let mut outputs = [
            output(".note", elf::SHT_NOTE, elf::SHF_ALLOC, 4),
            output(".rodata", elf::SHT_PROGBITS, elf::SHF_ALLOC, 256),
            output(".text", elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR, PAGE),
        ];
        let mut places = HashMap::new();
        for section in file.sections() {
            let header = section.elf_section_header();
            let index = match header.sh_flags(LITTLE) as u32 {
                flags if flags & elf::SHF_ALLOC == 0 => continue,
                flags if flags & elf::SHF_EXECINSTR != 0 => CODE,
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
    fn locate<'a>(&self, symbol: &impl ObjectSymbol<'a>) -> Result<(usize, u64)> {
        let place = symbol.section_index().and_then(|section| self.places.get(&section));
        let &(index, start) =
            place.ok_or_else(|| format!("{} is undefined", symbol.name().unwrap_or("a symbol")))?;
        Ok((index, (self.outputs[index].address + start) as u64 + symbol.address()))
    }

    /// Applies the relative relocations, and gives those that must wait for the load address.
    fn relocate(&mut self, file: &Elf) -> Result<Vec<Rel>> {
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
                let distance = (target - place as i64).to_le_bytes();
                let field = match r_type {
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

/// Makes the shared object.
pub fn link(object: &[u8]) -> Result<Vec<u8>> {
    const DYNAMIC_ENTRIES: usize = 9;
    let file = Elf::parse(object)?;
    let mut sections = Sections::join(&file)?;
    let exports: Vec<_> =
        file.symbols().filter(|symbol| symbol.is_global() && symbol.is_definition()).collect();
    let names = exports.iter().map(ObjectSymbol::name_bytes).collect::<object::Result<Vec<_>>>()?;
    let symbol_count = exports.len() as u32 + 1;
    // Only their number is known before the addresses are.
    let relocation_count = sections.relocate(&file)?.len();

    let mut image = Vec::new();
    let mut writer = Writer::new(LITTLE, true, &mut image);
    writer.reserve_file_header();
    writer.reserve_program_headers(5);
    writer.reserve_null_section_index();
    let dynsym_index = writer.reserve_dynsym_section_index();
    writer.reserve_dynstr_section_index();
    writer.reserve_hash_section_index();
    let rela_name = writer.add_section_name(b".rela.dyn");
    if relocation_count > 0 {
        writer.reserve_section_index();
    }
    let headers = sections
        .outputs
        .each_ref()
        .map(|o| (writer.add_section_name(o.name.as_bytes()), writer.reserve_section_index()));
    writer.reserve_dynamic_section_index();
    writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    writer.reserve_shstrtab_section_index();
    writer.reserve_null_dynamic_symbol_index();
    writer.reserve_null_symbol_index();
    // The symbols go into both tables: the format asks for `.dynsym`, but ROCr reads `.symtab`.
    let reserve_symbol = |name| {
        writer.reserve_dynamic_symbol_index();
        writer.reserve_symbol_index(None);
        [writer.add_dynamic_string(name), writer.add_string(name)]
    };
    let name_ids: Vec<_> = names.iter().copied().map(reserve_symbol).collect();

    let dynsym = writer.reserve_dynsym() as u64;
    let dynstr = writer.reserve_dynstr() as u64;
    let hash = writer.reserve_hash(1, symbol_count) as u64;
    let rela = writer.reserve_relocations(relocation_count, true);
    for output in &mut sections.outputs {
        output.address = writer.reserve(output.bytes.len(), output.align);
    }
    writer.reserve(0, PAGE);
    let dynamic = writer.reserve_dynamic(DYNAMIC_ENTRIES);
    let dynamic_size = writer.reserved_len() - dynamic;
    writer.reserve_symtab();
    writer.reserve_strtab();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();
    let relocations = sections.relocate(&file)?;

    let header = file.elf_header();
    writer.write_file_header(&FileHeader {
        os_abi: header.e_ident.os_abi,
        abi_version: header.e_ident.abi_version,
        e_type: elf::ET_DYN,
        e_machine: elf::EM_AMDGPU,
        e_entry: 0,
        e_flags: header.e_flags(LITTLE),
    })?;
    writer.write_align_program_headers();
    let [note, constants, code] = &sections.outputs;
    for (p_type, p_flags, start, size, align) in [
        (elf::PT_LOAD, elf::PF_R, 0, constants.address + constants.bytes.len(), PAGE),
        (elf::PT_LOAD, elf::PF_R | elf::PF_X, code.address, code.bytes.len(), PAGE),
        (elf::PT_LOAD, elf::PF_R | elf::PF_W, dynamic, dynamic_size, PAGE),
        (elf::PT_DYNAMIC, elf::PF_R | elf::PF_W, dynamic, dynamic_size, 8),
        (elf::PT_NOTE, elf::PF_R, note.address, note.bytes.len(), 4),
    ] {
        let [p_offset, p_filesz, p_align] = [start, size, align].map(|number| number as u64);
        let (p_vaddr, p_paddr, p_memsz) = (p_offset, p_offset, p_filesz);
        writer.write_program_header(&ProgramHeader {
            p_type,
            p_flags,
            p_offset,
            p_vaddr,
            p_paddr,
            p_filesz,
            p_memsz,
            p_align,
        });
    }

    let mut symbols = Vec::new();
    for (symbol, names) in exports.iter().zip(name_ids) {
        let ((index, st_value), raw) = (sections.locate(symbol)?, symbol.elf_symbol());
        symbols.push(names.map(|name| Sym {
            name: Some(name),
            section: Some(headers[index].1),
            st_info: raw.st_info,
            st_other: raw.st_other,
            st_shndx: 0,
            st_value,
            st_size: symbol.size(),
        }));
    }
    writer.write_null_dynamic_symbol();
    symbols.iter().for_each(|[dynamic, _]| writer.write_dynamic_symbol(dynamic));
    writer.write_dynstr();
    writer.write_hash(1, symbol_count, |index| Some(elf::hash(names[index.checked_sub(1)? as usize])));
    writer.write_align_relocation();
    relocations.iter().for_each(|relocation| writer.write_relocation(true, relocation));
    for output in &sections.outputs {
        writer.pad_until(output.address);
        writer.write(&output.bytes);
    }
    writer.pad_until(dynamic);
    let rela_size = size_of::<elf::Rela64<Endianness>>();
    let entries: [_; DYNAMIC_ENTRIES] = [
        (elf::DT_SYMTAB, dynsym),
        (elf::DT_SYMENT, size_of::<elf::Sym64<Endianness>>() as u64),
        (elf::DT_STRTAB, dynstr),
        (elf::DT_STRSZ, writer.dynstr_len() as u64),
        (elf::DT_HASH, hash),
        (elf::DT_RELA, rela as u64),
        (elf::DT_RELASZ, (relocation_count * rela_size) as u64),
        (elf::DT_RELAENT, rela_size as u64),
        (elf::DT_NULL, 0),
    ];
    entries.into_iter().for_each(|(tag, value)| writer.write_dynamic(tag, value));
    writer.write_null_symbol();
    symbols.iter().for_each(|[_, plain]| writer.write_symbol(plain));
    writer.write_strtab();
    writer.write_shstrtab();

    writer.write_null_section_header();
    writer.write_dynsym_section_header(dynsym, 1);
    writer.write_dynstr_section_header(dynstr);
    writer.write_hash_section_header(hash);
    let section = |name, sh_type, flags: u32, address: usize, size: usize, align: usize| SectionHeader {
        name: Some(name),
        sh_type,
        sh_flags: flags.into(),
        sh_addr: address as u64,
        sh_offset: address as u64,
        sh_size: size as u64,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: align as u64,
        sh_entsize: 0,
    };
    if relocation_count > 0 {
        let table = section(rela_name, elf::SHT_RELA, elf::SHF_ALLOC, rela, relocation_count * rela_size, 8);
        writer.write_section_header(&SectionHeader {
            sh_link: dynsym_index.0,
            sh_entsize: rela_size as u64,
            ..table
        });
    }
    for (output, (name, _)) in sections.outputs.iter().zip(headers) {
        let Output { kind, flags, address, align, .. } = *output;
        writer.write_section_header(&section(name, kind, flags, address, output.bytes.len(), align));
    }
    writer.write_dynamic_section_header(dynamic as u64);
    writer.write_symtab_section_header(1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(image)
}
