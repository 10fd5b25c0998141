//! What a user can add to the builds of a program that cannot be edited.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use ochre_abi::CheckLevel;
use xxhash_rust::xxh3::xxh3_64;

use crate::Header;
use crate::protocol::encode;

/// The user's additions to every build and compilation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides {
    /// Options that follow the application's own.
    pub options: String,
    /// A folder that gets each source.
    pub source_folder: Option<PathBuf>,
    /// The checks that kernels get.
    pub checks: CheckLevel,
}

/// Writes `HASH.cl`, `HASH.options`, and any headers under `HASH.headers`, and gives the path of `HASH`. A failure is
/// only logged.
pub(crate) fn save(folder: &Path, source: &[u8], headers: &[Header], options: &str) -> Option<PathBuf> {
    let stem = folder.join(format!("{:016x}", xxh3_64(&encode(&(source, headers, options)))));
    let write_all = || {
        write(&stem.with_extension("cl"), source)?;
        write(&stem.with_extension("options"), format!("{options}\n").as_bytes())?;
        for header in headers {
            // A name such as `../common.h` must not lead out of the folder.
            let parts =
                Path::new(&header.name).components().filter(|part| matches!(part, Component::Normal(_)));
            write(&stem.with_extension("headers").join(PathBuf::from_iter(parts)), &header.source)?;
        }
        io::Result::Ok(())
    };
    write_all()
        .inspect_err(|error| tracing::warn!("cannot save a source in {}: {error}", folder.display()))
        .ok()?;
    tracing::debug!("the source is saved as {}.cl", stem.display());
    Some(stem)
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, bytes)
}
