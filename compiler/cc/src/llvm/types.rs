//! Types, and the constants that come from them.

use llvm_sys::LLVMTypeKind::{self, *};
use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{Context, Raw, Value, Wrap, array, take_message};

handle! {
    /// The type of a value.
    Type(LLVMTypeRef)
}

impl Context {
    bind! {
        fn void() -> Type = LLVMVoidTypeInContext;
        fn int(bits: u32) -> Type = LLVMIntTypeInContext;
        fn half() -> Type = LLVMHalfTypeInContext;
        fn float() -> Type = LLVMFloatTypeInContext;
        fn double() -> Type = LLVMDoubleTypeInContext;
        fn pointer(space: u32) -> Type = LLVMPointerTypeInContext;
    }

    pub fn bool(self, value: bool) -> Value {
        self.int(1).constant(value.into())
    }

    pub fn i32(self, value: u32) -> Value {
        self.int(32).constant(value.into())
    }

    pub fn i64(self, value: u64) -> Value {
        self.int(64).constant(value)
    }

    pub fn bytes(self, count: u64) -> Type {
        self.int(8).array(count)
    }
}

impl Type {
    bind! {
        fn context() -> Context = LLVMGetTypeContext;
        fn kind() -> LLVMTypeKind = LLVMGetTypeKind;
        /// The width of an integer.
        fn bits() -> u32 = LLVMGetIntTypeWidth;
        /// The element of an array or a vector.
        fn element() -> Type = LLVMGetElementType;
        fn vector_length() -> u32 = LLVMGetVectorSize;
        fn pointer_space() -> u32 = LLVMGetPointerAddressSpace;
        /// The result of a function type.
        fn result() -> Type = LLVMGetReturnType;
        fn field_count() -> u32 = LLVMCountStructElementTypes;
        fn field(index: u32) -> Type = LLVMStructGetTypeAtIndex;
        fn array(length: u64) -> Type = LLVMArrayType2;
        fn vector(length: u32) -> Type = LLVMVectorType;
        fn zero() -> Value = LLVMConstNull;
        fn all_ones() -> Value = LLVMConstAllOnes;
        fn poison() -> Value = LLVMGetPoison;
        /// An integer constant, truncated to this type's width.
        fn constant(value: u64) -> Value = LLVMConstInt + 0;
    }

    /// The type as textual IR.
    pub fn print(self) -> String {
        // SAFETY: the printer gives a new message.
        unsafe { take_message(LLVMPrintTypeToString(self.0)) }
    }

    pub fn is_void(self) -> bool {
        self.kind() == LLVMVoidTypeKind
    }

    pub fn is_int(self) -> bool {
        self.kind() == LLVMIntegerTypeKind
    }

    /// Whether it is one of OpenCL C's integers.
    pub fn is_plain_int(self) -> bool {
        self.is_int() && matches!(self.bits(), 8 | 16 | 32 | 64)
    }

    /// Whether it is a floating-point type that OpenCL C lacks.
    pub fn is_unusual_float(self) -> bool {
        matches!(
            self.kind(),
            LLVMBFloatTypeKind | LLVMFP128TypeKind | LLVMX86_FP80TypeKind | LLVMPPC_FP128TypeKind
        )
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == LLVMPointerTypeKind
    }

    pub fn is_vector(self) -> bool {
        self.kind() == LLVMVectorTypeKind
    }

    pub fn is_struct(self) -> bool {
        self.kind() == LLVMStructTypeKind
    }

    pub fn is_array(self) -> bool {
        self.kind() == LLVMArrayTypeKind
    }

    pub fn is_aggregate(self) -> bool {
        self.is_struct() || self.is_array()
    }

    /// Whether this is a pointer into address space `space`.
    pub fn points_into(self, space: u32) -> bool {
        self.is_pointer() && self.pointer_space() == space
    }

    /// A vector's element, or any other type itself.
    pub fn scalar(self) -> Type {
        if self.is_vector() { self.element() } else { self }
    }

    /// A vector's length, or 1.
    pub fn components(self) -> u32 {
        if self.is_vector() { self.vector_length() } else { 1 }
    }

    /// The type with as many components as this one, and another scalar.
    pub fn with_scalar(self, scalar: Type) -> Type {
        if self.is_vector() { scalar.vector(self.vector_length()) } else { scalar }
    }

    /// The width of each component, if that is an integer, a half, a float or a double.
    pub fn number_bits(self) -> Option<u32> {
        match self.scalar().kind() {
            LLVMIntegerTypeKind => Some(self.scalar().bits()),
            LLVMHalfTypeKind => Some(16),
            LLVMFloatTypeKind => Some(32),
            LLVMDoubleTypeKind => Some(64),
            _ => None,
        }
    }

    /// A floating-point constant, in every component if this is a vector.
    pub fn float_constant(self, value: f64) -> Value {
        // SAFETY: the type is live.
        Value(unsafe { LLVMConstReal(self.0, value) })
    }

    /// The type of a function with this result.
    pub fn function(self, parameters: &[Type]) -> Type {
        // SAFETY: the pointer and length are those of one slice of live types.
        Type(unsafe { LLVMFunctionType(self.0, array(parameters), parameters.len() as u32, 0) })
    }

    /// A constant vector of integers of this type.
    pub fn constants(self, values: impl IntoIterator<Item = u64>) -> Value {
        let values: Vec<_> = values.into_iter().map(|value| self.constant(value)).collect();
        // SAFETY: the pointer and length are those of one slice of constants.
        Value(unsafe { LLVMConstVector(array(&values), values.len() as u32) })
    }

    /// A constant array of integers of this type.
    pub fn array_of(self, values: impl IntoIterator<Item = u64>) -> Value {
        let values: Vec<_> = values.into_iter().map(|value| self.constant(value)).collect();
        // SAFETY: the pointer and length are those of one slice of constants of this type.
        Value(unsafe { LLVMConstArray2(self.0, array(&values), values.len() as u64) })
    }

    /// An integer constant, in every component if this is a vector.
    pub fn splat_constant(self, value: u64) -> Value {
        if self.is_vector() {
            self.element().constants((0..self.components()).map(|_| value))
        } else {
            self.constant(value)
        }
    }
}
