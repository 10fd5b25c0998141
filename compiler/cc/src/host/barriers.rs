//! Turns a function with barriers into one that runs from one barrier to the next.
//!
//! The new function takes the number of the barrier to resume from, and returns that of the barrier
//! that it reached. A value that lives across a barrier is computed again if that is cheap, and is
//! otherwise kept in the caller's *state*, as are private arrays. No code is copied, and each
//! work-item keeps its own place, so one that returns early does not disturb the others.

use std::collections::HashSet;

use ochre_abi::LOCAL_ALIGN;

use super::item::parameter;
use crate::llvm::{Block, Builder, Linkage, Opcode, Place, Value};
use crate::program::{BARRIER, calls, space};

/// The barrier number that starts a work-item.
pub const START: u32 = 0;

/// The barrier number of a work-item that has returned.
pub const DONE: u32 = u32::MAX;

/// The metadata on stack slots whose contents never live across a barrier.
pub const TEMPORARY: &str = "ochre.temporary";

/// The most instructions that are repeated to avoid keeping a value.
const RECOMPUTE_LIMIT: u32 = 12;

/// A function that an entry point calls for each `lanes` work-items.
pub struct Step {
    /// With a state, it takes three more parameters: the state twice, and a barrier's number.
    pub function: Value,
    pub lanes: u32,
    /// Whether it masks off the lanes past the end of a row.
    pub partial: bool,
    /// The bytes of state for each call. Its first word is left for the caller.
    pub state: Option<u64>,
    /// Whether it cannot tell one group from its neighbour along dimension 0.
    pub ignores_groups: bool,
    /// Whether long rows suit it better than tiles.
    pub streams: bool,
}

impl Step {
    pub fn new(function: Value, lanes: u32, partial: bool) -> Self {
        let barriers: Vec<_> = function.instructions().into_iter().filter(|i| i.calls(BARRIER)).collect();
        let of_group = [parameter::LOCAL_ID, parameter::GROUP, parameter::LOCAL_MEMORY];
        let ignores_groups =
            barriers.is_empty() && of_group.iter().all(|&at| !function.parameter(at).is_used());
        let (function, state) = if barriers.is_empty() {
            (function, None)
        } else {
            let (function, size) = cut(function, &barriers);
            (function, Some(size))
        };
        function.set_linkage(Linkage::LLVMInternalLinkage);
        calls::force_inline(function);
        Self { function, lanes, partial, state, ignores_groups, streams: false }
    }

    /// A partial step may run with half its lanes empty.
    pub fn state_per_item(&self) -> u64 {
        self.state.unwrap_or(0).div_ceil(self.lanes.into()) << u32::from(self.partial)
    }
}

/// Hands out places in the state.
struct State {
    size: u64,
    align: u64,
}

impl State {
    fn reserve(&mut self, size: u64, align: u32) -> u64 {
        let align = u64::from(align).min(LOCAL_ALIGN as u64);
        self.align = self.align.max(align);
        self.size = self.size.next_multiple_of(align) + size;
        self.size - size
    }
}

fn cut(old: Value, barriers: &[Value]) -> (Value, u64) {
    let (module, cx) = (old.module(), old.context());
    let mut types: Vec<_> = old.parameters().iter().map(|parameter| parameter.ty()).collect();
    types.extend([cx.pointer(space::PRIVATE), cx.pointer(space::PRIVATE), cx.int(32)]);
    let function = module.add_function("step", cx.int(32).function(&types));
    let [values, arrays, resume] = [0, 1, 2].map(|index| function.parameter(parameter::COUNT + index));
    // Only this pass touches kept values, while the kernel may hold pointers to its arrays.
    function.add_attribute(Place::Parameter(parameter::COUNT), "noalias");

    let resumes: Vec<_> = barriers.iter().map(|barrier| barrier.split_before()).collect();
    barriers.iter().for_each(|barrier| barrier.erase());
    let (entry, done, start) = (function.append_block(), function.append_block(), old.entry_block());
    Builder::at_end(done).ret(cx.i32(DONE));
    let dispatch = Builder::at_end(entry).switch(resume, done);
    let blocks = old.blocks();
    for &block in &blocks {
        block.detach();
        function.adopt_block(block);
        if block.terminator().is(Opcode::LLVMRet) {
            return_instead(block, DONE);
        }
    }
    (0..parameter::COUNT).for_each(|index| old.parameter(index).replace_uses(function.parameter(index)));
    old.erase_function();

    let mut state = State { size: size_of::<u32>() as u64, align: align_of::<u32>() as u64 };
    move_arrays(function, arrays, &mut state);
    let instructions = blocks.iter().flat_map(|block| block.instructions());
    let live: Vec<_> = instructions.map(|value| (value, live_at(value, &resumes))).collect();
    let live: Vec<_> = live.into_iter().filter(|(_, at)| !at.is_empty()).collect();
    let slots: Vec<_> = live.iter().map(|(value, at)| restore(*value, at, values, &mut state)).collect();
    for ((value, _), (slot, own)) in live.into_iter().zip(slots) {
        read_from_slot(value, slot, &own);
    }

    dispatch.add_case(cx.i32(START), start);
    for (number, &block) in (START + 1..).zip(&resumes) {
        return_instead(block.predecessors()[0], number);
        dispatch.add_case(cx.i32(number), block);
    }
    (function, state.size.next_multiple_of(state.align))
}

