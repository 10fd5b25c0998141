// What Ochre needs from clang and LLVM that their C interface lacks. `src/llvm/shim.rs` declares it.

#include "overloads.h"
#include "target.h"

#include <clang/AST/Attr.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/CompilerInvocation.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

using namespace llvm;

namespace {

enum class Kind : int { Nothing, Folder, File };

// A file's bytes stay valid until the compilation ends.
struct Entry {
    Kind kind;
    const char *bytes;
    size_t size;
};

using Lookup = Entry (*)(void *files, const char *path, size_t length);

class OpenFile : public vfs::File {
public:
    OpenFile(vfs::Status known, StringRef bytes) : known(std::move(known)), bytes(bytes) {}

    ErrorOr<vfs::Status> status() override { return known; }
    std::error_code close() override { return {}; }

    ErrorOr<std::unique_ptr<MemoryBuffer>> getBuffer(const Twine &name, int64_t, bool, bool) override {
        return MemoryBuffer::getMemBufferCopy(bytes, name);
    }

private:
    vfs::Status known;
    StringRef bytes;
};

// Sends every question about a path to the caller, so clang itself never touches the disk.
class CallerFiles : public vfs::FileSystem {
public:
    CallerFiles(Lookup lookup, void *files) : lookup(lookup), files(files) {}

    ErrorOr<vfs::Status> status(const Twine &path) override {
        Entry entry = find(path);
        if (entry.kind == Kind::Nothing)
            return std::errc::no_such_file_or_directory;
        return describe(path, entry);
    }

    ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const Twine &path) override {
        Entry entry = find(path);
        if (entry.kind != Kind::File)
            return std::errc::no_such_file_or_directory;
        return std::make_unique<OpenFile>(describe(path, entry), StringRef(entry.bytes, entry.size));
    }

    vfs::directory_iterator dir_begin(const Twine &, std::error_code &) override { return {}; }
    std::error_code setCurrentWorkingDirectory(const Twine &) override { return {}; }
    ErrorOr<std::string> getCurrentWorkingDirectory() const override { return std::string("."); }

private:
    Entry find(const Twine &path) {
        std::string text = path.str();
        return lookup(files, text.data(), text.size());
    }

    // The caller gives the same address for every name of one file, which `#pragma once` relies on.
    static vfs::Status describe(const Twine &path, Entry entry) {
        using namespace sys::fs;
        bool is_file = entry.kind == Kind::File;
        UniqueID id = is_file ? UniqueID(0, uintptr_t(entry.bytes)) : vfs::getNextVirtualUniqueID();
        file_type type = is_file ? file_type::regular_file : file_type::directory_file;
        return {path, id, {}, 0, 0, entry.size, type, all_read};
    }

    Lookup lookup;
    void *files;
};

// Says whether the built-in functions of a name stay visible beside the program's own overloads.
using KeepsBuiltIns = bool (*)(void *overloads, const char *name, size_t length);

// Clang emits an `inline` function only if something calls it. A kernel's caller is the application.
class KeepInlineKernels : public clang::ASTConsumer {
    bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
        for (clang::Decl *declaration : group)
            if (auto *function = declaration->getAsFunction();
                function && function->hasAttr<clang::DeviceKernelAttr>())
                function->setInlineSpecified(false);
        return true;
    }
};

class CompileAction : public clang::EmitLLVMOnlyAction {
public:
    CompileAction(LLVMContext *context, Device device, KeepsBuiltIns keeps, void *overloads)
        : EmitLLVMOnlyAction(context), device(device), keeps(keeps), overloads(overloads) {}

private:
    bool BeginInvocation(clang::CompilerInstance &compiler) override {
        return parse_for_device(compiler, device);
    }

    std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance &compiler,
                                                          StringRef file) override {
        set_triple(compiler, WhoseTriple::Portable);
        std::vector<std::unique_ptr<clang::ASTConsumer>> consumers;
        consumers.push_back(std::make_unique<KeepInlineKernels>());
        consumers.push_back(EmitLLVMOnlyAction::CreateASTConsumer(compiler, file));
        return std::make_unique<clang::MultiplexConsumer>(std::move(consumers));
    }

    void ExecuteAction() override {
        set_triple(getCompilerInstance(), WhoseTriple::Device);
        auto is_wanted = [this](StringRef name) { return keeps(overloads, name.data(), name.size()); };
        keep_built_in_overloads(getCompilerInstance(), is_wanted);
        EmitLLVMOnlyAction::ExecuteAction();
    }

    Device device;
    KeepsBuiltIns keeps;
    void *overloads;
};

// Removes the flags that clang adds for AMD's triple. That back end sets its own, and the others have no use
// for them.
void drop_amd_flags(Module &module) {
    NamedMDNode *flags = module.getOrInsertModuleFlagsMetadata();
    SmallVector<MDNode *> all(flags->operands());
    flags->clearOperands();
    for (MDNode *flag : all)
        if (!cast<MDString>(flag->getOperand(1))->getString().starts_with("amd"))
            flags->addOperand(flag);
}

} // namespace

