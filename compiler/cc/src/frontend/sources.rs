//! The files that clang sees: the program, its headers from memory, clang's own header and the disk.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ochre_compiler::Header;
use ochre_compiler::protocol::{Dependency, Found};

use crate::llvm::{Entry, Files};

/// The program's name in the build log.
pub const PROGRAM: &str = "<source>";

/// Where the headers from memory appear to be, besides the working directory.
pub const HEADER_FOLDER: &str = "<headers>";

/// Where clang's own header appears to be.
pub const SYSTEM_FOLDER: &str = "<system>";

const SYSTEM_HEADER: (&str, &[u8]) = ("opencl-c-base.h", include_bytes!(env!("OCHRE_CLANG_HEADER")));

/// One compilation's view of the world, which remembers what it found on disk.
pub struct Sources<'a> {
    program: &'a [u8],
    directory: &'a Path,
    /// Each text ends with an added line break, so that even an empty one has its own address.
    headers: Vec<(&'a Path, Vec<u8>)>,
    /// Texts by their real paths, ending likewise.
    texts: HashMap<PathBuf, Vec<u8>>,
    tried: BTreeMap<Vec<u8>, Found>,
}

impl<'a> Sources<'a> {
    pub fn new(program: &'a [u8], headers: &'a [Header], directory: &'a Path) -> Self {
        let headers =
            headers.iter().map(|h| (relative(Path::new(&h.name)), [&h.source, &b"\n"[..]].concat()));
        Self { program, directory, headers: headers.collect(), texts: HashMap::new(), tried: BTreeMap::new() }
    }

    /// What the compilation found on disk, or none if it may also have read the clock.
    pub fn dependencies(self) -> Option<Vec<Dependency>> {
        let included = self.headers.iter().map(|(_, text)| text).chain(self.texts.values());
        let mut texts = included.map(Vec::as_slice).chain([self.program]).map(String::from_utf8_lossy);
        let reads_clock = texts.any(|text| text.contains("__DATE__") || text.contains("__TIME"));
        (!reads_clock)
            .then(|| self.tried.into_iter().map(|(path, found)| Dependency { path, found }).collect())
    }

    fn on_disk(&mut self, name: &Path) -> Entry<'_> {
        let path = self.directory.join(name);
        let (found, mut text) = Found::at(&path);
        self.tried.entry(name.as_os_str().as_bytes().to_vec()).or_insert(found);
        match found {
            Found::Nothing => Entry::Nothing,
            Found::Folder => Entry::Folder,
            Found::File(_) => {
                text.push(b'\n');
                Entry::File(self.texts.entry(path.canonicalize().unwrap_or(path)).or_insert(text))
            }
        }
    }
}

// SAFETY: no text is changed or removed once it has been given out.
unsafe impl Files for Sources<'_> {
    fn lookup(&mut self, path: &[u8]) -> Entry<'_> {
        let path = Path::new(OsStr::from_bytes(path));
        let name = relative(path);
        if name == Path::new(PROGRAM) {
            return Entry::File(self.program);
        }
        if let Ok(name) = name.strip_prefix(SYSTEM_FOLDER) {
            return match name.to_str() {
                Some("") => Entry::Folder,
                Some(name) if name == SYSTEM_HEADER.0 => Entry::File(SYSTEM_HEADER.1),
                _ => Entry::Nothing,
            };
        }
        let in_folder = name.strip_prefix(HEADER_FOLDER).ok();
        let name = in_folder.unwrap_or(name);
        if let Some(index) = self.headers.iter().position(|(header, _)| *header == name) {
            Entry::File(&self.headers[index].1)
        } else if name == Path::new("") || self.headers.iter().any(|(header, _)| header.starts_with(name)) {
            Entry::Folder
        } else if in_folder.is_some() {
            Entry::Nothing
        } else {
            self.on_disk(path)
        }
    }
}

fn relative(path: &Path) -> &Path {
    path.strip_prefix(".").unwrap_or(path)
}
