// Makes true what instructions say of the end of a status register's life, such as the flags'.
//
// Passes on SSA form may leave a `dead` or `killed` on a register that is read later, since LLVM's
// analysis of live variables, which is dropped, marks them all anew.

#include "Translation.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

using namespace llvm;

namespace chordal {
namespace {

/// `Reg` is live at `Where`, so the last instruction to name it before then does not end its life.
void keepUntil(MachineBasicBlock &MBB, MachineBasicBlock::instr_iterator Where, MCRegister Reg) {
  for (MachineInstr &MI : reverse(make_range(MBB.instr_begin(), Where))) {
    MachineOperand *Use = nullptr;
    for (MachineOperand &MO : reverse(MI.operands())) {
      if (!MO.isReg() || MO.getReg() != Reg || MO.isDebug())
        continue;
      if (MO.isDef())
        return MO.setIsDead(false);
      if (!MO.isUndef())
        Use = &MO;
    }
    if (Use)
      return Use->setIsKill(false);
  }
}

} // namespace

void mendStatuses(MachineFunction &MF, const RegisterFile &File) {
  const MachineRegisterInfo &MRI = MF.getRegInfo();
  for (MCRegister Reg : File.statuses()) {
    if (MRI.reg_empty(Reg) || MRI.isReserved(Reg))
      continue;
    for (MachineOperand &Use : MRI.use_nodbg_operands(Reg))
      if (MachineInstr *MI = Use.getParent(); !Use.isUndef())
        keepUntil(*MI->getParent(), MI->getIterator(), Reg);
    for (const MachineBasicBlock &MBB : MF)
      if (!MBB.livein_empty() && MBB.isLiveIn(Reg))
        for (MachineBasicBlock *From : MBB.predecessors())
          keepUntil(*From, From->instr_end(), Reg);
  }
}

} // namespace chordal
