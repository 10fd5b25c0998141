//! Modules: reading, writing and linking them, and the sizes of types in them.

use std::ptr;

use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::bit_reader::{LLVMGetBitcodeModuleInContext2, LLVMParseBitcodeInContext2};
use llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer;
use llvm_sys::core::*;
use llvm_sys::ir_reader::LLVMParseIRInContext2;
use llvm_sys::linker::LLVMLinkModules2;
use llvm_sys::prelude::*;
use llvm_sys::target::*;

use super::shim::ochre_link_needed;
use super::{Context, Raw, Type, UNNAMED, Value, Wrap, array, c_string, copy_bytes, list, take_message};

handle! {
    /// A unit of IR. Its context owns it.
    Module(LLVMModuleRef)
}

handle! {
    /// How a module's target lays types out.
    Layout(LLVMTargetDataRef)
}

impl Layout {
    bind! {
        /// The allocation size: the distance from one element of an array to the next.
        fn size(ty: Type) -> u64 = LLVMABISizeOfType;
        /// The bytes that a store writes, which leave out the padding.
        fn stored_size(ty: Type) -> u64 = LLVMStoreSizeOfType;
        fn align(ty: Type) -> u32 = LLVMABIAlignmentOfType;
        fn field_offset(ty: Type, index: u32) -> u64 = LLVMOffsetOfElement;
    }
}

/// Takes over a buffer.
///
/// # Safety
/// The buffer is live and has no other owner.
pub(super) unsafe fn take_buffer(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    // SAFETY: the caller owns the buffer, which is copied before it is freed.
    unsafe {
        let bytes = copy_bytes(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
        LLVMDisposeMemoryBuffer(buffer);
        bytes
    }
}

fn copy_to_buffer(bytes: &[u8]) -> LLVMMemoryBufferRef {
    // SAFETY: the pointer and length are those of one slice.
    unsafe { LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.as_ptr().cast(), bytes.len(), UNNAMED) }
}

impl Context {
    bind! {
        fn discard_names(discard: bool) = LLVMContextSetDiscardValueNames;
    }

    /// Reads bitcode. On failure the session has the reason.
    pub fn read_bitcode(self, bytes: &[u8]) -> Option<Module> {
        let (buffer, mut module) = (copy_to_buffer(bytes), ptr::null_mut());
        // SAFETY: the reader has finished with the buffer when it returns.
        unsafe {
            LLVMParseBitcodeInContext2(self.0, buffer, &mut module);
            LLVMDisposeMemoryBuffer(buffer);
        }
        Wrap::wrap(module)
    }

    /// Opens bitcode that is known to be good. A function's body is read when it is linked.
    pub fn open_bitcode(self, bytes: &'static [u8]) -> Module {
        let mut module = ptr::null_mut();
        // SAFETY: the bytes last for ever, and the module takes over the buffer that points to them.
        unsafe {
            let buffer =
                LLVMCreateMemoryBufferWithMemoryRange(bytes.as_ptr().cast(), bytes.len(), UNNAMED, 0);
            LLVMGetBitcodeModuleInContext2(self.0, buffer, &mut module);
        }
        Wrap::wrap(module)
    }

    /// Opens other bitcode in the same way. On failure the session has the reason.
    pub fn open_copy_of_bitcode(self, bytes: &[u8]) -> Option<Module> {
        let mut module = ptr::null_mut();
        // SAFETY: the buffer is new, and the module takes it over.
        unsafe { LLVMGetBitcodeModuleInContext2(self.0, copy_to_buffer(bytes), &mut module) };
        Wrap::wrap(module)
    }

