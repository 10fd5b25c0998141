// Skips the back-end passes that do harm. LLVM's own options for that would apply to every target.
//
// - Loop-invariant code motion takes quadratic time in a CPU function that has very many constants.
// - Tail duplication can give a loop a second entry, which NVIDIA's assembler gets wrong; see
// `gpu/nvidia.rs`.

#include <llvm-c/Core.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/OptBisect.h>

using namespace llvm;

namespace {

// Hoisting makes each constant live in every block of the loop, for the register allocator to undo.
constexpr size_t MOST_HOISTED = 256;

// Counts the constants that cannot be immediates on x86, and so must be loaded.
size_t loaded_constants(Function &function) {
    SmallPtrSet<Value *, 32> constants;
    for (Instruction &instruction : instructions(function))
        for (Value *operand : instruction.operand_values())
            if (isa<ConstantFP, ConstantDataVector>(operand))
                constants.insert(operand);
    return constants.size();
}

struct Gate : OptPassGate {
    bool isEnabled() const override { return is_nvidia || !unhoisted.empty(); }

    bool shouldRunPass(StringRef pass, StringRef subject) const override {
        if (is_nvidia)
            return !pass.contains("tailduplication");
        return !(unhoisted.contains(subject) && (pass.contains("Loop Invariant") || pass.contains("licm")));
    }

    bool is_nvidia = false;
    // The functions that get no hoisting, named as LLVM describes them to a gate.
    StringSet<> unhoisted;
};

} // namespace

extern "C" void ochre_skip_harmful_passes(LLVMModuleRef handle) {
    static thread_local Gate gate;
    Module &module = *unwrap(handle);
    gate.is_nvidia = module.getTargetTriple().isNVPTX();
    gate.unhoisted.clear();
    module.getContext().setOptPassGate(gate);
    for (Function &function : module)
        if (module.getTargetTriple().isX86() && loaded_constants(function) > MOST_HOISTED)
            gate.unhoisted.insert(("function (" + function.getName() + ")").str());
}
