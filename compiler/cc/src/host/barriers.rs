//! Turns a function with barriers into a coroutine that runs from one barrier to the next.
//!
//! One CPU thread runs a whole work-group, so a work-item cannot block at a barrier. It must return, and be
//! resumed once the others have arrived. The new function takes the number of the barrier to resume from, and
//! returns that of the barrier that it reached.
//!
//! 1. Each barrier starts a new block. A `switch` at the entry jumps there, and the code before it returns.
//! 2. Private arrays move to the *barrier state*, a block of memory that the caller keeps for each call.
//! 3. A value that is live across a barrier is rematerialised there if that is cheap, and is otherwise spilled
//!    to the barrier state.
//!
//! No code is copied, and each call has its own resume point, so a work-item that returns early does not
//! disturb the others.

use std::collections::{HashMap, HashSet};

use ochre_abi::LOCAL_ALIGN;

use super::item::parameter;
use crate::llvm::{AttributeLoc, Block, Builder, Opcode, Value};
use crate::program::space;

/// The barrier number that starts a work-item.
pub const START: u32 = 0;

/// The barrier number of a work-item that has returned.
pub const DONE: u32 = u32::MAX;

/// The metadata on stack slots whose contents are never live across a barrier.
pub const TEMPORARY: &str = "ochre.temporary";

/// The most instructions that are repeated to rematerialise one value.
const REMATERIALIZE_LIMIT: u32 = 12;

/// Allocates the fields of the barrier state.
struct StateLayout {
    size: u64,
    align: u64,
}

impl StateLayout {
    /// Gives the offset of a new field.
    fn reserve(&mut self, size: u64, align: u32) -> u64 {
        let align = u64::from(align).min(LOCAL_ALIGN as u64);
        let offset = self.size.next_multiple_of(align);
        self.align = self.align.max(align);
        self.size = offset + size;
        offset
    }
}

/// A stack slot that holds one value wherever it is live. LLVM's `sroa` later turns it into phis.
struct Demoted {
    value: Value,
    slot: Value,
    /// The stores that save the value, which must go on using it directly.
    saves: Vec<Value>,
}

/// Replaces `old` with the coroutine, and gives that with the size of its barrier state. The state's first word
/// is left for the caller. The coroutine has three more parameters: the state's address for spilled values,
/// the same address for private arrays, and the number of the barrier to resume from.
pub fn split(old: Value, barriers: &[Value]) -> (Value, u64) {
    let (module, cx) = (old.module(), old.context());
    let mut types: Vec<_> = old.parameters().iter().map(|parameter| parameter.ty()).collect();
    types.extend([cx.pointer(space::PRIVATE), cx.pointer(space::PRIVATE), cx.int(32)]);
    let function = module.add_function("coroutine", cx.int(32).function(&types));
    let [spills, arrays, resume_from] = [0, 1, 2].map(|index| function.parameter(parameter::COUNT + index));
    // Only this pass accesses spilled values, while the kernel may hold pointers to its arrays.
    function.add_attribute(AttributeLoc::Parameter(parameter::COUNT), "noalias");

    let mut resume_blocks = Vec::new();
    for barrier in barriers {
        resume_blocks.push(barrier.split_before());
        barrier.erase();
    }
    let (entry, done, start) = (function.append_block(), function.append_block(), old.entry_block());
    Builder::at_end(done).ret(cx.i32(DONE));
    let dispatch = Builder::at_end(entry).switch(resume_from, done);
    let blocks = old.blocks();
    for &block in &blocks {
        block.detach();
        function.adopt_block(block);
        if block.terminator().is(Opcode::LLVMRet) {
            end_with_return(block, DONE);
        }
    }
    for index in 0..parameter::COUNT {
        old.parameter(index).replace_uses(function.parameter(index));
    }
    old.erase_function();

    let mut state = StateLayout { size: size_of::<u32>() as u64, align: align_of::<u32>() as u64 };
    move_arrays(function, arrays, &resume_blocks, &mut state);
    keep_live_values(&blocks, &resume_blocks, spills, &mut state);

    dispatch.add_case(cx.i32(START), start);
    for (number, &block) in (START + 1..).zip(&resume_blocks) {
        end_with_return(block.predecessors()[0], number);
        dispatch.add_case(cx.i32(number), block);
    }
    (function, state.size.next_multiple_of(state.align))
}

