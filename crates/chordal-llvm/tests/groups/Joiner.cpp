// A plugin whose pass puts all 64-bit exclusive ors in one group, as a back end's pass would.

#include <chordal/Groups.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/Target/RegisterTargetPassConfigCallback.h>

using namespace llvm;

namespace {

char ID;

struct Joiner : MachineFunctionPass {
  Joiner() : MachineFunctionPass(ID) {}

  bool runOnMachineFunction(MachineFunction &MF) override {
    for (MachineBasicBlock &MBB : MF)
      for (MachineInstr &MI : MBB)
        if (MF.getSubtarget().getInstrInfo()->getName(MI.getOpcode()) == "XOR64rr")
          chordal::joinGroup(MI, "exclusive");
    return true;
  }
};

RegisterTargetPassConfigCallback Registration([](auto &, auto &, TargetPassConfig *Config) {
  Config->insertPass(&ProcessImplicitDefsID, new Joiner);
});

} // namespace
