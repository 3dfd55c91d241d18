// Keeps debug instructions from changing how a call's arguments are discarded.
//
// At -Oz LLVM's prologue inserter discards them with pops, but not if a debug instruction follows
// the call's stack adjustment. So those wait at the head of the block while it runs, where it still
// resolves their frame indices.

#include "Pass.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/IR/Function.h"

using namespace llvm;

namespace chordal {
namespace {

struct Parked {
  MachineInstr *Call, *Debug;
};
using ParkedList = SmallVector<Parked, 0>;

void park(MachineFunction &MF, ParkedList &List) {
  const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
  for (MachineBasicBlock &MBB : MF) {
    auto Head = MBB.getFirstNonDebugInstr();
    MachineInstr *Call = nullptr;
    for (MachineInstr &MI : make_early_inc_range(MBB)) {
      if (Call && MI.isDebugInstr()) {
        List.push_back({Call, &MI});
        MBB.splice(Head, &MBB, MI);
      } else if (!TII.isFrameInstr(MI)) {
        Call = MI.isCall() ? &MI : nullptr;
      }
    }
  }
}

void putBack(MachineFunction &, ParkedList &List) {
  for (auto [Call, Debug] : reverse(List))
    Call->getParent()->insertAfter(Call, Debug->removeFromParent());
  List.clear();
}

class ParkingPass : public MachineFunctionPass {
public:
  static char ID;
  using Action = void(MachineFunction &, ParkedList &);

  ParkingPass(StringRef Name, Action *Act, std::shared_ptr<ParkedList> List)
      : MachineFunctionPass(ID), Name(Name), Act(Act), List(std::move(List)) {}

  StringRef getPassName() const override { return Name; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (!MF.getFunction().hasMinSize())
      return false;
    Act(MF, *List);
    return true;
  }

private:
  StringRef Name;
  Action *Act;
  std::shared_ptr<ParkedList> List;
};

char ParkingPass::ID;

} // namespace

std::pair<Pass *, Pass *> createDebugParkingPasses() {
  auto List = std::make_shared<ParkedList>();
  return {new ParkingPass("chordal debug parking", park, List),
          new ParkingPass("chordal debug return", putBack, List)};
}

} // namespace chordal
