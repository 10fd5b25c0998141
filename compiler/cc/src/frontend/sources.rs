//! The files that clang sees: the program, its headers from memory, clang's own header and the disk.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ochre_compiler::Header;
use ochre_compiler::limits::{SOURCE_SIZE, check_size};
use ochre_compiler::options::CompileOptions;
use ochre_compiler::protocol::{Dependency, Found};

use super::text;
use crate::llvm::{Entry, Files};

/// The program's name in the build log.
pub const PROGRAM: &str = "<source>";

/// Where the headers from memory appear to be, besides the working directory.
pub const HEADER_FOLDER: &str = "<headers>";

/// Where clang's own header and the prelude appear to be.
pub const SYSTEM_FOLDER: &str = "<system>";

/// The header that comes before every program.
pub const PRELUDE: &str = "<system>/ochre.h";

const SYSTEM_HEADERS: [(&str, &[u8]); 2] = [
    ("opencl-c-base.h", include_bytes!(env!("OCHRE_CLANG_HEADER"))),
    ("ochre.h", include_bytes!("prelude.h")),
];

/// The file system of one compilation. It records what it found on disk, for the cache.
pub struct Sources<'a> {
    program: Vec<u8>,
    /// Where relative paths start; none if the working directory has been removed.
    directory: Option<&'a Path>,
    /// Each text ends with an added line break, so that even an empty one has its own address.
    headers: Vec<(&'a Path, Vec<u8>)>,
    /// Files by their real paths, with texts that end likewise. Each is read once.
    files: HashMap<PathBuf, (Found, Vec<u8>)>,
    /// Every path that clang has looked for on disk, with what was there.
    tried: BTreeMap<Vec<u8>, Found>,
    /// The bytes of all the above, as they were stored.
    size: usize,
}

impl<'a> Sources<'a> {
    pub fn new(program: &[u8], headers: &'a [Header], directory: Option<&'a Path>) -> Self {
        Self {
            size: program.len() + headers.iter().map(|header| header.source.len()).sum::<usize>(),
            program: program_text(program),
            directory,
            headers: headers.iter().map(|h| (relative(Path::new(&h.name)), header_text(&h.source))).collect(),
            files: HashMap::new(),
            tried: BTreeMap::new(),
        }
    }

    /// Fails if the texts so far are over the limit. Clang is then given no more.
    pub fn check_size(&self) -> Result<(), String> {
        check_size("the source with its headers", self.size, SOURCE_SIZE)
    }

    /// What the compilation found on disk, or none if it may also have read the clock.
    pub fn dependencies(self, options: &CompileOptions) -> Option<Vec<Dependency>> {
        let headers = self.headers.iter().map(|(_, text)| text);
        let texts = headers.chain(self.files.values().map(|(_, text)| text)).chain([&self.program]);
        let options = options.arguments.iter().map(Into::into);
        let mut texts = texts.map(|text| String::from_utf8_lossy(text)).chain(options);
        let reads_clock = texts.any(|text| text.contains("__DATE__") || text.contains("__TIME"));
        (!reads_clock)
            .then(|| self.tried.into_iter().map(|(path, found)| Dependency { path, found }).collect())
    }

    fn on_disk(&mut self, name: &Path) -> Entry<'_> {
        let start = if name.is_absolute() { Some(Path::new("/")) } else { self.directory };
        let path = start.and_then(|start| start.join(name).canonicalize().ok());
        let file = path.filter(|_| self.size <= SOURCE_SIZE).map(|path| {
            self.files.entry(path).or_insert_with_key(|path| {
                let (found, bytes) = Found::at(path);
                self.size += bytes.len();
                (found, if self.size <= SOURCE_SIZE { header_text(&bytes) } else { Vec::new() })
            })
        });
        let found = file.as_ref().map_or(Found::Nothing, |(found, _)| *found);
        self.tried.entry(name.as_os_str().as_bytes().to_vec()).or_insert(found);
        match file {
            Some((Found::Folder, _)) => Entry::Folder,
            Some((Found::File(_), text)) if self.size <= SOURCE_SIZE => Entry::File(text),
            _ => Entry::Nothing,
        }
    }
}

fn program_text(bytes: &[u8]) -> Vec<u8> {
    text::without_line_marks(&text::decode(bytes))
}

fn header_text(bytes: &[u8]) -> Vec<u8> {
    let mut text = program_text(bytes);
    text.push(b'\n');
    text
}

// SAFETY: no text is changed or removed once it has been given out.
unsafe impl Files for Sources<'_> {
    fn lookup(&mut self, path: &[u8]) -> Entry<'_> {
        let path = Path::new(OsStr::from_bytes(path));
        let name = relative(path);
        if name == Path::new(PROGRAM) {
            return Entry::File(&self.program);
        }
        if let Ok(name) = name.strip_prefix(SYSTEM_FOLDER) {
            return match SYSTEM_HEADERS.iter().find(|(header, _)| Path::new(header) == name) {
                Some((_, text)) => Entry::File(text),
                None if name == Path::new("") => Entry::Folder,
                None => Entry::Nothing,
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
