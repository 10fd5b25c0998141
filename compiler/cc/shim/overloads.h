// Keeps the built-in functions visible beside a program's own overloads of their names.

#pragma once

#include <llvm/ADT/StringRef.h>

#include <functional>

namespace clang {
class CompilerInstance;
}

// Call this once `compiler` has a preprocessor. `is_wanted` is asked once about each built-in name that the
// program overloads and uses. If it says no, the program's overloads hide the built-in ones.
void keep_built_in_overloads(clang::CompilerInstance &compiler,
                             std::function<bool(llvm::StringRef)> is_wanted);
