// What runs on SSA form just ahead of allocation, for the targets that ask for it: LLVM's
// instruction scheduler, and live intervals for a pass of the target's own.

#include "Backends.h"
#include "Pass.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/MachineDominators.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineLoopInfo.h"
#include "llvm/CodeGen/MachineScheduler.h"
#include "llvm/CodeGen/RegisterClassInfo.h"

using namespace llvm;

namespace chordal {
namespace {

/// LLVM's own pass would move instructions above the phis.
class SchedulingPass : public MachineFunctionPass, MachineSchedContext {
public:
  static char ID;

  SchedulingPass() : MachineFunctionPass(ID) {}

  StringRef getPassName() const override { return "chordal driver of the instruction scheduler"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    Usage.addRequired<MachineDominatorTreeWrapperPass>();
    Usage.addRequired<MachineLoopInfoWrapperPass>();
    Usage.addRequired<AAResultsWrapperPass>();
    Usage.addRequired<LiveIntervalsWrapperPass>();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    if (skipFunction(Function.getFunction()) || !Function.getSubtarget().enableMachineScheduler())
      return false;
    MF = &Function;
    TM = &Function.getTarget();
    MDT = &getAnalysis<MachineDominatorTreeWrapperPass>().getDomTree();
    MLI = &getAnalysis<MachineLoopInfoWrapperPass>().getLI();
    AA = &getAnalysis<AAResultsWrapperPass>().getAAResults();
    LIS = &getAnalysis<LiveIntervalsWrapperPass>().getLIS();
    RegClassInfo->runOnMachineFunction(Function);
    std::unique_ptr<ScheduleDAGInstrs> Scheduler(TM->createMachineScheduler(this));
    if (!Scheduler)
      Scheduler.reset(createSchedLive(this));
    for (MachineBasicBlock &MBB : Function)
      schedule(*Scheduler, MBB);
    Scheduler->finalizeSchedule();
    return true;
  }

private:
  /// Boundaries stay where they are, so each one still marks a region's end after others have run.
  void schedule(ScheduleDAGInstrs &Scheduler, MachineBasicBlock &MBB) {
    const TargetInstrInfo &TII = *MF->getSubtarget().getInstrInfo();
    auto IsBoundary = [&](const MachineInstr &MI) {
      return MI.isPHI() || MI.isCall() || MI.isFakeUse() || TII.isSchedulingBoundary(MI, &MBB, *MF);
    };
    Scheduler.startBlock(&MBB);
    for (auto Begin = MBB.begin(); Begin != MBB.end();) {
      auto End = std::find_if(Begin, MBB.end(), IsBoundary);
      if (size_t Size = range_size(instructionsWithoutDebug(Begin, End)); Size > 1) {
        Scheduler.enterRegion(&MBB, Begin, End, Size);
        Scheduler.schedule();
        Scheduler.exitRegion();
      }
      Begin = End == MBB.end() ? End : std::next(End);
    }
    Scheduler.finishBlock();
  }
};

char SchedulingPass::ID;

/// To the pass manager this is LLVM's analysis.
class IntervalsOnDemand : public LiveIntervalsWrapperPass {
  bool runOnMachineFunction(MachineFunction &MF) override {
    if (!backendOf(MF).needsLiveIntervals(MF))
      return false;
    const MachineRegisterInfo &MRI = MF.getRegInfo();
    auto IsPhi = [](const MachineInstr &MI) { return MI.isPHI(); };
    for (unsigned Index = 0, End = MRI.getNumVirtRegs(); Index < End; ++Index)
      if (Register Reg = Register::index2VirtReg(Index);
          !MRI.def_empty(Reg) && any_of(MRI.use_instructions(Reg), IsPhi))
        keepAlive(MF, Reg);
    LiveIntervalsWrapperPass::runOnMachineFunction(MF);
    return true;
  }

  /// LLVM overlooks phis when it shrinks an interval to its uses, and would take a value that only
  /// they read for dead. So a copy reads it too, which comes to nothing in allocation.
  void keepAlive(MachineFunction &MF, Register Reg) {
    MachineRegisterInfo &MRI = MF.getRegInfo();
    MachineInstr &Def = *MRI.getVRegDef(Reg);
    MachineBasicBlock &MBB = *Def.getParent();
    auto Where = Def.isPHI() ? MBB.SkipPHIsAndLabels(MBB.begin())
                             : std::next(MachineBasicBlock::iterator(Def));
    MachineInstr *Copy =
        BuildMI(MBB, Where, DebugLoc(), MF.getSubtarget().getInstrInfo()->get(TargetOpcode::COPY),
                MRI.cloneVirtualRegister(Reg))
            .addReg(Reg);
    getAnalysis<SlotIndexesWrapperPass>().getSI().insertMachineInstrInMaps(*Copy);
  }
};

} // namespace

Pass *createInstructionSchedulingPass() { return new SchedulingPass; }
Pass *createIntervalsPass() { return new IntervalsOnDemand; }

} // namespace chordal
