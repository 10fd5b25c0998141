//! The functions of `shim/`, and the call to clang.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use llvm_sys::prelude::*;
use llvm_sys::target_machine::LLVMTargetMachineRef;

use super::{Context, Module, Processor, Wrap, c_string, take_message};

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

type KeepsBuiltIns = unsafe extern "C" fn(*mut c_void, *const u8, usize) -> bool;

/// What one run of clang made.
pub struct Compilation {
    /// None if there were errors.
    pub module: Option<Module>,
    pub log: String,
    /// The names for which calls could choose between built-in functions and the program's own overloads.
    pub overloaded_built_ins: Vec<String>,
}

/// The built-in names that a program overloads.
struct Overloads<'a> {
    hidden: &'a [String],
    kept: Vec<String>,
}

unsafe extern "C" {
    fn ochre_clang(
        context: LLVMContextRef,
        arguments: *const *const c_char,
        count: usize,
        device: *const [*const c_char; 3],
        lookup: Lookup,
        files: *mut c_void,
        keeps: KeepsBuiltIns,
        overloads: *mut c_void,
        log: *mut *mut c_char,
    ) -> LLVMModuleRef;
    pub fn ochre_link_needed(module: LLVMModuleRef, library: LLVMModuleRef) -> bool;
    pub fn ochre_clone_function(function: LLVMValueRef) -> LLVMValueRef;
    pub fn ochre_is_irreducible(function: LLVMValueRef) -> bool;
    pub fn ochre_is_same_operation(one: LLVMValueRef, other: LLVMValueRef) -> bool;
    pub fn ochre_inline_call(call: LLVMValueRef) -> bool;
    pub fn ochre_split_before(instruction: LLVMValueRef) -> LLVMBasicBlockRef;
    pub fn ochre_expand_constant_users(constant: LLVMValueRef);
    pub fn ochre_remove_from_parameters(site: LLVMValueRef, kind: u32);
    pub fn ochre_drop_poison_flags(instruction: LLVMValueRef);
    pub fn ochre_unroll_by(latch: LLVMValueRef, count: u32);
    pub fn ochre_intrinsic_name(id: u32, length: *mut usize) -> *const c_char;
    pub fn ochre_lower_atomic(atomic: LLVMValueRef);
    pub fn ochre_constant_base(pointer: LLVMValueRef, offset: *mut u64) -> LLVMValueRef;
    pub fn ochre_drop_comdat(global: LLVMValueRef);
    pub fn ochre_set_type(value: LLVMValueRef, kind: LLVMTypeRef);
    pub fn ochre_split_long_blocks(module: LLVMModuleRef);
    pub fn ochre_skip_harmful_passes(module: LLVMModuleRef);
    pub fn ochre_emit_stack_sizes(machine: LLVMTargetMachineRef);
    fn ochre_amd_kernel_number(
        note: *const u8,
        length: usize,
        symbol: *const c_char,
        key: *const c_char,
    ) -> u32;
}

/// One of a kernel's numbers in the metadata `note` of an AMD code object, or 0 if that lacks it.
pub fn amd_kernel_number(note: &[u8], symbol: &str, key: &str) -> u32 {
    // SAFETY: the pointer and length are those of one slice, and the others are C strings.
    unsafe {
        ochre_amd_kernel_number(note.as_ptr(), note.len(), c_string(symbol).as_ptr(), c_string(key).as_ptr())
    }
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

unsafe extern "C" fn keeps_built_ins(overloads: *mut c_void, name: *const u8, length: usize) -> bool {
    // SAFETY: the shim passes back the pointer that `clang` borrowed for it, and a whole string.
    let (overloads, name) =
        unsafe { (&mut *overloads.cast::<Overloads>(), std::slice::from_raw_parts(name, length)) };
    let name = String::from_utf8_lossy(name).into_owned();
    let is_kept = !overloads.hidden.contains(&name);
    if is_kept {
        overloads.kept.push(name);
    }
    is_kept
}

impl Context {
    /// Runs `clang -cc1`. The program's own overloads hide the built-in functions of the `hidden` names.
    pub fn clang<F: Files>(
        self,
        arguments: &[&str],
        device: &Processor,
        files: &mut F,
        hidden: &[String],
    ) -> Compilation {
        let strings: Vec<_> = arguments.iter().map(|argument| c_string(argument)).collect();
        let pointers: Vec<_> = strings.iter().map(|string| string.as_ptr()).collect();
        let device = [device.triple, &device.name, &device.features].map(c_string);
        let mut overloads = Overloads { hidden, kept: Vec::new() };
        let mut log = ptr::null_mut();
        // SAFETY: the strings, `files` and `overloads` outlive the call, which always sets `log`.
        let (module, log) = unsafe {
            let module = ochre_clang(
                self.0,
                pointers.as_ptr(),
                pointers.len(),
                &device.each_ref().map(|string| string.as_ptr()),
                lookup::<F>,
                ptr::from_mut(files).cast(),
                keeps_built_ins,
                ptr::from_mut(&mut overloads).cast(),
                &mut log,
            );
            (Wrap::wrap(module), take_message(log))
        };
        Compilation { module, log, overloaded_built_ins: overloads.kept }
    }
}
