//! Finished builds and kernels' code on disk, shared by all processes of one user.
//!
//! An entry is named by the hash of its job and compiler. That of a build lists what the build found at each
//! path that it tried. An entry is written under another name and then renamed, so a reader sees all of
//! it or none, and it ends with a checksum. No fault here fails a build.

pub mod entry;

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::process::{Resource, geteuid, getrlimit};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::limits::MESSAGE_SIZE;
use crate::protocol::{Dependency, Response};

/// Entries are spread over this many folders, so that keeping the limit reads only one of them.
const SHARDS: u64 = 16;

/// The most entries that one folder keeps.
const SHARD_ENTRIES: usize = 1024;

/// How often a folder is trimmed, on average, while as much is stored in it as it keeps.
const TRIMS_PER_FILL: u64 = 64;

const SOURCES: &str = "debug-sources";

/// The disk cache in one folder.
#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
    shard_limit: u64,
}

/// A number of entries and their size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheUsage {
    /// The number of stored builds, kernels and lists of variants.
    pub entries: u64,
    /// Their bytes.
    pub bytes: u64,
}

/// An entry, or a temporary file that is about to become one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Stored {
    used: SystemTime,
    size: u64,
    path: PathBuf,
}

impl Cache {
    /// The cache in `root`, which keeps at most `limit` bytes. No file is touched yet.
    pub fn new(root: PathBuf, limit: u64) -> Self {
        Self { root, shard_limit: limit / SHARDS }
    }

    /// What the cache holds.
    pub fn usage(&self) -> io::Result<CacheUsage> {
        self.tally(|_| Ok(()))
    }

    /// Removes every entry, the saved sources and nothing else, and says what entries it removed.
    pub fn clear(&self) -> io::Result<CacheUsage> {
        let removed = self.tally(|stored| unless_missing(fs::remove_file(&stored.path)))?;
        unless_missing(fs::remove_dir_all(self.root.join(SOURCES)))?;
        for key in 0..SHARDS.into() {
            // A folder stays if it holds something else.
            let _ = fs::remove_dir(self.shard(key));
        }
        Ok(removed)
    }

    /// The folder for the sources that are built with `-g`.
    pub(crate) fn make_source_folder(&self) -> io::Result<PathBuf> {
        let folder = self.root.join(SOURCES);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map(|()| folder)
    }

    /// Tries a write. The error says why builds are not stored.
    pub fn check(&self) -> io::Result<()> {
        fs::remove_file(self.write_temporary(0, b"trial")?)
    }

    /// The stored response for `key`, if the files that it was made from are unchanged.
    pub(crate) fn get(&self, key: u128) -> Option<Response> {
        let response = self.load(key)?;
        dependencies(&response)?.iter().all(Dependency::holds).then_some(response)
    }

    /// Stores `response` if it succeeded and can be repeated.
    pub(crate) fn put(&self, key: u128, response: &Response) {
        if dependencies(response).is_some() {
            self.store(key, response);
        }
    }

    /// The value that is stored under `key`.
    pub(crate) fn load<T: DeserializeOwned>(&self, key: u128) -> Option<T> {
        let bytes = unless_missing(self.read(key).map(Some)).unwrap_or_else(|error| {
            tracing::warn!("cannot read the cache in {}: {error}", self.root.display());
            None
        })?;
        let value = entry::decode(key, &bytes);
        if value.is_none() {
            tracing::warn!("ignoring the damaged cache entry {}", self.path(key).display());
        }
        value
    }

    /// Stores a value that depends on no file.
    pub(crate) fn store(&self, key: u128, value: &impl Serialize) {
        if let Err(error) = self.write(key, &entry::encode(key, value)) {
            tracing::warn!("cannot write to the cache in {}: {error}", self.root.display());
        }
    }

    fn read(&self, key: u128) -> io::Result<Vec<u8>> {
        for folder in [&self.root, &self.shard(key)] {
            require_private(folder, &folder.metadata()?)?;
        }
        let path = self.path(key);
        // Without `O_NONBLOCK`, opening a pipe would wait for a writer.
        let file =
            File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(&path)?;
        let metadata = file.metadata()?;
        require_private(&path, &metadata)?;
        let mut bytes = Vec::new();
        if metadata.is_file() && metadata.len() <= MESSAGE_SIZE as u64 {
            (&file).read_to_end(&mut bytes)?;
        }
        // The time only decides what is evicted first, so it does not matter if the cache is read-only.
        let _ = file.set_modified(SystemTime::now());
        Ok(bytes)
    }

