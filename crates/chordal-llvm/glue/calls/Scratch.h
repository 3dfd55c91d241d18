// The registers that a callee may turn out to spare, as bits, and the register masks made from
// them.
//
// Every register that the back end does not name keeps the convention. That allows for the flags,
// the x87 stack, the link register and whatever a linker's veneers use.

#pragma once

#include "ProgramBridge.h"
#include "chordal/Backend.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include <map>

namespace chordal {

constexpr ScratchSet AllScratch = ~ScratchSet(0);

using Registers = llvm::SmallVector<llvm::MCPhysReg, 6>;

class ScratchRegisters {
public:
  ScratchRegisters(const llvm::TargetRegisterInfo &, const Backend &);

  /// By bit.
  llvm::ArrayRef<llvm::MCPhysReg> registers() const { return Scratch; }
  bool isFloat(unsigned Bit) const { return Floats >> Bit & 1; }
  const Registers &waivable() const { return Waivable; }

  ScratchSet overlapping(llvm::MCRegister Reg) const { return Overlaps[Reg.id()]; }
  ScratchSet clobberedBy(const uint32_t *Mask) const;

  /// `Convention`, but preserving all that is clear of `Destroyed`, and none of `Waived`. It lasts
  /// as long as this object.
  const uint32_t *mask(const uint32_t *Convention, ScratchSet Destroyed, const Registers &Waived);

private:
  const llvm::TargetRegisterInfo &TRI;
  llvm::SmallVector<llvm::MCPhysReg, 64> Scratch;
  ScratchSet Floats = 0;
  Registers Waivable;
  /// By physical register.
  std::vector<ScratchSet> Overlaps;
  /// The registers that are made of scratch registers alone.
  std::vector<llvm::MCPhysReg> Pure;
  std::map<std::tuple<std::vector<uint32_t>, ScratchSet, Registers>, std::vector<uint32_t>> Masks;
};

} // namespace chordal
