//! Constants, instructions and their metadata.

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAtomicRMWBinOp, LLVMGEPFlagNUW};

use super::shim::*;
use super::{
    AttributeLoc, Block, Context, IntPredicate, Opcode, Raw, Type, Wrap, array, copy_bytes, list,
    take_message,
};

handle! {
    /// A constant, a global, a parameter or an instruction.
    Value(LLVMValueRef)
}

handle! {
    /// One operand of one user.
    Use(LLVMUseRef)
}

impl Use {
    bind! {
        fn next() -> Option<Use> = LLVMGetNextUse;
        fn user() -> Value = LLVMGetUser;
    }
}

/// Any value.
impl Value {
    bind! {
        fn ty() -> Type = LLVMTypeOf;
        fn is_instruction() -> bool = LLVMIsAInstruction;
        fn is_function() -> bool = LLVMIsAFunction;
        fn is_assembly() -> bool = LLVMIsAInlineAsm;
        fn is_parameter() -> bool = LLVMIsAArgument;
        fn parameter_owner() -> Value = LLVMGetParamParent;
        fn is_variable() -> bool = LLVMIsAGlobalVariable;
        fn is_constant() -> bool = LLVMIsConstant;
        fn is_constant_int() -> bool = LLVMIsAConstantInt;
        fn is_constant_float() -> bool = LLVMIsAConstantFP;
        /// Whether it is `undef` or `poison`.
        fn is_undefined() -> bool = LLVMIsUndef;
        fn first_use() -> Option<Use> = LLVMGetFirstUse;
        fn replace_uses(new: Value) = LLVMReplaceAllUsesWith;
        fn operand(index: u32) -> Value = LLVMGetOperand;
        fn set_operand(index: u32, value: Value) = LLVMSetOperand;
        fn operand_count() -> i32 = LLVMGetNumOperands;
        /// Changes the type in place, with no check that the operands and the users still fit.
        fn set_type(ty: Type) = ochre_set_type;
    }

    pub fn context(self) -> Context {
        self.ty().context()
    }

    pub fn name(self) -> String {
        let mut length = 0;
        // SAFETY: LLVM gives the name's bytes with their count.
        let bytes = unsafe { copy_bytes(LLVMGetValueName2(self.0, &mut length), length) };
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// The value as textual IR.
    pub fn print(self) -> String {
        // SAFETY: the printer gives a new message.
        unsafe { take_message(LLVMPrintValueToString(self.0)) }
    }

    pub fn set_name(self, name: &str) {
        // SAFETY: the pointer and length are those of one string.
        unsafe { LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()) }
    }

    pub fn operands(self) -> Vec<Value> {
        (0..self.operand_count().max(0) as u32).map(|index| self.operand(index)).collect()
    }

    /// Replaces each operand that is `old`.
    pub fn replace_operand(self, old: Value, new: Value) {
        for (index, operand) in (0..).zip(self.operands()) {
            if operand == old {
                self.set_operand(index, new);
            }
        }
    }

    /// The users, once for each use.
    pub fn users(self) -> Vec<Value> {
        list(self.first_use(), Use::next).into_iter().map(Use::user).collect()
    }

    pub fn is_used(self) -> bool {
        self.first_use().is_some()
    }

    /// Whether this is an instruction of that kind.
    pub fn is(self, opcode: Opcode) -> bool {
        self.is_instruction() && self.opcode() == opcode
    }
}

/// Constants.
impl Value {
    bind! {
        fn signed_value() -> i64 = LLVMConstIntGetSExtValue;
        fn is_string() -> bool = LLVMIsAConstantDataArray;
        fn is_zero() -> bool = LLVMIsNull;
        fn constant_to_int(ty: Type) -> Value = LLVMConstPtrToInt;
        fn constant_to_space(ty: Type) -> Value = LLVMConstAddrSpaceCast;
        fn constant_to_pointer(ty: Type) -> Value = LLVMConstIntToPtr;
        /// Turns the constant expressions that use this constant in code into instructions.
        fn expand_constant_users() = ochre_expand_constant_users;
    }

