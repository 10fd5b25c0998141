//! Making instructions.

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{
    AttributeLoc, Block, Context, FloatPredicate, IntPredicate, Module, Opcode, Raw, Type, UNNAMED, Value,
    Wrap, array,
};

/// An insertion point in a function, where new instructions go.
pub struct Builder {
    raw: LLVMBuilderRef,
    pub cx: Context,
}

impl Raw<LLVMBuilderRef> for &Builder {
    fn raw(self) -> LLVMBuilderRef {
        self.raw
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        // SAFETY: this is the only owner.
        unsafe { LLVMDisposeBuilder(self.raw) }
    }
}

impl Builder {
    bind! { &
        fn block() -> Block = LLVMGetInsertBlock;
        fn move_to_end(block: Block) = LLVMPositionBuilderAtEnd;
        fn move_before(instruction: Value) = LLVMPositionBuilderBefore;
        fn insert(instruction: Value) = LLVMInsertIntoBuilder;
        fn ret(value: Value) -> Value = LLVMBuildRet;
        fn ret_void() -> Value = LLVMBuildRetVoid;
        fn jump(to: Block) -> Value = LLVMBuildBr;
        fn branch(condition: Value, then: Block, otherwise: Block) -> Value = LLVMBuildCondBr;
        fn switch(value: Value, otherwise: Block) -> Value = LLVMBuildSwitch + 4;
        fn phi(ty: Type) -> Value = LLVMBuildPhi + UNNAMED;
        fn binary(opcode: Opcode, a: Value, b: Value) -> Value = LLVMBuildBinOp + UNNAMED;
        fn add(a: Value, b: Value) -> Value = LLVMBuildAdd + UNNAMED;
        fn mul(a: Value, b: Value) -> Value = LLVMBuildMul + UNNAMED;
        fn and(a: Value, b: Value) -> Value = LLVMBuildAnd + UNNAMED;
        fn or(a: Value, b: Value) -> Value = LLVMBuildOr + UNNAMED;
        fn not(value: Value) -> Value = LLVMBuildNot + UNNAMED;
        fn freeze(value: Value) -> Value = LLVMBuildFreeze + UNNAMED;
        fn compare(how: IntPredicate, a: Value, b: Value) -> Value = LLVMBuildICmp + UNNAMED;
        fn compare_floats(how: FloatPredicate, a: Value, b: Value) -> Value = LLVMBuildFCmp + UNNAMED;
        fn is_zero(value: Value) -> Value = LLVMBuildIsNull + UNNAMED;
        fn is_nonzero(value: Value) -> Value = LLVMBuildIsNotNull + UNNAMED;
        fn select(condition: Value, then: Value, otherwise: Value) -> Value = LLVMBuildSelect + UNNAMED;
        fn cast(opcode: Opcode, value: Value, to: Type) -> Value = LLVMBuildCast + UNNAMED;
        fn bitcast(value: Value, to: Type) -> Value = LLVMBuildBitCast + UNNAMED;
        /// Turns a pointer into an integer or into another address space.
        fn cast_pointer(value: Value, to: Type) -> Value = LLVMBuildPointerCast + UNNAMED;
        fn resize_int(value: Value, to: Type, signed: bool) -> Value = LLVMBuildIntCast2 + UNNAMED;
        fn extract_element(vector: Value, index: Value) -> Value = LLVMBuildExtractElement + UNNAMED;
        fn insert_element(vector: Value, value: Value, index: Value) -> Value = LLVMBuildInsertElement + UNNAMED;
        fn extract_field(structure: Value, index: u32) -> Value = LLVMBuildExtractValue + UNNAMED;
        fn insert_field(structure: Value, value: Value, index: u32) -> Value = LLVMBuildInsertValue + UNNAMED;
        fn shuffle_by(a: Value, b: Value, indices: Value) -> Value = LLVMBuildShuffleVector + UNNAMED;
        fn plain_alloca(ty: Type) -> Value = LLVMBuildAlloca + UNNAMED;
        /// This and `aligned_store` take the type's natural alignment.
        fn aligned_load(ty: Type, address: Value) -> Value = LLVMBuildLoad2 + UNNAMED;
        fn aligned_store(value: Value, address: Value) -> Value = LLVMBuildStore;
        fn copy(to: Value, to_align: u32, from: Value, from_align: u32, size: Value) -> Value = LLVMBuildMemCpy;
    }

    fn new(cx: Context) -> Self {
        // SAFETY: the context is live.
        Self { raw: unsafe { LLVMCreateBuilderInContext(cx.0) }, cx }
    }

    pub fn at_end(block: Block) -> Self {
        let builder = Self::new(block.as_value().context());
        builder.move_to_end(block);
        builder
    }

