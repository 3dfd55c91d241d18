// Makes the live-ins of stack registers exact.
//
// The library may list a register that holds a live value which is next read from its slot. Most
// passes only lose a chance by that. The one that maps registers onto the x87 stack would never pop
// the value.

#include "Translation.h"

using namespace llvm;

namespace chordal {

void trimStackLiveIns(MachineFunction &MF, const RegisterFile &File) {
  struct Flow {
    /// Both have a bit for each stack register.
    unsigned LiveIn = 0, Written = 0;
  };
  std::vector<Flow> Flows(MF.getNumBlockIDs());
  for (const MachineBasicBlock &MBB : MF) {
    Flow &F = Flows[MBB.getNumber()];
    for (const MachineInstr &MI : MBB) {
      unsigned Written = 0;
      for (const MachineOperand &MO : MI.operands()) {
        if (MO.isRegMask())
          Written = ~0u;
        if (!MO.isReg() || !MO.getReg().isPhysical() || MO.isDebug())
          continue;
        if (MO.isDef())
          Written |= File[MO.getReg()].StackBit;
        else if (!MO.isUndef())
          F.LiveIn |= File[MO.getReg()].StackBit & ~F.Written;
      }
      F.Written |= Written;
    }
  }

  for (bool Changed = true; std::exchange(Changed, false);)
    for (const MachineBasicBlock &MBB : reverse(MF)) {
      Flow &F = Flows[MBB.getNumber()];
      for (const MachineBasicBlock *Successor : MBB.successors()) {
        unsigned New = Flows[Successor->getNumber()].LiveIn & ~F.Written & ~F.LiveIn;
        F.LiveIn |= New;
        Changed |= New != 0;
      }
    }

  // An argument is on the stack whether or not it is read.
  for (MachineBasicBlock &MBB : drop_begin(MF))
    for (auto It = MBB.livein_begin(); It != MBB.livein_end();)
      It = File[It->PhysReg].StackBit & ~Flows[MBB.getNumber()].LiveIn ? MBB.removeLiveIn(It)
                                                                       : std::next(It);
}

} // namespace chordal
