// Keeps the time of code generation in proportion to the size of the code.
//
// Some of LLVM's back-end passes take quadratic time on generated kernels. So very long blocks are split, and
// loop-invariant code motion is turned off for a CPU function that has very many constants. Functions of a
// usual size are untouched.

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

// Splits a long block. LLVM merges the parts again before it selects instructions, unless they are `pinned`
// by taking their addresses. On a GPU they must be merged: its scheduler needs the whole block to keep values
// from spilling.
void cut(BasicBlock &block, bool pinned) {
    std::vector<Instruction *> cuts;
    size_t length = 0;
    for (Instruction &instruction : reverse(block)) {
        // Phis and static allocas must stay in the first part.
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

// Counts the constants that cannot be immediates on x86, and so must be loaded.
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

    // The functions that get no hoisting, named as LLVM describes them to a gate.
    StringSet<> closed;
};

} // namespace

extern "C" void ochre_limit_compile_time(LLVMModuleRef handle) {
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
