// Reads the MessagePack note that describes the kernels of an AMD code object.

#include <llvm/BinaryFormat/MsgPackDocument.h>

using namespace llvm;

// One of a kernel's numbers, or 0 if the note lacks it.
extern "C" uint32_t ochre_amd_kernel_number(const char *note, size_t length, const char *symbol,
                                            const char *key) {
    msgpack::Document document;
    if (!document.readFromBlob({note, length}, false))
        return 0;
    for (msgpack::DocNode &kernel : document.getRoot().getMap(true)["amdhsa.kernels"].getArray(true)) {
        msgpack::DocNode name = kernel.getMap(true)[".name"], number = kernel.getMap()[key];
        if (name.isString() && name.getString() == symbol && number.getKind() == msgpack::Type::UInt)
            return number.getUInt();
    }
    return 0;
}
