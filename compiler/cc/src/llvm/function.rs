//! Globals, functions, their blocks and their attributes.

use std::ops::Range;

use llvm_sys::LLVMAttributeFunctionIndex;
use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::shim::{
    ochre_clone_function, ochre_drop_comdat, ochre_intrinsic_name, ochre_is_irreducible,
    ochre_remove_from_parameters,
};
use super::{Linkage, Module, Opcode, Raw, Type, UNNAMED, Value, Visibility, Wrap, copy_bytes, list};

handle! {
    /// A basic block.
    Block(LLVMBasicBlockRef)
}

impl Block {
    bind! {
        fn function() -> Value = LLVMGetBasicBlockParent;
        fn as_value() -> Value = LLVMBasicBlockAsValue;
        fn next() -> Option<Block> = LLVMGetNextBasicBlock;
        fn first() -> Option<Value> = LLVMGetFirstInstruction;
        fn terminator() -> Value = LLVMGetBasicBlockTerminator;
        fn move_before(other: Block) = LLVMMoveBasicBlockBefore;
        fn detach() = LLVMRemoveBasicBlockFromParent;
    }

    pub fn instructions(self) -> Vec<Value> {
        list(self.first(), Value::next)
    }

    pub fn phis(self) -> Vec<Value> {
        let all = std::iter::successors(self.first(), |instruction| instruction.next());
        all.take_while(|instruction| instruction.is(Opcode::LLVMPHI)).collect()
    }

    /// The instructions between the phis and the terminator.
    pub fn body(self) -> Vec<Value> {
        let mut instructions = self.instructions();
        instructions.pop();
        instructions.split_off(self.phis().len())
    }

    pub fn successors(self) -> Vec<Block> {
        let terminator = self.terminator();
        (0..terminator.successor_count()).map(|index| terminator.successor(index)).collect()
    }

    pub fn predecessors(self) -> Vec<Block> {
        self.as_value().users().into_iter().map(Value::block).collect()
    }
}

/// Globals of either kind.
impl Value {
    bind! {
        fn module() -> Module = LLVMGetGlobalParent;
        /// A variable's or a function's own type, as opposed to that of its address.
        fn value_type() -> Type = LLVMGlobalGetValueType;
        fn is_declaration() -> bool = LLVMIsDeclaration;
        fn linkage() -> Linkage = LLVMGetLinkage;
        fn set_linkage(linkage: Linkage) = LLVMSetLinkage;
        fn set_visibility(visibility: Visibility) = LLVMSetVisibility;
        fn initializer() -> Option<Value> = LLVMGetInitializer;
        fn set_initializer(value: Value) = LLVMSetInitializer;
        fn set_constant(constant: bool) = LLVMSetGlobalConstant;
        /// Forbids LLVM to assume that a variable still has its initial value.
        fn set_externally_initialized(is_external: bool) = LLVMSetExternallyInitialized;
        fn is_constant_variable() -> bool = LLVMIsGlobalConstant;
        fn drop_comdat() = ochre_drop_comdat;
        fn next_variable() -> Option<Value> = LLVMGetNextGlobal;
        fn erase_variable() = LLVMDeleteGlobal;
    }
}

/// Functions.
impl Value {
    bind! {
        fn next_function() -> Option<Value> = LLVMGetNextFunction;
        fn erase_function() = LLVMDeleteFunction;
        fn clone_function() -> Value = ochre_clone_function;
        /// Whether a definition has a cycle with more than one entry.
        fn is_irreducible() -> bool = ochre_is_irreducible;
        fn parameter_count() -> u32 = LLVMCountParams;
        fn parameter(index: u32) -> Value = LLVMGetParam;
        fn first_block() -> Option<Block> = LLVMGetFirstBasicBlock;
        fn entry_block() -> Block = LLVMGetEntryBasicBlock;
        fn adopt_block(block: Block) = LLVMAppendExistingBasicBlock;
        /// Makes a `blockaddress` constant. LLVM then keeps the block from being merged, even if that is unused.
        fn take_address_of(block: Block) -> Value = LLVMBlockAddress;
        fn calling_convention() -> u32 = LLVMGetFunctionCallConv;
        fn set_calling_convention(convention: u32) = LLVMSetFunctionCallConv;
        /// 0 unless the function is an intrinsic.
        fn intrinsic_id() -> u32 = LLVMGetIntrinsicID;
    }

    /// An intrinsic's name, without the types that it is overloaded on.
    pub fn intrinsic_name(self) -> Option<String> {
        let (id, mut length) = (self.intrinsic_id(), 0);
        // SAFETY: the ID is an intrinsic's, and the shim gives its name's bytes with their count.
        let name = (id != 0).then(|| unsafe { copy_bytes(ochre_intrinsic_name(id, &mut length), length) });
        String::from_utf8(name?).ok()
    }

    pub fn parameters(self) -> Vec<Value> {
        (0..self.parameter_count()).map(|index| self.parameter(index)).collect()
    }

    pub fn blocks(self) -> Vec<Block> {
        list(self.first_block(), Block::next)
    }

    pub fn instructions(self) -> Vec<Value> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    pub fn append_block(self) -> Block {
        // SAFETY: the function is live, and the context is its own.
        Block(unsafe { LLVMAppendBasicBlockInContext(self.context().0, self.0, UNNAMED) })
    }
}

/// What an attribute describes.
#[derive(Clone, Copy)]
pub enum AttributeLoc {
    Function,
    Parameter(u32),
}

