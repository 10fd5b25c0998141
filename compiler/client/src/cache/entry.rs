//! One file of the cache: a [`Response`] in postcard, then a checksum that is seeded with its key.

use crate::checksum::{seal, unseal};
use crate::protocol::{self, Response};

/// The bytes that store `response` under `key`.
pub fn encode(key: u128, response: &Response) -> Vec<u8> {
    seal(key as u64, protocol::encode(response))
}

/// The response in `bytes`, if they are whole and were stored under `key`.
pub fn decode(key: u128, bytes: &[u8]) -> Option<Response> {
    protocol::decode(unseal(key as u64, bytes)?).ok()
}
