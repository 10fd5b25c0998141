//! `ochre trace`. As `libochre_trace.so` this is a tool, which spools each record into a file. As a
//! library of the `ochre` command it turns those files into a timeline, once the program has ended.

mod perfetto;
mod spool;
mod summary;
mod timeline;
mod tool;

pub use perfetto::write_json;
pub use summary::write_summary;
pub use timeline::Process;

/// The variable through which the command tells the tool where to spool. It is no setting.
pub const SPOOL_VARIABLE: &str = "_OCHRE_SPOOL";