    /// Reads textual IR that is known to be good.
    pub fn parse(self, text: &str) -> Module {
        self.try_parse(text).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Reads textual IR. The error has a line with the place and the reason, and then the line at fault.
    pub fn try_parse(self, text: &str) -> Result<Module, String> {
        let (buffer, mut module, mut error) =
            (copy_to_buffer(text.as_bytes()), ptr::null_mut(), ptr::null_mut());
        self.discard_names(false);
        // SAFETY: the parser has finished with the buffer when it returns, and sets `error` if it fails.
        unsafe {
            let failed = LLVMParseIRInContext2(self.0, buffer, &mut module, &mut error) != 0;
            LLVMDisposeMemoryBuffer(buffer);
            if failed { Err(take_message(error)) } else { Ok(Module(module)) }
        }
    }
}

impl Module {
    bind! {
        fn context() -> Context = LLVMGetModuleContext;
        fn copy() -> Module = LLVMCloneModule;
        fn layout() -> Layout = LLVMGetModuleDataLayout;
        fn set_layout(layout: Layout) = LLVMSetModuleDataLayout;
        fn first_function() -> Option<Value> = LLVMGetFirstFunction;
        fn first_variable() -> Option<Value> = LLVMGetFirstGlobal;
        /// Moves in the definitions that this module lacks, and destroys `library`.
        fn link_needed(library: Module) -> bool = ochre_link_needed;
        /// Moves in everything, and destroys `other`. Gives true if that fails, and the session then has the reason.
        fn link_fails(other: Module) -> bool = LLVMLinkModules2;
    }

    pub fn functions(self) -> Vec<Value> {
        list(self.first_function(), Value::next_function)
    }

    /// The functions that have a body.
    pub fn definitions(self) -> Vec<Value> {
        self.functions().into_iter().filter(|function| !function.is_declaration()).collect()
    }

    pub fn variables(self) -> Vec<Value> {
        list(self.first_variable(), Value::next_variable)
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        self.functions().into_iter().flat_map(Value::instructions)
    }

    pub fn function(self, name: &str) -> Option<Value> {
        // SAFETY: the pointer and length are those of one string.
        Wrap::wrap(unsafe { LLVMGetNamedFunctionWithLength(self.0, name.as_ptr().cast(), name.len()) })
    }

    /// The calls of the function with this name.
    pub fn calls_of(self, name: &str) -> Vec<Value> {
        self.function(name).map(Value::users).unwrap_or_default()
    }

    pub fn add_function(self, name: &str, ty: Type) -> Value {
        // SAFETY: the name is a C string.
        Value(unsafe { LLVMAddFunction(self.0, c_string(name).as_ptr(), ty.0) })
    }

    pub fn add_variable(self, name: &str, ty: Type, space: u32) -> Value {
        // SAFETY: the name is a C string.
        Value(unsafe { LLVMAddGlobalInAddressSpace(self.0, ty.0, c_string(name).as_ptr(), space) })
    }

    /// Declares an intrinsic, given the types that it is overloaded on.
    pub fn intrinsic(self, name: &str, overloads: &[Type]) -> Value {
        // SAFETY: each pointer and length are those of one slice, and the ID is checked before its use.
        unsafe {
            let id = LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len());
            assert_ne!(id, 0, "LLVM has no intrinsic {name}");
            Value(LLVMGetIntrinsicDeclaration(self.0, id, array(overloads), overloads.len()))
        }
    }

    pub fn set_triple(self, triple: &str) {
        // SAFETY: the triple is a C string.
        unsafe { LLVMSetTarget(self.0, c_string(triple).as_ptr()) }
    }

    pub fn copy_triple(self, from: Module) {
        // SAFETY: LLVM gives a C string, which lasts while `from` keeps its triple.
        unsafe { LLVMSetTarget(self.0, LLVMGetTarget(from.0)) }
    }

    pub fn add_flag(self, name: &str, value: u32) {
        let behaviour = llvm_sys::LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorError;
        // SAFETY: the pointer and length are those of one string, and the constant is live.
        unsafe {
            let value = LLVMValueAsMetadata(self.context().i32(value).0);
            LLVMAddModuleFlag(self.0, behaviour, name.as_ptr().cast(), name.len(), value);
        }
    }

    pub fn bitcode(self) -> Vec<u8> {
        // SAFETY: the writer gives a new buffer.
        unsafe { take_buffer(LLVMWriteBitcodeToMemoryBuffer(self.0)) }
    }

    pub fn print(self) -> String {
        // SAFETY: the printer gives a new message.
        unsafe { take_message(LLVMPrintModuleToString(self.0)) }
    }

    pub fn verify(self) -> Result<(), String> {
        let (action, mut message) = (LLVMVerifierFailureAction::LLVMReturnStatusAction, ptr::null_mut());
        // SAFETY: the verifier always gives a new message.
        let (failed, message) =
            unsafe { (LLVMVerifyModule(self.0, action, &mut message) != 0, take_message(message)) };
        if failed { Err(message) } else { Ok(()) }
    }
}
