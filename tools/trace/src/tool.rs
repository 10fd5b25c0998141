//! The part that runs in the traced program.

use std::cell::Cell;
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{env, fs, io, process, ptr};

use ochre_sync::Mutex;
use ochre_tool::{Record, TOPICS, Text, Tools};
use rustc_hash::FxHashMap;

use crate::SPOOL_VARIABLE;
use crate::spool::{Begin, End, Entry, LONGEST_TEXT, TextId, Writer};

/// The end of the name of a file that says that a spool is cut short.
pub const CUT_SHORT: &str = "cut";

static FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// This process's spool, or null before its first record. A forked child leaves its parent's alone.
static SPOOL: AtomicPtr<Mutex<Option<Spool>>> = AtomicPtr::new(ptr::null_mut());

thread_local! {
    static THREAD: Cell<u32> = const { Cell::new(0) };
}

struct Spool {
    path: PathBuf,
    writer: Writer,
    texts: FxHashMap<Box<str>, TextId>,
}

#[unsafe(no_mangle)]
extern "C" fn ochre_tool_load(tools: &Tools) {
    let Some(folder) = env::var_os(SPOOL_VARIABLE) else { return };
    FOLDER.get_or_init(|| folder.into());
    // SAFETY: the library is never unloaded, and both functions may run on any thread.
    unsafe {
        libc::pthread_atfork(None, None, Some(forked));
        (tools.start)(TOPICS, Some(hear), ptr::null_mut(), None);
    }
}

extern "C" fn forked() {
    SPOOL.store(ptr::null_mut(), Ordering::Relaxed);
    THREAD.set(0);
}

extern "C" fn hear(record: &Record<'_>, _: *mut c_void) {
    let Some(folder) = FOLDER.get() else { return };
    let mut spool = current(folder).lock();
    if let Some(full) = spool.take_if(|spool| spool.append(record).is_err()) {
        _ = fs::File::create(full.path.with_extension(CUT_SHORT));
    }
}

fn current(folder: &Path) -> &'static Mutex<Option<Spool>> {
    if SPOOL.load(Ordering::Acquire).is_null() {
        // A process that replaces its program keeps its ID.
        let names = (0..).map(|count| folder.join(format!("{}-{count}", process::id())));
        let spool = names.into_iter().find(|path| !path.exists()).map(Spool::new);
        let fresh = Box::into_raw(Box::new(Mutex::new(spool)));
        _ = SPOOL.compare_exchange(ptr::null_mut(), fresh, Ordering::AcqRel, Ordering::Acquire);
    }
    // SAFETY: it has just been set if it was null, and is never freed.
    unsafe { &*SPOOL.load(Ordering::Acquire) }
}

impl Spool {
    fn new(path: PathBuf) -> Self {
        Self { writer: Writer::new(path.clone()), path, texts: FxHashMap::default() }
    }

    fn append(&mut self, record: &Record<'_>) -> io::Result<()> {
        let &Record { id, cause, topic, started, queue, status, bytes, .. } = record;
        let entry = if record.ends == 0 {
            if THREAD.get() == 0 {
                // SAFETY: the call has no precondition.
                THREAD.set(unsafe { libc::gettid() } as u32);
            }
            let (name, device) = (self.text(record.name)?, self.text(record.device)?);
            Entry::Begin(Begin { id, cause, topic, thread: THREAD.get(), time: started, queue, name, device })
        } else {
            let (path, reason) = (self.text(record.path)?, self.text(record.reason)?);
            let (took, unit) = (record.ended - started, (record.unit, record.number));
            Entry::End(End { id, started, took, status, unit, bytes, path, reason })
        };
        self.writer.append(&entry)
    }

    fn text(&mut self, text: Text<'_>) -> io::Result<TextId> {
        let text = text.as_str();
        if text.is_empty() {
            return Ok(0);
        }
        if let Some(&id) = self.texts.get(text) {
            return Ok(id);
        }
        self.writer.append(&Entry::Text(&text[..text.floor_char_boundary(LONGEST_TEXT)]))?;
        let id = self.texts.len() as TextId + 1;
        self.texts.insert(text.into(), id);
        Ok(id)
    }
}