/// Replaces the terminator of `block` with a return of the barrier `number`.
fn end_with_return(block: Block, number: u32) {
    block.terminator().erase();
    let b = Builder::at_end(block);
    b.ret(b.cx.i32(number));
}

/// Moves the stack slots into the barrier state at `base`. Temporary ones move to the new entry block instead.
///
/// A debugger cannot follow a variable there. So one that it knows stays on the stack if it can, and is copied to the
/// state and back at each barrier.
fn move_arrays(function: Value, base: Value, resume_blocks: &[Block], state: &mut StateLayout) {
    let b = Builder::at_start(function.entry_block());
    for instruction in function.instructions() {
        if instruction.calls("llvm.lifetime.") {
            instruction.erase();
        } else if instruction.is(Opcode::LLVMAlloca) {
            let (ty, align) = (instruction.allocated_type(), instruction.alignment());
            if instruction.has_metadata(TEMPORARY) {
                instruction.replace_with(b.alloca(ty, align));
                continue;
            }
            let size = function.module().layout().size(ty);
            let saved = b.offset(base, state.reserve(size, align));
            if instruction.variable_name().is_none() || escapes(instruction) {
                instruction.replace_with(saved);
                continue;
            }
            let slot = b.alloca(ty, align);
            instruction.replace_with(slot);
            for &block in resume_blocks {
                let copy = |b: Builder, to, from| {
                    b.copy(to, 1, from, 1, b.cx.i64(size)).set_operand(3, b.cx.bool(true))
                };
                copy(Builder::before(block.predecessors()[0].terminator()), saved, slot);
                copy(Builder::at_start(block), slot, saved);
            }
        }
    }
}

/// Whether a pointer is used for anything but accesses through it.
fn escapes(pointer: Value) -> bool {
    pointer.users().into_iter().any(|user| match user.opcode() {
        Opcode::LLVMGetElementPtr => escapes(user),
        Opcode::LLVMStore => user.operand(0) == pointer,
        _ => !user.is(Opcode::LLVMLoad) && !user.calls("llvm.mem") && !user.calls("llvm.lifetime."),
    })
}

/// Makes each value of `blocks` available again at the resume blocks where it is live.
fn keep_live_values(blocks: &[Block], resume_blocks: &[Block], base: Value, state: &mut StateLayout) {
    // Each step changes the uses that the one before it looks at, so each is done for all values in turn.
    let mut live_values = Vec::new();
    for value in blocks.iter().flat_map(|block| block.instructions()) {
        let live_at = live_resume_blocks(value, resume_blocks);
        if !live_at.is_empty() {
            live_values.push((value, live_at));
        }
    }
    let mut all_demoted = Vec::new();
    for (value, live_at) in live_values {
        all_demoted.push(save_and_restore(value, &live_at, base, state));
    }
    for demoted in &all_demoted {
        load_at_uses(demoted);
    }
}

/// The blocks in which `user` needs `value`. A phi needs it at the end of a predecessor.
fn blocks_of_use(value: Value, user: Value) -> Vec<Block> {
    if user.is(Opcode::LLVMPHI) {
        user.incoming()
            .into_iter()
            .filter(|&(incoming, _)| incoming == value)
            .map(|(_, block)| block)
            .collect()
    } else {
        vec![user.block()]
    }
}