extern "C" {

LLVMModuleRef ochre_clang(LLVMContextRef context, const char *const *arguments, size_t count,
                          const Device *device, Lookup lookup, void *files, KeepsBuiltIns keeps,
                          void *overloads, char **log) {
    std::string text;
    raw_string_ostream stream(text);
    clang::DiagnosticOptions options;
    clang::TextDiagnosticPrinter printer(stream, options);
    clang::DiagnosticsEngine engine(clang::DiagnosticIDs::create(), options, &printer, false);
    auto invocation = std::make_shared<clang::CompilerInvocation>();
    std::unique_ptr<Module> module;
    if (clang::CompilerInvocation::CreateFromArgs(*invocation, {arguments, count}, engine)) {
        clang::TextDiagnosticPrinter printer(stream, invocation->getDiagnosticOpts());
        clang::CompilerInstance compiler(invocation);
        compiler.setVerboseOutputStream(stream);
        compiler.createVirtualFileSystem(makeIntrusiveRefCnt<CallerFiles>(lookup, files), &printer);
        compiler.createDiagnostics(&printer, false);
        CompileAction action(unwrap(context), *device, keeps, overloads);
        if (compiler.ExecuteAction(action))
            module = action.takeModule();
    }
    if (module)
        drop_amd_flags(*module);
    *log = LLVMCreateMessage(text.c_str());
    return wrap(module.release());
}

bool ochre_link_needed(LLVMModuleRef module, LLVMModuleRef library) {
    std::unique_ptr<Module> owned(unwrap(library));
    return !Linker::linkModules(*unwrap(module), std::move(owned), Linker::LinkOnlyNeeded);
}

LLVMValueRef ochre_clone_function(LLVMValueRef function) {
    ValueToValueMapTy copies;
    return wrap(CloneFunction(unwrap<Function>(function), copies));
}

bool ochre_is_irreducible(LLVMValueRef handle) {
    Function &function = *unwrap<Function>(handle);
    DominatorTree dominators(function);
    LoopInfo loops(dominators);
    ReversePostOrderTraversal<const Function *> order(&function);
    return containsIrreducibleCFG<const BasicBlock *>(order, loops);
}

bool ochre_inline_call(LLVMValueRef call) {
    InlineFunctionInfo info;
    return InlineFunction(*unwrap<CallBase>(call), info).isSuccess();
}

LLVMBasicBlockRef ochre_split_before(LLVMValueRef value) {
    auto *instruction = unwrap<Instruction>(value);
    return wrap(instruction->getParent()->splitBasicBlock(instruction));
}

void ochre_expand_constant_users(LLVMValueRef constant) {
    convertUsersOfConstantsToInstructions(unwrap<Constant>(constant));
}

void ochre_remove_from_parameters(LLVMValueRef value, unsigned kind) {
    LLVMContext &context = unwrap(value)->getContext();
    auto remove = [&](auto *site) {
        AttributeList old = site->getAttributes();
        SmallVector<AttributeSet> parameters;
        for (unsigned index = 0; index < site->arg_size(); index++)
            parameters.push_back(
                old.getParamAttrs(index).removeAttribute(context, Attribute::AttrKind(kind)));
        site->setAttributes(AttributeList::get(context, old.getFnAttrs(), old.getRetAttrs(), parameters));
    };
    if (auto *function = dyn_cast<Function>(unwrap(value)))
        remove(function);
    else
        remove(unwrap<CallBase>(value));
}

void ochre_drop_poison_flags(LLVMValueRef instruction) {
    unwrap<Instruction>(instruction)->dropPoisonGeneratingAnnotations();
}

bool ochre_is_same_operation(LLVMValueRef one, LLVMValueRef other) {
    auto *first = unwrap<Instruction>(one), *second = unwrap<Instruction>(other);
    return first->isSameOperationAs(second) && first->hasSameSubclassOptionalData(second);
}

void ochre_unroll_by(LLVMValueRef latch, unsigned count) {
    LLVMContext &context = unwrap(latch)->getContext();
    Metadata *number = ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(context), count));
    Metadata *hint = count > 1
                         ? MDNode::get(context, {MDString::get(context, "llvm.loop.unroll.count"), number})
                         : MDNode::get(context, MDString::get(context, "llvm.loop.disable_nonforced"));
    MDNode *loop = MDNode::getDistinct(context, {nullptr, hint});
    loop->replaceOperandWith(0, loop);
    unwrap<Instruction>(latch)->setMetadata(LLVMContext::MD_loop, loop);
}

const char *ochre_intrinsic_name(unsigned id, size_t *length) {
    StringRef name = Intrinsic::getBaseName(id);
    *length = name.size();
    return name.data();
}

void ochre_lower_atomic(LLVMValueRef atomic) {
    if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(unwrap(atomic)))
        lowerAtomicCmpXchgInst(exchange);
    else if (auto *update = dyn_cast<AtomicRMWInst>(unwrap(atomic)))
        lowerAtomicRMWInst(update);
}

LLVMValueRef ochre_constant_base(LLVMValueRef pointer, uint64_t *offset) {
    // Portable IR gives every address space 64 bits, and its structures the default layout.
    static const DataLayout portable("e-i64:64-i128:128-v16:16-v32:32");
    APInt sum(64, 0);
    Value *base = unwrap(pointer)->stripAndAccumulateConstantOffsets(portable, sum, true);
    *offset = sum.getZExtValue();
    return wrap(base);
}

void ochre_drop_comdat(LLVMValueRef global) { unwrap<GlobalObject>(global)->setComdat(nullptr); }

void ochre_set_type(LLVMValueRef value, LLVMTypeRef type) { unwrap(value)->mutateType(unwrap(type)); }

void ochre_emit_stack_sizes(LLVMTargetMachineRef machine) {
    reinterpret_cast<TargetMachine *>(machine)->Options.EmitStackSizeSection = true;
}
}
