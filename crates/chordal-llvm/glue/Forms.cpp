#include "Forms.h"
#include "Backends.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/IR/Function.h"

using namespace llvm;

namespace chordal {
namespace {

const TargetInstrInfo &instrInfo(const MachineInstr &MI) {
  return *MI.getMF()->getSubtarget().getInstrInfo();
}

/// Erases `Old`, and points whatever described it at `New`.
MachineInstr *replace(MachineInstr &Old, MachineInstr *New) {
  if (!New)
    return nullptr;
  MachineFunction &MF = *Old.getMF();
  if (unsigned Number = Old.peekDebugInstrNum())
    for (const MachineOperand &Def : Old.all_defs()) {
      int Position = Def.getReg().isVirtual()
                         ? MachineFunction::DebugOperandMemNumber
                         : New->findRegisterDefOperandIdx(Def.getReg(), nullptr);
      if (Position >= 0)
        MF.makeDebugValueSubstitution({Number, Def.getOperandNo()},
                                      {New->getDebugInstrNum(), Position});
    }
  if (Old.shouldUpdateAdditionalCallInfo())
    MF.moveAdditionalCallInfo(&Old, New);
  Old.eraseFromParent();
  return New;
}

/// Tries changes on copies of one instruction.
class Trial {
public:
  Trial(MachineFunction &Scratch, const MachineInstr &Model)
      : Scratch(Scratch), Model(Model), TII(instrInfo(Model)),
        TRI(*Scratch.getSubtarget().getRegisterInfo()) {}

  /// The class of an explicit register operand that is no part of an address.
  const TargetRegisterClass *classOf(unsigned Position) const {
    const MCInstrDesc &Desc = Model.getDesc();
    if (Position >= Desc.getNumOperands() || !Model.getOperand(Position).isReg() ||
        Desc.operands()[Position].OperandType == MCOI::OPERAND_MEMORY)
      return nullptr;
    return TII.getRegClass(Desc, Position);
  }

  unsigned partner() const {
    unsigned Tied = firstTiedUse(Model), Other = TargetInstrInfo::CommuteAnyOperandIndex;
    if (!Tied || !Model.isCommutable())
      return 0;
    MachineInstr &MI = copy();
    bool Works = TII.findCommutedOpIndices(MI, Tied, Other) && classOf(Other) &&
                 !MI.getOperand(Other).isTied() && commute(MI, Other);
    return Works ? Other : 0;
  }

  bool unties() const {
    if (!firstTiedUse(Model) || !Model.isConvertibleTo3Addr())
      return false;
    // Some conversions go through registers of their own.
    unsigned Before = Scratch.getRegInfo().getNumVirtRegs();
    MachineInstr *New = untie(copy());
    return New && !firstTiedUse(*New) && Scratch.getRegInfo().getNumVirtRegs() == Before;
  }

  /// Whether the operands fold, both as written and after commuting with `Partner`.
  bool folds(ArrayRef<unsigned> Positions, unsigned Partner) const {
    const TargetRegisterClass &RC = *classOf(Positions[0]);
    // A function that cannot realign its stack has no better slots than this.
    Align Alignment =
        std::min(TRI.getSpillAlign(RC), Scratch.getSubtarget().getFrameLowering()->getStackAlign());
    int Slot = Scratch.getFrameInfo().CreateSpillStackObject(TRI.getSpillSize(RC), Alignment);
    if (!fold(copy(), Positions, Slot))
      return false;
    if (!Partner)
      return true;
    MachineInstr &Commuted = *commute(copy(), Partner);
    Commuted.getOperand(0).setReg(Commuted.getOperand(firstTiedUse(Commuted)).getReg());
    return fold(Commuted, Positions, Slot);
  }

private:
  /// The model as allocation might leave it: in physical registers, all different unless tied.
  MachineInstr &copy() const {
    MachineInstr &MI = *Scratch.CloneMachineInstr(&Model);
    for (MachineOperand &MO : MI.operands()) {
      if (!MO.isReg())
        continue;
      unsigned Position = MO.getOperandNo();
      if (MO.isDef() && MO.isImplicit())
        MO.setIsDead();
      else if (MO.isUse() && MO.isTied())
        MO.setReg(MI.getOperand(MI.findTiedOperandIdx(Position)).getReg());
      else if (const TargetRegisterClass *RC = classOf(Position))
        MO.setReg(RC->getRegister(Position % RC->getNumRegs()));
      if (MO.getReg().isVirtual())
        MO.setReg(Register());
    }
    Scratch.front().push_back(&MI);
    return MI;
  }