    pub fn as_int(self) -> Option<i64> {
        (self.is_constant_int() && self.ty().is_int() && self.ty().bits() <= 64).then(|| self.signed_value())
    }

    /// The number that a constant half, float or double is.
    pub fn as_float(self) -> Option<f64> {
        let mut is_inexact = 0;
        // SAFETY: the value is live, and is asked for its number only if it has one.
        let number =
            self.is_constant_float().then(|| unsafe { LLVMConstRealGetDouble(self.0, &mut is_inexact) });
        number.filter(|_| is_inexact == 0)
    }

    /// The bytes of a constant array.
    pub fn string(self) -> Vec<u8> {
        let mut length = 0;
        // SAFETY: LLVM gives the array's bytes with their count.
        unsafe { copy_bytes(LLVMGetAsString(self.0, &mut length), length) }
    }
}

/// Instructions.
impl Value {
    bind! {
        fn opcode() -> Opcode = LLVMGetInstructionOpcode;
        fn block() -> Block = LLVMGetInstructionParent;
        fn next() -> Option<Value> = LLVMGetNextInstruction;
        fn erase() = LLVMInstructionEraseFromParent;
        fn predicate() -> IntPredicate = LLVMGetICmpPredicate;
        fn is_cast() -> bool = LLVMIsACastInst;
        /// Whether the operands of an `or` have no bit in common.
        fn is_disjoint() -> bool = LLVMGetIsDisjoint;
        fn has_no_signed_wrap() -> bool = LLVMGetNSW;
        fn has_no_unsigned_wrap() -> bool = LLVMGetNUW;
        /// Whether a `zext` is the same as a `sext`.
        fn is_non_negative() -> bool = LLVMGetNNeg;
        fn is_binary() -> bool = LLVMIsABinaryOperator;
        /// Whether two instructions differ in nothing but the values of their operands.
        fn is_same_operation(other: Value) -> bool = ochre_is_same_operation;
        /// A copy that is in no block.
        fn duplicate() -> Value = LLVMInstructionClone;
        fn drop_poison_flags() = ochre_drop_poison_flags;
        /// Moves this and what follows to a new block, to which the old one branches.
        fn split_before() -> Block = ochre_split_before;
        /// Asks LLVM to unroll the loop of this latch `count` times. A count of 1 also forbids vectorising it.
        fn unroll_by(count: u32) = ochre_unroll_by;
        fn alignment() -> u32 = LLVMGetAlignment;
        fn set_alignment(bytes: u32) = LLVMSetAlignment;
        fn is_volatile() -> bool = LLVMGetVolatile;
        fn set_volatile(volatile: bool) = LLVMSetVolatile;
        fn is_atomic() -> bool = LLVMIsAtomic;
        /// Says whether a compare-exchange may fail for no reason.
        fn set_weak(is_weak: bool) = LLVMSetWeak;
        fn atomic_operation() -> LLVMAtomicRMWBinOp = LLVMGetAtomicRMWBinOp;
        /// Replaces an atomic update with a load, the operation and a store.
        fn lower_atomic() = ochre_lower_atomic;
        fn set_scope_id(id: u32) = LLVMSetAtomicSyncScopeID;
        fn allocated_type() -> Type = LLVMGetAllocatedType;
        /// The type that the first index of a `getelementptr` steps over.
        fn source_type() -> Type = LLVMGetGEPSourceElementType;
        fn offset_flags() -> u32 = LLVMGEPGetNoWrapFlags;
        fn set_offset_flags(flags: u32) = LLVMGEPSetNoWrapFlags;
        fn called() -> Value = LLVMGetCalledValue;
        fn argument_count() -> u32 = LLVMGetNumArgOperands;
        /// Inlines a call, and says whether that was possible.
        fn inline() -> bool = ochre_inline_call;
        /// Whether it is a floating-point operation, which can have fast-math flags.
        fn has_fast_math() -> bool = LLVMCanValueUseFastMathFlags;
        fn fast_math() -> u32 = LLVMGetFastMathFlags;
        fn set_fast_math(flags: u32) = LLVMSetFastMathFlags;
        fn successor_count() -> u32 = LLVMGetNumSuccessors;
        fn successor(index: u32) -> Block = LLVMGetSuccessor;
        fn condition() -> Value = LLVMGetCondition;
        fn add_case(value: Value, block: Block) = LLVMAddCase;
        fn incoming_count() -> u32 = LLVMCountIncoming;
        fn incoming_block(index: u32) -> Block = LLVMGetIncomingBlock;
        fn shuffle_length() -> u32 = LLVMGetNumMaskElements;
        /// Negative where the shuffle's result is undefined.
        fn shuffle_index(index: u32) -> i32 = LLVMGetMaskValue;
    }

