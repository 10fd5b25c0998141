//! Optimisation and code generation for one processor.

use std::ffi::CStr;
use std::ptr;
use std::sync::LazyLock;

use llvm_sys::error::LLVMGetErrorMessage;
use llvm_sys::target::LLVMDisposeTargetData;
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;

use super::module::{Layout, take_buffer};
use super::shim::{ochre_emit_stack_sizes, ochre_skip_harmful_passes, ochre_split_long_blocks};
use super::{Module, Value, c_string, take_message};

/// A processor, as LLVM and clang name it.
pub struct Processor {
    pub triple: &'static str,
    pub name: String,
    pub features: String,
}

/// A processor's code generator, with the cost model that passes consult.
pub struct TargetMachine {
    raw: LLVMTargetMachineRef,
    options: LLVMPassBuilderOptionsRef,
    triple: &'static str,
}

impl TargetMachine {
    pub fn new(&Processor { triple, ref name, ref features }: &Processor) -> Self {
        let [c_triple, processor, features] = [triple, name, features].map(c_string);
        let (mut target, mut error) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the strings outlive the calls, and `target` is used only if it was found.
        unsafe {
            let failed = LLVMGetTargetFromTriple(c_triple.as_ptr(), &mut target, &mut error) != 0;
            assert!(!failed, "{}", take_message(error));
            let raw = LLVMCreateTargetMachine(
                target,
                c_triple.as_ptr(),
                processor.as_ptr(),
                features.as_ptr(),
                LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
                LLVMRelocMode::LLVMRelocPIC,
                LLVMCodeModel::LLVMCodeModelDefault,
            );
            Self { raw, options: LLVMCreatePassBuilderOptions(), triple }
        }
    }

    /// The machine of portable IR, for passes that need no cost model.
    pub fn portable() -> Self {
        Self::new(&Processor { triple: "nvptx64--", name: String::new(), features: String::new() })
    }

    /// LLVM's name for the CPU that this process runs on.
    pub fn host_name() -> &'static str {
        // SAFETY: LLVM gives a new message.
        static NAME: LazyLock<String> = LazyLock::new(|| unsafe { take_message(LLVMGetHostCPUName()) });
        &NAME
    }

    /// Makes objects list each function's frame size in `.stack_sizes`.
    pub fn record_stack_sizes(&self) {
        // SAFETY: the machine is live.
        unsafe { ochre_emit_stack_sizes(self.raw) }
    }

    /// Gives a module this machine's triple and data layout.
    pub fn retarget(&self, module: Module) {
        module.set_triple(self.triple);
        // SAFETY: the module copies the layout before it is freed.
        unsafe {
            let layout = LLVMCreateTargetDataLayout(self.raw);
            module.set_layout(Layout(layout));
            LLVMDisposeTargetData(layout);
        }
    }

    /// Runs passes that are written as for `opt -passes`.
    pub fn run(&self, module: Module, passes: &str) {
        check(module);
        // SAFETY: everything is live, and the passes are a C string.
        expect_success(unsafe { LLVMRunPasses(module.0, c_string(passes).as_ptr(), self.raw, self.options) });
    }

    /// Runs function passes on one function.
    pub fn run_on(&self, function: Value, passes: &str) {
        if is_dumping() {
            eprintln!("{}", function.print());
        }
        let passes = c_string(passes);
        // SAFETY: everything is live, and the passes are a C string.
        expect_success(unsafe {
            LLVMRunPassesOnFunction(function.0, passes.as_ptr(), self.raw, self.options)
        });
    }

    pub fn object(&self, module: Module) -> Result<Vec<u8>, String> {
        self.emit(module, LLVMCodeGenFileType::LLVMObjectFile)
    }

    pub fn assembly(&self, module: Module) -> Result<Vec<u8>, String> {
        self.emit(module, LLVMCodeGenFileType::LLVMAssemblyFile)
    }

    fn emit(&self, module: Module, kind: LLVMCodeGenFileType) -> Result<Vec<u8>, String> {
        // SAFETY: the module is live.
        unsafe {
            ochre_split_long_blocks(module.0);
            ochre_skip_harmful_passes(module.0);
        }
        check(module);
        let (mut error, mut buffer) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: LLVM gives a new message if it fails, and otherwise a new buffer.
        unsafe {
            match LLVMTargetMachineEmitToMemoryBuffer(self.raw, module.0, kind, &mut error, &mut buffer) {
                0 => Ok(take_buffer(buffer)),
                _ => Err(format!("error: {}\n", take_message(error))),
            }
        }
    }
}

impl Drop for TargetMachine {
    fn drop(&mut self) {
        // SAFETY: this is the only owner of both.
        unsafe {
            LLVMDisposePassBuilderOptions(self.options);
            LLVMDisposeTargetMachine(self.raw);
        }
    }
}

fn is_dumping() -> bool {
    std::env::var_os("OCHRE_CC_DUMP").is_some()
}

/// Verifies what Ochre's own passes made, in a debug build, and shows it if `OCHRE_CC_DUMP` is set.
fn check(module: Module) {
    if is_dumping() {
        eprintln!("{}", module.print());
    }
    if cfg!(debug_assertions)
        && let Err(fault) = module.verify()
    {
        panic!("a pass made invalid IR: {fault}");
    }
}

fn expect_success(error: llvm_sys::error::LLVMErrorRef) {
    // SAFETY: the message is asked for only if there is an error.
    assert!(error.is_null(), "bad pass list: {:?}", unsafe { CStr::from_ptr(LLVMGetErrorMessage(error)) });
}
