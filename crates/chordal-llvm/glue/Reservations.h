// The code from an exclusive load to its store.
//
// A processor may drop the reservation at any other store, and a loop with a spill there need never
// end. LLVM keeps those out only by the weight of the loop. So the library is told that such code
// runs far more often than anything around it, and the exclusive store ends a library block.

#pragma once

#include "chordal/Backend.h"
#include "llvm/ADT/DenseMap.h"

namespace chordal {

class Reservations {
public:
  /// How many times its usual frequency such code is given.
  static constexpr float Weight = 4096;

  void find(llvm::MachineFunction &MF, const Backend &Hooks);

  bool empty() const { return Blocks.empty(); }
  /// Whether a reservation may be held anywhere in `MBB`.
  bool cover(const llvm::MachineBasicBlock &MBB) const { return Blocks.contains(&MBB); }
  /// Whether one may be held at its end.
  bool outlast(const llvm::MachineBasicBlock &MBB) const { return Blocks.lookup(&MBB).IsHeldAtEnd; }
  /// The last exclusive store in `MBB`, if any.
  llvm::MachineInstr *storeIn(const llvm::MachineBasicBlock &MBB) const {
    return Blocks.lookup(&MBB).Store;
  }

private:
  struct Covered {
    llvm::MachineInstr *Store = nullptr;
    bool IsHeldAtEnd = false;
  };

  llvm::DenseMap<const llvm::MachineBasicBlock *, Covered> Blocks;
};

} // namespace chordal
