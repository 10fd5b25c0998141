//! `ochre trace`, in two parts.
//!
//! As `libochre_trace.so`, this crate is a tool that runs in the traced program. It appends each record to a spool,
//! which is a temporary file for each process. As a library of the `ochre` command, it turns the spools into a
//! timeline and a summary once the program has ended.

mod perfetto;
mod spool;
mod summary;
mod timeline;
mod tool;

pub use perfetto::write_json;
pub use summary::write_summary;
pub use timeline::Process;

/// The variable through which the command tells the tool the folder for its spools. Users do not set it.
pub const SPOOL_VARIABLE: &str = "_OCHRE_SPOOL";
