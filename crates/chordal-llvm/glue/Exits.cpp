// Blocks that are left before their end, by an exception or an `asm goto`.

#include "Translation.h"

using namespace llvm;

namespace chordal {
namespace {

bool names(const MachineInstr &MI, const MachineBasicBlock *Target) {
  return any_of(MI.operands(),
                [&](const MachineOperand &MO) { return MO.isMBB() && MO.getMBB() == Target; });
}

} // namespace

MachineInstr *leavingCall(MachineBasicBlock &MBB) {
  bool Throws = false, Jumps = false;
  for (const MachineBasicBlock *Successor : MBB.successors()) {
    Throws |= Successor->isEHPad();
    Jumps |= Successor->isInlineAsmBrIndirectTarget();
  }
  if (!Throws && !Jumps)
    return nullptr;
  bool IsInTryRange = false;
  for (MachineInstr &MI : reverse(MBB)) {
    IsInTryRange |= Throws && MI.isEHLabel();
    if (MI.getOpcode() == TargetOpcode::INLINEASM_BR ||
        (IsInTryRange && (MI.isCall() || MI.isInlineAsm())))
      return &MI;
  }
  return nullptr;
}

bool leavesAtCall(const MachineInstr &Call, const MachineBasicBlock *Successor) {
  return Successor->isEHPad() || names(Call, Successor);
}

/// An `asm goto` may name the block that it also falls into.
bool leavesAtEnd(const MachineInstr &Call, const MachineBasicBlock *Successor) {
  if (!leavesAtCall(Call, Successor))
    return true;
  const MachineBasicBlock &MBB = *Call.getParent();
  auto Terminator = MBB.getFirstTerminator();
  return !Successor->isEHPad() && (Terminator == MBB.end() ? MBB.isLayoutSuccessor(Successor)
                                                           : names(*Terminator, Successor));
}

const uint32_t *keptByUnwinder(const MachineFunction &MF) {
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  const uint32_t *Own = TRI.getCustomEHPadPreservedMask(MF);
  return Own ? Own : TRI.getCallPreservedMask(MF, CallingConv::C);
}

void guardExit(MachineInstr &Call) {
  if (Call.isInlineAsm()) {
    MachineOperand &Effects = Call.getOperand(InlineAsm::MIOp_ExtraInfo);
    Effects.setImm(Effects.getImm() | InlineAsm::Extra_MayLoad | InlineAsm::Extra_MayStore);
  }
  MachineBasicBlock &MBB = *Call.getParent();
  MachineFunction &MF = *MBB.getParent();
  const TargetRegisterInfo *TRI = MF.getSubtarget().getRegisterInfo();
  auto Rest = make_range(std::next(MachineBasicBlock::iterator(Call)), MBB.end());
  for (const MachineBasicBlock *To : MBB.successors()) {
    if (!leavesAtCall(Call, To))
      continue;
    const uint32_t *Kept = To->isEHPad() ? keptByUnwinder(MF) : nullptr;
    for (const auto &In : To->liveins()) {
      auto Writes = [&](const MachineInstr &MI) { return MI.modifiesRegister(In.PhysReg, TRI); };
      bool IsMadeOnTheWay = Kept && MachineOperand::clobbersPhysReg(Kept, In.PhysReg);
      if (any_of(Rest, Writes) && !Writes(Call) && !IsMadeOnTheWay)
        MachineInstrBuilder(MF, Call).addReg(In.PhysReg, RegState::Implicit);
    }
  }
}

} // namespace chordal
