// Portable IR has one layout, one calling convention and one set of address spaces, which are NVPTX's. But a
// program must see its own device's built-in functions, assembly constraints and macros. So clang gets a
// target that is a copy of the portable one, and that asks the device's real target about those three things.

#include "target.h"

#include <clang/Basic/Builtins.h>
#include <clang/Basic/TargetInfo.h>
#include <clang/Frontend/CompilerInstance.h>

using namespace clang;

namespace {

class DeviceTarget : public TargetInfo {
public:
    DeviceTarget(TargetInfo &portable, std::unique_ptr<TargetOptions> options, TargetInfo &device)
        : TargetInfo(portable), portable(&portable), options(std::move(options)), device(&device) {
        // This says which of the device's built-in functions its processor has.
        getTargetOpts().FeatureMap = device.getTargetOpts().FeatureMap;
    }

    // The other devices need no triple but the portable one.
    void set_triple(WhoseTriple which) {
        bool is_amd = which == WhoseTriple::Device && device->getTriple().isAMDGPU();
        const_cast<llvm::Triple &>(getTriple()) = (is_amd ? device : portable)->getTriple();
    }

    // A CPU offers neither macros nor built-in functions. Both would lead shared code to the host's headers.
    void getTargetDefines(const LangOptions &language, MacroBuilder &macros) const override {
        if (is_gpu())
            device->getTargetDefines(language, macros);
    }
    SmallVector<Builtin::InfosShard> getTargetBuiltins() const override {
        return is_gpu() ? device->getTargetBuiltins() : SmallVector<Builtin::InfosShard>();
    }
    LangAS getOpenCLBuiltinAddressSpace(unsigned space) const override {
        return device->getOpenCLBuiltinAddressSpace(space);
    }

    bool validateAsmConstraint(const char *&name, ConstraintInfo &info) const override {
        return device->validateAsmConstraint(name, info);
    }
    std::string convertConstraint(const char *&constraint) const override {
        return device->convertConstraint(constraint);
    }
    bool isValidGCCRegisterName(StringRef name) const override {
        return device->isValidGCCRegisterName(name);
    }
    ArrayRef<const char *> getGCCRegNames() const override { return {}; }
    ArrayRef<GCCRegAlias> getGCCRegAliases() const override { return {}; }
    std::string_view getClobbers() const override { return device->getClobbers(); }

    BuiltinVaListKind getBuiltinVaListKind() const override { return portable->getBuiltinVaListKind(); }
    bool hasBitIntType() const override { return portable->hasBitIntType(); }
    bool hasBFloat16Type() const override { return portable->hasBFloat16Type(); }
    bool useFP16ConversionIntrinsics() const override { return portable->useFP16ConversionIntrinsics(); }
    bool isAddressSpaceSupersetOf(LangAS a, LangAS b) const override {
        return portable->isAddressSpaceSupersetOf(a, b);
    }
    CallingConvCheckResult checkCallingConvention(CallingConv convention) const override {
        return portable->checkCallingConvention(convention);
    }

private:
    bool is_gpu() const { return device->getTriple().isGPU(); }

    IntrusiveRefCntPtr<TargetInfo> portable;
    std::unique_ptr<TargetOptions> options;
    IntrusiveRefCntPtr<TargetInfo> device;
};

} // namespace

bool parse_for_device(CompilerInstance &compiler, Device device) {
    auto options = std::make_unique<TargetOptions>();
    options->Triple = device.triple;
    options->CPU = device.processor;
    if (*device.features)
        options->FeaturesAsWritten.push_back(device.features);
    TargetInfo *real = TargetInfo::CreateTargetInfo(compiler.getDiagnostics(), *options);
    if (!real)
        return false;
    compiler.setTarget(new DeviceTarget(compiler.getTarget(), std::move(options), *real));
    set_triple(compiler, WhoseTriple::Device);
    return true;
}

void set_triple(CompilerInstance &compiler, WhoseTriple which) {
    static_cast<DeviceTarget &>(compiler.getTarget()).set_triple(which);
}
