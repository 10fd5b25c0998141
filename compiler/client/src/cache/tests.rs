use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use tempfile::TempDir;

use super::*;
use crate::protocol::{Found, Product};

fn cache(limit: u64) -> (TempDir, Cache) {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path().join("cache"), limit);
    (folder, cache)
}

fn response(size: usize, dependencies: Vec<Dependency>) -> Response {
    let product = Product { ir: vec![7; size], tied_to: None, code: None, dependencies: Some(dependencies) };
    Response { log: String::new(), listing: String::new(), product: Ok(product) }
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

#[test]
fn an_entry_lapses_when_a_missing_file_appears() {
    let (folder, cache) = cache(1 << 20);
    let header = folder.path().join("a.h");
    let path = header.as_os_str().as_encoded_bytes().to_vec();
    cache.put(1, &response(100, vec![Dependency { path, found: Found::Nothing }]));
    assert!(cache.get(1).is_some() && cache.get(2).is_none());
    fs::write(header, "").unwrap();
    assert!(cache.get(1).is_none());
}

#[test]
fn a_folder_of_small_entries_stays_near_its_limit() {
    let (_folder, cache) = cache(1 << 30);
    for number in 0..2 * SHARD_ENTRIES as u64 {
        let key_in_first_folder = xxhash_rust::xxh3::xxh3_128(&number.to_le_bytes()) << 4;
        cache.store(key_in_first_folder, &number);
    }
    let entries = cache.usage().unwrap().entries as usize;
    assert!((SHARD_ENTRIES..SHARD_ENTRIES * 11 / 10).contains(&entries), "{entries}");
}

#[test]
fn a_damaged_entry_is_ignored_and_replaced() {
    let (_folder, cache) = cache(1 << 20);
    let (path, response) = (cache.path(1), response(100, Vec::new()));
    let whole = entry::encode(1, &response);
    let mut changed = whole.clone();
    changed[20] ^= 1;
    let damages: [&dyn Fn() -> io::Result<()>; 6] = [
        &|| fs::write(&path, &changed),
        &|| fs::write(&path, &whole[..50]),
        &|| fs::write(&path, ""),
        &|| fs::write(&path, entry::encode(17, &response)),
        &|| File::create(&path)?.set_len(1 << 40),
        &|| fs::remove_file(&path).and(std::process::Command::new("mkfifo").arg(&path).status().map(drop)),
    ];
    cache.put(1, &response);
    for (index, damage) in damages.iter().enumerate() {
        damage().unwrap();
        assert_eq!(cache.get(1), None, "damage {index}");
        cache.put(1, &response);
        assert_eq!(cache.get(1).as_ref(), Some(&response), "damage {index}");
    }
}

#[test]
fn it_is_private_and_not_used_if_others_can_write_it() {
    let (_folder, cache) = cache(1 << 20);
    cache.put(0, &response(100, Vec::new()));
    for (path, private) in [(cache.root.clone(), 0o700), (cache.shard(0), 0o700), (cache.path(0), 0o600)] {
        assert_eq!(path.metadata().unwrap().mode() & 0o777, private);
        for others in [0o020, 0o002] {
            set_mode(&path, private | others);
            assert_eq!(cache.get(0), None);
            if path.is_dir() {
                cache.put(16, &response(100, Vec::new()));
                assert!(!cache.path(16).exists());
                assert!(cache.check().unwrap_err().to_string().contains("can be written by other users"));
            }
        }
        set_mode(&path, private);
        assert!(cache.get(0).is_some() && cache.check().is_ok());
    }
}

#[test]
fn the_oldest_entry_makes_room_but_not_for_one_that_cannot_fit() {
    let (_folder, cache) = cache(250 * SHARDS);
    for (key, size) in [(0, 100), (16, 100), (32, 100), (48, 300)] {
        cache.put(key, &response(size, Vec::new()));
        if let Ok(file) = File::open(cache.path(key)) {
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(key as u64)).unwrap();
        }
    }
    assert_eq!([0, 16, 32, 48].map(|key| cache.get(key).is_some()), [false, true, true, false]);
}

#[test]
fn clearing_removes_entries_and_nothing_else() {
    let (_folder, cache) = cache(1 << 20);
    assert_eq!([cache.usage().unwrap(), cache.clear().unwrap()], [CacheUsage::default(); 2]);
    let response = response(100, Vec::new());
    for key in 0..20 {
        cache.put(key, &response);
    }
    let others = [cache.root.join("notes"), cache.path(3).with_extension("jpg")];
    for path in &others {
        fs::write(path, "mine").unwrap();
    }
    let full = CacheUsage { entries: 20, bytes: 20 * entry::encode(0, &response).len() as u64 };
    assert_eq!([cache.usage().unwrap(), cache.clear().unwrap()], [full; 2]);
    assert_eq!(cache.usage().unwrap(), CacheUsage::default());
    assert!(others.iter().all(|path| path.exists()));
}
