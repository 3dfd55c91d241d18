// The remarks have the names and keys of those of LLVM's own allocator, so that the tools that read
// those can compare the two. Like it, they leave out the saves of callee-saved registers.

#include "Remarks.h"
#include "llvm/CodeGen/MachineBlockFrequencyInfo.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineLoopInfo.h"
#include "llvm/CodeGen/MachineOptimizationRemarkEmitter.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include <array>

using namespace llvm;

namespace chordal {
namespace {

constexpr const char *PassName = "regalloc";

enum Traffic { Spill, FoldedSpill, Reload, FoldedReload, Copy, Kinds };

constexpr struct {
  const char *CountKey, *Counted, *CostKey, *Costed;
} Wording[Kinds] = {
    {"NumSpills", "spills", "TotalSpillsCost", "spills"},
    {"NumFoldedSpills", "folded spills", "TotalFoldedSpillsCost", "folded spills"},
    {"NumReloads", "reloads", "TotalReloadsCost", "reloads"},
    {"NumFoldedReloads", "folded reloads", "TotalFoldedReloadsCost", "folded reloads"},
    {"NumVRCopies", "virtual registers copies", "TotalCopiesCost", "copies"},
};

struct Count {
  unsigned Written = 0;
  /// How many run in one call of the function.
  float Executed = 0;
};

using Tally = std::array<Count, Kinds>;
using Keyed = DiagnosticInfoOptimizationBase::Argument;

/// Calls `Note` with each kind of traffic that `MI` is.
void classify(const MachineInstr &MI, const WrappedFrame &Frame, function_ref<void(Traffic)> Note) {
  if (MI.isCopy())
    return Note(Copy);
  const MachineFunction &MF = *MI.getMF();
  const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
  for (const MachineMemOperand *Access : MI.memoperands()) {
    auto *Object = dyn_cast_or_null<FixedStackPseudoSourceValue>(Access->getPseudoValue());
    if (!Object)
      continue;
    int Slot = Object->getFrameIndex();
    if (!MF.getFrameInfo().isSpillSlotObjectIndex(Slot) ||
        any_of(Frame.Own, [&](const WrappedFrame::Save &Own) { return Own.Slot == Slot; }))
      continue;
    if (Access->isStore())
      Note(TII.isStoreToStackSlot(MI, Slot) ? Spill : FoldedSpill);
    if (Access->isLoad())
      Note(TII.isLoadFromStackSlot(MI, Slot) ? Reload : FoldedReload);
  }
}

void emit(MachineOptimizationRemarkEmitter &Emitter, MachineOptimizationRemarkMissed Remark,
          const Tally &Counts, StringRef Scope) {
  if (none_of(Counts, [](Count Each) { return Each.Written; }))
    return;
  for (auto [Words, Each] : zip(Wording, Counts))
    if (Each.Written)
      Remark << Keyed(Words.CountKey, Each.Written) << (Twine(" ") + Words.Counted + " ").str()
             << Keyed(Words.CostKey, Each.Executed)
             << (Twine(" total ") + Words.Costed + " cost ").str();
  Emitter.emit(Remark << ("generated in " + Scope).str());
}

} // namespace

void emitRemarks(MachineFunction &MF, const Analyses &Known, const WrappedFrame &Frame) {
  MachineOptimizationRemarkEmitter Emitter(MF, Known.Frequencies);
  if (!Known.Loops || !Emitter.allowExtraAnalysis(PassName))
    return;
  // No loop stands for the whole function.
  DenseMap<const MachineLoop *, Tally> Tallies;
  for (const MachineBasicBlock &MBB : MF)
    for (const MachineInstr &MI : MBB.instrs())
      classify(MI, Frame, [&](Traffic Kind) {
        for (const MachineLoop *Loop = Known.Loops->getLoopFor(&MBB);;
             Loop = Loop->getParentLoop()) {
          Count &Total = Tallies[Loop][Kind];
          ++Total.Written;
          Total.Executed += Known.Frequencies->getBlockFreqRelativeToEntryBlock(&MBB);
          if (!Loop)
            break;
        }
      });
  auto Loops = Known.Loops->getLoopsInReverseSiblingPreorder();
  for (const MachineLoop *Loop : reverse(Loops))
    emit(Emitter, {PassName, "LoopSpillReloadCopies", Loop->getStartLoc(), Loop->getHeader()},
         Tallies[Loop], "loop");
  DebugLoc Start;
  if (DISubprogram *Source = MF.getFunction().getSubprogram())
    Start = DILocation::get(Source->getContext(), Source->getLine(), 1, Source);
  emit(Emitter, {PassName, "SpillReloadCopies", Start, &MF.front()}, Tallies[nullptr], "function");
}

} // namespace chordal
