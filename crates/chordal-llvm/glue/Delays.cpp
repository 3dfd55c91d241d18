#include "Delays.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

using namespace llvm;

namespace chordal {
namespace {

/// Moves a machine instruction to just after another, unless that could change what either does.
bool delay(void *Glue, InstId I, InstId Past) {
  const Translation &T = *static_cast<Translation *>(Glue);
  MachineInstr *MI = T.Origins[I].MI, *Last = T.Origins[Past].MI;
  if (!MI || !Last || MI->isConvergent() || MI->mayStore())
    return false;
  MachineBasicBlock &MBB = *MI->getParent();
  const TargetSubtargetInfo &Subtarget = MBB.getParent()->getSubtarget();
  const TargetRegisterInfo *TRI = Subtarget.getRegisterInfo();
  auto Physical = make_filter_range(MI->operands(), [](const MachineOperand &MO) {
    return MO.isReg() && MO.getReg().isPhysical();
  });
  auto Where = std::next(MachineBasicBlock::iterator(Last));
  bool SawStore = false;
  for (MachineInstr &Passed : make_range(std::next(MachineBasicBlock::iterator(MI)), Where)) {
    if (Passed.isDebugInstr())
      continue;
    if (Passed.isCall() || Passed.isPosition() || Passed.hasUnmodeledSideEffects() ||
        Subtarget.getInstrInfo()->isFrameInstr(Passed))
      return false;
    // What lies beyond the stack pointer is a signal handler's to overwrite.
    SawStore |= Passed.mayStore() || Passed.hasOrderedMemoryRef() ||
                (MI->mayLoad() && Passed.modifiesRegister(stackPointer(*MBB.getParent()), TRI));
    for (const MachineOperand &MO : Physical)
      if (MO.isUse() && Passed.modifiesRegister(MO.getReg(), TRI))
        return false;
  }
  if (!MI->isSafeToMove(SawStore))
    return false;
  for (const MachineOperand &MO : Physical)
    if (MO.isDef() ? !MO.isDead() || MBB.computeRegisterLiveness(TRI, MO.getReg(), Where) !=
                                         MachineBasicBlock::LQR_Dead
                   : !MBB.getParent()->getRegInfo().isReserved(MO.getReg()))
      return false;
  MBB.splice(Where, &MBB, MI);
  return true;
}

} // namespace

Delaying offerDelays(Translation &T) { return {&T, delay}; }

void renumber(Translation &T, Slice<InstId> Order) {
  Buffer<InstId> Numbers(Order.Size);
  for (InstId Begin = 0, End; Begin < Order.Size; Begin = End) {
    // The shortest stretch from here whose instructions stay within it.
    End = Begin + 1;
    for (InstId I = Begin; I < End; ++I) {
      End = std::max(End, Order[I] + 1);
      Numbers[Order[I]] = I;
    }
    T.reorder(Begin, ArrayRef(Order.begin() + Begin, End - Begin));
  }
  // A debug instruction stays where it is, so that a variable's values keep their order.
  for (InstId I = Numbers.size(); I > 1; --I)
    Numbers[I - 2] = std::min(Numbers[I - 2], Numbers[I - 1]);
  for (DebugOrigin &D : T.Debug)
    if (Order.Size)
      D.Next = T.placed(Numbers[D.Next]);
}

} // namespace chordal
