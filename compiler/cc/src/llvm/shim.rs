//! The functions of `shim/`, and the call to clang.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use llvm_sys::prelude::*;
use llvm_sys::target_machine::LLVMTargetMachineRef;

use super::{Context, Module, Wrap, c_string, take_message};

/// What clang finds at a path.
pub enum Entry<'a> {
    Nothing,
    Folder,
    /// Every name of one file gives the same address, and no other file does.
    File(&'a [u8]),
}

/// Everything that clang can read.
///
/// # Safety
/// The bytes of a file stay where they are until the implementor is dropped.
pub unsafe trait Files {
    fn lookup(&mut self, path: &[u8]) -> Entry<'_>;
}

#[repr(C)]
struct RawEntry {
    kind: c_int,
    bytes: *const u8,
    size: usize,
}

type Lookup = unsafe extern "C" fn(*mut c_void, *const u8, usize) -> RawEntry;

unsafe extern "C" {
    fn ochre_clang(
        context: LLVMContextRef,
        arguments: *const *const c_char,
        count: usize,
        lookup: Lookup,
        files: *mut c_void,
        log: *mut *mut c_char,
    ) -> LLVMModuleRef;
    pub fn ochre_link_needed(module: LLVMModuleRef, library: LLVMModuleRef) -> bool;
    pub fn ochre_clone_function(function: LLVMValueRef) -> LLVMValueRef;
    pub fn ochre_inline_call(call: LLVMValueRef) -> bool;
    pub fn ochre_split_before(instruction: LLVMValueRef) -> LLVMBasicBlockRef;
    pub fn ochre_expand_constant_users(constant: LLVMValueRef);
    pub fn ochre_drop_poison_flags(instruction: LLVMValueRef);
    pub fn ochre_unroll_by(latch: LLVMValueRef, count: u32);
    pub fn ochre_intrinsic_name(id: u32, length: *mut usize) -> *const c_char;
    pub fn ochre_make_plain(atomic: LLVMValueRef);
    pub fn ochre_set_type(value: LLVMValueRef, kind: LLVMTypeRef);
    pub fn ochre_bound_growth(module: LLVMModuleRef);
    pub fn ochre_emit_stack_sizes(machine: LLVMTargetMachineRef);
}

unsafe extern "C" fn lookup<F: Files>(files: *mut c_void, path: *const u8, length: usize) -> RawEntry {
    // SAFETY: the shim passes back the pointer that `clang` borrowed for it, and a whole string.
    let (files, path) = unsafe { (&mut *files.cast::<F>(), std::slice::from_raw_parts(path, length)) };
    let (kind, bytes) = match files.lookup(path) {
        Entry::Nothing => (0, &[][..]),
        Entry::Folder => (1, &[][..]),
        Entry::File(bytes) => (2, bytes),
    };
    RawEntry { kind, bytes: bytes.as_ptr(), size: bytes.len() }
}

impl Context {
    /// Runs `clang -cc1`. Gives the module, unless there were errors, and the log.
    pub fn clang<F: Files>(self, arguments: &[&str], files: &mut F) -> (Option<Module>, String) {
        let strings: Vec<_> = arguments.iter().map(|argument| c_string(argument)).collect();
        let pointers: Vec<_> = strings.iter().map(|string| string.as_ptr()).collect();
        let (files, mut log) = (ptr::from_mut(files).cast(), ptr::null_mut());
        // SAFETY: the strings and `files` outlive the call, which always sets `log`.
        unsafe {
            let module = ochre_clang(self.0, pointers.as_ptr(), pointers.len(), lookup::<F>, files, &mut log);
            (Wrap::wrap(module), take_message(log))
        }
    }
}
