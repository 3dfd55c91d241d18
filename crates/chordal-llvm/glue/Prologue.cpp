// Gets a prologue and an epilogue for each of a function's markers.
//
// LLVM's prologue inserter serves one save point and one restore point. So it is given three empty
// blocks ahead of the function, with no edge into it: one to fill with the prologue, one with the
// epilogue, and one that says what is live after that. The code is then copied to each marker.

#include "Backends.h"
#include "Frame.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

using namespace llvm;

namespace chordal {
namespace {

/// The markers that set the frame up or take it down, in no particular order.
SmallVector<MachineInstr *, 16> markersOf(MachineFunction &MF) {
  SmallVector<MachineInstr *, 16> Found;
  for (MachineInstr &MI : MF.getRegInfo().def_instructions(stackPointer(MF)))
    if (markerOf(MI) != Marker::None)
      Found.push_back(&MI);
  return Found;
}

class FramePass : public MachineFunctionPass {
public:
  FramePass(char &ID, std::shared_ptr<WrappedFrames> Frames)
      : MachineFunctionPass(ID), Frames(std::move(Frames)) {}

  /// The extra blocks are gone again before any pass asks about the flow graph.
  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    const WrappedFrame *Frame = Frames->find(MF);
    if (Frame)
      run(MF, *Frame);
    return Frame;
  }

protected:
  virtual void run(MachineFunction &, const WrappedFrame &) = 0;

private:
  std::shared_ptr<WrappedFrames> Frames;
};

class Preparation : public FramePass {
public:
  static char ID;
  using FramePass::FramePass;

  StringRef getPassName() const override { return "chordal frame preparation"; }

private:
  void run(MachineFunction &MF, const WrappedFrame &Frame) override {
    if (!Frame.Own.empty() && backendOf(MF).savesBelowPushes()) {
      MachineFrameInfo &MFI = MF.getFrameInfo();
      int64_t Offset = backendOf(MF).endOfPushes(MF);
      for (WrappedFrame::Save Saved : Frame.Own)
        MFI.setObjectOffset(Saved.Slot, Offset -= MFI.getObjectSize(Saved.Slot));
    }
    if (Frame.Moves)
      addModels(MF);
  }

  void addModels(MachineFunction &MF) {
    const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
    if (StringRef Name = backendOf(MF).flags(); !Flags && !Name.empty())
      Flags = registerNamed(MF, Name);
    bool OpensInFlags = false, ClosesInFlags = false;
    for (MachineInstr *MI : markersOf(MF))
      (markerOf(*MI) == Marker::Open ? OpensInFlags : ClosesInFlags) |=
          Flags && MI->getParent()->computeRegisterLiveness(&TRI, Flags, MI, UINT_MAX) !=
                       MachineBasicBlock::LQR_Dead;

    auto Prepend = [&] {
      MF.push_front(MF.CreateMachineBasicBlock());
      return &MF.front();
    };
    MachineBasicBlock *After = Prepend(), *Epilogue = Prepend(), *Prologue = Prepend();
    Prologue->addSuccessor(Epilogue);
    Epilogue->addSuccessor(After);
    if (OpensInFlags) {
      Prologue->addLiveIn(Flags);
      Epilogue->addLiveIn(Flags);
    }
    if (ClosesInFlags)
      After->addLiveIn(Flags);
    MF.getFrameInfo().setSavePoints({{Prologue, {}}});
    MF.getFrameInfo().setRestorePoints({{Epilogue, {}}});
  }

  MCRegister Flags;
};

class Placement : public FramePass {
public:
  static char ID;
  using FramePass::FramePass;

  StringRef getPassName() const override { return "chordal frame placement"; }

private:
  void run(MachineFunction &MF, const WrappedFrame &Frame) override {
    const MachineFrameInfo &MFI = MF.getFrameInfo();
    for (const CalleeSavedInfo &Push : MFI.getCalleeSavedInfo())
      if (!Frame.Own.empty() && backendOf(MF).savesBelowPushes() &&
          MFI.getObjectOffset(Push.getFrameIdx()) <= MFI.getObjectOffset(Frame.Own[0].Slot))
        reportFrameError(MF, "the prologue pushes a register onto another's slot");
    if (!Frame.Moves)
      return;
    verifyModels(MF);
    copyModels(MF);
    // A target may save more than was written. Later passes must not take those where the frame is
    // down.
    for (const CalleeSavedInfo &Push : MFI.getCalleeSavedInfo())
      if (!is_contained(Frame.Pushed, Push.getReg()) && !MF.getRegInfo().isReserved(Push.getReg()))
        for (MachineBasicBlock &MBB : MF)
          if (!MBB.isLiveIn(Push.getReg()))
            MBB.addLiveIn(Push.getReg());
  }

  /// The models were made with no value live, so they must not have taken a scratch register.
  static void verifyModels(const MachineFunction &MF) {
    for (const MachineBasicBlock *Model : {&MF.front(), MF.front().getNextNode()})
      for (const MachineInstr &MI : *Model)
        for (const MachineOperand &Def : MI.all_defs()) {
          auto IsIt = [&](const CalleeSavedInfo &Push) {
            return Push.getReg() == Def.getReg().asMCReg();
          };
          if (MF.getRegInfo().isAllocatable(Def.getReg()) &&
              none_of(MF.getFrameInfo().getCalleeSavedInfo(), IsIt))
            return reportFrameError(MF, "the prologue or the epilogue needs a scratch register");
        }
  }

  static void copyModels(MachineFunction &MF) {
    MachineBasicBlock &Prologue = MF.front(), &Epilogue = *Prologue.getNextNode(),
                      &After = *Epilogue.getNextNode();
    for (MachineInstr *MI : markersOf(MF))
      copyAfter(*MI, markerOf(*MI) == Marker::Open ? Prologue : Epilogue);
    Prologue.removeSuccessor(&Epilogue);
    Epilogue.removeSuccessor(&After);
    for (MachineBasicBlock *Model : {&Prologue, &Epilogue, &After})
      Model->eraseFromParent();
  }

  /// The marker stays, or LLVM could hoist an instruction away from its unwind directive.
  static void copyAfter(MachineInstr &At, const MachineBasicBlock &Model) {
    MachineBasicBlock &MBB = *At.getParent();
    auto Before = std::next(At.getIterator());
    for (const MachineInstr &MI : Model) {
      MachineInstr *Copy = MBB.getParent()->CloneMachineInstr(&MI);
      Copy->setFlags(MI.getFlags() | At.getFlags());
      Copy->setDebugLoc(At.getDebugLoc());
      MBB.insert(Before, Copy);
    }
  }
};

char Preparation::ID;
char Placement::ID;

} // namespace

Pass *createFramePreparationPass(std::shared_ptr<WrappedFrames> Frames) {
  return new Preparation(Preparation::ID, std::move(Frames));
}

Pass *createFramePlacementPass(std::shared_ptr<WrappedFrames> Frames) {
  return new Placement(Placement::ID, std::move(Frames));
}

} // namespace chordal
