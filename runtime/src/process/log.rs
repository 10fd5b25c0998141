//! `OCHRE_LOG`: one line on standard error for each `tracing` event.
//!
//! The usual subscribers keep thread-local state, which is gone by the time exit handlers release
//! their objects, and take locks, which a fork may copy. This one does neither.
//!
//! A program may make one mistake in every frame. So a line of the levels up to `info` is written the first time,
//! and after that only the 10th time, the 100th and so on, with its count.

use std::fmt::{self, Write};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{panic, process};

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use crate::settings::Settings;

/// Starts the log if the user asked for it, and sends panic messages there instead of to the terminal.
pub fn start(settings: &Settings) {
    // This library has its own copy of `std`, so a Rust application keeps its own hook.
    panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    if settings.log != LevelFilter::OFF && tracing::subscriber::set_global_default(Log(settings.log)).is_ok()
    {
        for complaint in &settings.complaints {
            tracing::warn!("{complaint}");
        }
    }
}

struct Log(LevelFilter);

/// How often recent lines have come. Each word has the high half of a line's hash, and its count in the low half.
/// A line that finds another in its place starts at 1, so a collision can only make the log longer.
static COUNTS: [AtomicU64; 512] = [const { AtomicU64::new(0) }; _];

/// Counts one more of this line, and returns its count.
fn count(line: &str) -> u32 {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(line);
    let next = |word: u64| {
        let earlier = if word >> 32 == hash >> 32 { word as u32 } else { 0 };
        hash >> 32 << 32 | u64::from(earlier.saturating_add(1))
    };
    let word = &COUNTS[hash as usize % COUNTS.len()];
    let (Ok(before) | Err(before)) =
        word.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |word| Some(next(word)));
    next(before) as u32
}

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= self.0
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.0)
    }

    fn event(&self, event: &Event<'_>) {
        let level = event.metadata().level().as_str().to_ascii_lowercase();
        let mut line = format!("ochre[{}] {level}:", process::id());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            // Writing to a string cannot fail.
            let _ = match field.name() {
                "message" => write!(line, " {value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        if *event.metadata().level() <= Level::INFO {
            match count(&line) {
                1 => {}
                times if times == 10u32.pow(times.ilog10()) => line += &format!(" ({times} times so far)"),
                _ => return,
            }
        }
        line.push('\n');
        // SAFETY: the pointer and length are those of one string.
        unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
    }

    // No span is enabled.
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
