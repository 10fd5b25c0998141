//! Where each part of an object goes in the mapping.

use std::collections::HashMap;
use std::ops::Range;

use object::read::elf::SectionHeader;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SectionIndex, SymbolIndex, elf};
use ochre_os::page_size;

use crate::{Elf, Error, STUB_SIZE, malformed};

/// Any part must be able to reach any other with a 32-bit offset.
const LARGEST: usize = i32::MAX as usize;

#[derive(Default)]
pub(crate) struct Layout {
    pub sections: HashMap<SectionIndex, Range<usize>>,
    pub stubs: HashMap<SymbolIndex, usize>,
    /// Where the pages that stay writable start.
    pub variables: usize,
    pub size: usize,
    /// The alignment of the whole, which is at least a page's.
    pub align: usize,
}

impl Layout {
    pub fn of(file: &Elf) -> Result<Self, Error> {
        let mut layout = Self::default();
        layout.place_sections(file, elf::SHF_ALLOC)?;
        for symbol in file.symbols().filter(ObjectSymbol::is_undefined) {
            let stub = layout.reserve(STUB_SIZE, STUB_SIZE)?;
            layout.stubs.insert(symbol.index(), stub.start);
        }
        layout.variables = layout.reserve(0, page_size())?.start;
        layout.place_sections(file, elf::SHF_ALLOC | elf::SHF_WRITE)?;
        Ok(layout)
    }

    /// Places the sections that have these of the two flags.
    fn place_sections(&mut self, file: &Elf, wanted: u32) -> Result<(), Error> {
        for section in file.sections() {
            let flags = section.elf_section_header().sh_flags(LittleEndian) as u32;
            if flags & (elf::SHF_ALLOC | elf::SHF_WRITE) == wanted {
                let place = self.reserve(section.size() as usize, section.align().max(1) as usize)?;
                self.sections.insert(section.index(), place);
            }
        }
        Ok(())
    }

    fn reserve(&mut self, size: usize, align: usize) -> Result<Range<usize>, Error> {
        if !align.is_power_of_two() {
            return Err(malformed("an alignment is not a power of two"));
        }
        if size > LARGEST || align > LARGEST || self.size.next_multiple_of(align) + size > LARGEST {
            return Err(Error::TooLarge);
        }
        self.size = self.size.next_multiple_of(align) + size;
        self.align = self.align.max(align);
        Ok(self.size - size..self.size)
    }

    /// Where a symbol is, or the stub that stands for it.
    pub fn offset(&self, file: &Elf, index: SymbolIndex) -> Result<usize, Error> {
        let symbol = file.symbol_by_index(index)?;
        let defined = || {
            let section = self.sections.get(&symbol.section_index()?)?;
            section.start.checked_add(symbol.address() as usize).filter(|&offset| offset <= section.end)
        };
        let offset = self.stubs.get(&index).copied().or_else(defined);
        offset.ok_or_else(|| malformed("a symbol is in no loaded section"))
    }
}