impl AttributeLoc {
    fn index(self) -> u32 {
        match self {
            Self::Function => LLVMAttributeFunctionIndex,
            Self::Parameter(index) => index + 1,
        }
    }
}

fn attribute_kind(name: &str) -> u32 {
    // SAFETY: the pointer and length are those of one string.
    let kind = unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) };
    assert_ne!(kind, 0, "LLVM has no attribute {name}");
    kind
}

/// Attributes. Those that take an [`AttributeLoc`] are on functions or calls. String attributes are on functions.
impl Value {
    fn attach(self, location: AttributeLoc, attribute: LLVMAttributeRef) {
        let add = if self.is_function() { LLVMAddAttributeAtIndex } else { LLVMAddCallSiteAttribute };
        // SAFETY: `add` is the function for this kind of value.
        unsafe { add(self.0, location.index(), attribute) }
    }

    fn attribute(self, location: AttributeLoc, name: &str) -> LLVMAttributeRef {
        let get = if self.is_function() { LLVMGetEnumAttributeAtIndex } else { LLVMGetCallSiteEnumAttribute };
        // SAFETY: `get` is the function for this kind of value.
        unsafe { get(self.0, location.index(), attribute_kind(name)) }
    }

    pub fn add_attribute(self, location: AttributeLoc, name: &str) {
        self.add_number_attribute(location, name, 0);
    }

    /// Says of a function or a call that it touches no memory, and always returns.
    pub fn mark_pure(self) {
        self.add_number_attribute(AttributeLoc::Function, "memory", 0);
        self.add_attribute(AttributeLoc::Function, "nounwind");
        self.add_attribute(AttributeLoc::Function, "willreturn");
    }

    pub fn add_number_attribute(self, location: AttributeLoc, name: &str, number: u64) {
        // SAFETY: the kind exists.
        self.attach(location, unsafe {
            LLVMCreateEnumAttribute(self.context().0, attribute_kind(name), number)
        });
    }

    pub fn add_type_attribute(self, location: AttributeLoc, name: &str, ty: Type) {
        // SAFETY: the kind exists, and the type is live.
        self.attach(location, unsafe {
            LLVMCreateTypeAttribute(self.context().0, attribute_kind(name), ty.0)
        });
    }

    /// Promises that a function's integer parameter is in `range`.
    pub fn set_range(self, index: u32, range: Range<u64>) {
        let (context, bits) = (self.context().0, self.parameter(index).ty().bits());
        let kind = attribute_kind("range");
        // SAFETY: each bound is one word, which holds any integer of a kernel.
        let attribute =
            unsafe { LLVMCreateConstantRangeAttribute(context, kind, bits, &range.start, &range.end) };
        self.attach(AttributeLoc::Parameter(index), attribute);
    }

    pub fn remove_attribute(self, location: AttributeLoc, name: &str) {
        let remove =
            if self.is_function() { LLVMRemoveEnumAttributeAtIndex } else { LLVMRemoveCallSiteEnumAttribute };
        // SAFETY: `remove` is the function for this kind of value.
        unsafe { remove(self.0, location.index(), attribute_kind(name)) }
    }

    /// Removes an attribute from every parameter at once. Each single removal would copy all the attributes.
    pub fn remove_from_parameters(self, name: &str) {
        // SAFETY: the value is a function or a call, and the kind exists.
        unsafe { ochre_remove_from_parameters(self.0, attribute_kind(name)) }
    }

    pub fn has_attribute(self, location: AttributeLoc, name: &str) -> bool {
        !self.attribute(location, name).is_null()
    }

    pub fn number_attribute(self, location: AttributeLoc, name: &str) -> Option<u64> {
        let attribute = self.attribute(location, name);
        // SAFETY: the attribute is there.
        (!attribute.is_null()).then(|| unsafe { LLVMGetEnumAttributeValue(attribute) })
    }

    pub fn type_attribute(self, location: AttributeLoc, name: &str) -> Option<Type> {
        let attribute = self.attribute(location, name);
        // SAFETY: the attribute is there.
        (!attribute.is_null()).then(|| Type(unsafe { LLVMGetTypeAttributeValue(attribute) }))
    }

    /// Sets a string attribute.
    pub fn set_string_attribute(self, key: &str, value: &str) {
        let (key_length, value_length) = (key.len() as u32, value.len() as u32);
        let (key, value) = (key.as_ptr().cast(), value.as_ptr().cast());
        // SAFETY: each pointer and length are those of one string.
        let attribute =
            unsafe { LLVMCreateStringAttribute(self.context().0, key, key_length, value, value_length) };
        self.attach(AttributeLoc::Function, attribute);
    }

    pub fn remove_string_attribute(self, key: &str) {
        let index = AttributeLoc::Function.index();
        // SAFETY: the pointer and length are those of one string.
        unsafe { LLVMRemoveStringAttributeAtIndex(self.0, index, key.as_ptr().cast(), key.len() as u32) }
    }

    /// The value of a string attribute, if the function has it.
    pub fn string_attribute(self, key: &str) -> Option<String> {
        let (index, mut length) = (AttributeLoc::Function.index(), 0);
        // SAFETY: the pointer and length are those of one string, and LLVM gives the value's length.
        unsafe {
            let found = LLVMGetStringAttributeAtIndex(self.0, index, key.as_ptr().cast(), key.len() as u32);
            let value = (!found.is_null()).then(|| LLVMGetStringAttributeValue(found, &mut length))?;
            String::from_utf8(copy_bytes(value, length as usize)).ok()
        }
    }
}
