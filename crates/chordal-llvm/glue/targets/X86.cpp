// What is particular to x86-64.

#include "../Bisection.h"
#include "../Widths.h"
#include "X86Moves.h"
#include "chordal/Backend.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Function.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace chordal {
namespace {

/// Calls, and what becomes one only as it is emitted, are the readers of the shadow stack's
/// pointer.
void prepareCalls(MachineFunction &MF) {
  static const MCRegister Low = registerNamed(MF, "XMM15"), Whole = registerNamed(MF, "ZMM15"),
                          ShadowStack = registerNamed(MF, "SSP");
  // As under Microsoft's convention.
  auto KeepsPart = [](const MachineOperand &MO) {
    return MO.isRegMask() && !MO.clobbersPhysReg(Low) && MO.clobbersPhysReg(Whole);
  };
  bool Widens = false;
  SmallVector<MachineInstr *, 4> Lookups;
  const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
  for (MachineInstr &MI : MF.getRegInfo().use_instructions(ShadowStack))
    if (MI.isCall())
      Widens |= any_of(MI.operands(), KeepsPart);
    else if (!TII.isFrameInstr(MI) && TII.getName(MI.getOpcode()).starts_with("TLS_"))
      Lookups.push_back(&MI);
  if (Widens)
    widenVectorsEarly(MF);

  // To find a thread's variable the C library may copy memory, with any vector register. LLVM lists
  // none of AVX-512's, and for a descriptor none at all, though older versions of glibc save none.
  for (MachineInstr *MI : Lookups) {
    bool IsDescriptor = TII.getName(MI->getOpcode()).starts_with("TLS_desc");
    MI->addOperand(
        MachineOperand::CreateRegMask(MF.getSubtarget().getRegisterInfo()->getCallPreservedMask(
            MF, IsDescriptor ? CallingConv::PreserveMost : CallingConv::C)));
  }
}

/// APX has results of 8 and 16 bits that clear the rest of their register. A move or a reload of so
/// few bits does not, so whatever counts on the zeros makes them itself.
void extendNarrowResults(MachineFunction &MF) {
  static const unsigned OfByte = opcodeNamed(MF, "MOVZX32rr8"),
                        OfWord = opcodeNamed(MF, "MOVZX32rr16");
  static const TargetRegisterClass *Narrow = classNamed(MF, "GR32");
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  static const unsigned Low =
      TRI.getSubRegIndex(registerNamed(MF, "RAX"), registerNamed(MF, "EAX"));
  MachineRegisterInfo &MRI = MF.getRegInfo();
  const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
  for (MachineBasicBlock &MBB : MF)
    for (MachineInstr &MI : MBB) {
      if (!MI.isSubregToReg() && !(MI.isInsertSubreg() && MI.getOperand(1).isUndef()))
        continue;
      MachineOperand &Part = MI.getOperand(2);
      const MachineInstr *Def = Part.getReg().isVirtual() ? MRI.getVRegDef(Part.getReg()) : nullptr;
      StringRef Name = Def ? TII.getName(Def->getOpcode()) : "";
      unsigned Bytes = TRI.getSpillSize(*MRI.getRegClass(MI.getOperand(0).getReg()));
      if (Bytes < 4 || (!Name.starts_with("SETZU") && !Name.starts_with("IMULZU16")))
        continue;
      Register Extended = MRI.createVirtualRegister(Narrow);
      BuildMI(MBB, MI, MI.getDebugLoc(), TII.get(Name[0] == 'S' ? OfByte : OfWord), Extended)
          .add(Part);
      Part.setReg(Extended);
      if (Bytes == 8) {
        MI.getOperand(3).setImm(Low);
        continue;
      }
      MI.removeOperand(3);
      MI.removeOperand(1);
      MI.setDesc(TII.get(TargetOpcode::COPY));
    }
}

class X86 : public Backend {
  StringRef name() const override { return "x86-64"; }
  bool handles(const Triple &T) const override { return T.getArch() == Triple::x86_64; }

  StringRef passingOrder(bool Results) const override {
    return Results ? "RAX XMM0" : "RDI RSI RDX RCX R8 R9 XMM0 XMM1 XMM2 XMM3";
  }

  PassRole roleOf(StringRef Pass) const override {
    if (Pass == "x86-tile-config" || Pass == "x86-fast-tile-config")
      return PassRole::Dropped;
    return Pass == "x86-lower-tile-copy" ? PassRole::Resumes : PassRole::Unknown;
  }

