// A function whose saves or frame are shrink-wrapped, from its allocation to its unwind info.
//
// A register with saves of its own is hidden from LLVM's prologue inserter. Where the frame is set
// up or taken down, a marker stands: an instruction with no code that other passes move nothing
// across. Both can be read off the code at any later time, so nothing here points into it.

#pragma once

#include "llvm/ADT/DenseMap.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include <memory>
#include <optional>

namespace llvm {
class Pass;
} // namespace llvm

namespace chordal {

enum class Marker : uint32_t {
  None = 0,
  Open = llvm::MachineInstr::FrameSetup,
  Close = llvm::MachineInstr::FrameDestroy,
  /// Ends a block that never returns, and differs with the state there, so that LLVM does not
  /// merge the tails of two such blocks that an unwinder must tell apart.
  DeadEnd = Open | Close,
};

inline Marker markerOf(const llvm::MachineInstr &MI) {
  if (MI.getOpcode() != llvm::TargetOpcode::MEMBARRIER)
    return Marker::None;
  return Marker(MI.getFlags() & uint32_t(Marker::DeadEnd));
}

struct WrappedFrame {
  /// A bit for each of `Own` that is in its slot, and `IsUp`.
  using State = uint32_t;
  static constexpr State IsUp = 1u << 31;

  struct Save {
    llvm::MCPhysReg Reg;
    /// It has one offset from the caller's frame.
    int Slot;
  };

  /// The registers with saves and restores of their own.
  llvm::SmallVector<Save, 6> Own;
  /// Whether markers say where the frame is up. If not, it is up throughout.
  bool Moves = false;
  /// The registers that are saved with a frame that moves.
  llvm::SmallVector<llvm::MCPhysReg, 6> Pushed;

  bool isWrapped() const { return Moves || !Own.empty(); }
  State atEntry() const { return Moves ? 0 : IsUp; }
  State after(const llvm::MachineInstr &MI, State Before) const {
    if (Marker Which = markerOf(MI); Which == Marker::Open || Which == Marker::Close)
      return Which == Marker::Open ? Before | IsUp : Before & ~IsUp;
    return Own.empty() || MI.memoperands_empty() ? Before : afterAccess(MI, Before);
  }
  State afterAccess(const llvm::MachineInstr &MI, State Before) const;

  /// Of `Own` and `Pushed`, those that have the caller's value and no copy of it.
  llvm::SmallVector<llvm::MCPhysReg, 6> unsaved(State Now) const;

  void insertMarker(llvm::MachineBasicBlock &MBB, llvm::MachineBasicBlock::iterator Before,
                    Marker Which) const;

  /// Once all saves and markers are in place: hides `Own` from the prologue inserter, and makes the
  /// caller's values live wherever they are unsaved. `Framing` are the blocks that have them.
  void
  keepCallersValues(llvm::MachineFunction &MF,
                    const llvm::SmallPtrSetImpl<const llvm::MachineBasicBlock *> &Framing) const;
};

/// What the passes of one pipeline share.
struct WrappedFrames {
  /// Whether the pipeline has all the passes below, and none that would undo their work.
  bool ArePossible = false;
  llvm::DenseMap<const llvm::MachineFunction *, WrappedFrame> Functions;

  const WrappedFrame *find(const llvm::MachineFunction &MF) const {
    auto Found = Functions.find(&MF);
    return Found == Functions.end() ? nullptr : &Found->second;
  }
};

/// The call or `asm goto` by which control may leave `MBB` before its end, if any.
llvm::MachineInstr *leavingCall(llvm::MachineBasicBlock &MBB);
bool leavesAtCall(const llvm::MachineInstr &Call, const llvm::MachineBasicBlock *Successor);

/// Walks each reachable block once, and returns what holds at the head of each, by number. That is
/// what the first path to it brought; `Join(Block, Known, Brought)` is called for the others.
/// `Step(MI, Facts)` moves past an instruction, and returns whether it changed the frame's state.
/// It is called only in the blocks that `Matters`.
template <typename Facts, typename Filter, typename StepFn, typename JoinFn>
auto propagate(llvm::MachineFunction &MF, const Facts &AtEntry, Filter Matters, StepFn Step,
               JoinFn Join) {
  llvm::SmallVector<std::optional<Facts>, 16> Heads(MF.getNumBlockIDs());
  llvm::SmallVector<llvm::MachineBasicBlock *, 32> Stack{&MF.front()};
  Heads[MF.front().getNumber()] = AtEntry;
  while (!Stack.empty()) {
    llvm::MachineBasicBlock &MBB = *Stack.pop_back_val();
    auto First = Matters(MBB) ? MBB.begin() : MBB.end();
    const llvm::MachineInstr *Call = First == MBB.end() ? nullptr : leavingCall(MBB);
    Facts Now = *Heads[MBB.getNumber()];
    // A landing pad finds the state that the call had, but with its arguments popped.
    std::optional<Facts> AtCall;
    bool IsLeaving = false;
    for (llvm::MachineInstr &MI : llvm::make_range(First, MBB.end())) {
      IsLeaving |= &MI == Call;
      if (IsLeaving)
        AtCall = Now;
      if (Step(MI, Now))
        IsLeaving = false;
    }
    for (llvm::MachineBasicBlock *To : MBB.successors()) {
      const Facts &Brought = AtCall && !IsLeaving && leavesAtCall(*Call, To) ? *AtCall : Now;
      if (std::optional<Facts> &Known = Heads[To->getNumber()]) {
        Join(*To, *Known, Brought);
      } else {
        Known = Brought;
        Stack.push_back(To);
      }
    }
  }
  return Heads;
}

llvm::Register stackPointer(const llvm::MachineFunction &MF);

void reportFrameError(const llvm::MachineFunction &MF, const llvm::Twine &Message);

/// These two stand on either side of LLVM's prologue inserter.
llvm::Pass *createFramePreparationPass(std::shared_ptr<WrappedFrames>);
llvm::Pass *createFramePlacementPass(std::shared_ptr<WrappedFrames>);

/// Verifies the final code and completes its unwind info. Takes over `Stock`, LLVM's pass for the
/// unwind info of blocks, and leaves to it the functions that are not wrapped.
llvm::Pass *createUnwindPass(std::shared_ptr<WrappedFrames>, llvm::Pass *Stock);

} // namespace chordal
