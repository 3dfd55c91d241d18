// One machine function as the library's input, and the way back from each part of that input.

#pragma once

#include "Bridge.h"
#include "Forms.h"
#include "Frame.h"
#include "JumpTables.h"
#include "RegisterFile.h"
#include <string>

namespace llvm {
class MachineBlockFrequencyInfo;
class MachineBranchProbabilityInfo;
class MachineDominatorTree;
class MachineLoopInfo;
} // namespace llvm

namespace chordal {

template <typename T> using Buffer = llvm::SmallVector<T, 0>;

/// What a library instruction stands for.
struct Origin {
  enum Shape : uint8_t {
    /// `MI`, operand for operand.
    Ordinary,
    /// `MI`, whose first two operands are one to the library.
    Twins,
    /// `MI`, which writes the part `DefPart` of a result whose rest comes from a tied use.
    PartialDef,
    /// `MI`, whose tie is only a preference: all its forms are the same instruction.
    Leaning,
    /// The terminators of `MBB`, if it has any.
    Terminators,
    /// A copy from the part `UsePart` of the last operand to the part `DefPart` of the first. No
    /// machine instruction stands for it unless the allocation needs one.
    Copy,
    /// A tuple is built or taken apart, which takes no code.
    Lanes,
    /// The same, where some lanes of the result are undefined.
    SomeLanes,
    /// Nothing: an undefined value, or the registers that are live into a block.
    Marker,
  };

  Shape Is;
  uint16_t DefPart = 0;
  uint16_t UsePart = 0;
  llvm::MachineInstr *MI = nullptr;
  llvm::MachineBasicBlock *MBB = nullptr;
};

/// A call that can leave its block ends a library block, and so does an exclusive store. The next
/// one starts after that instruction, `Call`.
struct BlockOrigin {
  llvm::MachineBasicBlock *MBB;
  InstId Call = NoIndex;

  bool isSecondHalf() const { return Call != NoIndex; }
};

struct DebugOrigin {
  llvm::MachineInstr *MI;
  /// The first instruction after it that has a position in the machine code.
  InstId Next = NoIndex;
};

/// The buffers are kept from one function to the next.
struct Translation {
  Saves Saving;
  /// Some instructions are in groups, where each operand must stay one of its own.
  bool HasGroups;
  /// No instruction is offered in another form, or to be run again.
  bool IsPlain;
  /// If not, as at -O0, no instruction is offered in another form and all blocks count alike.
  bool IsOptimized;
  /// The most that any call's arguments take of the stack.
  uint64_t MostArgumentBytes;
  Buffer<ClassId> Classes;
  Buffer<Block> Blocks;
  Buffer<ValueId> Params;
  Buffer<Inst> Insts;
  Buffer<Operand> Operands;
  Buffer<Edge> Edges;
  Buffer<ValueId> Args;
  Buffer<ValueId> Watched;

  /// By virtual register; `NoIndex` for one that no real instruction mentions.
  Buffer<ValueId> Values;
  Buffer<BlockOrigin> BlockOrigins;
  Buffer<Origin> Origins;
  /// By operand: where its register goes, if anywhere.
  Buffer<llvm::MachineOperand *> Sites;
  /// The debug instructions that name a virtual register, and those between one and its `Next`.
  Buffer<DebugOrigin> Debug;
  /// The instructions that were in bundles, each with its bundle's number.
  llvm::DenseMap<const llvm::MachineInstr *, unsigned> Members;
  /// By edit, once a function with bundles is rewritten: the instruction that it became, if only
  /// one.
  Buffer<llvm::MachineInstr *> Inserted;
  /// Once the function is rewritten: the blocks with a save, a restore or a marker.
  llvm::SmallPtrSet<const llvm::MachineBasicBlock *, 16> Framing;
  JumpTables Tables;
  /// The first thing met that the plugin does not handle, if any.
  std::string Unsupported;

  uint32_t operandsBegin(InstId I) const { return I ? Insts[I - 1].OperandsEnd : 0; }

  /// Makes instruction `First + N` the one that was `Order[N]`, of those in that same stretch.
  void reorder(InstId First, llvm::ArrayRef<InstId> Order);

  /// The first instruction from `I` on that has a position in the machine code.
  InstId placed(InstId I) const {
    while (!Origins[I].MI && !Origins[I].MBB)
      ++I;
    return I;
  }