    pub fn before(instruction: Value) -> Self {
        let builder = Self::new(instruction.context());
        builder.move_before(instruction);
        builder
    }

    /// A builder before a block's first instruction that is not a phi.
    pub fn at_start(block: Block) -> Self {
        let first = block.phis().last().map_or(block.first(), |phi| phi.next());
        first.map_or_else(|| Self::at_end(block), Self::before)
    }

    pub fn module(&self) -> Module {
        self.block().function().module()
    }

    pub fn new_block(&self) -> Block {
        self.block().function().append_block()
    }

    /// Allocates a stack slot in the entry block, so that it is made once for each call of the function.
    pub fn alloca(&self, ty: Type, align: u32) -> Value {
        let slot = Self::at_start(self.block().function().entry_block()).plain_alloca(ty);
        slot.set_alignment(align);
        slot
    }

    pub fn load(&self, ty: Type, address: Value, align: u32) -> Value {
        let load = self.aligned_load(ty, address);
        load.set_alignment(align);
        load
    }

    pub fn store(&self, value: Value, address: Value, align: u32) -> Value {
        let store = self.aligned_store(value, address);
        store.set_alignment(align);
        store
    }

    /// Inserts a copy of an instruction, with its first operands replaced.
    pub fn insert_copy(&self, instruction: Value, operands: impl IntoIterator<Item = Value>) -> Value {
        let copy = instruction.duplicate();
        for (index, operand) in (0..).zip(operands) {
            copy.set_operand(index, operand);
        }
        self.insert(copy);
        copy
    }

    /// The address of element `index` of an array of `ty`.
    pub fn element(&self, ty: Type, address: Value, index: Value) -> Value {
        // SAFETY: the array has the one index.
        Value(unsafe { LLVMBuildGEP2(self.raw, ty.0, address.0, array(&[index]), 1, UNNAMED) })
    }

    pub fn offset_by(&self, address: Value, bytes: Value) -> Value {
        self.element(self.cx.int(8), address, bytes)
    }

    pub fn offset(&self, address: Value, bytes: u64) -> Value {
        self.offset_by(address, self.cx.i64(bytes))
    }

    /// Zero-extends or truncates an integer.
    pub fn resize(&self, value: Value, bits: u32) -> Value {
        self.resize_int(value, self.cx.int(bits), false)
    }

    /// Moves a pointer to another address space with its bits unchanged.
    pub fn reinterpret_pointer(&self, pointer: Value, space: u32) -> Value {
        self.cast(Opcode::LLVMIntToPtr, self.cast_pointer(pointer, self.cx.int(64)), self.cx.pointer(space))
    }

    pub fn call(&self, function: Value, arguments: &[Value]) -> Value {
        let (ty, count) = (function.value_type().0, arguments.len() as u32);
        // SAFETY: the pointer and length are those of one slice of live values.
        Value(unsafe { LLVMBuildCall2(self.raw, ty, function.0, array(arguments), count, UNNAMED) })
    }

    /// Calls the function with this name, and declares it if it is not there.
    pub fn call_named(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let (module, types) = (self.module(), arguments.iter().map(|a| a.ty()).collect::<Vec<_>>());
        let declare = || module.add_function(name, result.function(&types));
        self.call(module.function(name).unwrap_or_else(declare), arguments)
    }

    pub fn intrinsic(&self, name: &str, overloads: &[Type], arguments: &[Value]) -> Value {
        self.call(self.module().intrinsic(name, overloads), arguments)
    }

    /// Calls an intrinsic whose result and arguments all have one type.
    pub fn simple_intrinsic(&self, name: &str, arguments: &[Value]) -> Value {
        self.intrinsic(name, &[arguments[0].ty()], arguments)
    }

    /// Emits inline assembly whose result depends only on its arguments, and that has no other effect.
    pub fn pure_assembly(&self, text: &str, constraints: &str, result: Type, arguments: &[Value]) -> Value {
        let ty = result.function(&arguments.iter().map(|argument| argument.ty()).collect::<Vec<_>>());
        let dialect = llvm_sys::LLVMInlineAsmDialect::LLVMInlineAsmDialectATT;
        // SAFETY: each pointer and length are those of one string, or of one slice of live values.
        let call = Value(unsafe {
            let (text, text_len) = (text.as_ptr().cast(), text.len());
            let callee = LLVMGetInlineAsm(
                ty.0,
                text,
                text_len,
                constraints.as_ptr().cast(),
                constraints.len(),
                0,
                0,
                dialect,
                0,
            );
            LLVMBuildCall2(self.raw, ty.0, callee, array(arguments), arguments.len() as u32, UNNAMED)
        });
        call.mark_pure();
        call.add_attribute(AttributeLoc::Function, "nosync");
        call
    }

