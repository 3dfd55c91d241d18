// Puts blocks on the edges of a switch, on targets where LLVM cannot find a branch's jump table.

#pragma once

#include "llvm/ADT/DenseMap.h"
#include "llvm/CodeGen/MachineFunction.h"

namespace llvm {
class MachineLoopInfo;
} // namespace llvm

namespace chordal {

class JumpTables {
public:
  /// Finds the branches that have a table all to themselves. `MF` is still in SSA form.
  void find(const llvm::MachineFunction &MF);

  bool canSplitEdgesOf(const llvm::MachineBasicBlock &From) const { return Own.contains(&From); }

  /// Returns the new block.
  llvm::MachineBasicBlock *split(llvm::MachineBasicBlock &From, llvm::MachineBasicBlock &To,
                                 llvm::MachineLoopInfo *Loops) const;

private:
  llvm::DenseMap<const llvm::MachineBasicBlock *, unsigned> Own;
};

} // namespace chordal
