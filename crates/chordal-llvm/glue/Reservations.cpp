#include "Reservations.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace chordal {

void Reservations::find(MachineFunction &MF, const Backend &Hooks) {
  StringRef StoreNames = Hooks.exclusiveAccesses(true), LoadNames = Hooks.exclusiveAccesses(false);
  if (StoreNames.empty())
    return;
  auto IsAmong = [&](const MachineInstr &MI, StringRef Prefixes) {
    return MI.getNumExplicitDefs() && MI.mayLoadOrStore() && MI.hasOrderedMemoryRef() &&
           any_of(split(Prefixes, ' '), [&](StringRef Prefix) {
             return MF.getSubtarget().getInstrInfo()->getName(MI.getOpcode()).starts_with(Prefix);
           });
  };
  auto IsLoad = [&](const MachineInstr &MI) { return IsAmong(MI, LoadNames); };
  // The blocks at whose head a reservation may be held.
  SmallVector<const MachineBasicBlock *, 8> Stack;
  for (MachineBasicBlock &MBB : MF)
    for (MachineInstr &MI : MBB)
      if (MI.getDesc().mayStore() && IsAmong(MI, StoreNames) &&
          !std::exchange(Blocks[&MBB].Store, &MI) &&
          std::none_of(MBB.begin(), MachineBasicBlock::iterator(MI), IsLoad))
        Stack.push_back(&MBB);
  while (!Stack.empty())
    for (const MachineBasicBlock *Predecessor : Stack.pop_back_val()->predecessors())
      if (!std::exchange(Blocks[Predecessor].IsHeldAtEnd, true) && none_of(*Predecessor, IsLoad))
        Stack.push_back(Predecessor);
}

} // namespace chordal
