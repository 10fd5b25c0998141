//! Runs neighbouring work-items in the lanes of vector instructions.

use crate::llvm::{Machine, Value};

pub fn widen(_: &Machine, _: Value, _: u64, _: Option<u32>) -> Option<(Value, u32)> {
    None
}
