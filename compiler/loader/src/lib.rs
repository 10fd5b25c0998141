//! Maps the CPU code that `ochre-cc` makes into the running process.
//!
//! The code is one relocatable ELF object. It goes into a single mapping: the code and constants,
//! a stub for each function that it imports, and then, on pages of their own, the variables. No file
//! and no linker is involved.

mod imports;

use std::collections::HashMap;
use std::{fmt, io};

use memmap2::{MmapMut, MmapRaw};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{
    Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionIndex, SymbolIndex, SymbolKind, elf,
};
use ochre_abi::HostEntry;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// `jmp *2(%rip)` and two `int3`. The address to jump to follows.
const JUMP: [u8; 8] = [0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc];
const STUB_SIZE: usize = JUMP.len() + size_of::<u64>();

const PAGE: usize = 4096;

/// Why code could not be loaded.
#[derive(Debug)]
pub enum Error {
    /// The bytes are not an object that `ochre-cc` makes for this machine.
    Malformed(String),
    /// The code calls a function that the loader does not provide.
    UnknownImport(String),
    /// The system gave no executable memory.
    Memory(io::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed(why) => write!(f, "the kernel code is malformed: {why}"),
            Self::UnknownImport(name) => write!(f, "the kernel code calls the unknown function {name}"),
            Self::Memory(error) => write!(f, "cannot map the kernel code: {error}"),
        }
    }
}

impl std::error::Error for Error {}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

fn malformed(why: &str) -> Error {
    Error::Malformed(why.to_owned())
}

/// A program that is ready to run. Its entry points are valid until it is dropped.
#[derive(Debug)]
pub struct Image {
    memory: MmapRaw,
    entries: HashMap<String, usize>,
}

impl Image {
    /// Maps and relocates the code of [`Target::Host`](ochre_abi::Target) or `HostBaseline`.
    pub fn load(bytes: &[u8]) -> Result<Self, Error> {
        let file = Elf::parse(bytes)?;
        if !cfg!(target_arch = "x86_64") || file.architecture() != Architecture::X86_64 {
            return Err(malformed("it is for another architecture"));
        }
        let layout = Layout::of(&file)?;
        let mut memory = MmapMut::map_anon(layout.size.max(1)).map_err(Error::Memory)?;
        for (&index, &start) in &layout.sections {
            let data = file.section_by_index(index)?.data()?;
            memory[start..][..data.len()].copy_from_slice(data);
            relocate(&file, index, &layout, &mut memory)?;
        }
        let mut entries = HashMap::new();
        for symbol in file.symbols() {
            let name = symbol.name()?;
            if let Some(&stub) = layout.stubs.get(&symbol.index()) {
                let address = imports::address(name).ok_or_else(|| Error::UnknownImport(name.to_owned()))?;
                memory[stub..][..STUB_SIZE].copy_from_slice([JUMP, address.to_le_bytes()].as_flattened());
            } else if symbol.is_global() && symbol.kind() == SymbolKind::Text {
                entries.insert(name.to_owned(), layout.offset(&file, symbol.index())?);
            }
        }
        let memory = MmapRaw::from(memory);
        // SAFETY: the pages are the start of this mapping, and nothing refers to them any more.
        if unsafe {
            libc::mprotect(memory.as_mut_ptr().cast(), layout.variables, libc::PROT_READ | libc::PROT_EXEC)
        } != 0
        {
            return Err(Error::Memory(io::Error::last_os_error()));
        }
        Ok(Self { memory, entries })
    }

    /// The entry point that [`KernelInfo::symbol`](ochre_abi::KernelInfo) names.
    pub fn entry(&self, symbol: &str) -> Option<HostEntry> {
        let offset = self.entries.get(symbol).filter(|&&offset| offset < self.memory.len())?;
        let code = self.memory.as_ptr().wrapping_add(*offset);
        // SAFETY: the address is in executable memory, and `ochre-cc` exports only entry points.
        Some(unsafe { std::mem::transmute::<*const u8, HostEntry>(code) })
    }
}

/// Where each part of an object goes in the mapping.
#[derive(Default)]
struct Layout {
    sections: HashMap<SectionIndex, usize>,
    stubs: HashMap<SymbolIndex, usize>,
    /// Where the pages that stay writable start.
    variables: usize,
    size: usize,
}

impl Layout {
    fn of(file: &Elf) -> Result<Self, Error> {
        let mut layout = Self::default();
        layout.place_sections(file, elf::SHF_ALLOC)?;
        for symbol in file.symbols().filter(ObjectSymbol::is_undefined) {
            let start = layout.reserve(STUB_SIZE, STUB_SIZE)?;
            layout.stubs.insert(symbol.index(), start);
        }
        layout.variables = layout.reserve(0, PAGE)?;
        layout.place_sections(file, elf::SHF_ALLOC | elf::SHF_WRITE)?;
        Ok(layout)
    }

    /// Places the sections that have these of the two flags.
    fn place_sections(&mut self, file: &Elf, wanted: u32) -> Result<(), Error> {
        for section in file.sections() {
            let flags = section.elf_section_header().sh_flags(LittleEndian) as u32;
            if flags & (elf::SHF_ALLOC | elf::SHF_WRITE) == wanted {
                let start = self.reserve(section.size() as usize, section.align() as usize)?;
                self.sections.insert(section.index(), start);
            }
        }
        Ok(())
    }

    fn reserve(&mut self, size: usize, align: usize) -> Result<usize, Error> {
        let start = self.size.checked_next_multiple_of(align.max(1));
        let end = start.and_then(|start| start.checked_add(size)).filter(|&end| i32::try_from(end).is_ok());
        self.size = end.ok_or_else(|| malformed("it is larger than 2 GiB"))?;
        Ok(self.size - size)
    }

    fn offset(&self, file: &Elf, index: SymbolIndex) -> Result<usize, Error> {
        let symbol = file.symbol_by_index(index)?;
        let start = symbol.section_index().map_or(self.stubs.get(&index), |at| self.sections.get(&at));
        let start = start.ok_or_else(|| malformed("a symbol is in no loaded section"))?;
        Ok(start.wrapping_add(symbol.address() as usize))
    }
}

fn relocate(file: &Elf, section: SectionIndex, layout: &Layout, memory: &mut [u8]) -> Result<(), Error> {
    let base = memory.as_ptr() as usize;
    for (offset, relocation) in file.section_by_index(section)?.relocations() {
        let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
            (relocation.target(), relocation.flags())
        else {
            return Err(malformed("a relocation has no symbol"));
        };
        let place = layout.sections[&section].wrapping_add(offset as usize);
        let target = layout.offset(file, symbol)?.wrapping_add(relocation.addend() as usize);
        let (value, width) = match r_type {
            elf::R_X86_64_64 => (base.wrapping_add(target), 8),
            elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => (target.wrapping_sub(place), 4),
            _ => return Err(Error::Malformed(format!("it has a relocation of type {r_type}"))),
        };
        let field = memory.get_mut(place..).and_then(|rest| rest.get_mut(..width));
        let field = field.ok_or_else(|| malformed("a relocation is out of bounds"))?;
        field.copy_from_slice(&(value as u64).to_le_bytes()[..width]);
    }
    Ok(())
}