  /// Where code goes that must run just before `I`.
  std::pair<llvm::MachineBasicBlock *, llvm::MachineBasicBlock::iterator> position(InstId I) const {
    const Origin &O = Origins[placed(I)];
    if (O.MI)
      return {O.MI->getParent(), O.MI};
    return {O.MBB, O.MBB->getFirstTerminator()};
  }
};

/// Analyses that are used if present, and kept up to date. There are none at -O0.
struct Analyses {
  llvm::MachineBlockFrequencyInfo *Frequencies = nullptr;
  const llvm::MachineBranchProbabilityInfo *Probabilities = nullptr;
  llvm::MachineDominatorTree *Dominators = nullptr;
  llvm::MachineLoopInfo *Loops = nullptr;
};

/// Calls `Insert`, which adds code at `Where`. Returns that code if it is a single instruction.
template <typename Function>
llvm::MachineInstr *
onlyInstructionOf(std::pair<llvm::MachineBasicBlock *, llvm::MachineBasicBlock::iterator> Where,
                  Function Insert) {
  auto [MBB, End] = Where;
  auto Old = End == MBB->begin() ? MBB->end() : std::prev(End);
  Insert();
  auto New = Old == MBB->end() ? MBB->begin() : std::next(Old);
  return New != End && std::next(New) == End ? &*New : nullptr;
}

/// Whether a block that `Call` can leave may also reach `Successor` from its end.
bool leavesAtEnd(const llvm::MachineInstr &Call, const llvm::MachineBasicBlock *Successor);

/// The mask of the registers that an unwinder restores, however many the call's convention keeps.
const uint32_t *keptByUnwinder(const llvm::MachineFunction &MF);

/// LLVM takes every edge to leave at the block's end. So it would think a register dead that is
/// live into a landing pad and written again after the call, and merge spills across an `asm goto`.
/// This makes the call read each such register, and memory.
void guardExit(llvm::MachineInstr &Call);

/// Removes a block's instructions and edges. Whatever has its address keeps it.
void emptyBlock(llvm::MachineBasicBlock &MBB);

/// Takes `dead` and `killed` off a status register wherever it is read afterwards.
void mendStatuses(llvm::MachineFunction &MF, const RegisterFile &File);

/// Makes instructions read a constant register in place of a copy of it.
void forwardConstantRegisters(llvm::MachineFunction &MF, const RegisterFile &File);

/// If `Copy` is of the stack pointer, makes the stores after it read that in its place. Returns
/// whether that leaves it no users.
bool forwardStackPointer(llvm::MachineInstr &Copy);

/// How far from the entry a function's saves and its frame may be.
Saves permittedSaves(llvm::MachineFunction &MF, const RegisterFile &File);

/// Lowers `T.Saving` if the frame is too large to move, or if a slot for one of the values could
/// realign or stretch it.
void limitSaves(const llvm::MachineFunction &MF, const RegisterFile &File, Translation &T);

/// Whether the frame, with these slots, is small enough to be set up anywhere.
bool canMoveFrame(const llvm::MachineFunction &MF, const RegisterFile &File, const Translation &T,
                  Slice<SlotShape> Slots);

/// Fills `T` from `MF`, and takes the phis and copies out of `MF`, which is not valid code again
/// until it is rewritten.
void translate(llvm::MachineFunction &MF, RegisterFile &File, FormTable &Forms, const Analyses &,
               Saves Permitted, Translation &T);

/// Applies an allocation, and describes its saves in `Frame`. Returns an instruction that the
/// target refused to change, if any.
llvm::MachineInstr *rewrite(llvm::MachineFunction &MF, const RegisterFile &File, const Analyses &,
                            Translation &T, const Output &Allocation, WrappedFrame &Frame);

/// Removes the live-in stack registers that no path reads.
void trimStackLiveIns(llvm::MachineFunction &MF, const RegisterFile &File);

/// Lists the values that debug instructions name in `T.Watched`.
void watchDebugValues(Translation &T);

/// Points debug instructions at the places of their values. `Slots` are frame indices.
void rewriteDebugValues(const RegisterFile &File, const Translation &T, const Output &Allocation,
                        llvm::ArrayRef<int> Slots);

} // namespace chordal
