// The other forms that an instruction can take: commuted, three-address, or with an operand in a
// stack slot.
//
// LLVM can only be asked to make such a change, not whether it could. So each is tried once for an
// opcode, on a copy in a scratch function, by the same code that later makes it for real.

#pragma once

#include "chordal/Backend.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/TargetSchedule.h"
#include <map>

namespace chordal {

/// What is sure to work on an instruction whose explicit operands are whole, defined registers.
struct Forms {
  static constexpr unsigned MaxFolded = 6;

  /// For each operand, the size of the register that a slot can replace, or 0.
  uint8_t FoldedSize[MaxFolded];
  /// The operand that can trade places with the first tied use, or 0.
  uint8_t Partner;
  /// There is a three-address form, provided that the implicit definitions are dead.
  bool Unties : 1;
  /// The first two operands are uses, and fold together when they are one register.
  bool FoldsTwins : 1;
  /// As `Backend::prefersTwoAddresses`.
  bool PrefersTie : 1;
};

class FormTable {
public:
  FormTable();
  ~FormTable();

  /// Makes `MF` the current function, until `leave`.
  void enter(llvm::MachineFunction &MF);
  void leave();

  /// The opcode of `Backend::lowPartWriter`, or 0.
  unsigned lowPartWriter() const { return LowPartWriter; }

  const llvm::TargetSchedModel &timing() const { return Current->Timing; }

  Forms of(const llvm::MachineInstr &MI) {
    uint16_t Row = Current->Rows[MI.getOpcode()];
    return Row ? Current->Probed[Row - 1] : lookUp(MI);
  }

private:
  struct Cache {
    /// By opcode: its position in `Probed`, counted from 1, or 0. A module has few of the opcodes.
    std::vector<uint16_t> Rows;
    std::vector<Forms> Probed;
    llvm::DenseMap<std::pair<unsigned, int64_t>, Forms> ByImmediate;
    llvm::TargetSchedModel Timing;
  };

  Forms lookUp(const llvm::MachineInstr &MI);
  Forms probe(const llvm::MachineInstr &MI);

  /// By subtarget and by how much size matters, since the target's answers depend on both.
  std::map<std::pair<const llvm::TargetSubtargetInfo *, int>, Cache> Caches;
  Cache *Current = nullptr;
  const Backend *Hooks = nullptr;
  unsigned LowPartWriter = 0;
  llvm::MachineFunction *MF = nullptr;
  std::unique_ptr<llvm::MachineFunction> Scratch;
};

// These act on an instruction whose registers are physical, and return what now stands for it, or
// null if the target refuses.

llvm::MachineInstr *commute(llvm::MachineInstr &MI, unsigned Partner);
llvm::MachineInstr *untie(llvm::MachineInstr &MI);
/// A tied pair is named by its definition.
llvm::MachineInstr *fold(llvm::MachineInstr &MI, llvm::ArrayRef<unsigned> Operands, int Slot);

/// The use that the first definition is tied to, or 0.
inline unsigned firstTiedUse(const llvm::MachineInstr &MI) {
  const llvm::MachineOperand &First = MI.getOperand(0);
  return First.isReg() && First.isTied() ? MI.findTiedOperandIdx(0) : 0;
}

} // namespace chordal
