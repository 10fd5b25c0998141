//! Takes a fingerprint of the definitions that the client and `ochre-cc` must share.

use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;
use std::{fs, io};

const ABI: &str = "../abi/src";
const MESSAGES: [&str; 4] = ["src/il/mod.rs", "src/options.rs", "src/printf/mod.rs", "src/protocol.rs"];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={ABI}");
    let mut files = MESSAGES.map(PathBuf::from).to_vec();
    for entry in fs::read_dir(ABI)? {
        files.push(entry?.path());
    }
    files.retain(|file| file.extension().is_some_and(|extension| extension == "rs"));
    files.sort();
    let mut hasher = DefaultHasher::new();
    for file in files {
        println!("cargo::rerun-if-changed={}", file.display());
        hasher.write(&fs::read(file)?);
    }
    println!("cargo::rustc-env=PROTOCOL_FINGERPRINT={:08x}", hasher.finish() as u32);
    Ok(())
}
