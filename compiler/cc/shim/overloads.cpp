// Clang declares the built-in functions of a name only when a lookup of that name finds nothing. So one
// `overloadable` function of the program would hide them all, and calls would convert their arguments to fit
// it. Parsing the header that declares every built-in function would take longer than most whole builds.
//
// Instead, this watches the identifiers on their way to the parser. When a function's body names such an
// overload, the built-in functions with other parameters are put in scope beside it. They are taken out again
// when the name appears at file scope, so that the program's next overload cannot conflict with one of them.

#include "overloads.h"

#include <clang/AST/Attr.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Sema/Lookup.h>
#include <clang/Sema/Sema.h>

#include <map>

using namespace clang;

namespace {

using Functions = std::vector<FunctionDecl *>;

// The program's functions that `name` refers to here, if any of them is `overloadable`.
Functions own_overloads(Sema &sema, IdentifierInfo *name) {
    Functions functions;
    bool is_overloaded = false;
    for (NamedDecl *declaration : sema.IdResolver.decls(name)) {
        auto *function = dyn_cast<FunctionDecl>(declaration);
        if (!function)
            break;
        functions.push_back(function);
        is_overloaded |= function->hasAttr<OverloadableAttr>();
    }
    return is_overloaded ? functions : Functions();
}

class Watcher {
public:
    Watcher(CompilerInstance &compiler, std::function<bool(StringRef)> is_wanted)
        : compiler(&compiler), is_wanted(std::move(is_wanted)) {}

    void operator()(const Token &token) {
        if (!token.is(tok::identifier) || !compiler->hasSema())
            return;
        Sema &sema = compiler->getSema();
        IdentifierInfo *name = token.getIdentifierInfo();
        if (!sema.getCurFunctionDecl())
            hide(sema, name);
        else if (!in_scope.count(name))
            show(sema, name, token.getLocation());
    }

private:
    void show(Sema &sema, IdentifierInfo *name, SourceLocation location) {
        Functions own = own_overloads(sema, name);
        if (own.empty())
            return;
        Functions &shown = in_scope[name];
        for (FunctionDecl *built_in : built_ins(sema, name, location)) {
            auto differs = [&](FunctionDecl *function) { return sema.IsOverload(built_in, function, false); };
            if (llvm::all_of(own, differs)) {
                sema.IdResolver.AddDecl(built_in);
                shown.push_back(built_in);
            }
        }
    }

    void hide(Sema &sema, IdentifierInfo *name) {
        auto shown = in_scope.find(name);
        if (shown == in_scope.end())
            return;
        for (FunctionDecl *built_in : shown->second)
            sema.IdResolver.RemoveDecl(built_in);
        in_scope.erase(shown);
    }

    const Functions &built_ins(Sema &sema, IdentifierInfo *name, SourceLocation location) {
        auto [entry, is_new] = declared.try_emplace(name);
        if (is_new) {
            LookupResult found(sema, name, location, Sema::LookupOrdinaryName);
            found.suppressDiagnostics();
            if (sema.LookupBuiltin(found) && is_wanted(name->getName()))
                for (NamedDecl *declaration : found)
                    if (auto *function = dyn_cast<FunctionDecl>(declaration))
                        entry->second.push_back(function);
        }
        return entry->second;
    }

    CompilerInstance *compiler;
    std::function<bool(StringRef)> is_wanted;
    // The built-in functions of each name that the program overloads, and those that are now in scope.
    std::map<IdentifierInfo *, Functions> declared, in_scope;
};

} // namespace

void keep_built_in_overloads(CompilerInstance &compiler, std::function<bool(StringRef)> is_wanted) {
    compiler.getPreprocessor().setTokenWatcher(Watcher(compiler, std::move(is_wanted)));
}