/// Those of `resume_blocks` from which a use of `value` can be reached without passing its definition.
fn live_resume_blocks(value: Value, resume_blocks: &[Block]) -> Vec<Block> {
    let mut pending: Vec<_> = value.users().into_iter().flat_map(|user| blocks_of_use(value, user)).collect();
    let mut live = HashSet::new();
    while let Some(block) = pending.pop() {
        if block != value.block() && live.insert(block) {
            pending.extend(block.predecessors());
        }
    }
    resume_blocks.iter().copied().filter(|block| live.contains(block)).collect()
}

/// Makes a stack slot that holds `value` after its definition and at the start of each of `resume_blocks`.
fn save_and_restore(value: Value, resume_blocks: &[Block], base: Value, state: &mut StateLayout) -> Demoted {
    let (ty, layout) = (value.ty(), value.block().function().module().layout());
    let b = match value.next() {
        Some(next) if !value.is(Opcode::LLVMPHI) => Builder::before(next),
        _ => Builder::at_start(value.block()),
    };
    let slot = b.alloca(ty, layout.align(ty));
    let mut saves = vec![b.aligned_store(value, slot)];
    let align = layout.align(ty).min(64);
    let mut budget = REMATERIALIZE_LIMIT;
    let mut spill_offset = None;
    if !can_rematerialize(value, &mut budget) {
        let offset = state.reserve(layout.size(ty), align);
        saves.push(b.store(value, b.offset(base, offset), align));
        spill_offset = Some(offset);
    }
    for &block in resume_blocks {
        let b = Builder::at_start(block);
        let restored = match spill_offset {
            Some(offset) => b.load(ty, b.offset(base, offset), align),
            None => rematerialize(&b, value),
        };
        b.aligned_store(restored, slot);
    }
    Demoted { value, slot, saves }
}

/// Makes the users of a value in other blocks load it from its slot.
fn load_at_uses(&Demoted { value, slot, ref saves }: &Demoted) {
    // A phi that lists a predecessor twice must get the same load both times.
    let mut loads = HashMap::new();
    for user in value.users().into_iter().filter(|user| !saves.contains(user)) {
        for index in (0..user.operand_count() as u32).filter(|&index| user.operand(index) == value) {
            let point_of_use =
                if user.is(Opcode::LLVMPHI) { user.incoming_block(index).terminator() } else { user };
            if point_of_use.block() != value.block() {
                let load = || Builder::before(point_of_use).aligned_load(value.ty(), slot);
                user.set_operand(index, *loads.entry(point_of_use).or_insert_with(load));
            }
        }
    }
}

/// Whether `value` is available at every resume point: a constant, a parameter, or part of the entry block.
fn is_always_available(value: Value) -> bool {
    !value.is_instruction() || value.block() == value.block().function().entry_block()
}

/// Whether `value` follows from the parameters in at most `budget` cheap instructions, which it then uses up.
fn can_rematerialize(value: Value, budget: &mut u32) -> bool {
    use Opcode::*;
    if is_always_available(value) {
        return true;
    }
    let is_cheap = match value.opcode() {
        LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMLShr | LLVMAShr | LLVMAnd | LLVMOr | LLVMXor => true,
        LLVMICmp | LLVMSelect | LLVMFreeze | LLVMGetElementPtr | LLVMInsertElement | LLVMShuffleVector => {
            true
        }
        LLVMLoad => is_in_argument_block(value.operand(0)) && !value.is_volatile_access(),
        _ => value.is_cast(),
    };
    if !is_cheap || *budget == 0 {
        return false;
    }
    *budget -= 1;
    value.operands().into_iter().all(|operand| can_rematerialize(operand, budget))
}

/// The argument block never changes, so a load from it can be repeated.
fn is_in_argument_block(address: Value) -> bool {
    let base = address.base();
    base.is_parameter() && base == base.parameter_owner().parameter(parameter::ARGUMENTS)
}

fn rematerialize(b: &Builder, value: Value) -> Value {
    if is_always_available(value) {
        return value;
    }
    b.insert_copy(value, value.operands().into_iter().map(|operand| rematerialize(b, operand)))
}
