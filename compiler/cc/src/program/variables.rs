//! The program's variables in global memory that the host may read and write by name.

use ochre_abi::Variable;

use super::is_global_variable;
use crate::llvm::{Linkage, Module, Value, Visibility};

/// The metadata of a variable to which SPIR-V has given a name for the host.
pub const HOST_NAME: &str = "ochre.host_name";

/// Finds the variables that are not `static` or constant, and those with a name for the host.
pub fn find(module: Module) -> Vec<(Value, Variable)> {
    let name_of = |variable: Value| match variable.metadata(HOST_NAME).as_deref() {
        Some([name]) => Some(name.text()),
        _ => {
            let is_private =
                matches!(variable.linkage(), Linkage::LLVMInternalLinkage | Linkage::LLVMPrivateLinkage);
            let is_plain =
                !is_private && !variable.is_constant_variable() && !variable.name().starts_with("llvm.");
            is_plain.then(|| variable.name())
        }
    };
    let defined = module
        .variables()
        .into_iter()
        .filter(|global| is_global_variable(global) && !global.is_declaration());
    let named = defined.filter_map(|variable| Some((variable, name_of(variable)?)));
    let describe = |(index, (variable, name)): (usize, (Value, String))| {
        let size = module.layout().size(variable.value_type());
        (variable, Variable { name, symbol: format!("ochre_variable{index}"), size })
    };
    named.enumerate().map(describe).collect()
}

/// Gives a variable its symbol, and keeps LLVM from assuming anything about its value.
pub fn export(variable: Value, symbol: &str) {
    variable.set_name(symbol);
    variable.set_linkage(Linkage::LLVMExternalLinkage);
    variable.set_visibility(Visibility::LLVMProtectedVisibility);
    variable.set_constant(false);
    variable.set_externally_initialized(true);
}
