//! A cache that is damaged, cannot be written, or is shared.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;

use ochre_compiler::{Cache, Limits};

use crate::support::*;

/// Gives a process its own mounts, whoever runs it.
const OWN_MOUNTS: [&str; 3] = ["unshare", "--map-root-user", "--mount"];

fn cache(folder: &Path) -> Cache {
    Cache::new(folder.into(), Limits::default().cache_size)
}

fn files(cache: &Path) -> Vec<PathBuf> {
    let list = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    list(cache.into()).flat_map(list).collect()
}

/// Builds and runs a program as a new application would, and says if that took no compiler.
fn works_from(cache: &Path, number: i32) -> bool {
    let installation = Installation::after("");
    works(&installation.compiler_with(Some(cache)), number);
    !installation.has_run()
}

fn mount(arguments: &[&str], folder: &Path) {
    assert!(Command::new("mount").args(arguments).arg(folder).status().unwrap().success());
}

/// Runs `body` on a file system of 256 KiB.
fn on_small_disk(body: impl FnOnce(&Path)) {
    let trial = Command::new("env").args(OWN_MOUNTS).args(["mount", "-t", "tmpfs", "trial", "/tmp"]).output();
    if !trial.unwrap().status.success() {
        return skip("`unshare` cannot make a mount namespace here");
    }
    alone(&OWN_MOUNTS, |folder| {
        mount(&["-t", "tmpfs", "-o", "size=256k,mode=700", "cache"], folder);
        body(folder);
    });
}

#[test]
fn a_corrupt_entry_is_built_again() {
    let folder = tempfile::tempdir().unwrap();
    works_from(folder.path(), 0x1234_5678);
    let [entry] = files(folder.path()).try_into().unwrap();
    let mut bytes = fs::read(&entry).unwrap();
    let constant = bytes.windows(4).rposition(|word| word == 0x1234_5678_i32.to_le_bytes()).unwrap();
    bytes[constant] ^= 1;
    fs::write(&entry, bytes).unwrap();
    assert_eq!([(); 2].map(|()| works_from(folder.path(), 0x1234_5678)), [false, true]);
}

#[test]
fn a_file_in_place_of_the_folder_is_left_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    works(&compiler(Some(file.path())), 1);
    assert!(cache(file.path()).check().is_err());
    assert_eq!(fs::read(&file).unwrap(), b"");
}

#[test]
fn a_read_only_cache_is_read() {
    on_small_disk(|folder| {
        works_from(folder, 1);
        mount(&["-o", "remount,bind,ro"], folder);
        assert_eq!([1, 2, 2].map(|number| works_from(folder, number)), [true, false, false]);
        assert_eq!(cache(folder).check().unwrap_err().kind(), ErrorKind::ReadOnlyFilesystem);
    });
}

#[test]
fn a_full_disk_fails_no_build_and_keeps_no_fragment() {
    on_small_disk(|folder| {
        let (root, ballast) = (folder.join("cache"), folder.join("ballast"));
        io::copy(&mut io::repeat(0), &mut File::create(&ballast).unwrap()).unwrap_err();
        works_from(&root, 1);
        assert_eq!(cache(&root).check().unwrap_err().kind(), ErrorKind::StorageFull);
        assert_eq!(files(&root), [] as [PathBuf; 0]);
        fs::remove_file(ballast).unwrap();
        assert_eq!([1, 1].map(|number| works_from(&root, number)), [false, true]);
    });
}

#[test]
fn a_limit_on_file_size_does_not_end_the_application() {
    alone(&["sh", "-c", "ulimit -f 1 && exec \"$@\"", "sh"], |folder| {
        works(&compiler(Some(folder)), 1);
        assert_eq!(cache(folder).usage().unwrap().entries, 0);
    });
}

#[test]
fn the_cache_keeps_its_size_limit() {
    let folder = tempfile::tempdir().unwrap();
    works(&compiler(Some(folder.path())), 100);
    let cache_size = 17 * cache(folder.path()).usage().unwrap().bytes;
    let compiler = compiler(Some(folder.path())).with_limits(Limits { cache_size, ..Limits::default() });
    for number in 101..124 {
        works(&compiler, number);
    }
    let usage = cache(folder.path()).usage().unwrap();
    assert!(usage.bytes <= cache_size && usage.entries > 4, "{usage:?}");
}

#[test]
fn thirty_two_processes_fill_one_cache_at_once() {
    as_child(|folder| {
        let installation = Installation::after("");
        let compiler = installation.compiler_with(Some(&folder.join("new/cache")));
        File::open(folder.join("gate")).unwrap().lock_shared().unwrap();
        for turn in 0..3 {
            works(&compiler, (std::process::id() as i32 + turn) % 3);
        }
    });
    let folder = tempfile::tempdir().unwrap();
    let gate = File::create(folder.path().join("gate")).unwrap();
    gate.lock().unwrap();
    let children: Vec<_> = (0..32).map(|_| start_again(&[], folder.path())).collect();
    gate.unlock().unwrap();
    for child in children {
        passes(child);
    }
    let root = folder.path().join("new/cache");
    assert_eq!(files(&root).len(), 3);
    assert!((0..3).all(|number| works_from(&root, number)));
}