    fn write(&self, key: u128, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() as u64 > self.shard_limit {
            return Err(io::Error::other("the build takes more than a sixteenth of OCHRE_CACHE_SIZE"));
        }
        let temporary = self.write_temporary(key, bytes)?;
        if let Err(error) = fs::rename(&temporary, self.path(key)) {
            let _ = fs::remove_file(&temporary);
            return Err(error);
        }
        if self.is_due_for_trim(key, bytes.len() as u64) { self.trim(&self.shard(key)) } else { Ok(()) }
    }

    /// Reading a full folder takes as long as a small build, so not every store does it. The chance that one does is in
    /// proportion to its share of the folder's limits. The key is a hash, and serves as the random number.
    fn is_due_for_trim(&self, key: u128, size: u64) -> bool {
        let share = size.max(self.shard_limit / SHARD_ENTRIES as u64);
        (key >> 64) as u64 % self.shard_limit.max(1) < share.saturating_mul(TRIMS_PER_FILL)
    }

    fn write_temporary(&self, key: u128, bytes: &[u8]) -> io::Result<PathBuf> {
        // A write past this limit would raise SIGXFSZ, which ends the application.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| bytes.len() as u64 > limit) {
            return Err(ErrorKind::FileTooLarge.into());
        }
        let shard = self.shard(key);
        for folder in [&self.root, &shard] {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            require_private(folder, &folder.metadata()?)?;
        }
        // The name includes the time, since process IDs repeat between containers and machines.
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let temporary = shard.join(format!("{key:032x}.{}.{time:x}", std::process::id()));
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&temporary)?;
        if let Err(error) = file.write_all(bytes) {
            let _ = fs::remove_file(&temporary);
            return Err(error);
        }
        Ok(temporary)
    }

    /// Removes the entries that were used longest ago until `shard` is within its limits.
    fn trim(&self, shard: &Path) -> io::Result<()> {
        let mut entries = stored_in(shard)?;
        entries.sort_unstable();
        let mut total = 0;
        for (newer, stored) in entries.iter().rev().enumerate() {
            total += stored.size;
            if total > self.shard_limit || newer >= SHARD_ENTRIES {
                unless_missing(fs::remove_file(&stored.path))?;
            }
        }
        Ok(())
    }

    fn tally(&self, visit: impl Fn(&Stored) -> io::Result<()>) -> io::Result<CacheUsage> {
        let mut usage = CacheUsage::default();
        for key in 0..SHARDS.into() {
            for stored in unless_missing(stored_in(&self.shard(key)))? {
                visit(&stored)?;
                usage = CacheUsage { entries: usage.entries + 1, bytes: usage.bytes + stored.size };
            }
        }
        Ok(usage)
    }

    fn shard(&self, key: u128) -> PathBuf {
        self.root.join(format!("{:x}", key as u64 % SHARDS))
    }

    fn path(&self, key: u128) -> PathBuf {
        self.shard(key).join(format!("{key:032x}"))
    }
}

fn dependencies(response: &Response) -> Option<&[Dependency]> {
    response.product.as_ref().ok()?.dependencies.as_deref()
}

/// Treats a missing file as no error, since another process may remove anything at any time.
fn unless_missing<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(error) })
}

fn stored_in(shard: &Path) -> io::Result<Vec<Stored>> {
    let named = fs::read_dir(shard)?.flatten().filter(|file| is_ours(file.file_name().as_encoded_bytes()));
    let stored = named.filter_map(|file| {
        let metadata = file.metadata().ok().filter(Metadata::is_file)?;
        Some(Stored { used: metadata.modified().ok()?, size: metadata.len(), path: file.path() })
    });
    Ok(stored.collect())
}

/// Whether `name` is a key, alone or with the two numbers of a temporary file.
fn is_ours(name: &[u8]) -> bool {
    let parts: Vec<_> = name.split(|&byte| byte == b'.').collect();
    matches!(parts[..], [key] | [key, _, _] if key.len() == 32)
        && parts.iter().all(|part| part.iter().all(u8::is_ascii_hexdigit))
}

/// Entries hold code that will run, so only their user may be able to write them.
fn require_private(path: &Path, metadata: &Metadata) -> io::Result<()> {
    let refuse = |why| Err(io::Error::new(ErrorKind::PermissionDenied, format!("{} {why}", path.display())));
    if metadata.uid() != geteuid().as_raw() {
        refuse("belongs to another user; set OCHRE_CACHE_DIR to a folder of your own")
    } else if metadata.mode() & 0o022 != 0 {
        refuse("can be written by other users; `chmod go-w` makes it private")
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests;
