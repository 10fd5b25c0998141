//! Links one relocatable AMDGPU object into the shared object that ROCr loads.
//!
//! The object refers to nothing outside itself, so this is much less than a linker does. Every
//! address equals its file offset. There are three segments: the tables and constants, the code,
//! and the variables with the dynamic section. Any line tables lie between those last two.

mod sections;

use object::read::elf::{ElfFile64, FileHeader as _, SectionHeader as _};
use object::write::StringId;
use object::write::elf::{FileHeader, ProgramHeader, Rel, SectionHeader, SectionIndex, Sym, Writer};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, elf};

use ochre_abi::Registers;

use self::sections::{Output, Sections};
use crate::llvm::amd_kernel_number;

type Elf<'a> = ElfFile64<'a, Endianness>;
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const PAGE: usize = 0x1000;
const LITTLE: Endianness = Endianness::Little;
const PROGRAM_HEADERS: usize = 5;
const DYNAMIC_ENTRIES: usize = 10;
const RELA_SIZE: usize = size_of::<elf::Rela64<Endianness>>();

/// The bytes of local and of private memory that a kernel's descriptor asks for.
pub fn segment_sizes(object: &[u8], kernel: &str) -> Result<(u32, u32)> {
    let file = Elf::parse(object)?;
    let descriptor = file.symbol_by_name(&format!("{kernel}.kd")).ok_or("a kernel has no descriptor")?;
    let section = file.section_by_index(descriptor.section_index().ok_or("a descriptor is undefined")?)?;
    let (words, _) = section.data()?[descriptor.address() as usize..].as_chunks();
    Ok((u32::from_le_bytes(words[0]), u32::from_le_bytes(words[1])))
}

/// The registers that the object's metadata gives for a kernel.
pub fn registers(object: &[u8], kernel: &str) -> Result<Registers> {
    let file = Elf::parse(object)?;
    let section = file.section_by_name(".note").ok_or("there is no metadata")?;
    let note = section.elf_section_header().notes(LITTLE, object)?.and_then(|mut notes| notes.next().ok()?);
    let note = note.ok_or("the metadata is no note")?.desc();
    let [vector, scalar, vector_spills, scalar_spills] =
        [".vgpr_count", ".sgpr_count", ".vgpr_spill_count", ".sgpr_spill_count"]
            .map(|key| amd_kernel_number(note, kernel, key));
    Ok(Registers { vector, scalar, vector_spills, scalar_spills })
}

/// Makes the shared object.
pub fn link(object: &[u8]) -> Result<Vec<u8>> {
    let file = Elf::parse(object)?;
    let mut sections = Sections::join(&file)?;
    let exports: Vec<_> =
        file.symbols().filter(|symbol| symbol.is_global() && symbol.is_definition()).collect();
    let names = exports.iter().map(ObjectSymbol::name_bytes).collect::<object::Result<Vec<_>>>()?;

    let mut image = Vec::new();
    let mut writer = Writer::new(LITTLE, true, &mut image);
    // Only the number of relocations is known before the addresses are.
    let relocation_count = sections.relocate(&file)?.len();
    let plan = Plan::reserve(&mut writer, &mut sections.outputs, &names, relocation_count);
    let relocations = sections.relocate(&file)?;
    let mut symbols = Vec::new();
    for (symbol, names) in exports.iter().zip(&plan.symbol_names) {
        let ((output, st_value), raw) = (sections.locate(symbol)?, symbol.elf_symbol());
        symbols.push(names.map(|name| Sym {
            name: Some(name),
            section: Some(plan.outputs[output].1),
            st_info: raw.st_info,
            st_other: raw.st_other,
            st_shndx: 0,
            st_value,
            st_size: symbol.size(),
        }));
    }

    let header = file.elf_header();
    writer.write_file_header(&FileHeader {
        os_abi: header.e_ident.os_abi,
        abi_version: header.e_ident.abi_version,
        e_type: elf::ET_DYN,
        e_machine: elf::EM_AMDGPU,
        e_entry: 0,
        e_flags: header.e_flags(LITTLE),
    })?;
    plan.write_program_headers(&mut writer, &sections.outputs);
    // The symbols go into both tables: the format asks for `.dynsym`, but ROCr reads `.symtab`.
    writer.write_null_dynamic_symbol();
    for [dynamic, _] in symbols.iter() {
        writer.write_dynamic_symbol(dynamic);
    }
    writer.write_dynstr();
    writer.write_hash(1, names.len() as u32 + 1, |index| {
        Some(elf::hash(names[index.checked_sub(1)? as usize]))
    });
    plan.write_contents(&mut writer, &sections.outputs, &relocations);
    writer.write_null_symbol();
    for [_, plain] in symbols.iter() {
        writer.write_symbol(plain);
    }
    writer.write_strtab();
    writer.write_shstrtab();
    plan.write_section_headers(&mut writer, &sections.outputs);
    Ok(image)
}

