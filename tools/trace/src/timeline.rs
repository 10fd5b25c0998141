//! What a program did, read back from its spools.

use std::path::Path;
use std::{fs, io};

use rustc_hash::FxHashMap;

use crate::spool::{self, Begin, End, Entry, TextId};
use crate::tool::TRUNCATED_EXTENSION;

/// The calls and commands of one process.
pub struct Process {
    pub(crate) id: u32,
    /// In the order in which they began.
    pub(crate) spans: Vec<Span>,
    texts: Vec<String>,
    /// The spool ran out of room.
    pub(crate) truncated: bool,
}

pub(crate) struct Span {
    pub begin: Begin,
    /// If it never ended, it is taken to last from its beginning to the process's last record.
    pub end: End,
    pub ended: bool,
}

impl Process {
    /// Reads every spool in a folder.
    pub fn all_in(folder: &Path) -> io::Result<Vec<Self>> {
        let mut processes = Vec::new();
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let name = path.file_name().and_then(|name| name.to_str()).filter(|_| path.extension().is_none());
            if let Some(id) = name.and_then(|name| name.split('-').next()?.parse().ok()) {
                processes.push(Self::read(
                    id,
                    &fs::read(&path)?,
                    path.with_extension(TRUNCATED_EXTENSION).exists(),
                ));
            }
        }
        processes.sort_by_key(|process| process.id);
        Ok(processes)
    }

    fn read(id: u32, file: &[u8], truncated: bool) -> Self {
        let mut texts = vec![String::new()];
        let mut spans = Vec::new();
        // The index of each span that has begun and not ended, by its ID.
        let mut open = FxHashMap::default();
        let mut last = 0;
        for entry in spool::entries(file) {
            match entry {
                Entry::Text(text) => texts.push(text.into()),
                Entry::Begin(begin) => {
                    last = begin.time.max(last);
                    open.insert(begin.id, spans.len());
                    spans.push(Span {
                        begin,
                        end: End { started: begin.time, ..End::default() },
                        ended: false,
                    });
                }
                // A forked child can end a call that its parent began.
                Entry::End(end) => {
                    last = (end.started + end.duration).max(last);
                    if let Some(index) = open.remove(&end.id) {
                        spans[index].end = end;
                        spans[index].ended = true;
                    }
                }
            }
        }
        for index in open.into_values() {
            spans[index].end.duration = last - spans[index].begin.time;
        }
        Self { id, spans, texts, truncated }
    }

    pub(crate) fn text(&self, id: TextId) -> &str {
        self.texts.get(id as usize).map_or("", String::as_str)
    }
}

impl Span {
    pub fn succeeded(&self) -> bool {
        self.ended && self.end.status == 0
    }
}