fn return_instead(block: Block, number: u32) {
    block.terminator().erase();
    let b = Builder::at_end(block);
    b.ret(b.cx.i32(number));
}

/// Moves the stack slots into the state, but for temporary ones.
fn move_arrays(function: Value, base: Value, state: &mut State) {
    let b = Builder::at_start(function.entry_block());
    for instruction in function.instructions() {
        if instruction.calls("llvm.lifetime.") {
            instruction.erase();
        } else if instruction.is(Opcode::LLVMAlloca) {
            let (ty, align) = (instruction.allocated_type(), instruction.alignment());
            instruction.replace_with(if instruction.is_marked(TEMPORARY) {
                b.alloca(ty, align)
            } else {
                b.offset(base, state.reserve(function.module().layout().size(ty), align))
            });
        }
    }
}

/// The blocks in which `user` needs `value`: a phi needs it at the end of a predecessor.
fn needed_in(value: Value, user: Value) -> Vec<Block> {
    if user.is(Opcode::LLVMPHI) {
        user.incoming().into_iter().filter(|&(from, _)| from == value).map(|(_, block)| block).collect()
    } else {
        vec![user.block()]
    }
}

/// Those of `resumes` from which a use of `value` can be reached without passing its definition.
fn live_at(value: Value, resumes: &[Block]) -> Vec<Block> {
    let mut pending: Vec<_> = value.users().into_iter().flat_map(|user| needed_in(value, user)).collect();
    let mut live = HashSet::new();
    while let Some(block) = pending.pop() {
        if block != value.block() && live.insert(block) {
            pending.extend(block.predecessors());
        }
    }
    resumes.iter().copied().filter(|block| live.contains(block)).collect()
}

/// Makes a stack slot that holds `value` after its definition and after each of `resumes`.
/// Gives the slot, and the stores that go on using the value itself.
fn restore(value: Value, resumes: &[Block], base: Value, state: &mut State) -> (Value, Vec<Value>) {
    let (ty, layout) = (value.ty(), value.block().function().module().layout());
    let b = match value.next() {
        Some(next) if !value.is(Opcode::LLVMPHI) => Builder::before(next),
        _ => Builder::at_start(value.block()),
    };
    let slot = b.alloca(ty, layout.align(ty));
    let mut own = vec![b.aligned_store(value, slot)];
    let align = layout.align(ty).min(64);
    let kept = (!is_cheap(value, &mut { RECOMPUTE_LIMIT })).then(|| state.reserve(layout.size(ty), align));
    own.extend(kept.map(|offset| b.store(value, b.offset(base, offset), align)));
    for &block in resumes {
        let b = Builder::at_start(block);
        let again =
            kept.map_or_else(|| recompute(&b, value), |offset| b.load(ty, b.offset(base, offset), align));
        b.aligned_store(again, slot);
    }
    (slot, own)
}

/// Makes the users of `value` in other blocks read `slot`, which `sroa` later turns into phis.
fn read_from_slot(value: Value, slot: Value, own: &[Value]) {
    let mut loads = std::collections::HashMap::new();
    for user in value.users().into_iter().filter(|user| !own.contains(user)) {
        for index in (0..user.operand_count() as u32).filter(|&index| user.operand(index) == value) {
            let before =
                if user.is(Opcode::LLVMPHI) { user.incoming_block(index).terminator() } else { user };
            if before.block() != value.block() {
                let load = || Builder::before(before).aligned_load(value.ty(), slot);
                user.set_operand(index, *loads.entry(before).or_insert_with(load));
            }
        }
    }
}

/// Whether `value` is there at every resume: a constant, a parameter, or part of the entry block.
fn is_everywhere(value: Value) -> bool {
    !value.is_instruction() || value.block() == value.block().function().entry_block()
}

/// Whether `value` follows from the parameters in at most `budget` simple instructions.
fn is_cheap(value: Value, budget: &mut u32) -> bool {
    use Opcode::*;
    if is_everywhere(value) {
        return true;
    }
    let simple = match value.opcode() {
        LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMLShr | LLVMAShr | LLVMAnd | LLVMOr | LLVMXor => true,
        LLVMICmp | LLVMSelect | LLVMGetElementPtr | LLVMInsertElement | LLVMShuffleVector => true,
        LLVMLoad => is_argument(value.operand(0)) && !value.is_volatile_access(),
        _ => value.is_cast(),
    };
    let Some(rest) = budget.checked_sub(1).filter(|_| simple) else { return false };
    *budget = rest;
    value.operands().into_iter().all(|operand| is_cheap(operand, budget))
}

/// Whether `address` is in the argument block, which never changes.
fn is_argument(address: Value) -> bool {
    let base = address.base();
    base.is_parameter() && base == base.parameter_owner().parameter(parameter::ARGUMENTS)
}

fn recompute(b: &Builder, value: Value) -> Value {
    if is_everywhere(value) {
        return value;
    }
    b.insert_copy(value, value.operands().into_iter().map(|operand| recompute(b, operand)))
}