    /// Replaces the instruction's uses, and erases it.
    pub fn replace_with(self, new: Value) {
        self.replace_uses(new);
        self.erase();
    }

    /// Removes `nuw` from a `getelementptr`, and keeps `inbounds`.
    pub fn allow_negative_offset(self) {
        self.set_offset_flags(self.offset_flags() & !LLVMGEPFlagNUW);
    }

    /// The function that this value calls, if it is a direct call.
    pub fn callee(self) -> Option<Value> {
        self.is(Opcode::LLVMCall).then(|| self.called()).filter(|called| called.is_function())
    }

    /// The text of the inline assembly that this value calls, if it does.
    pub fn assembly(self) -> Option<Vec<u8>> {
        let called =
            self.is(Opcode::LLVMCall).then(|| self.called()).filter(|called| called.is_assembly())?;
        let mut length = 0;
        // SAFETY: the value is inline assembly, and LLVM gives its bytes with their count.
        Some(unsafe { copy_bytes(LLVMGetInlineAsmAsmString(called.0, &mut length), length) })
    }

    /// Whether this calls inline assembly that may do anything. The compiler's own is marked `nosync`.
    pub fn is_opaque_assembly(self) -> bool {
        self.assembly().is_some() && !self.has_attribute(AttributeLoc::Function, "nosync")
    }

    /// Whether this calls a function whose name begins with `prefix`.
    pub fn calls(self, prefix: &str) -> bool {
        self.callee().is_some_and(|callee| callee.name().starts_with(prefix))
    }

    pub fn arguments(self) -> Vec<Value> {
        (0..self.argument_count()).map(|index| self.operand(index)).collect()
    }

    /// The address of a load or a store.
    pub fn address(self) -> Option<Value> {
        if self.is(Opcode::LLVMLoad) {
            Some(self.operand(0))
        } else if self.is(Opcode::LLVMStore) {
            Some(self.operand(1))
        } else {
            None
        }
    }

    /// Whether this is a volatile load or store.
    pub fn is_volatile_access(self) -> bool {
        self.address().is_some() && self.is_volatile()
    }

    /// The pointer that this one is an offset from, or else itself.
    pub fn base(self) -> Value {
        if self.is(Opcode::LLVMGetElementPtr) { self.operand(0).base() } else { self }
    }

    /// What a pointer of portable IR is without its casts and constant offsets, and the sum of those offsets.
    pub fn constant_base(self) -> (Value, u64) {
        let mut offset = 0;
        // SAFETY: the value is a live pointer.
        (Value(unsafe { ochre_constant_base(self.0, &mut offset) }), offset)
    }

    /// The values of a phi, with the blocks that they come from.
    pub fn incoming(self) -> Vec<(Value, Block)> {
        (0..self.incoming_count()).map(|index| (self.operand(index), self.incoming_block(index))).collect()
    }

