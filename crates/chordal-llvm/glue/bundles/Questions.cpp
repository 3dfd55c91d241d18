// Puts the library's questions about bundles to the back end, in terms of machine instructions.

#include "Bundles.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

namespace chordal {
namespace {

cl::opt<bool> BlackBox("chordal-black-box",
                       cl::desc("Change no bundle, whatever the back end would allow"));

} // namespace

Bundling Bundles::describe() {
  if (!IsActive)
    return {};
  for (auto [MI, Desc] : Changed)
    MI->setDesc(*Desc);
  Changed.clear();
  Hooks = BlackBox || T.IsPlain ? nullptr : File.Hooks.bundler(MF, SlotBytes);
  return {slice(List), this,
          [](void *Self, const Question *Q) { return static_cast<Bundles *>(Self)->answer(*Q); }};
}

bool Bundles::hadRoomFor(Slice<SlotShape> Slots) {
  if (!Hooks)
    return true;
  dropSamples();
  uint64_t Bytes = 0;
  for (SlotShape Shape : Slots)
    Bytes += File.slotSize(Shape.Size) + Shape.Align - std::min(Shape.Align, 4u);
  return Bytes <= SlotBytes || (SlotBytes = 2 * Bytes, false);
}

bool Bundles::answer(const Question &Q) {
  SmallVector<MachineInstr *, 8> Members, Subject;
  auto Expands = [&](Member M) { return expand(M, Members); };
  if (!Hooks || !all_of(Q.Bundle, Expands) || !expand(Q.Subject, Subject) || Subject.size() > 1)
    return false;
  MachineInstr &MI = *Subject.front();
  bool IsOwn = Q.Subject.Is == Member::Inst;
  if (Q.Asks == Question::CanLeave)
    return Hooks->canLeave(Members, MI, Q.To);
  if (Q.Asks == Question::CanJoin)
    return IsOwn ? Hooks->canAppend(Members, MI) : Hooks->canInsert(Members, MI);
  if (!IsOwn)
    return true;

  for (MachineInstr *It : concat<MachineInstr *>(Members, Subject))
    Changed.try_emplace(It, &It->getDesc());
  if (Q.Asks == Question::Leave)
    Hooks->leave(Members, MI, Q.To);
  else
    Hooks->append(Members, MI);
  return true;
}

/// Returns false if no machine instruction stands for `M`.
bool Bundles::expand(Member M, SmallVectorImpl<MachineInstr *> &Into) {
  size_t Before = Into.size();
  if (M.Is == Member::Inst)
    appendOwn(M.Index, Into);
  else if (MachineInstr *Sample = sample(M))
    Into.push_back(Sample);
  return Into.size() > Before;
}

/// Inserted code of this kind, if it is a single instruction.
MachineInstr *Bundles::sample(Member M) {
  auto [Entry, IsNew] = Samples.try_emplace({M.Is, M.Index});
  if (!IsNew)
    return Entry->second;
  if (!Scratch) {
    Scratch = MF.CreateMachineBasicBlock();
    ScratchSlot = MF.getFrameInfo().CreateSpillStackObject(1, Align(1));
  }
  MachineBasicBlock::iterator End = Scratch->end();
  if (M.Is == Member::Remat) {
    // Its three-address form, or the move that a copy becomes, is not known yet.
    MachineInstr *Original = T.Origins[M.Index].MI;
    bool IsAsWritten = Original && T.Insts[M.Index].Untied == NotOffered && !Original->isCopy();
    return Entry->second = IsAsWritten ? Original : nullptr;
  }
  const RegisterFile::Class &Class = File.regClass(M.Index);
  MCRegister From = Class.Members.find_first(), To = Class.Members.find_last();
  MachineFrameInfo &Frame = MF.getFrameInfo();
  Frame.setObjectSize(ScratchSlot, File.slotSize(Class.Size));
  return Entry->second = onlyInstructionOf({Scratch, End}, [&] {
           if (M.Is == Member::Move)
             TII.copyPhysReg(*Scratch, End, DebugLoc(), To, From, /*KillSrc=*/false);
           else if (M.Is == Member::Spill)
             TII.storeRegToStackSlot(*Scratch, End, From, false, ScratchSlot, Class.Source, {});
           else
             TII.loadRegFromStackSlot(*Scratch, End, To, ScratchSlot, Class.Source, {});
         });
}

void Bundles::dropSamples() {
  Samples.clear();
  if (!Scratch)
    return;
  Scratch->clear();
  MF.deleteMachineBasicBlock(std::exchange(Scratch, nullptr));
  MF.getFrameInfo().RemoveStackObject(ScratchSlot);
}

} // namespace chordal