    /// One component of a vector. A scalar stands for all components.
    pub fn component(&self, value: Value, index: u32) -> Value {
        if value.ty().is_vector() { self.extract_element(value, self.cx.i32(index)) } else { value }
    }

    /// Makes a scalar or a vector from its components.
    pub fn compose(&self, ty: Type, mut component: impl FnMut(u32) -> Value) -> Value {
        if !ty.is_vector() {
            return component(0);
        }
        let insert = |vector, index| self.insert_element(vector, component(index), self.cx.i32(index));
        (0..ty.components()).fold(ty.poison(), insert)
    }

    /// Picks components from `a` followed by `b`.
    pub fn shuffle(&self, a: Value, b: Value, indices: impl IntoIterator<Item = u32>) -> Value {
        self.shuffle_by(a, b, self.cx.int(32).constants(indices.into_iter().map(u64::from)))
    }

    /// Picks components from one vector, or repeats a scalar.
    pub fn swizzle(&self, from: Value, indices: impl IntoIterator<Item = u32>) -> Value {
        let ty = from.ty();
        let vector = if ty.is_vector() {
            from
        } else {
            self.insert_element(ty.vector(1).poison(), from, self.cx.i32(0))
        };
        self.shuffle(vector, vector.ty().poison(), indices)
    }

    /// Puts vectors of one type end to end. Undefined components bring their number up to a power of two.
    pub fn concatenate(&self, mut pieces: Vec<Value>) -> Value {
        pieces.resize(pieces.len().next_power_of_two(), pieces[0].ty().poison());
        while pieces.len() > 1 {
            let length = 2 * pieces[0].ty().components();
            pieces = pieces.chunks(2).map(|pair| self.shuffle(pair[0], pair[1], 0..length)).collect();
        }
        pieces[0]
    }

    /// Emits `body` so that it runs only if `condition` holds.
    pub fn if_then(&self, condition: Value, body: impl FnOnce()) {
        let (then, join) = (self.new_block(), self.new_block());
        self.branch(condition, then, join);
        self.move_to_end(then);
        body();
        self.jump(join);
        self.move_to_end(join);
    }

    /// Emits an `if` and an `else`.
    pub fn if_else(&self, condition: Value, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let then = || {
            then();
            None
        };
        let otherwise = || {
            otherwise();
            None
        };
        self.if_else_value(condition, then, otherwise);
    }

    /// Emits an `if` and an `else`, and a phi of their values if both give one.
    pub fn if_else_value(
        &self,
        condition: Value,
        then: impl FnOnce() -> Option<Value>,
        otherwise: impl FnOnce() -> Option<Value>,
    ) -> Option<Value> {
        let [then_block, else_block, join] = [(); 3].map(|()| self.new_block());
        self.branch(condition, then_block, else_block);
        self.move_to_end(then_block);
        let (then_value, then_end) = (then(), self.block());
        self.jump(join);
        self.move_to_end(else_block);
        let (else_value, else_end) = (otherwise(), self.block());
        self.jump(join);
        self.move_to_end(join);
        Some(self.phi_of(&[(then_value?, then_end), (else_value?, else_end)]))
    }

    /// A phi with these values.
    pub fn phi_of(&self, incoming: &[(Value, Block)]) -> Value {
        let phi = self.phi(incoming[0].0.ty());
        for &(value, block) in incoming {
            phi.add_incoming(value, block);
        }
        phi
    }

    /// Emits a loop that runs at least once. It carries one value, which starts as `first`. `body` gives
    /// the next value, and whether to go on. LLVM will neither unroll nor vectorise it.
    pub fn do_while(&self, first: Value, body: impl FnOnce(Value) -> (Value, Value)) {
        let header = self.new_block();
        let before = self.jump(header).block();
        self.move_to_end(header);
        let current = self.phi_of(&[(first, before)]);
        let (next, again) = body(current);
        let exit = self.new_block();
        let latch = self.branch(again, header, exit);
        current.add_incoming(next, latch.block());
        latch.unroll_by(1);
        self.move_to_end(exit);
    }

    /// Emits a counted loop. `end - start` must be a positive multiple of `step`.
    pub fn for_loop(&self, start: Value, end: Value, step: u32, body: impl FnOnce(Value)) {
        if start.as_int().zip(end.as_int()).is_some_and(|(start, end)| end - start == step.into()) {
            return body(start);
        }
        self.do_while(start, |index| {
            body(index);
            let next = self.add(index, index.ty().constant(step.into()));
            (next, self.compare(IntPredicate::LLVMIntNE, next, end))
        });
    }
}
