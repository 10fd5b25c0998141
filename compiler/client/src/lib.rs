//! The kernel compiler as the runtime sees it.
//!
//! This crate lives in the application's process, so it holds no LLVM. It parses build options,
//! reads and writes program binaries, keeps the disk cache, and hands the rest to `ochre-cc`.

mod binary;
pub mod cache;
pub mod checksum;
mod compiler;
mod error;
pub mod il;
mod kernel;
pub mod limits;
pub mod options;
mod overrides;
pub mod printf;
mod process;
pub mod protocol;
pub mod support;

pub use binary::{Binary, BinaryKind};
pub use cache::{Cache, CacheUsage};
pub use compiler::{Compiler, Config, Identity, Listing, Output};
pub use error::{Error, Result};
pub use kernel::{KernelCompiler, REMEMBERED_VARIANTS};
pub use limits::Limits;
pub use overrides::Overrides;
pub use protocol::{Form, Header};
