// Reads what a function destroys off its final code.
//
// Code that cannot reach a return is left out. What leaves by an exception or a `longjmp` arrives
// where no more than the convention is assumed.

#include "Calls.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

namespace chordal {
namespace {

/// Inline assembly ahead of `unreachable` may return by itself.
bool mayReturn(const MachineBasicBlock &MBB) {
  return any_of(MBB.terminators(), [](const MachineInstr &MI) { return MI.isReturn(); }) ||
         (MBB.succ_empty() && any_of(MBB, [](const MachineInstr &MI) { return MI.isInlineAsm(); }));
}

/// By block number.
BitVector blocksThatMayReturn(const MachineFunction &MF) {
  BitVector Found(MF.getNumBlockIDs());
  SmallVector<const MachineBasicBlock *, 32> Stack;
  auto Add = [&](const MachineBasicBlock *MBB) {
    if (!Found[MBB->getNumber()])
      Stack.push_back(MBB);
    Found.set(MBB->getNumber());
  };
  for (const MachineBasicBlock &MBB : MF)
    if (mayReturn(MBB))
      Add(&MBB);
  while (!Stack.empty())
    for_each(Stack.pop_back_val()->predecessors(), Add);
  return Found;
}

class ClobberPass : public MachineFunctionPass {
public:
  static char ID;

  ClobberPass(std::shared_ptr<Calls> Known, bool BeforeOutliner)
      : MachineFunctionPass(ID), Known(std::move(Known)), BeforeOutliner(BeforeOutliner) {}

  StringRef getPassName() const override { return "chordal clobbers"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    Callee *Own = Known->Functions.lookup(&MF.getFunction());
    if (!Own || !Own->IsExact || (Own->IsFinal && Own->Destroyed == AllScratch))
      return false;
    BitVector MayReturn = blocksThatMayReturn(MF);
    // The outliner saves a return address in any register that seems free.
    bool IsOpaque = MayReturn.none() || MF.callsEHReturn() || MF.exposesReturnsTwice() ||
                    MF.getProperties().hasFailedRegAlloc() ||
                    (BeforeOutliner && (Known->SplitsLate || mayBeOutlinedFrom(MF)));
    ScratchSet Destroyed = IsOpaque ? AllScratch : destroyed(MF, MayReturn, nullptr);
    if (Destroyed & ~Own->Destroyed && !MF.getProperties().hasFailedRegAlloc())
      report(MF, *Own);
    if (std::exchange(Own->IsFinal, true))
      return false;
    Own->Destroyed = Destroyed;
    Own->Convention = nullptr;
    if (Known->Summary && !IsOpaque)
      chordal_add_needs(Known->Summary->Library.get(), Own->Number, needs(MF, MayReturn));
    return false;
  }

private:
  /// Calls to `Ignored` count for nothing.
  ScratchSet destroyed(const MachineFunction &MF, const BitVector &MayReturn,
                       const SmallPtrSetImpl<const Callee *> *Ignored) {
    const ScratchRegisters &Scratch = *Known->Scratch;
    ScratchSet All = 0;
    for (const MachineBasicBlock &MBB : MF) {
      if (!MayReturn[MBB.getNumber()])
        continue;
      if (MBB.isEHPad())
        return AllScratch;
      for (const MachineInstr &MI : MBB.instrs()) {
        bool IsCall = MI.getDesc().isCall();
        if (IsCall) {
          const Callee *Other = Known->calleeOf(MI);
          if (!Other || !Ignored || !Ignored->contains(Other))
            All |= Other && isBound(MI) ? Other->Destroyed : AllScratch;
          if (All == AllScratch)
            return All;
        }
        for (const MachineOperand &MO : MI.operands())
          if (MO.isReg() && MO.isDef())
            All |= Scratch.overlapping(MO.getReg());
          else if (MO.isRegMask() && !IsCall)
            All |= Scratch.clobberedBy(MO.getRegMask());
      }
    }
    return All;
  }

  /// Whether a call names its callee by a symbol that the linker cannot give to other code.
  static bool isBound(const MachineInstr &Call) {
    const GlobalValue &Name = *Call.getOperand(0).getGlobal();
    return Name.hasLocalLinkage() || Name.isDeclaration();
  }

  /// A second compilation must find room for all that the function names, even on the way to a
  /// trap.
  Needs needs(const MachineFunction &MF, const BitVector &MayReturn) {
    SmallPtrSet<const Callee *, 16> Planned;
    for (const BasicBlock &BB : MF.getFunction())
      for (const Instruction &I : BB)
        if (auto *Call = dyn_cast<CallBase>(&I))
          Planned.insert(Known->Functions.lookup(directCallee(*Call)));
    Needs Result{destroyed(MF, MayReturn, &Planned), {}};
    const TargetLowering &TLI = *MF.getSubtarget().getTargetLowering();
    for (auto *Reg = MF.getSubtarget().getRegisterInfo()->getCalleeSavedRegs(&MF); *Reg; ++Reg)
      if (MF.getRegInfo().isPhysRegModified(*Reg)) {
        Result.Saved[0] += is_contained(Known->Scratch->waivable(), *Reg);
        Result.Saved[1] +=
            TLI.isTypeLegal(MVT::f64) && TLI.getRegClassFor(MVT::f64)->contains(*Reg);
      }
    for (const MachineBasicBlock &MBB : MF) {
      for (const auto &In : MBB.liveins())
        Result.Scratch |= Known->Scratch->overlapping(In.PhysReg);
      for (const MachineInstr &MI : MBB.instrs())
        for (const MachineOperand &MO : MI.operands())
          if (MO.isReg() && !MO.isDebug())
            Result.Scratch |= Known->Scratch->overlapping(MO.getReg());
    }
    Result.Scratch &= maskTrailingOnes<ScratchSet>(Known->Scratch->registers().size());
    return Result;
  }

  static void report(const MachineFunction &MF, const Callee &Own) {
    MF.getFunction().getContext().diagnose(DiagnosticInfoRegAllocFailure(
        Own.IsFinal ? "chordal: internal error: a late pass has taken a register that callers rely "
                      "on (-chordal-ipra=false avoids this)"
                    : "chordal: the plan promises a register that the code destroys; make the "
                      "summaries and the plan again, with the options of this compilation",
        MF.getFunction()));
  }

  std::shared_ptr<Calls> Known;
  bool BeforeOutliner;
};

char ClobberPass::ID;

} // namespace

bool mayBeOutlinedFrom(MachineFunction &MF) {
  const cl::Option *Always = cl::getRegisteredOptions().lookup("enable-machine-outliner");
  return (Always && Always->getNumOccurrences()) ||
         MF.getSubtarget().getInstrInfo()->shouldOutlineFromFunctionByDefault(MF);
}

Pass *createClobberPass(std::shared_ptr<Calls> Known, bool BeforeOutliner) {
  return new ClobberPass(std::move(Known), BeforeOutliner);
}

} // namespace chordal
