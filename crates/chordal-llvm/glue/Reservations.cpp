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
  SmallVector<const MachineBasicBlock *, 8> Stack;
  for (MachineBasicBlock &MBB : MF)
    for (MachineInstr &MI : MBB)
      if (MI.getDesc().mayStore() && IsAmong(MI, StoreNames) && !std::exchange(Stores[&MBB], &MI))
        Stack.push_back(&MBB);
  while (!Stack.empty()) {
    const MachineBasicBlock &MBB = *Stack.pop_back_val();
    if (none_of(MBB, [&](const MachineInstr &MI) { return IsAmong(MI, LoadNames); }))
      for (const MachineBasicBlock *Predecessor : MBB.predecessors())
        if (Stores.try_emplace(Predecessor).second)
          Stack.push_back(Predecessor);
  }
}

} // namespace chordal
