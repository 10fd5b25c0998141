//! Finished builds on disk, shared by all processes of one user.
//!
//! An entry is named by the hash of its job and compiler, and lists what the build found at each
//! path that it tried. It is written under another name and then renamed, so a reader sees all of
//! it or none, and it ends with a checksum. No fault here fails a build.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::protocol::{Dependency, Response, encode};

/// Entries are spread over this many folders, so that keeping the limit reads only one of them.
const SHARDS: u64 = 16;

/// The most bytes that the cache keeps.
const LIMIT: u64 = 1 << 30;

/// The most entries that one folder keeps.
const SHARD_ENTRIES: usize = 256;

pub(crate) struct Cache {
    root: PathBuf,
    shard_limit: u64,
}

impl Cache {
    pub fn new(root: PathBuf) -> Self {
        Self { root, shard_limit: LIMIT / SHARDS }
    }

    /// The stored response for `key`, if the files that it was made from are unchanged.
    pub fn get(&self, key: u128) -> Option<Response> {
        let mut file = File::open(self.path(key)).ok()?;
        if !is_private(&file.metadata().ok()?) || !is_private(&self.root.metadata().ok()?) {
            return None;
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (body, stored) = bytes.split_last_chunk()?;
        if checksum(key, body) != *stored {
            tracing::warn!("ignoring the damaged cache entry {}", self.path(key).display());
            return None;
        }
        let response: Response = postcard::from_bytes(body).ok()?;
        dependencies(&response)?.iter().all(Dependency::holds).then_some(())?;
        // The time only orders eviction, and a read-only cache cannot take it.
        let _ = file.set_modified(SystemTime::now());
        Some(response)
    }

    /// Stores `response` if it succeeded and can be repeated.
    pub fn put(&self, key: u128, response: &Response) {
        if dependencies(response).is_some()
            && let Err(error) = self.write(key, encode(response))
        {
            tracing::warn!("cannot write to the cache in {}: {error}", self.root.display());
        }
    }

    fn write(&self, key: u128, mut bytes: Vec<u8>) -> io::Result<()> {
        static WRITES: AtomicU64 = AtomicU64::new(0);
        let mut folders = DirBuilder::new();
        folders.recursive(true).mode(0o700).create(&self.root)?;
        if !is_private(&self.root.metadata()?) {
            return Err(io::Error::other("other users can write to it"));
        }
        let shard = self.shard(key);
        folders.create(&shard)?;
        bytes.extend(checksum(key, &bytes));
        let (process, count) = (std::process::id(), WRITES.fetch_add(1, Ordering::Relaxed));
        let draft = shard.join(format!("{key:032x}.{process}.{count}"));
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        let written = file.write_all(&bytes).and_then(|()| fs::rename(&draft, self.path(key)));
        if written.is_err() {
            fs::remove_file(&draft)?;
        }
        written.and_then(|()| self.trim(&shard))
    }

    /// Removes the entries that were used longest ago until `shard` is within its limits.
    fn trim(&self, shard: &Path) -> io::Result<()> {
        let mut entries: Vec<_> = fs::read_dir(shard)?
            .flatten()
            .filter(|entry| is_entry_name(entry.file_name().as_encoded_bytes()))
            .filter_map(|entry| {
                let metadata = entry.metadata().ok()?;
                Some((metadata.modified().ok()?, metadata.len(), entry.path()))
            })
            .collect();
        entries.sort_unstable();
        let mut total = 0;
        for (newer, (_, size, path)) in entries.iter().rev().enumerate() {
            total += size;
            if total > self.shard_limit || newer >= SHARD_ENTRIES {
                // Another process may have removed it first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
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

fn checksum(key: u128, body: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(body, key as u64).to_le_bytes()
}

fn is_entry_name(name: &[u8]) -> bool {
    name.get(..32).is_some_and(|key| key.iter().all(u8::is_ascii_hexdigit))
}

/// Entries hold code that will run, so only their user may be able to write them.
fn is_private(metadata: &Metadata) -> bool {
    // SAFETY: `geteuid` has no preconditions.
    metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::protocol::{Found, Product};

    fn response(dependencies: Vec<Dependency>) -> Response {
        let product = Product { ir: vec![7; 100], code: None, dependencies: Some(dependencies) };
        Response { log: String::new(), product: Ok(product) }
    }

    #[test]
    fn an_entry_lapses_when_a_missing_file_appears() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, header) = (Cache::new(folder.path().join("cache")), folder.path().join("a.h"));
        let path = header.as_os_str().as_encoded_bytes().to_vec();
        cache.put(1, &response(vec![Dependency { path, found: Found::Nothing }]));
        assert!(cache.get(1).is_some() && cache.get(2).is_none());
        fs::write(header, "").unwrap();
        assert!(cache.get(1).is_none());
    }

    #[test]
    fn damaged_and_exposed_entries_are_ignored() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().join("cache"));
        cache.put(1, &response(Vec::new()));
        let mut bytes = fs::read(cache.path(1)).unwrap();
        bytes[20] ^= 1;
        fs::write(cache.path(1), bytes).unwrap();
        assert!(cache.get(1).is_none());
        cache.put(1, &response(Vec::new()));
        assert!(cache.get(1).is_some());
        fs::set_permissions(&cache.root, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(cache.get(1).is_none());
    }

    #[test]
    fn the_oldest_entry_makes_room() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { root: folder.path().join("cache"), shard_limit: 250 };
        for key in [0, 16, 32] {
            cache.put(key, &response(Vec::new()));
            let time = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(key as u64);
            File::open(cache.path(key)).unwrap().set_modified(time).unwrap();
        }
        assert_eq!([0, 16, 32].map(|key| cache.get(key).is_some()), [false, true, true]);
    }
}
