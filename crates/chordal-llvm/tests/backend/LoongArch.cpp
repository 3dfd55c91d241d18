// A back end from outside the tree: all that chordal needs to know about LoongArch.

#include <chordal/Backend.h>

namespace {

class LoongArch : public chordal::Backend {
  llvm::StringRef name() const override { return "loongarch64"; }
  bool handles(const llvm::Triple &T) const override { return T.isLoongArch64(); }

  /// This is the one pass that LoongArch has among those that are replaced. It is kept, though it
  /// has little to do on physical registers.
  chordal::PassRole roleOf(llvm::StringRef Pass) const override {
    return Pass == "loongarch-dead-defs" && !getenv("FORGET_PASSES") ? chordal::PassRole::After
                                                                     : chordal::PassRole::Unknown;
  }

  bool neverHoldsValues(llvm::StringRef Register) const override {
    return Register == "R0" || Register == "R3";
  }
};

chordal::RegisterBackend<LoongArch> Registration;

} // namespace
