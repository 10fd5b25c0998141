//! `OCHRE_LOG`: one line on standard error for each `tracing` event.
//!
//! The usual subscribers keep thread-local state, which is gone by the time exit handlers release
//! their objects, and take locks, which a fork may copy. This one does neither.

use std::fmt::{self, Write};
use std::{panic, process};

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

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
