// The calls of a function that is about to be allocated.

#include "Calls.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/DiagnosticInfo.h"

using namespace llvm;

namespace chordal {

Callee *Calls::calleeOf(const MachineInstr &Call) {
  if (!Call.getNumOperands() || !Call.getOperand(0).isGlobal() || Call.getOperand(0).getOffset())
    return nullptr;
  return Functions.lookup(Call.getOperand(0).getGlobal());
}

Links Calls::enter(MachineFunction &MF) {
  Links Result;
  if (Functions.empty())
    return Result;
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  const uint32_t *Usual = TRI.getCallPreservedMask(MF, CallingConv::C);
  for (MachineBasicBlock &MBB : MF)
    for (MachineInstr &MI : MBB)
      if (Callee *Known = MI.getDesc().isCall() ? calleeOf(MI) : nullptr)
        narrow(MI, *Known, Usual);

  const Callee *Own = Functions.lookup(&MF.getFunction());
  if (!Own)
    return Result;
  Result.Linked = Own->IsExact ? Linkage::Exact : Linkage::Replaceable;
  // A pass since the survey, such as one that merges functions, may have taken its address.
  if (Own->Price >= 0 && !MF.getFunction().hasAddressTaken()) {
    Result.Waivable = Scratch->waivable();
    Result.Price = Own->Price;
  }
  for (auto [Bit, Reg] : enumerate(Scratch->registers()))
    if (!(Own->Promised >> Bit & 1))
      MF.getRegInfo().reserveReg(Reg, &TRI);
  return Result;
}

void Calls::narrow(MachineInstr &Call, Callee &Known, const uint32_t *Usual) {
  MachineFunction &MF = *Call.getMF();
  auto Mask = find_if(Call.operands(), [](const MachineOperand &MO) { return MO.isRegMask(); });
  bool HasMask = Mask != Call.operands_end();
  // The survey rules all this out. If it has missed a case, wrong code would be the alternative.
  if (any_of(Known.Waived, [&](MCPhysReg Reg) {
        return !HasMask || Call.isReturn() || MF.getRegInfo().isReserved(Reg);
      }))
    MF.getFunction().getContext().diagnose(DiagnosticInfoRegAllocFailure(
        "chordal: internal error: a call cannot do without a register that its callee does not "
        "save (-chordal-ipra=false avoids this)",
        MF.getFunction()));

  // Machine code does not say which call it is that returns twice.
  bool IsUsual = HasMask && Mask->getRegMask() == Usual && !MF.exposesReturnsTwice();
  if (!IsUsual) {
    if (HasMask && !Known.Waived.empty())
      Mask->setRegMask(Scratch->mask(Mask->getRegMask(), AllScratch, Known.Waived));
    return;
  }
  if (Known.Destroyed == AllScratch && Known.Waived.empty())
    return;
  if (std::exchange(Known.Convention, Usual) != Usual)
    Known.Mask = Scratch->mask(Usual, Known.Destroyed, Known.Waived);
  Mask->setRegMask(Known.Mask);

  // A linker can still put other code in the place of a global symbol, as for --wrap.
  MachineOperand &Name = Call.getOperand(0);
  auto *F = const_cast<GlobalValue *>(Name.getGlobal());
  if (F->hasLocalLinkage() || F->isDeclaration())
    return;
  if (!Known.LocalName) {
    Known.LocalName = GlobalAlias::create(GlobalValue::PrivateLinkage, F->getName() + ".local", F);
    Functions[Known.LocalName] = &Known;
  }
  Name.ChangeToGA(Known.LocalName, 0, Name.getTargetFlags());
}

void Calls::leave(MachineFunction &MF, const Registers &Waived) {
  for (MCPhysReg Reg : Waived)
    MF.getRegInfo().disableCalleeSavedRegister(Reg);
  if (Waived.empty())
    return;
  Functions.lookup(&MF.getFunction())->Waived = Waived;
  // Its callers, which are still IR, have to be there when it returns.
  for (User *U : MF.getFunction().users())
    if (auto *Call = dyn_cast<CallInst>(U))
      Call->setTailCallKind(CallInst::TCK_NoTail);
}

} // namespace chordal
