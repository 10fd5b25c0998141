//! Maps the CPU code that `ochre-cc` makes into the running process.
//!
//! The code is one relocatable ELF object. It goes into a single mapping: the code and constants,
//! a stub for each function that it imports, and then, on pages of their own, the variables. No file
//! and no linker is involved.

mod debuggers;
mod imports;
mod layout;

use std::collections::HashMap;
use std::{fmt, io};

use memmap2::{MmapMut, MmapRaw};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{
    Architecture, LittleEndian as LE, Object, ObjectKind, ObjectSection, ObjectSymbol, SymbolIndex,
    SymbolKind, elf,
};
use ochre_abi::HostEntry;

use self::debuggers::Registration;
pub use self::debuggers::write_perf_map;
use self::layout::Layout;

type Elf<'a> = ElfFile64<'a, LE>;

/// `jmp *2(%rip)` and two `int3`. The address to jump to follows.
const JUMP: [u8; 8] = [0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc];
const STUB_SIZE: usize = JUMP.len() + size_of::<u64>();

/// Why code could not be loaded.
#[derive(Debug)]
pub enum Error {
    /// The bytes are not an object that `ochre-cc` makes for this machine.
    Malformed(String),
    /// The code calls a function that the loader does not provide.
    UnknownImport(String),
    /// The code and its variables do not fit in the reach of a 32-bit offset.
    TooLarge,
    /// The system gave no executable memory.
    Memory(io::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed(why) => write!(f, "the kernel code is malformed: {why}"),
            Self::UnknownImport(name) => write!(f, "the kernel code calls the unknown function {name}"),
            Self::TooLarge => write!(f, "the kernel code and its variables are over the limit of 2 GiB"),
            Self::Memory(error) if error.kind() == io::ErrorKind::PermissionDenied => write!(
                f,
                "cannot map the kernel code: this process may not make memory executable, as under PR_SET_MDWE, \
                 systemd's MemoryDenyWriteExecute or an SELinux policy without execmem"
            ),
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

/// Fails if this process may not make memory executable.
pub fn check_permission() -> Result<(), Error> {
    MmapMut::map_anon(1).and_then(MmapMut::make_exec).map(drop).map_err(Error::Memory)
}

/// A program that is ready to run. Its entry points are valid until it is dropped.
#[derive(Debug)]
pub struct Image {
    // Fields drop in this order, so a debugger forgets the code before it goes.
    _registration: Registration,
    memory: MmapRaw,
    entries: HashMap<String, usize>,
    variables: HashMap<String, usize>,
}

impl Image {
    /// Maps and relocates the code of [`Target::Host`](ochre_abi::Target) or `HostBaseline`.
    pub fn load(bytes: &[u8]) -> Result<Self, Error> {
        let file = Elf::parse(bytes)?;
        if !cfg!(target_arch = "x86_64") || file.architecture() != Architecture::X86_64 {
            return Err(malformed("it is for another architecture"));
        }
        if file.kind() != ObjectKind::Relocatable {
            return Err(malformed("it is not a relocatable object"));
        }
        let layout = Layout::of(&file)?;
        let mut mapping = MmapMut::map_anon(layout.size + layout.align).map_err(Error::Memory)?;
        let skip = mapping.as_ptr().align_offset(layout.align);
        let memory = &mut mapping[skip..];
        for (&index, place) in &layout.sections {
            let data = file.section_by_index(index)?.data()?;
            memory[place.clone()][..data.len()].copy_from_slice(data);
        }
        relocate(&file, &layout, memory)?;
        let (mut entries, mut variables) = (HashMap::new(), HashMap::new());
        for symbol in file.symbols() {
            let name = symbol.name()?;
            if let Some(&stub) = layout.stubs.get(&symbol.index()) {
                let address = imports::address(name).ok_or_else(|| Error::UnknownImport(name.to_owned()))?;
                memory[stub..][..STUB_SIZE].copy_from_slice([JUMP, address.to_le_bytes()].as_flattened());
            } else if symbol.is_global() && symbol.kind() == SymbolKind::Text {
                let offset = layout.offset(&file, symbol.index())?;
                if offset >= layout.variables {
                    return Err(malformed("an entry point is not in the code"));
                }
                entries.insert(name.to_owned(), skip + offset);
            } else if symbol.is_global() && symbol.kind() == SymbolKind::Data {
                variables.insert(name.to_owned(), skip + layout.offset(&file, symbol.index())?);
            }
        }
        let (memory, code) = (MmapRaw::from(mapping), skip + layout.variables);
        // SAFETY: the pages are the start of this mapping, and nothing refers to them any more.
        if unsafe { libc::mprotect(memory.as_mut_ptr().cast(), code, libc::PROT_READ | libc::PROT_EXEC) } != 0
        {
            return Err(Error::Memory(io::Error::last_os_error()));
        }
        let _registration = Registration::new(&file, &layout, memory.as_ptr().addr() + skip);
        Ok(Self { _registration, memory, entries, variables })
    }

    /// The entry point that [`KernelInfo::symbol`](ochre_abi::KernelInfo) names.
    pub fn entry(&self, symbol: &str) -> Option<HostEntry> {
        let code = self.memory.as_ptr().wrapping_add(*self.entries.get(symbol)?);
        // SAFETY: the address is in executable memory, and `ochre-cc` exports only entry points.
        Some(unsafe { std::mem::transmute::<*const u8, HostEntry>(code) })
    }

    /// The first byte of the variable that [`Variable::symbol`](ochre_abi::Variable) names.
    pub fn variable(&self, symbol: &str) -> Option<*mut u8> {
        Some(self.memory.as_mut_ptr().wrapping_add(*self.variables.get(symbol)?))
    }

    /// The names of all the entry points.
    pub fn symbols(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }
}

/// Reads the tables itself, since `ObjectSection::relocations` skips one that is damaged.
fn relocate(file: &Elf, layout: &Layout, memory: &mut [u8]) -> Result<(), Error> {
    let base = memory.as_ptr() as i64;
    for table in file.elf_section_table().iter() {
        if matches!(table.sh_type(LE), elf::SHT_REL | elf::SHT_CREL) {
            return Err(malformed("it has relocations in an unknown format"));
        }
        let Some((relocations, _)) = table.rela(LE, file.data())? else { continue };
        let Some(section) = layout.sections.get(&table.info_link(LE)) else { continue };
        for relocation in relocations {
            let symbol = layout.offset(file, SymbolIndex(relocation.r_sym(LE, false) as usize))?;
            let target = (symbol as i64).wrapping_add(relocation.r_addend.get(LE));
            let offset = relocation.r_offset.get(LE) as usize;
            let mut write = |bytes: &[u8]| {
                let field =
                    memory[section.clone()].get_mut(offset..).and_then(|rest| rest.get_mut(..bytes.len()));
                field.map(|field| field.copy_from_slice(bytes))
            };
            let written = match relocation.r_type(LE, false) {
                elf::R_X86_64_64 => write(&base.wrapping_add(target).to_le_bytes()),
                elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => {
                    let distance = target.wrapping_sub(section.start.wrapping_add(offset) as i64);
                    i32::try_from(distance).ok().and_then(|distance| write(&distance.to_le_bytes()))
                }
                other => return Err(Error::Malformed(format!("it has a relocation of type {other}"))),
            };
            written.ok_or_else(|| malformed("a relocation is out of bounds"))?;
        }
    }
    Ok(())
}
