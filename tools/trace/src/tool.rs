//! The part that runs in the traced program.

use std::cell::Cell;
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{env, fs, io, process, ptr};

use ochre_os::Mutex;
use ochre_tool::{Record, TOPICS, Text, Tools};
use rustc_hash::FxHashMap;

use crate::SPOOL_VARIABLE;
use crate::spool::{Begin, End, Entry, MAX_TEXT_BYTES, TextId, Writer};

/// If a spool runs out of room, an empty file with its name and this extension says so.
pub const TRUNCATED_EXTENSION: &str = "cut";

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
        libc::pthread_atfork(None, None, Some(on_fork));
        (tools.start)(TOPICS, Some(on_record), ptr::null_mut(), None);
    }
}

extern "C" fn on_fork() {
    SPOOL.store(ptr::null_mut(), Ordering::Relaxed);
    THREAD.set(0);
}

extern "C" fn on_record(record: &Record<'_>, _: *mut c_void) {
    let Some(folder) = FOLDER.get() else { return };
    let mut spool = current(folder).lock();
    if let Some(open) = &mut *spool
        && open.append(record).is_err()
    {
        _ = fs::File::create(open.path.with_extension(TRUNCATED_EXTENSION));
        *spool = None;
    }
}

/// This process's spool, made on first use. It is `None` once it has run out of room.
fn current(folder: &Path) -> &'static Mutex<Option<Spool>> {
    if SPOOL.load(Ordering::Acquire).is_null() {
        // After `exec` the process has the same ID and needs a new spool, so the name also has a count.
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
                THREAD.set(unsafe { libc::syscall(libc::SYS_gettid) } as u32);
            }
            let (name, device) = (self.text(record.name)?, self.text(record.device)?);
            Entry::Begin(Begin { id, cause, topic, thread: THREAD.get(), time: started, queue, name, device })
        } else {
            let (path, reason) = (self.text(record.path)?, self.text(record.reason)?);
            let (duration, unit) = (record.ended - started, (record.unit, record.number));
            Entry::End(End { id, started, duration, status, unit, bytes, path, reason })
        };
        self.writer.append(&entry)
    }

    /// Returns a string's ID, and appends the string to the spool if it is new.
    fn text(&mut self, text: Text<'_>) -> io::Result<TextId> {
        let text = text.as_str();
        if text.is_empty() {
            return Ok(0);
        }
        if let Some(&id) = self.texts.get(text) {
            return Ok(id);
        }
        self.writer.append(&Entry::Text(&text[..text.floor_char_boundary(MAX_TEXT_BYTES)]))?;
        let id = self.texts.len() as TextId + 1;
        self.texts.insert(text.into(), id);
        Ok(id)
    }
}