/// Where everything goes in the file. It must be written in the order in which it was reserved.
struct Plan {
    soname: StringId,
    /// Each symbol's name in the dynamic table and in the plain one.
    symbol_names: Vec<[StringId; 2]>,
    outputs: Vec<(StringId, SectionIndex)>,
    dynsym_index: SectionIndex,
    rela_name: StringId,
    rela_size: usize,
    dynsym: usize,
    dynstr: usize,
    hash: usize,
    rela: usize,
    dynamic: usize,
}

impl Plan {
    fn reserve<'a>(
        writer: &mut Writer<'a>,
        outputs: &mut [Output],
        names: &[&'a [u8]],
        relocations: usize,
    ) -> Self {
        writer.reserve_file_header();
        writer.reserve_program_headers(PROGRAM_HEADERS as u32);

        writer.reserve_null_section_index();
        let dynsym_index = writer.reserve_dynsym_section_index();
        writer.reserve_dynstr_section_index();
        writer.reserve_hash_section_index();
        let rela_name = writer.add_section_name(b".rela.dyn");
        if relocations > 0 {
            writer.reserve_section_index();
        }
        let reserve_header =
            |name: &'a str| (writer.add_section_name(name.as_bytes()), writer.reserve_section_index());
        let headers = outputs.iter().map(|output| output.name).map(reserve_header).collect();
        writer.reserve_dynamic_section_index();
        writer.reserve_symtab_section_index();
        writer.reserve_strtab_section_index();
        writer.reserve_shstrtab_section_index();

        let soname = writer.add_dynamic_string(b"ochre");
        writer.reserve_null_dynamic_symbol_index();
        writer.reserve_null_symbol_index();
        let reserve_symbol = |name| {
            writer.reserve_dynamic_symbol_index();
            writer.reserve_symbol_index(None);
            [writer.add_dynamic_string(name), writer.add_string(name)]
        };
        let symbol_names = names.iter().copied().map(reserve_symbol).collect();

        let dynsym = writer.reserve_dynsym();
        let dynstr = writer.reserve_dynstr();
        let hash = writer.reserve_hash(1, names.len() as u32 + 1);
        let rela = writer.reserve_relocations(relocations, true);
        for output in outputs {
            output.address = writer.reserve(output.bytes.len(), output.align);
        }
        let dynamic = writer.reserve_dynamic(DYNAMIC_ENTRIES);
        writer.reserve_symtab();
        writer.reserve_strtab();
        writer.reserve_shstrtab();
        writer.reserve_section_headers();
        let rela_size = relocations * RELA_SIZE;
        Self {
            soname,
            symbol_names,
            outputs: headers,
            dynsym_index,
            rela_name,
            rela_size,
            dynsym,
            dynstr,
            hash,
            rela,
            dynamic,
        }
    }

