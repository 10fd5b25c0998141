//! The list of a kernel's checked places, with their text in the source.

use std::collections::HashMap;

use ochre_abi::{Action, Location, MAX_SITES, Site};

use crate::llvm::{SourceFile, Value};

/// The most bytes of a line that are kept on each side of a site's column.
const CONTEXT: usize = 120;

/// The inlined copies of one place are one site.
#[derive(Default)]
pub struct Sites {
    indices: HashMap<Site, u32>,
    lines: HashMap<SourceFile, Vec<String>>,
}

impl Sites {
    /// Gives the index of the instruction's site.
    pub fn add(&mut self, instruction: Value, action: Action, align: u32) -> u32 {
        let mut site = Site { action, align, location: self.locate(instruction) };
        if self.indices.len() >= MAX_SITES && !self.indices.contains_key(&site) {
            site.location = None;
        }
        let next = self.indices.len() as u32;
        *self.indices.entry(site).or_insert(next)
    }

    pub fn into_list(self) -> Vec<Site> {
        let mut sites = Vec::from_iter(self.indices);
        sites.sort_by_key(|&(_, index)| index);
        sites.into_iter().map(|(site, _)| site).collect()
    }

    fn locate(&mut self, instruction: Value) -> Option<Location> {
        let (file, line, column) = instruction.location()?;
        // Clang also takes a lone carriage return for the end of a line.
        let split = || file.text().replace("\r\n", "\n").split(['\n', '\r']).map(str::to_owned).collect();
        let text =
            self.lines.entry(file).or_insert_with(split).get(line as usize - 1).map_or("", String::as_str);
        let bounds = [(column as usize).saturating_sub(CONTEXT), column as usize + CONTEXT];
        let [start, end] = bounds.map(|index| text.floor_char_boundary(index));
        Some(Location { file: file.name(), line, column, text: text[start..end].trim().to_owned() })
    }
}