  MachineFunction &Scratch;
  const MachineInstr &Model;
  const TargetInstrInfo &TII;
  const TargetRegisterInfo &TRI;
};

} // namespace

MachineInstr *commute(MachineInstr &MI, unsigned Partner) {
  Register Result = MI.getOperand(0).getReg();
  if (!instrInfo(MI).commuteInstruction(MI, /*NewMI=*/false, firstTiedUse(MI), Partner))
    return nullptr;
  // LLVM drags the result along with a tied use that has the same register.
  MI.getOperand(0).setReg(Result);
  return &MI;
}

MachineInstr *untie(MachineInstr &MI) {
  return replace(MI, instrInfo(MI).convertToThreeAddress(MI, nullptr, nullptr));
}

MachineInstr *fold(MachineInstr &MI, ArrayRef<unsigned> Operands, int Slot) {
  // The target tells which operands belong together by comparing their registers.
  const TargetInstrInfo &TII = instrInfo(MI);
  Register InSlot =
      MI.getMF()->getRegInfo().createVirtualRegister(TII.getRegClass(MI.getDesc(), Operands[0]));
  for (unsigned Position : Operands) {
    MI.getOperand(Position).setReg(InSlot);
    if (MI.getOperand(Position).isTied())
      MI.getOperand(MI.findTiedOperandIdx(Position)).setReg(InSlot);
  }
  return replace(MI, TII.foldMemoryOperand(MI, Operands, Slot));
}

FormTable::FormTable() = default;
FormTable::~FormTable() = default;

void FormTable::enter(MachineFunction &Function) {
  MF = &Function;
  Hooks = &backendOf(Function);
  int SizeLevel = MF->getFunction().hasOptSize() + MF->getFunction().hasMinSize();
  Current = &Caches[{&MF->getSubtarget(), SizeLevel}];
  const TargetInstrInfo &TII = *MF->getSubtarget().getInstrInfo();
  if (Current->Rows.empty()) {
    Current->Rows.resize(TII.getNumOpcodes());
    Current->Timing.init(&MF->getSubtarget());
  }
  // The target's own opcodes are sorted by name, after the pseudo-instructions.
  if (!LowPartWriter && !Hooks->lowPartWriter().empty())
    LowPartWriter = *partition_point(seq(TII.getNumOpcodes()), [&](unsigned Opcode) {
      return TII.get(Opcode).isPseudo() || TII.getName(Opcode) < Hooks->lowPartWriter();
    });
}

void FormTable::leave() { Scratch.reset(); }

Forms FormTable::lookUp(const MachineInstr &MI) {
  unsigned Opcode = MI.getOpcode(), NumOperands = MI.getDesc().getNumOperands();
  bool ImmediateMatters =
      Hooks->hasOtherForms() && NumOperands && MI.getOperand(NumOperands - 1).isImm() &&
      (MI.isCommutable() || (MI.isConvertibleTo3Addr() &&
                             !Hooks->untiesWithAnyImmediate(instrInfo(MI).getName(Opcode))));
  if (ImmediateMatters) {
    auto [Entry, IsNew] =
        Current->ByImmediate.try_emplace({Opcode, MI.getOperand(NumOperands - 1).getImm()});
    return IsNew ? Entry->second = probe(MI) : Entry->second;
  }
  Current->Probed.push_back(probe(MI));
  Current->Rows[Opcode] = Current->Probed.size();
  return Current->Probed.back();
}

Forms FormTable::probe(const MachineInstr &MI) {
  Forms Result{};
  Result.PrefersTie =
      Hooks->prefersTwoAddresses(instrInfo(MI).getName(MI.getOpcode()), MF->getSubtarget());
  if (!Hooks->hasOtherForms() || !isTargetSpecificOpcode(MI.getOpcode()) || MI.isTerminator() ||
      !MI.getNumOperands())
    return Result;
  const TargetSubtargetInfo &Subtarget = MF->getSubtarget();
  if (!Scratch) {
    Scratch = std::make_unique<MachineFunction>(MF->getFunction(), MF->getTarget(), Subtarget,
                                                MF->getContext(), MF->getFunctionNumber());
    Scratch->initTargetMachineFunctionInfo(Subtarget);
    Scratch->push_back(Scratch->CreateMachineBasicBlock());
  }

  Trial Try(*Scratch, MI);
  Result.Partner = Try.partner();
  Result.Unties = Try.unties();
  for (unsigned Position = 0; Position < Forms::MaxFolded; ++Position) {
    const TargetRegisterClass *RC = Try.classOf(Position);
    if (!RC)
      continue;
    const MachineOperand &MO = MI.getOperand(Position);
    if (!(MO.isUse() && MO.isTied()) && Try.folds(Position, Result.Partner))
      Result.FoldedSize[Position] = Subtarget.getRegisterInfo()->getSpillSize(*RC);
  }
  Result.FoldsTwins = MI.isCompare() && !MI.getNumExplicitDefs() && Result.FoldedSize[0] &&
                      Try.classOf(1) && Try.folds({0, 1}, 0);
  return Result;
}

} // namespace chordal