  void prepare(MachineFunction &MF) const override {
    prepareCalls(MF);
    if (MF.getSubtarget().checkFeatures("+zu"))
      extendNarrowResults(MF);
    const Function &F = MF.getFunction();
    if (MF.getTarget().getOptLevel() != CodeGenOptLevel::None && !F.hasOptNone() && !isPlain(F))
      exposeMoves(MF);
  }

  /// The high bytes cannot be encoded together with the newer registers.
  bool neverHoldsValues(StringRef Register) const override {
    return is_contained({"AH", "BH", "CH", "DH", "SPL", "SP", "ESP", "RSP", "RIP"}, Register);
  }

  AcrossCalls acrossCalls(StringRef Register) const override {
    if (is_contained({"RAX", "RCX", "RDX", "RSI", "RDI", "R8", "R9", "R10", "R11"}, Register))
      return AcrossCalls::Integer;
    if (is_contained({"RBX", "R12", "R13", "R14", "R15"}, Register))
      return AcrossCalls::Waivable;
    return Register.starts_with("XMM") ? AcrossCalls::Float : AcrossCalls::Conventional;
  }

  unsigned argumentRegisters(bool Floats) const override { return Floats ? 8 : 6; }
  unsigned resultRegisters(bool Floats) const override { return Floats ? 2 : 3; }

  StringRef unsupportedClass(StringRef Class) const override {
    if (Class.starts_with("TILE"))
      return "AMX tiles";
    if (Class == "SEGMENT_REG" || Class == "DEBUG_REG" || Class == "CONTROL_REG")
      return "values in system registers";
    return {};
  }

  /// These are x32's pointer classes.
  StringRef standIn(StringRef Class) const override {
    return Class.starts_with("LOW32_ADDR_ACCESS") ? "GR32" : "";
  }

  /// LLVM keeps values narrower for the sake of encodings that the operands' own classes see to.
  const TargetRegisterClass *roomierClass(const TargetRegisterClass &RC,
                                          const MachineFunction &MF) const override {
    const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
    for (StringRef Name : {"GR8", "GR16", "GR32", "GR64"})
      if (StringRef(TRI.getRegClassName(&RC)).starts_with(Name))
        return classNamed(MF, Name);
    return TRI.getLargestLegalSuperClass(&RC, MF);
  }

  bool isStack(StringRef Class) const override { return Class.starts_with("RFP"); }

  /// The x87 converts, and a half-precision spill may store only two of its four bytes.
  bool isBitwise(StringRef Class) const override {
    return !isStack(Class) && !Class.starts_with("FR16");
  }

  bool hasOtherForms() const override { return true; }
  bool untiesWithAnyImmediate(StringRef Opcode) const override { return Opcode.starts_with("ADD"); }
  bool readsHighParts(StringRef Opcode) const override { return Opcode.ends_with("_NOREX"); }
  StringRef highPartPartners() const override { return "GR8_NOREX"; }
  StringRef lowPartWriter() const override { return "SETCCr"; }

  bool takesLabels() const override { return true; }

  /// The unwind info of Windows and Darwin describes only a prologue.
  bool canWrap(const Triple &T) const override { return T.isOSBinFormatELF() && !T.isX32(); }

  Saves permittedSaves(const MachineFunction &MF) const override {
    auto SetsUpFrame = [](const MachineInstr &MI) { return MI.getFlag(MachineInstr::FrameSetup); };
    bool IsRealigned = MF.getSubtarget().getRegisterInfo()->hasStackRealignment(MF);
    // `endOfPushes` does not hold. If inline assembly takes the base pointer of a realigned frame,
    // LLVM has already begun another kind of prologue.
    bool HasOddLayout = (IsRealigned && any_of(MF.front(), SetsUpFrame)) ||
                        MF.getSubtarget().checkFeatures("+push2pop2");
    bool HasPlainConvention = is_contained(
        {CallingConv::C, CallingConv::Fast, CallingConv::X86_64_SysV, CallingConv::PreserveNone},
        MF.getFunction().getCallingConv());
    return HasPlainConvention && !HasOddLayout ? Saves::WrappedWithFrame : Saves::OnEntry;
  }

  bool savesBelowPushes() const override { return true; }

  int64_t endOfPushes(MachineFunction &MF) const override {
    const TargetFrameLowering &Lowering = *MF.getSubtarget().getFrameLowering();
    BitVector Pushed;
    Lowering.determineCalleeSaves(MF, Pushed);
    if (Lowering.hasFP(MF))
      Pushed.set(MF.getSubtarget().getRegisterInfo()->getFrameRegister(MF));
    return Lowering.getOffsetOfLocalArea() - 8 * int64_t(Pushed.count());
  }

  StringRef flags() const override { return "EFLAGS"; }
};

RegisterBackend<X86> Registration;

} // namespace
} // namespace chordal
