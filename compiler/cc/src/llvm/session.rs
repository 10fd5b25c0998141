//! The context that owns one job's IR, and its log.

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::Once;

use llvm_sys::LLVMDiagnosticSeverity;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target::*;

use super::{Raw, Wrap, take_message};

handle! {
    /// The source of types, constants and modules.
    Context(LLVMContextRef)
}

/// Owns a context, and with it every module that was made in it.
pub struct Session {
    context: Context,
    /// What LLVM has reported as errors.
    errors: Box<RefCell<String>>,
}

impl Session {
    pub fn new() -> Self {
        static TARGETS: Once = Once::new();
        TARGETS.call_once(register_targets);
        let errors = Box::<RefCell<String>>::default();
        // SAFETY: the box does not move, and is dropped after the context.
        unsafe {
            let context = Context(LLVMContextCreate());
            LLVMContextSetDiagnosticHandler(context.0, Some(report), (&raw const *errors).cast_mut().cast());
            Self { context, errors }
        }
    }

    pub fn context(&self) -> Context {
        self.context
    }

    /// The errors that LLVM has reported since the last call, as lines of a build log.
    pub fn take_errors(&self) -> String {
        self.errors.take()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: the session is the context's only owner.
        unsafe { LLVMContextDispose(self.context.0) }
    }
}

extern "C" fn report(diagnostic: LLVMDiagnosticInfoRef, errors: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic, and the pointer that `Session::new` gave it.
    unsafe {
        if LLVMGetDiagInfoSeverity(diagnostic) == LLVMDiagnosticSeverity::LLVMDSError {
            let text = take_message(LLVMGetDiagInfoDescription(diagnostic));
            *(*errors.cast::<RefCell<String>>()).borrow_mut() += &format!("error: {}\n", text.trim_end());
        }
    }
}

fn register_targets() {
    // `long long` has 128 bits. No target has instructions or a library to convert those to and from floats.
    let options = [c"ochre-cc", c"-expand-fp-convert-bits=64"].map(|option| option.as_ptr());
    // SAFETY: these only fill LLVM's registry and set its options, and the caller runs them once.
    unsafe {
        llvm_sys::support::LLVMParseCommandLineOptions(options.len() as i32, options.as_ptr(), c"".as_ptr());
        LLVMInitializeX86TargetInfo();
        LLVMInitializeX86Target();
        LLVMInitializeX86TargetMC();
        LLVMInitializeX86AsmPrinter();
        LLVMInitializeX86AsmParser();
        LLVMInitializeNVPTXTargetInfo();
        LLVMInitializeNVPTXTarget();
        LLVMInitializeNVPTXTargetMC();
        LLVMInitializeNVPTXAsmPrinter();
        LLVMInitializeAMDGPUTargetInfo();
        LLVMInitializeAMDGPUTarget();
        LLVMInitializeAMDGPUTargetMC();
        LLVMInitializeAMDGPUAsmPrinter();
        LLVMInitializeAMDGPUAsmParser();
    }
}
