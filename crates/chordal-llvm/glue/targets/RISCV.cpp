// What is particular to RISC-V 64.

#include "chordal/Backend.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/IR/Function.h"

using namespace llvm;

namespace chordal {
namespace {

/// A jump over more than a megabyte takes a register, which may be saved in the frame for it.
bool mayJumpFar(const MachineFunction &MF) {
  // This leaves room for spill code, and for what the pseudo-instructions become.
  constexpr uint64_t MostBytes = 1 << 17;
  uint64_t Bytes = 0;
  for (const MachineBasicBlock &MBB : MF)
    for (const MachineInstr &MI : instructionsWithoutDebug(MBB.begin(), MBB.end()))
      Bytes += MI.isInlineAsm() ? MF.getSubtarget().getInstrInfo()->getInstSizeInBytes(MI) : 4;
  return Bytes > MostBytes;
}

class RISCV : public Backend {
  StringRef name() const override { return "riscv64"; }
  bool handles(const Triple &T) const override { return T.getArch() == Triple::riscv64; }

  StringRef passingOrder(bool Results) const override {
    return Results ? "X10 F10_D" : "X10 X11 X12 X13 X14 X15 X16 X17 F10_D F11_D";
  }

  /// The first names the register of each vector length, which it cannot do once that is allocated.
  PassRole roleOf(StringRef Pass) const override {
    if (Pass == "riscv-insert-vsetvli")
      return PassRole::Before;
    return Pass == "riscv-dead-defs" ? PassRole::Dropped : PassRole::Unknown;
  }

  bool needsLiveIntervals(const MachineFunction &MF) const override {
    return MF.getSubtarget().checkFeatures("+zve32x");
  }

  /// The zero register and the stack pointer, with their parts and pairs.
  bool neverHoldsValues(StringRef Register) const override {
    return is_contained({"X0", "X2", "DUMMY"}, Register.split('_').first);
  }

  bool isScalable(StringRef Class) const override {
    return Class.starts_with("V") || Class.starts_with("ZZZ_V");
  }

  bool isShort(StringRef Class) const override { return Class == "GPRC"; }

  /// It is too general to be spilled.
  StringRef standIn(StringRef Class) const override { return Class == "GPRAll" ? "GPR" : ""; }

  /// These have compressed forms.
  bool prefersTwoAddresses(StringRef Opcode, const TargetSubtargetInfo &Subtarget) const override {
    return is_contained({"ADD", "ADDI", "ADDIW", "ADDW", "AND", "ANDI", "OR", "SLLI", "SRAI",
                         "SRLI", "SUB", "SUBW", "XOR"},
                        Opcode) &&
           !Subtarget.checkFeatures("-c,-zca");
  }

  /// A move of whole vector registers traps unless the vector type is valid, which it need not be
  /// at the entry or after a call. No instruction relies on the type there, so any will do.
  void finish(MachineFunction &MF) const override {
    if (!needsLiveIntervals(MF))
      return;
    static const MCRegister Type = registerNamed(MF, "VTYPE"), Zero = registerNamed(MF, "X0");
    static const unsigned SetType = opcodeNamed(MF, "PseudoVSETIVLI");
    constexpr unsigned BytesAgnostic = 0xc0;
    const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
    auto IsVectorMove = [&](const MachineInstr &MI) {
      return MI.isCopy() && TRI.getName(MI.getOperand(0).getReg())[0] == 'V';
    };
    auto IsValidAfter = [&](const MachineInstr &MI, bool WasValid) {
      return !MI.isCall() && !MI.isInlineAsm() &&
             (WasValid || IsVectorMove(MI) || MI.definesRegister(Type, nullptr));
    };

    BitVector MayBeInvalid(MF.getNumBlockIDs());
    SmallVector<const MachineBasicBlock *, 32> Work(make_pointer_range(MF));
    MayBeInvalid.set(MF.front().getNumber());
    while (!Work.empty()) {
      const MachineBasicBlock &MBB = *Work.pop_back_val();
      bool IsValid = !MayBeInvalid[MBB.getNumber()];
      for (const MachineInstr &MI : MBB)
        IsValid = IsValidAfter(MI, IsValid);
      for (const MachineBasicBlock *To : MBB.successors())
        if ((!IsValid || To->isEHPad() || To->isInlineAsmBrIndirectTarget()) &&
            !MayBeInvalid[To->getNumber()]) {
          MayBeInvalid.set(To->getNumber());
          Work.push_back(To);
        }
    }
    for (MachineBasicBlock &MBB : MF) {
      bool IsValid = !MayBeInvalid[MBB.getNumber()];
      for (MachineInstr &MI : MBB) {
        if (IsVectorMove(MI) && !IsValid)
          BuildMI(MBB, MI, MI.getDebugLoc(), MF.getSubtarget().getInstrInfo()->get(SetType))
              .addReg(Zero, RegState::Define | RegState::Dead)
              .addImm(1)
              .addImm(BytesAgnostic);
        if (IsVectorMove(MI) && !MI.readsRegister(Type, nullptr))
          MachineInstrBuilder(MF, MI).addReg(Type, RegState::Implicit);
        IsValid = IsValidAfter(MI, IsValid);
      }
    }
  }

  /// Tail calls, landing pads and calls to outlined or saving code have t0 to t2.
  AcrossCalls acrossCalls(StringRef Register) const override {
    bool IsFloat = Register.starts_with("F") && Register.consume_back("_D");
    unsigned Number;
    if ((!IsFloat && !Register.starts_with("X")) || Register.drop_front().getAsInteger(10, Number))
      return AcrossCalls::Conventional;
    bool IsSaved = Number == 9 || (Number >= 18 && Number <= 27);
    if (IsFloat)
      return IsSaved || Number == 8 ? AcrossCalls::Conventional : AcrossCalls::Float;
    // With vectors, any caller may turn out to need s1 as its base pointer.
    if (IsSaved && Number != 9)
      return AcrossCalls::Waivable;
    return Number >= 10 ? AcrossCalls::Integer : AcrossCalls::Conventional;
  }

  unsigned argumentRegisters(bool Floats) const override { return 8; }
  /// A structure of more than two members is returned in memory, whatever their kinds.
  unsigned resultRegisters(bool Floats) const override { return Floats ? 0 : 2; }

  bool takesLabels() const override { return true; }

  bool canWrap(const Triple &T) const override { return T.isOSBinFormatELF(); }

  Saves permittedSaves(const MachineFunction &MF) const override {
    const Function &F = MF.getFunction();
    // With these, one instruction or call saves a whole range of registers.
    bool SavesRanges = !MF.getSubtarget().checkFeatures("-save-restore,-zcmp,-xqccmp");
    if (!is_contained({CallingConv::C, CallingConv::Fast}, F.getCallingConv()) || SavesRanges ||
        F.hasFnAttribute("interrupt") || F.hasFnAttribute("hw-shadow-stack"))
      return Saves::OnEntry;
    return mayJumpFar(MF) ? Saves::Wrapped : Saves::WrappedWithFrame;
  }

  /// Beyond two immediates it takes a scratch register to move the stack pointer.
  uint64_t largestMovingFrame() const override { return 3584; }
};

RegisterBackend<RISCV> Registration;

} // namespace
} // namespace chordal
