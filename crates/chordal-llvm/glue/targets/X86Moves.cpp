#include "X86Moves.h"
#include "chordal/Backend.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

using namespace llvm;

namespace chordal {
namespace {

/// What LLVM's installed headers do not name.
struct Names {
  explicit Names(const MachineFunction &MF)
      : Move(opcodeNamed(MF, "MOV32rr")), Zero(opcodeNamed(MF, "MOV32r0")),
        Branch(opcodeNamed(MF, "JCC_1")),
        Tests{opcodeNamed(MF, "TEST8rr"), opcodeNamed(MF, "TEST16rr"), opcodeNamed(MF, "TEST32rr"),
              opcodeNamed(MF, "TEST64rr")},
        Flags(registerNamed(MF, "EFLAGS")), Narrow(classNamed(MF, "GR32")),
        Wide(classNamed(MF, "GR64")), Low(MF.getSubtarget().getRegisterInfo()->getSubRegIndex(
                                          registerNamed(MF, "RAX"), registerNamed(MF, "EAX"))) {}

  /// The conditions' numbers in the machine's encoding.
  static constexpr int64_t Equal = 4, NotEqual = 5;

  unsigned Move, Zero, Branch, Tests[4];
  MCRegister Flags;
  const TargetRegisterClass *Narrow, *Wide;
  unsigned Low;
};

bool isWhole(const MachineOperand &MO) {
  return MO.getReg().isVirtual() && !MO.getSubReg() && !MO.isUndef();
}

/// LLVM replaces a value by zero wherever a branch has found it to be zero. On an edge to a phi
/// that costs an instruction, although the value is often in the phi's register already.
class Zeros {
public:
  Zeros(MachineFunction &MF, const Names &X86)
      : MRI(MF.getRegInfo()), TRI(*MF.getSubtarget().getRegisterInfo()), X86(X86) {}

  void reuseTested(MachineBasicBlock &Join, MachineInstr &Phi) const {
    for (unsigned I = 1; I < Phi.getNumOperands(); I += 2) {
      MachineOperand &Source = Phi.getOperand(I);
      const MachineBasicBlock &From = *Phi.getOperand(I + 1).getMBB();
      if (!isWhole(Source) || !isZero(Source.getReg()))
        continue;
      if (Register Tested =
              isOnEdge(From) ? zeroOnEdge(**From.pred_begin(), From) : zeroOnEdge(From, Join);
          Tested && TRI.getRegSizeInBits(Tested, MRI) == TRI.getRegSizeInBits(Source.getReg(), MRI))
        Source.setReg(Tested);
    }
  }

private:
  /// Whether a block only holds the constants for an edge, as those that LLVM sinks them into do.
  static bool isOnEdge(const MachineBasicBlock &MBB) {
    return MBB.pred_size() == 1 && all_of(MBB, [](const MachineInstr &MI) {
             return MI.isMoveImmediate() || MI.isCopyLike() || MI.isMetaInstruction() ||
                    MI.isUnconditionalBranch();
           });
  }

  bool isZero(Register Reg) const {
    const MachineInstr *Def = MRI.getVRegDef(Reg);
    while (Def && Def->isCopyLike()) {
      Register From = Def->getOperand(Def->isCopy() ? 1 : 2).getReg();
      Def = From.isVirtual() ? MRI.getVRegDef(From) : nullptr;
    }
    return Def && Def->getOpcode() == X86.Zero;
  }

  /// The register, if any, that is zero when `From` goes on to `To`.
  Register zeroOnEdge(const MachineBasicBlock &From, const MachineBasicBlock &To) const {
    auto Branch = From.getFirstTerminator();
    if (From.succ_size() != 2 || Branch == From.end() || Branch->getOpcode() != X86.Branch ||
        count_if(From.terminators(), [](auto &MI) { return MI.isConditionalBranch(); }) != 1)
      return {};
    bool IsTaken = Branch->getOperand(0).getMBB() == &To;
    if (Branch->getOperand(1).getImm() != (IsTaken ? Names::Equal : Names::NotEqual))
      return {};
    for (const MachineInstr &MI : reverse(make_range(From.begin(), Branch))) {
      if (!MI.modifiesRegister(X86.Flags, &TRI))
        continue;
      bool TestsOne = is_contained(X86.Tests, MI.getOpcode()) && isWhole(MI.getOperand(0)) &&
                      MI.getOperand(0).isIdenticalTo(MI.getOperand(1));
      return TestsOne ? MI.getOperand(0).getReg() : Register();
    }
    return {};
  }

  const MachineRegisterInfo &MRI;
  const TargetRegisterInfo &TRI;
  const Names &X86;
};

/// Whatever writes 32 bits of a register clears the rest. LLVM relies on that only within a block,
/// and otherwise extends with a move.
class Extensions {
public:
  Extensions(MachineFunction &MF, const Names &X86)
      : MRI(MF.getRegInfo()), TII(*MF.getSubtarget().getInstrInfo()), X86(X86) {}

