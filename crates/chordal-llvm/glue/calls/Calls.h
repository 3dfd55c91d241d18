// Allocation across calls: what the passes of one pipeline know of the module's functions.
//
// A module pass surveys the IR, applies the plan, and puts the functions in the library's order.
// Each is then compiled to the end before the next. A late pass reads its clobbers off the final
// code, and the allocation pass puts those in the register masks of the calls to it.

#pragma once

#include "Scratch.h"
#include "Survey.h"
#include "llvm/CodeGen/MachineFunction.h"
#include <deque>
#include <optional>

namespace llvm {
class Pass;
} // namespace llvm

namespace chordal {

struct Callee {
  /// Its number in the summary that is to be written.
  uint32_t Number = NoIndex;
  /// Whether its final code is what every call to it runs.
  bool IsExact = false;
  /// Negative if it may waive nothing.
  float Price = NoFrequency;
  /// The most that a plan lets it use or destroy.
  ScratchSet Promised = AllScratch;
  /// What its callers assume. This is `Promised` until its final code is known.
  ScratchSet Destroyed = AllScratch;
  bool IsFinal = false;
  Registers Waived;
  /// What the calls to it name once they rely on its code, if not the function itself.
  llvm::GlobalValue *LocalName = nullptr;
  /// The last mask made for a call to it, and the one that that call had before.
  const uint32_t *Mask = nullptr, *Convention = nullptr;
};

/// What the allocation pass is to know of a function.
struct Links {
  Linkage Linked = Linkage::Replaceable;
  Registers Waivable;
  float Price = NoFrequency;
};

class Calls {
public:
  /// Readies `MF` for allocation: changes the masks of its calls, and reserves what it has promised
  /// to leave alone.
  Links enter(llvm::MachineFunction &MF);

  /// Notes that `MF` has been allocated, and does not save `Waived`.
  void leave(llvm::MachineFunction &MF, const Registers &Waived);

  /// The entry of the function that a call instruction names, if there is one.
  Callee *calleeOf(const llvm::MachineInstr &Call);

  /// Empty unless the module pass has run, and found something to do.
  llvm::DenseMap<const llvm::GlobalValue *, Callee *> Functions;
  std::deque<Callee> Entries;
  std::optional<ScratchRegisters> Scratch;
  /// The module's summary, if that is to be written.
  std::optional<Survey> Summary;
  /// As `Survey::WithAssembly`, if there was a survey. It spares the next pass a walk of its own.
  std::optional<llvm::SmallPtrSet<const llvm::Function *, 4>> WithAssembly;
  /// Whether a pass after the first look at the final code may move code to other sections.
  bool SplitsLate = false;

private:
  void narrow(llvm::MachineInstr &Call, Callee &, const uint32_t *Usual);
};

/// Whether a pipeline is to have the passes below.
bool allocatesAcrossCalls(const llvm::TargetMachine &);

llvm::Pass *createSchedulingPass(std::shared_ptr<Calls>, const llvm::TargetMachine &);

/// Whether the machine outliner, if the pipeline has it, takes code out of a function.
bool mayBeOutlinedFrom(llvm::MachineFunction &);

/// The first of these in a pipeline records each function's clobbers, and any later one proves that
/// they have not grown. `BeforeOutliner` is for one that the machine outliner follows.
llvm::Pass *createClobberPass(std::shared_ptr<Calls>, bool BeforeOutliner);

} // namespace chordal
