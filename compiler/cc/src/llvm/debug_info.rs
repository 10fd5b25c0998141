//! Source locations, and the descriptions of functions and variables that a debugger reads.

use std::ffi::c_char;

use llvm_sys::debuginfo::*;
use llvm_sys::prelude::*;

use super::{Module, Raw, Value, Wrap, c_string, copy_bytes};

unsafe extern "C" {
    fn ochre_has_debug_info(module: LLVMModuleRef) -> bool;
    fn ochre_variable_name(slot: LLVMValueRef, length: *mut usize) -> *const c_char;
    fn ochre_strip_function(function: LLVMValueRef);
    fn ochre_rename_subprogram(function: LLVMValueRef, name: *const c_char);
    fn ochre_add_subprogram(function: LLVMValueRef);
    fn ochre_declare_id(slot: LLVMValueRef, name: *const c_char);
    fn ochre_keep_line_tables(module: LLVMModuleRef, only_directives: bool);
}

/// A file of the source.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SourceFile(LLVMMetadataRef);

impl SourceFile {
    pub fn name(self) -> String {
        self.string(LLVMDIFileGetFilename)
    }

    /// It is empty unless clang was asked to embed it.
    pub fn text(self) -> String {
        self.string(LLVMDIFileGetSource)
    }

    fn string(self, get: unsafe extern "C" fn(LLVMMetadataRef, *mut u32) -> *const c_char) -> String {
        let mut length = 0;
        // SAFETY: the node is a file, and LLVM gives a string's bytes with their count.
        let bytes = unsafe { copy_bytes(get(self.0, &mut length), length as usize) };
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl Module {
    /// Removes all debug information.
    pub fn strip_debug_info(self) {
        // SAFETY: the module is live.
        unsafe { _ = ochre_has_debug_info(self.0) && LLVMStripModuleDebugInfo(self.0) != 0 }
    }

    /// Removes all but the lines. With `only_directives`, the assembler is left to make their table.
    pub fn keep_line_tables(self, only_directives: bool) {
        // SAFETY: the module is live.
        unsafe { ochre_keep_line_tables(self.0, only_directives) }
    }
}

impl Value {
    bind! {
        /// Removes a function's debug information.
        fn strip_debug_info() = ochre_strip_function;
        /// Describes a function of the compiler's own, so that what is inlined into it keeps its lines and variables.
        fn add_subprogram() = ochre_add_subprogram;
    }

    /// An instruction's file, line and column.
    pub fn location(self) -> Option<(SourceFile, u32, u32)> {
        // SAFETY: each node is used only if it is there.
        unsafe {
            let location = Some(LLVMInstructionGetDebugLoc(self.0)).filter(|node| !node.is_null())?;
            let file =
                Some(LLVMDIScopeGetFile(LLVMDILocationGetScope(location))).filter(|node| !node.is_null())?;
            let (line, column) = (LLVMDILocationGetLine(location), LLVMDILocationGetColumn(location));
            (line > 0).then_some((SourceFile(file), line, column))
        }
    }

    /// The name of the source's variable that a stack slot holds.
    pub fn variable_name(self) -> Option<String> {
        let mut length = 0;
        // SAFETY: the shim gives a string's bytes with their count, or null.
        let bytes = unsafe { copy_bytes(ochre_variable_name(self.0, &mut length), length) };
        (!bytes.is_empty()).then(|| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Changes the name that a debugger shows for a function.
    pub fn set_debug_name(self, name: &str) {
        // SAFETY: the function is live, and the name is a C string.
        unsafe { ochre_rename_subprogram(self.0, c_string(name).as_ptr()) }
    }

    /// Shows a stack slot of three `size_t` as a variable of its function.
    pub fn declare_as_id(self, name: &str) {
        // SAFETY: the slot is live, and the name is a C string.
        unsafe { ochre_declare_id(self.0, c_string(name).as_ptr()) }
    }
}
