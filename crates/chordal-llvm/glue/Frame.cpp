#include "Frame.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/IR/DiagnosticInfo.h"

using namespace llvm;

namespace chordal {

Register stackPointer(const MachineFunction &MF) {
  return MF.getSubtarget().getTargetLowering()->getStackPointerRegisterToSaveRestore();
}

WrappedFrame::State WrappedFrame::afterAccess(const MachineInstr &MI, State Before) const {
  // Two saves may have become one instruction.
  State Now = Before;
  for (const MachineMemOperand *Access : MI.memoperands())
    if (auto *Slot = dyn_cast_or_null<FixedStackPseudoSourceValue>(Access->getPseudoValue()))
      for (auto [Bit, Saved] : enumerate(Own))
        if (Saved.Slot == Slot->getFrameIndex())
          Now = Access->isStore() ? Now | 1u << Bit : Now & ~(1u << Bit);
  return Now;
}

SmallVector<MCPhysReg, 6> WrappedFrame::unsaved(State Now) const {
  SmallVector<MCPhysReg, 6> Regs;
  if (!(Now & IsUp))
    Regs = Pushed;
  for (auto [Bit, Saved] : enumerate(Own))
    if (!(Now >> Bit & 1))
      Regs.push_back(Saved.Reg);
  return Regs;
}

// LLVM compares instructions by their operands and not their flags, so each kind has its own.
void WrappedFrame::insertMarker(MachineBasicBlock &MBB, MachineBasicBlock::iterator Before,
                                Marker Which) const {
  const MachineFunction &MF = *MBB.getParent();
  MachineInstrBuilder New =
      BuildMI(MBB, Before, Which == Marker::Close ? MBB.findDebugLoc(Before) : DebugLoc(),
              MF.getSubtarget().getInstrInfo()->get(TargetOpcode::MEMBARRIER))
          .setMIFlags(uint32_t(Which));
  if (Which != Marker::Open)
    New.addReg(stackPointer(MF), RegState::Implicit);
  if (Which == Marker::DeadEnd)
    return;
  New.addReg(stackPointer(MF), RegState::ImplicitDefine);
  for (MCPhysReg Reg : Pushed)
    New.addReg(Reg, Which == Marker::Open ? RegState::Implicit : RegState::ImplicitDefine);
}

void WrappedFrame::keepCallersValues(
    MachineFunction &MF, const SmallPtrSetImpl<const MachineBasicBlock *> &Framing) const {
  for (Save Saved : Own)
    MF.getRegInfo().disableCalleeSavedRegister(Saved.Reg);

  SmallVector<std::pair<MachineBasicBlock *, State>, 8> Exits;
  auto Step = [&](MachineInstr &MI, State &Now) {
    State Before = std::exchange(Now, after(MI, Now));
    if (MachineBasicBlock *MBB = MI.getParent(); MBB->succ_empty() && &MI == &MBB->back())
      Exits.push_back({MBB, Now});
    return Now != Before;
  };
  auto Matters = [&](MachineBasicBlock &MBB) { return MBB.succ_empty() || Framing.contains(&MBB); };
  auto Heads = propagate(MF, atEntry(), Matters, Step, [](auto &&...) {});
  for (MachineBasicBlock &MBB : MF)
    if (std::optional<State> Head = Heads[MBB.getNumber()])
      for (MCPhysReg Reg : unsaved(*Head))
        if (!MBB.isLiveIn(Reg))
          MBB.addLiveIn(Reg);

  for (auto [MBB, Now] : Exits) {
    auto Last = MBB->getLastNonDebugInstr();
    if (Last == MBB->end())
      continue;
    if (!Last->isTerminator()) {
      insertMarker(*MBB, MBB->end(), Marker::DeadEnd);
      Last = std::prev(MBB->end());
    }
    MachineInstrBuilder Exit(MF, Last);
    for (MCPhysReg Reg : unsaved(Now))
      Exit.addReg(Reg, RegState::Implicit);
    if (Moves && Now & IsUp)
      Exit.addReg(stackPointer(MF), RegState::Implicit);
  }
}

void reportFrameError(const MachineFunction &MF, const Twine &Message) {
  MF.getFunction().getContext().diagnose(DiagnosticInfoRegAllocFailure(
      "chordal: internal error: " + Message + " (-chordal-shrink-wrap=false avoids this)",
      MF.getFunction()));
}

} // namespace chordal
