// Keeps the time of code generation in proportion to the size of the code.
//
// Some of LLVM's back-end passes take quadratic time on generated kernels. So very long blocks are split.
// Functions of a usual size are untouched.

#include <llvm-c/Core.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

using namespace llvm;

namespace {

// The schedulers and the GPUs' load vectoriser take time in the square of a block's length.
constexpr size_t LONGEST_BLOCK = 1000;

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

} // namespace

extern "C" void ochre_split_long_blocks(LLVMModuleRef handle) {
    Module &module = *unwrap(handle);
    for (Function &function : module)
        for (BasicBlock &block : make_early_inc_range(function))
            cut(block, module.getTargetTriple().isX86());
}