    fn write_program_headers(&self, writer: &mut Writer, outputs: &[Output]) {
        let [note, constants, code, variables] = [0, 1, 2, 3].map(|index| &outputs[index]);
        let dynamic_size = DYNAMIC_ENTRIES * size_of::<elf::Dyn64<Endianness>>();
        let writable_size = self.dynamic + dynamic_size - variables.address;
        let segments: [_; PROGRAM_HEADERS] = [
            (elf::PT_LOAD, elf::PF_R, 0, constants.address + constants.bytes.len(), PAGE),
            (elf::PT_LOAD, elf::PF_R | elf::PF_X, code.address, code.bytes.len(), PAGE),
            (elf::PT_LOAD, elf::PF_R | elf::PF_W, variables.address, writable_size, PAGE),
            (elf::PT_DYNAMIC, elf::PF_R | elf::PF_W, self.dynamic, dynamic_size, 8),
            (elf::PT_NOTE, elf::PF_R, note.address, note.bytes.len(), 4),
        ];
        writer.write_align_program_headers();
        for (p_type, p_flags, start, size, align) in segments {
            let [p_offset, p_filesz, p_align] = [start, size, align].map(|number| number as u64);
            let (p_vaddr, p_paddr, p_memsz) = (p_offset, p_offset, p_filesz);
            let header =
                ProgramHeader { p_type, p_flags, p_offset, p_vaddr, p_paddr, p_filesz, p_memsz, p_align };
            writer.write_program_header(&header);
        }
    }

    fn write_contents(&self, writer: &mut Writer, outputs: &[Output], relocations: &[Rel]) {
        writer.write_align_relocation();
        for relocation in relocations.iter() {
            writer.write_relocation(true, relocation);
        }
        for output in outputs {
            writer.pad_until(output.address);
            writer.write(&output.bytes);
        }
        writer.pad_until(self.dynamic);
        writer.write_dynamic_string(elf::DT_SONAME, self.soname);
        let entries: [_; DYNAMIC_ENTRIES - 1] = [
            (elf::DT_SYMTAB, self.dynsym),
            (elf::DT_SYMENT, size_of::<elf::Sym64<Endianness>>()),
            (elf::DT_STRTAB, self.dynstr),
            (elf::DT_STRSZ, writer.dynstr_len()),
            (elf::DT_HASH, self.hash),
            (elf::DT_RELA, self.rela),
            (elf::DT_RELASZ, self.rela_size),
            (elf::DT_RELAENT, RELA_SIZE),
            (elf::DT_NULL, 0),
        ];
        for (tag, value) in entries {
            writer.write_dynamic(tag, value as u64);
        }
    }

    fn write_section_headers(&self, writer: &mut Writer, outputs: &[Output]) {
        let section = |name, sh_type, flags: u32, address: usize, size: usize, align: usize| SectionHeader {
            name: Some(name),
            sh_type,
            sh_flags: flags.into(),
            sh_addr: if flags & elf::SHF_ALLOC == 0 { 0 } else { address as u64 },
            sh_offset: address as u64,
            sh_size: size as u64,
            sh_link: 0,
            sh_info: 0,
            sh_addralign: align as u64,
            sh_entsize: 0,
        };
        writer.write_null_section_header();
        writer.write_dynsym_section_header(self.dynsym as u64, 1);
        writer.write_dynstr_section_header(self.dynstr as u64);
        writer.write_hash_section_header(self.hash as u64);
        if self.rela_size > 0 {
            let table = section(self.rela_name, elf::SHT_RELA, elf::SHF_ALLOC, self.rela, self.rela_size, 8);
            let (sh_link, sh_entsize) = (self.dynsym_index.0, RELA_SIZE as u64);
            writer.write_section_header(&SectionHeader { sh_link, sh_entsize, ..table });
        }
        for (output, &(name, _)) in outputs.iter().zip(&self.outputs) {
            let Output { kind, flags, address, align, .. } = *output;
            writer.write_section_header(&section(name, kind, flags, address, output.bytes.len(), align));
        }
        writer.write_dynamic_section_header(self.dynamic as u64);
        writer.write_symtab_section_header(1);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
    }
}
