#include "JumpTables.h"
#include "llvm/CodeGen/MachineJumpTableInfo.h"
#include "llvm/CodeGen/MachineLoopInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

using namespace llvm;

namespace chordal {
namespace {

/// The longest chain of instructions from a table's address to its branch.
constexpr unsigned Reach = 6;

/// Adds the tables that `MI` may be computed from.
void collectTables(const MachineInstr &MI, unsigned Depth, SmallVectorImpl<unsigned> &Tables) {
  for (const MachineOperand &MO : MI.operands()) {
    if (MO.isJTI() && !is_contained(Tables, MO.getIndex()))
      Tables.push_back(MO.getIndex());
    if (Depth && MO.isReg() && MO.isUse() && MO.getReg().isVirtual())
      if (const MachineInstr *Def = MI.getMF()->getRegInfo().getVRegDef(MO.getReg());
          Def && !Def->isPHI())
        collectTables(*Def, Depth - 1, Tables);
  }
}

} // namespace

void JumpTables::find(const MachineFunction &MF) {
  Own.clear();
  const MachineJumpTableInfo *Info = MF.getJumpTableInfo();
  if (!Info || Info->getEntryKind() == MachineJumpTableInfo::EK_Inline)
    return;
  SmallVector<unsigned, 16> NumBranches(Info->getJumpTables().size());
  for (const MachineBasicBlock &MBB : MF) {
    auto Branch = MBB.getFirstTerminator();
    if (MBB.succ_empty() ||
        std::none_of(Branch, MBB.end(), [](auto &MI) { return MI.isIndirectBranch(); }))
      continue;
    SmallVector<unsigned, 2> Tables;
    collectTables(*Branch, Reach, Tables);
    if (Tables.size() == 1 && Branch->isIndirectBranch()) {
      Own[&MBB] = Tables[0];
      ++NumBranches[Tables[0]];
      continue;
    }
    // It may be using any table that leads only to its successors.
    for (auto [Count, Table] : zip(NumBranches, Info->getJumpTables()))
      if (all_of(Table.MBBs, [&](const MachineBasicBlock *To) { return MBB.isSuccessor(To); }))
        Count += 2;
  }
  for (auto [MBB, Table] : make_early_inc_range(Own))
    if (NumBranches[Table] != 1)
      Own.erase(MBB);
}

MachineBasicBlock *JumpTables::split(MachineBasicBlock &From, MachineBasicBlock &To,
                                     MachineLoopInfo *Loops) const {
  MachineFunction &MF = *From.getParent();
  MachineBasicBlock *New = MF.CreateMachineBasicBlock();
  MF.insert(std::next(From.getIterator()), New);
  MF.getJumpTableInfo()->ReplaceMBBInJumpTable(Own.lookup(&From), &To, New);
  From.replaceSuccessor(&To, New);
  New->addSuccessor(&To);
  if (!New->isLayoutSuccessor(&To))
    MF.getSubtarget().getInstrInfo()->insertUnconditionalBranch(*New, &To,
                                                                From.findBranchDebugLoc());
  for (const auto &In : To.liveins())
    New->addLiveIn(In);
  MachineLoop *Loop = Loops ? Loops->getLoopFor(&From) : nullptr;
  while (Loop && !Loop->contains(&To))
    Loop = Loop->getParentLoop();
  if (Loop)
    Loop->addBasicBlockToLoop(New, *Loops);
  return New;
}

} // namespace chordal
