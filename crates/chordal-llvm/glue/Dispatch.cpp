#include "Dispatch.h"
#include "Backends.h"
#include "llvm/CodeGen/MachineBlockFrequencyInfo.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/MC/MCContext.h"

using namespace llvm;

namespace chordal {
namespace {

/// One way to the goto is kept apart for so many handlers. The others still get a jump for each
/// kind of ending, and more would only take room.
constexpr unsigned HandlersToAWay = 4;

bool leadsOnlyOn(const MachineBasicBlock *MBB) { return MBB->succ_size() == 1; }

/// The blocks that LLVM could copy `Goto` into. Several ways often share one last join before it.
SmallVector<MachineBasicBlock *> waysTo(MachineBasicBlock &Goto) {
  SmallVector<MachineBasicBlock *> Ways;
  for (MachineBasicBlock *From : make_filter_range(Goto.predecessors(), leadsOnlyOn))
    if (From->pred_size() > 1 && all_of(From->predecessors(), leadsOnlyOn))
      append_range(Ways, From->predecessors());
    else
      Ways.push_back(From);
  return Ways;
}

} // namespace

void keepHandlersApart(MachineFunction &MF, const Analyses &Known) {
  if (!Known.Frequencies || MF.getFunction().hasOptSize() || !backendOf(MF).takesLabels())
    return;
  auto Frequency = [&](MachineBasicBlock *MBB) { return Known.Frequencies->getBlockFreq(MBB); };
  const MCInstrDesc &Label = MF.getSubtarget().getInstrInfo()->get(TargetOpcode::ANNOTATION_LABEL);
  for (MachineBasicBlock &Goto : MF) {
    if (Goto.succ_size() < HandlersToAWay || !Goto.terminatorIsComputedGotoWithSuccessors())
      continue;
    SmallVector<MachineBasicBlock *> Ways = waysTo(Goto);
    stable_sort(Ways, [&](auto *A, auto *B) { return Frequency(A) > Frequency(B); });
    // No two labels are alike, and they take no room.
    for (MachineBasicBlock *Way : ArrayRef(Ways).take_front(Goto.succ_size() / HandlersToAWay))
      BuildMI(*Way, Way->getFirstTerminator(), DebugLoc(), Label)
          .addSym(MF.getContext().createTempSymbol());
  }
}

} // namespace chordal
