//! Turns the variables of a very large function into registers before it is inlined.
//!
//! Clang keeps every variable and parameter in a stack slot, and the targets inline before they optimise. Each copy
//! of a function then has all those slots, loads and stores. That is cheap in most programs, but a generated one that
//! makes thousands of calls with thousands of arguments would take many minutes and gigabytes.

use super::calls;
use crate::llvm::{TargetMachine, Value};

/// The most instructions that the copies of one function may have between them, if it is inlined as it is.
const MOST_COPIED: usize = 100_000;

pub fn promote_large(functions: &[Value]) {
    for &function in functions {
        if function.instructions().len() * calls::callers(function).len() > MOST_COPIED {
            TargetMachine::portable().run_on(function, "mem2reg");
        }
    }
}
