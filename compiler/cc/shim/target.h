// The target that clang parses for: the portable layout, with one device's own built-in functions and
// assembly.

#pragma once

namespace clang {
class CompilerInstance;
}

// A device, as clang names it. `features` may be empty.
struct Device {
    const char *triple, *processor, *features;
};

// Call this once the compiler has its portable target, and before it has a preprocessor.
bool parse_for_device(clang::CompilerInstance &compiler, Device device);

enum class WhoseTriple { Portable, Device };

// Clang checks and emits a device's built-in functions by the target's triple. But its code generator chooses
// the calling convention by the triple that it finds when it is made. So the triple is the portable one just
// then.
void set_triple(clang::CompilerInstance &compiler, WhoseTriple which);