  void drop(MachineInstr &Move) {
    Phis.clear();
    Entry = nullptr;
    if (!Move.getOperand(0).getReg().isVirtual() || !isExtended(Move.getOperand(1)))
      return;
    for (size_t Done = 0; Done < Phis.size(); ++Done)
      if (!canWiden(*Phis[Done]))
        return;
    for (MachineInstr *Phi : Phis)
      widen(*Phi);
    Move.setDesc(TII.get(TargetOpcode::COPY));
  }

private:
  /// A move is not worth a longer search, in phi operands.
  static constexpr unsigned MostPhis = 8, MostSources = 8;

  /// Whether the upper half is clear, provided that it is in `Phis`, to which this may add.
  bool isExtended(const MachineOperand &MO) {
    if (!isWhole(MO) || !X86.Narrow->hasSubClassEq(MRI.getRegClass(MO.getReg())))
      return false;
    MachineInstr *Def = MRI.getVRegDef(MO.getReg());
    if (!Def)
      return false;
    if (Def->isCopy())
      return Widened.contains(Def) || isExtended(Def->getOperand(1));
    if (Def->isPHI())
      return Phis.insert(Def), true;
    // These may leave their result's register as it was.
    static constexpr StringLiteral Unsure[] = {"BSF", "BSR", "LAR", "LSL", "RDSSP"};
    auto IsIt = [&](StringRef Name) { return TII.getName(Def->getOpcode()).starts_with(Name); };
    return Def->getOpcode() == X86.Zero || (!Def->isPseudo() && none_of(Unsure, IsIt));
  }

  /// One way into a loop may bring any value: the move then runs there, and not on every trip.
  bool canWiden(MachineInstr &Phi) {
    const MachineBasicBlock &Join = *Phi.getParent();
    if (Phis.size() > MostPhis || Phi.getNumOperands() > 1 + 2 * MostSources || Join.isEHPad() ||
        Join.isInlineAsmBrIndirectTarget())
      return false;
    auto IsBack = [&](const MachineBasicBlock *From) {
      return From->getNumber() >= Join.getNumber();
    };
    for (unsigned I = 1; I < Phi.getNumOperands(); I += 2) {
      MachineOperand &Source = Phi.getOperand(I);
      const MachineBasicBlock *From = Phi.getOperand(I + 1).getMBB();
      // An unreachable block has lost its edges.
      if (From->succ_empty())
        return false;
      if (isExtended(Source))
        continue;
      if (Entry || !isWhole(Source) || IsBack(From) || none_of(Join.predecessors(), IsBack))
        return false;
      Entry = &Source;
    }
    return true;
  }

  /// Only a phi of 64 bits has them all stored and reloaded.
  void widen(MachineInstr &Phi) {
    MachineBasicBlock &MBB = *Phi.getParent();
    Register Whole = MRI.createVirtualRegister(X86.Wide);
    MachineInstrBuilder New = BuildMI(MBB, Phi, {}, TII.get(TargetOpcode::PHI), Whole);
    for (unsigned I = 1; I < Phi.getNumOperands(); I += 2) {
      MachineBasicBlock *From = Phi.getOperand(I + 1).getMBB();
      auto Append = [&](unsigned Opcode, const TargetRegisterClass *Class) {
        return BuildMI(*From, From->getFirstTerminator(), DebugLoc(), TII.get(Opcode),
                       MRI.createVirtualRegister(Class));
      };
      Register Source = Phi.getOperand(I).getReg();
      if (&Phi.getOperand(I) == Entry)
        Source = Append(X86.Move, X86.Narrow).addReg(Source).getReg(0);
      Source = Append(TargetOpcode::SUBREG_TO_REG, X86.Wide)
                   .addImm(0)
                   .addReg(Source)
                   .addImm(X86.Low)
                   .getReg(0);
      New.addReg(Source).addMBB(From);
    }
    // The instruction stays, since debug info may refer to it.
    while (Phi.getNumOperands() > 1)
      Phi.removeOperand(Phi.getNumOperands() - 1);
    Phi.removeFromParent();
    Phi.setDesc(TII.get(TargetOpcode::COPY));
    MBB.insert(MBB.getFirstNonPHI(), &Phi);
    Phi.addOperand(MachineOperand::CreateReg(Whole, /*isDef=*/false));
    Phi.getOperand(1).setSubReg(X86.Low);
    Widened.insert(&Phi);
  }

  MachineRegisterInfo &MRI;
  const TargetInstrInfo &TII;
  const Names &X86;
  /// Those that the move in hand depends on, and their one operand that has yet to be extended.
  SmallSetVector<MachineInstr *, 16> Phis;
  const MachineOperand *Entry;
  /// The copies that have taken the places of phis.
  SmallPtrSet<const MachineInstr *, 8> Widened;
};

} // namespace

void exposeMoves(MachineFunction &MF) {
  static const Names X86(MF);
  Zeros Known(MF, X86);
  SmallVector<MachineInstr *> Moves;
  for (MachineBasicBlock &MBB : MF)
    for (MachineInstr &MI : MBB)
      if (MI.isPHI())
        Known.reuseTested(MBB, MI);
      else if (MI.getOpcode() == X86.Move)
        Moves.push_back(&MI);
  Extensions Needless(MF, X86);
  for (MachineInstr *Move : Moves)
    Needless.drop(*Move);
}

} // namespace chordal
