//! Refuses what no target can run, and optimises a program that may only seem to need it.
//!
//! The vendors' compilers check a program after they have optimised it. So people's kernels have recursion that is
//! a loop, calls of undefined functions behind a constant condition, and C++ objects with constructors. Ochre checks
//! first, which costs a valid program nothing. If that fails, the program is [simplified](simplify) and tried again.

use llvm_sys::LLVMTypeKind::LLVMFP128TypeKind;
use ochre_abi::Architecture;

use super::{KERNEL_BODY, PRIMITIVE, PTX_KERNEL, calls, vendor_code};
use crate::llvm::{Linkage, Module, Opcode, TargetMachine, Value};

/// These move no access of memory that work-items share, so they are safe before `restrict` has been weakened.
const SIMPLIFY: &str = "function(sroa),ipsccp,globalopt,\
    cgscc(devirt<4>(inline,function(sroa,sccp,instsimplify,simplifycfg,tailcallelim))),globalopt,globaldce";

/// Starts of the intrinsics that need a call stack, or a processor's environment, which a work-item does not have.
const HOST_INTRINSICS: [&str; 9] = [
    "llvm.clear_cache",
    "llvm.eh.",
    "llvm.frameaddress",
    "llvm.get.rounding",
    "llvm.returnaddress",
    "llvm.set.rounding",
    "llvm.stack",
    "llvm.thread.pointer",
    "llvm.va_",
];

/// The list of C++ constructors.
const CONSTRUCTORS: &str = "llvm.global_ctors";

/// Refuses a program with C++ constructors that have yet to run.
pub fn check_constructors(module: Module) -> Result<(), String> {
    let list = module.variables().into_iter().find(|variable| variable.name() == CONSTRUCTORS);
    match list.and_then(Value::initializer) {
        Some(entries) if !entries.operands().is_empty() => {
            Err("error: the constructor of a program-scope object cannot be evaluated during the build\n"
                .to_owned())
        }
        _ => Ok(()),
    }
}

/// Checks a function or a variable that a kernel can reach.
pub fn check(global: Value, architecture: Architecture) -> Result<(), String> {
    let symbol = global.name();
    let name = calls::source_name(&symbol).trim_start_matches(KERNEL_BODY);
    if global.is_declaration() && !symbol.starts_with("llvm.") && !symbol.starts_with(PRIMITIVE) {
        let kind = if global.is_function() { "function" } else { "variable" };
        return Err(format!("error: the {kind} '{name}' is used but never defined\n"));
    }
    if !global.is_function() {
        return Ok(());
    }
    if let Some(own) = vendor_code::architecture_of(global).filter(|&own| own != architecture) {
        return Err(format!("error: '{name}' has code that only {} run\n", own.devices()));
    }
    match global.instructions().into_iter().find_map(fault_of) {
        Some(fault) => Err(format!("error: '{name}' {fault}, which the device does not support\n")),
        None => Ok(()),
    }
}

fn fault_of(instruction: Value) -> Option<String> {
    if instruction.ty().kind() == LLVMFP128TypeKind {
        return Some("computes with 'long double'".to_owned());
    }
    match instruction.opcode() {
        Opcode::LLVMAlloca if instruction.operand(0).as_int() != Some(1) => {
            Some("allocates private memory at run time".to_owned())
        }
        Opcode::LLVMIndirectBr | Opcode::LLVMCallBr => Some("has a computed goto".to_owned()),
        Opcode::LLVMCall if instruction.assembly().is_none() => match instruction.callee().map(Value::name) {
            None => Some("calls through a pointer".to_owned()),
            Some(callee) if HOST_INTRINSICS.iter().any(|start| callee.starts_with(start)) => {
                Some(format!("needs {callee}"))
            }
            Some(_) => None,
        },
        _ => None,
    }
}

/// Removes dead code and tail recursion from a whole program of portable IR, and evaluates its constructors.
pub fn simplify(module: Module) {
    super::assumptions::remove(module);
    for function in module.definitions().into_iter().filter(|f| f.calling_convention() != PTX_KERNEL) {
        function.drop_comdat();
        function.set_linkage(Linkage::LLVMInternalLinkage);
        // Inlining would turn `noalias` into scopes, which `restrict` cannot take back.
        for site in calls::callers(function).into_iter().chain([function]) {
            site.remove_from_parameters("noalias");
        }
    }
    TargetMachine::portable().run(module, SIMPLIFY);
}
