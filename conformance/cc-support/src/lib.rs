//! What the compiler's test programs share: the real `ochre-cc`, and a way to run its code for the CPU.

#![allow(missing_docs, reason = "the items that need a comment have one")]

pub mod client;
pub mod launch;
