// Keeps the time of code generation in proportion to the code. Functions of a usual size are untouched.

#include <llvm-c/Core.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/OptBisect.h>

using namespace llvm;

namespace {

// The schedulers and the GPUs' load vectoriser take time in the square of a block's length.
constexpr size_t LONGEST_BLOCK = 1000;

// Hoisting makes each constant live in every block of the loop, for the register allocator to undo.
constexpr size_t MOST_HOISTED = 256;

// LLVM joins blocks again before it selects instructions, unless their addresses are `pinned`.
// A GPU's must be joined: its scheduler needs the whole block to keep values from spilling.
void cut(BasicBlock &block, bool pinned) {
    std::vector<Instruction *> cuts;
    size_t length = 0;
    for (Instruction &instruction : reverse(block)) {
        // A stack slot has a fixed place only in the first block.
        if (isa<PHINode, AllocaInst>(instruction))
            break;
        if (++length % LONGEST_BLOCK == 0)
            cuts.push_back(&instruction);
    }
    for (Instruction *first : cuts) {
        BasicBlock *rest = block.splitBasicBlock(first);
        if (pinned)
            BlockAddress::get(rest);
    }
}

// Counts those that cannot be part of an x86 instruction.
size_t loaded_constants(Function &function) {
    SmallPtrSet<Value *, 32> constants;
    for (Instruction &instruction : instructions(function))
        for (Value *operand : instruction.operand_values())
            if (isa<ConstantFP, ConstantDataVector>(operand))
                constants.insert(operand);
    return constants.size();
}

struct HoistingGate : OptPassGate {
    bool isEnabled() const override { return !closed.empty(); }

    bool shouldRunPass(StringRef pass, StringRef subject) const override {
        return !(closed.contains(subject) && (pass.contains("Loop Invariant") || pass.contains("licm")));
    }

    // Functions, as LLVM describes them to a gate.
    StringSet<> closed;
};

} // namespace

extern "C" void ochre_bound_growth(LLVMModuleRef handle) {
    static thread_local HoistingGate gate;
    Module &module = *unwrap(handle);
    bool is_cpu = module.getTargetTriple().isX86();
    gate.closed.clear();
    module.getContext().setOptPassGate(gate);
    for (Function &function : module) {
        for (BasicBlock &block : make_early_inc_range(function))
            cut(block, is_cpu);
        if (is_cpu && loaded_constants(function) > MOST_HOISTED)
            gate.closed.insert(("function (" + function.getName() + ")").str());
    }
}
