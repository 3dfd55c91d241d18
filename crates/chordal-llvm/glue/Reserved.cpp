// Lets instructions read a zero register or the stack pointer directly.
//
// SSA form reaches such a register through a copy, and counts on the coalescer to remove it.

#include "Translation.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

using namespace llvm;

namespace chordal {
namespace {

bool isPlainCopy(const MachineInstr &MI) {
  return MI.isCopy() && MI.getNumOperands() == 2 && MI.getOperand(0).getReg().isVirtual();
}

/// Returns whether the instruction can name `Reg` there.
bool substitute(MachineOperand &Use, MCRegister Reg, const TargetSubtargetInfo &Subtarget) {
  const MachineInstr &MI = *Use.getParent();
  if (Use.getSubReg())
    Reg = Subtarget.getRegisterInfo()->getSubReg(Reg, Use.getSubReg());
  if (!Reg || Use.isTied() || Use.isImplicit())
    return false;
  if (MI.isCopy()) {
    // AArch64 has no move from zero to the stack pointer, which have the same number.
    if (Register To = MI.getOperand(0).getReg();
        To.isPhysical() && MI.getMF()->getRegInfo().isReserved(To))
      return false;
  } else {
    const TargetRegisterClass *RC =
        Subtarget.getInstrInfo()->getRegClass(MI.getDesc(), Use.getOperandNo());
    if (!isTargetSpecificOpcode(MI.getOpcode()) || !RC || !RC->contains(Reg))
      return false;
  }
  Use.setSubReg(0);
  Use.setIsKill(false);
  Use.setReg(Reg);
  return true;
}

} // namespace

void forwardConstantRegisters(MachineFunction &MF, const RegisterFile &File) {
  MachineRegisterInfo &MRI = MF.getRegInfo();
  const TargetSubtargetInfo &Subtarget = MF.getSubtarget();
  SmallVector<MachineInstr *, 32> Copies;
  for (MCRegister Reg : File.constants())
    for (MachineInstr &MI : MRI.use_nodbg_instructions(Reg))
      if (isPlainCopy(MI))
        Copies.push_back(&MI);
  while (!Copies.empty()) {
    MachineInstr &Copy = *Copies.pop_back_val();
    for (MachineOperand &Use :
         make_early_inc_range(MRI.use_nodbg_operands(Copy.getOperand(0).getReg())))
      if (substitute(Use, Copy.getOperand(1).getReg(), Subtarget) && isPlainCopy(*Use.getParent()))
        Copies.push_back(Use.getParent());
  }
}

bool forwardStackPointer(MachineInstr &Copy) {
  const MachineFunction &MF = *Copy.getMF();
  Register Name = Copy.getOperand(0).getReg(), Stack = stackPointer(MF);
  if (!isPlainCopy(Copy) || Copy.getOperand(1).getReg() != Stack)
    return false;
  const MachineRegisterInfo &MRI = MF.getRegInfo();
  const TargetSubtargetInfo &Subtarget = MF.getSubtarget();
  for (MachineInstr *MI = Copy.getNextNode(); MI && !MRI.use_nodbg_empty(Name);
       MI = MI->getNextNode()) {
    if (MI->isCall() || MI->modifiesRegister(Stack, Subtarget.getRegisterInfo()))
      break;
    for (MachineOperand &Use : MI->all_uses())
      if (Use.getReg() == Name && MI->mayStore())
        substitute(Use, Stack, Subtarget);
  }
  return MRI.use_nodbg_empty(Name);
}

} // namespace chordal
