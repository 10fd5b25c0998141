// The changes to debug information that LLVM's C interface cannot make. `src/llvm/debug_info.rs` declares
// them.

#include <llvm-c/Core.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

using namespace llvm;

extern "C" {

bool ochre_has_debug_info(LLVMModuleRef module) { return !unwrap(module)->debug_compile_units().empty(); }

const char *ochre_variable_name(LLVMValueRef slot, size_t *length) {
    auto declarations = findDVRDeclares(unwrap(slot));
    if (declarations.empty())
        return nullptr;
    StringRef name = declarations.front()->getVariable()->getName();
    *length = name.size();
    return name.data();
}

void ochre_strip_function(LLVMValueRef function) { stripDebugInfo(*unwrap<Function>(function)); }

void ochre_rename_subprogram(LLVMValueRef function, const char *name) {
    // The operands of a subprogram begin with its file, its scope, its name and its linkage name.
    if (DISubprogram *subprogram = unwrap<Function>(function)->getSubprogram()) {
        subprogram->replaceOperandWith(2, MDString::get(subprogram->getContext(), name));
        subprogram->replaceLinkageName(nullptr);
    }
}

void ochre_add_subprogram(LLVMValueRef handle) {
    Function &function = *unwrap<Function>(handle);
    auto units = function.getParent()->debug_compile_units();
    if (units.empty())
        return;
    DICompileUnit *unit = *units.begin();
    DIBuilder builder(*function.getParent(), false, unit);
    DISubroutineType *type = builder.createSubroutineType(builder.getOrCreateTypeArray({}));
    DISubprogram *subprogram =
        builder.createFunction(unit, function.getName(), "", unit->getFile(), 0, type, 0,
                               DINode::FlagArtificial, DISubprogram::SPFlagDefinition);
    function.setSubprogram(subprogram);
    for (Instruction &instruction : instructions(function))
        instruction.setDebugLoc(DILocation::get(function.getContext(), 0, 0, subprogram));
    builder.finalizeSubprogram(subprogram);
}

void ochre_declare_id(LLVMValueRef handle, const char *name) {
    auto *slot = unwrap<AllocaInst>(handle);
    DISubprogram *scope = slot->getFunction()->getSubprogram();
    if (!scope)
        return;
    DIBuilder builder(*slot->getModule(), false, scope->getUnit());
    DIType *word = builder.createBasicType("size_t", 64, dwarf::DW_ATE_unsigned);
    DINodeArray extent = builder.getOrCreateArray({builder.getOrCreateSubrange(0, 3)});
    DIType *type = builder.createArrayType(3 * 64, 64, word, extent);
    DILocalVariable *variable =
        builder.createAutoVariable(scope, name, scope->getFile(), scope->getLine(), type);
    DILocation *location = DILocation::get(slot->getContext(), scope->getLine(), 0, scope);
    builder.insertDeclare(slot, variable, builder.createExpression(), location,
                          std::next(slot->getIterator()));
}

void ochre_keep_line_tables(LLVMModuleRef handle, bool only_directives) {
    Module &module = *unwrap(handle);
    stripNonLineTableDebugInfo(module);
    if (!only_directives || module.debug_compile_units().empty())
        return;
    DICompileUnit *old = *module.debug_compile_units_begin();
    DebugInfoFinder finder;
    finder.processModule(module);
    module.getNamedMetadata("llvm.dbg.cu")->clearOperands();
    DIBuilder builder(module);
    DICompileUnit *unit =
        builder.createCompileUnit(old->getSourceLanguage(), old->getFile(), old->getProducer(), true, "", 0,
                                  "", DICompileUnit::DebugDirectivesOnly);
    builder.finalize();
    for (DISubprogram *subprogram : finder.subprograms())
        if (subprogram->isDefinition())
            subprogram->replaceUnit(unit);
}
}
