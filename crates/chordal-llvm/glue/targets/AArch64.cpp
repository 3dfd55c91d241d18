// What is particular to AArch64.

#include "../Widths.h"
#include "chordal/Backend.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/IR/Function.h"

using namespace llvm;

namespace chordal {
namespace {

class AArch64 : public Backend {
  StringRef name() const override { return "aarch64"; }

  bool handles(const Triple &T) const override {
    return T.getArch() == Triple::aarch64 && !T.isWindowsArm64EC();
  }

  StringRef passingOrder(bool Results) const override {
    return Results ? "X0 Q0" : "X0 X1 X2 X3 X4 X5 X6 X7 Q0 Q1 Q2 Q3";
  }

  /// The barriers that this pass removes are also removed with the other pseudo-instructions.
  PassRole roleOf(StringRef Pass) const override {
    return Pass == "aarch64-post-coalescer-pass" ? PassRole::Dropped : PassRole::Unknown;
  }

  /// A change of mode changes the size of vectors, and so of their slots.
  StringRef unsupportedFeature(const MachineFunction &MF) const override {
    const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
    auto IsSpecial = [&](const MachineInstr &MI) {
      StringRef Name = TII.getName(MI.getOpcode());
      return Name.starts_with("MSRpstatesvcr") || Name == "MSRpstatePseudo" ||
             Name.starts_with("FORM_TRANSPOSED");
    };
    auto HasSpecial = [&](const MachineBasicBlock &MBB) { return any_of(MBB, IsSpecial); };
    // A function that runs in either mode changes it even without SME, and may have SVE's vectors.
    const TargetSubtargetInfo &Subtarget = MF.getSubtarget();
    bool MayHave = Subtarget.checkFeatures("+sme") ||
                   (MF.getFunction().hasFnAttribute("aarch64_pstate_sm_compatible") &&
                    Subtarget.checkFeatures("+sve"));
    return MayHave && any_of(MF, HasSpecial) ? "SME's changes of mode and strided tuples" : "";
  }

  bool neverHoldsValues(StringRef Register) const override {
    if (is_contained({"SP", "WSP", "FFR", "VG", "ZT0"}, Register) || Register.contains("ZR"))
      return true;
    // A strided tuple, such as Z0_Z8.
    unsigned First, Second;
    return Register.consume_front("Z") && !Register.consumeInteger(10, First) &&
           Register.consume_front("_Z") && !Register.consumeInteger(10, Second) &&
           Second != (First + 1) % 32;
  }

  /// These have each predicate register under two names.
  StringRef standIn(StringRef Class) const override {
    return Class.starts_with("PPRorPNR") ? "PPR" : "";
  }

  bool isScalable(StringRef Class) const override {
    return Class.starts_with("ZPR") || Class.starts_with("PPR") || Class.starts_with("PNR");
  }

  /// A call keeps only the low half of a vector register.
  void prepare(MachineFunction &MF) const override {
    if (MF.getFrameInfo().hasCalls())
      widenVectorsEarly(MF);
  }

  StringRef exclusiveAccesses(bool Stores) const override {
    return Stores ? "STX STLX" : "LDX LDAX";
  }

  /// Later passes remove a 32-bit move that seems to change nothing, unless it says that it clears
  /// the upper half.
  void finish(MachineFunction &MF) const override {
    const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
    static const unsigned Move = opcodeNamed(MF, "ORRWrs"), Constant = opcodeNamed(MF, "MOVi32imm");
    static const TargetRegisterClass *Wide = classNamed(MF, "GPR64");
    for (MachineBasicBlock &MBB : MF)
      for (MachineInstr &MI : MBB)
        if (MI.getOpcode() == Move || MI.getOpcode() == Constant)
          for (MCPhysReg Whole : TRI.superregs(MI.getOperand(0).getReg()))
            if (Wide->contains(Whole))
              MachineInstrBuilder(MF, MI).addReg(Whole, RegState::ImplicitDefine);
  }

  /// Veneers and the late passes have x16 and x17, and a platform may have x18.
  AcrossCalls acrossCalls(StringRef Register) const override {
    unsigned Number;
    if (Register.drop_front().getAsInteger(10, Number))
      return AcrossCalls::Conventional;
    if (Register[0] == 'X' && Number < 16)
      return AcrossCalls::Integer;
    if (Register[0] == 'X' && Number >= 19 && Number <= 28)
      return AcrossCalls::Waivable;
    return Register[0] == 'D' && (Number < 8 || Number >= 16) ? AcrossCalls::Float
                                                              : AcrossCalls::Conventional;
  }

  unsigned argumentRegisters(bool Floats) const override { return 8; }
  unsigned resultRegisters(bool Floats) const override { return 8; }

  bool takesLabels() const override { return true; }

  bool canWrap(const Triple &T) const override { return T.isOSBinFormatELF(); }

  Saves permittedSaves(const MachineFunction &MF) const override {
    const Function &F = MF.getFunction();
    auto Has = [&](auto... Names) { return (F.hasFnAttribute(Names) || ...); };
    // The last is a pass that takes any register that seems free, ahead of the prologue inserter.
    if (!is_contained({CallingConv::C, CallingConv::Fast}, F.getCallingConv()) ||
        Has("sign-return-address", "ptrauth-returns", "aarch64_pstate_sm_enabled",
            "aarch64_pstate_sm_compatible") ||
        Has(Attribute::SanitizeMemTag, Attribute::SpeculativeLoadHardening) ||
        MF.getSubtarget().checkFeatures("+balance-fp-ops"))
      return Saves::OnEntry;
    // Otherwise an epilogue has no unwind info.
    bool IsDescribed = !MF.needsFrameMoves() || F.getUWTableKind() == UWTableKind::Async;
    return IsDescribed ? Saves::WrappedWithFrame : Saves::Wrapped;
  }
};

RegisterBackend<AArch64> Registration;

} // namespace
} // namespace chordal
