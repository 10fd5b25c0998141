//! One file of the cache: a value in postcard, then a checksum that is seeded with its key.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::checksum::{seal, unseal};
use crate::protocol;

/// The bytes that store `value` under `key`.
pub fn encode(key: u128, value: &impl Serialize) -> Vec<u8> {
    seal(key as u64, protocol::encode(value))
}

/// The value in `bytes`, if they are whole and were stored under `key`.
pub fn decode<T: DeserializeOwned>(key: u128, bytes: &[u8]) -> Option<T> {
    protocol::decode(unseal(key as u64, bytes)?).ok()
}
