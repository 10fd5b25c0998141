//! The XXH3-64 checksum that ends a program binary and a cache entry.

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Appends the checksum of `body`.
pub fn seal(seed: u64, mut body: Vec<u8>) -> Vec<u8> {
    body.extend(xxh3_64_with_seed(&body, seed).to_le_bytes());
    body
}

/// The bytes before the checksum, if it is right.
pub fn unseal(seed: u64, bytes: &[u8]) -> Option<&[u8]> {
    let (body, checksum) = bytes.split_last_chunk()?;
    (xxh3_64_with_seed(body, seed).to_le_bytes() == *checksum).then_some(body)
}
