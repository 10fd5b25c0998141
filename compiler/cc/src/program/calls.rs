//! The call graph: what a function can reach, and which functions must be inlined.

use std::collections::HashSet;

use crate::llvm::{AttributeLoc, Value};

/// The functions and variables that `function` can reach, itself included. Recursion is an error.
pub fn reachable(function: Value) -> Result<Vec<Value>, String> {
    let mut walk = Walk::default();
    walk.visit(function)?;
    Ok(walk.globals)
}

#[derive(Default)]
struct Walk {
    seen: HashSet<Value>,
    /// The functions that have been entered and not left.
    active: Vec<Value>,
    globals: Vec<Value>,
}

impl Walk {
    fn visit(&mut self, constant: Value) -> Result<(), String> {
        if constant.is_function() && self.active.contains(&constant) {
            let name = constant.name();
            return Err(format!("error: '{}' is recursive, which OpenCL C forbids\n", source_name(&name)));
        }
        if !self.seen.insert(constant) {
            return Ok(());
        }
        if constant.is_function() || constant.is_variable() {
            self.globals.push(constant);
        }
        if !constant.is_function() {
            // A variable's operand is its initializer.
            for operand in constant.operands() {
                self.visit(operand)?;
            }
            return Ok(());
        }
        self.active.push(constant);
        for operand in constant.instructions().into_iter().flat_map(Value::operands) {
            if operand.is_constant() {
                self.visit(operand)?;
            }
        }
        self.active.pop();
        Ok(())
    }
}

/// The instructions that call `function`.
pub fn callers(function: Value) -> Vec<Value> {
    function.users().into_iter().filter(|user| user.callee() == Some(function)).collect()
}

/// A function's name without the mangling of an overload.
pub fn source_name(symbol: &str) -> &str {
    let demangled = symbol.strip_prefix("_Z").and_then(|rest| {
        let (length, name) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        name.get(..length.parse().ok()?)
    });
    demangled.unwrap_or(symbol)
}

/// Makes the `always-inline` pass inline `function`.
pub fn force_inline(function: Value) {
    function.remove_attribute(AttributeLoc::Function, "optnone");
    function.remove_attribute(AttributeLoc::Function, "noinline");
    function.add_attribute(AttributeLoc::Function, "alwaysinline");
}

/// Makes the `always-inline` pass bring every use of these globals into the outermost functions.
pub fn inline_users(globals: impl IntoIterator<Item = Value>) {
    let (mut pending, mut seen): (Vec<_>, HashSet<_>) = (globals.into_iter().collect(), HashSet::new());
    while let Some(used) = pending.pop() {
        for user in used.users() {
            // A user that is no instruction is a constant, whose own users come next.
            let owner = if user.is_instruction() { user.block().function() } else { user };
            if seen.insert(owner) {
                if owner.is_function() {
                    force_inline(owner);
                }
                pending.push(owner);
            }
        }
    }
}