    pub fn add_incoming(self, value: Value, block: Block) {
        // SAFETY: both arrays have one live element.
        unsafe { LLVMAddIncoming(self.0, array(&[value]), array(&[block]), 1) }
    }

    /// Sets the synchronisation scope of an atomic instruction.
    pub fn set_scope(self, name: &str) {
        // SAFETY: the pointer and length are those of one string.
        self.set_scope_id(unsafe { LLVMGetSyncScopeID(self.context().0, name.as_ptr().cast(), name.len()) });
    }
}

/// Metadata.
impl Value {
    fn metadata_kind(self, name: &str) -> u32 {
        // SAFETY: the pointer and length are those of one string.
        unsafe { LLVMGetMDKindIDInContext(self.context().0, name.as_ptr().cast(), name.len() as u32) }
    }

    /// Attaches an empty metadata node to an instruction or a function.
    pub fn add_metadata_flag(self, name: &str) {
        let (context, kind) = (self.context().0, self.metadata_kind(name));
        // SAFETY: the node is in the value's own context, and each setter gets its kind of value.
        unsafe {
            let node = LLVMMDNodeInContext2(context, std::ptr::null_mut(), 0);
            if self.is_instruction() {
                LLVMSetMetadata(self.0, kind, LLVMMetadataAsValue(context, node));
            } else {
                LLVMGlobalSetMetadata(self.0, kind, node);
            }
        }
    }

    /// Tells LLVM that a load or a store touches no memory that an access of another `class` does.
    pub fn set_alias_class(self, class: &str) {
        let (context, kind, offset) = (self.context().0, self.metadata_kind("tbaa"), self.context().i64(0));
        // SAFETY: all nodes are in the value's own context, and each pointer and length are those of one slice.
        unsafe {
            let text = |text: &str| LLVMMDStringInContext2(context, text.as_ptr().cast(), text.len());
            let node = |parts: &mut [_]| LLVMMDNodeInContext2(context, parts.as_mut_ptr(), parts.len());
            let (root, offset) = (node(&mut [text("ochre")]), LLVMValueAsMetadata(offset.0));
            let class = node(&mut [text(class), root, offset]);
            LLVMSetMetadata(self.0, kind, LLVMMetadataAsValue(context, node(&mut [class, class, offset])));
        }
    }

    /// Removes an instruction's metadata node of this kind, if it has one.
    pub fn remove_metadata(self, name: &str) {
        // SAFETY: the instruction is live, and a null node removes the attachment.
        unsafe { LLVMSetMetadata(self.0, self.metadata_kind(name), std::ptr::null_mut()) }
    }

    /// Whether an instruction has a metadata node of this kind.
    pub fn has_metadata(self, name: &str) -> bool {
        // SAFETY: the instruction is live.
        !unsafe { LLVMGetMetadata(self.0, self.metadata_kind(name)) }.is_null()
    }

    /// The operands of a function's metadata node.
    pub fn metadata(self, name: &str) -> Option<Vec<Value>> {
        let (kind, mut count) = (self.metadata_kind(name), 0);
        // SAFETY: each index is below the count that LLVM gave, and the list is freed after its last use.
        unsafe {
            let entries = LLVMGlobalCopyAllMetadata(self.0, &mut count);
            let index = (0..count as u32).find(|&at| LLVMValueMetadataEntriesGetKind(entries, at) == kind);
            let node = index.map(|at| LLVMValueMetadataEntriesGetMetadata(entries, at));
            LLVMDisposeValueMetadataEntries(entries);
            node.map(|node| Value(LLVMMetadataAsValue(self.context().0, node)).operands())
        }
    }

    /// The text of a metadata string.
    pub fn text(self) -> String {
        let mut length = 0;
        // SAFETY: LLVM gives the string's bytes with their count, or null.
        let bytes = unsafe { copy_bytes(LLVMGetMDString(self.0, &mut length), length as usize) };
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
