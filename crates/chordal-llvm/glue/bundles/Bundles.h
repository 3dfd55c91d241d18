// Carries a function's bundles through allocation.
//
// They are taken apart before the function is read, so that the rest of the glue sees only single
// instructions, and those that the library returns are made once it is rewritten.

#pragma once

#include "../Translation.h"
#include "chordal/Bundler.h"
#include "llvm/ADT/DenseSet.h"
#include <memory>

namespace llvm {
class Pass;
}

namespace chordal {

/// Whether the pipeline of a back end has bundles before allocation.
bool expectsBundles(const Backend &);

/// Forms bundles on SSA code as the back end's `Bundler` allows, if an option asks for that.
llvm::Pass *createPrebundlingPass();

/// The two go around the pass that replaces frame indices, which does not look inside bundles.
std::pair<llvm::Pass *, llvm::Pass *> createFrameIndexPasses();

/// Makes one bundle of `Members`, which are in order, and moves what is between them ahead. The
/// reads of new results are marked as internal already.
void makeBundle(llvm::ArrayRef<llvm::MachineInstr *> Members);

/// Removes a bundle's header, if it has one, and returns its members as single instructions.
llvm::SmallVector<llvm::MachineInstr *, 8> unmakeBundle(llvm::MachineInstr &First);

class Bundles {
public:
  Bundles(llvm::MachineFunction &MF, const RegisterFile &File, Translation &T);
  ~Bundles();

  /// Takes the function's bundles apart, and lists their members in `T.Members`.
  void take();

  /// Once the function is translated: makes each bundle's members consecutive there.
  void gather();

  /// Starts an attempt at allocation, and returns its part of the input.
  Bundling describe();

  /// Whether the back end was told the truth about the size of the slots. If not, the next attempt
  /// will allow for these.
  bool hadRoomFor(Slice<SlotShape> Slots);

  /// Once the function is rewritten: makes its bundles. Returns false if a piece of inserted code
  /// has come out as several instructions.
  bool finish(const Output &Allocation);

private:
  // Bundles.cpp
  void take(llvm::MachineInstr &First);
  /// The number of the bundle that an instruction was taken from, or 0.
  unsigned numberOf(InstId I) const;
  llvm::SmallVector<InstId, 8> arrange(InstId First, InstId Last);
  void appendOwn(InstId I, llvm::SmallVectorImpl<llvm::MachineInstr *> &Into) const;
  llvm::MachineInstr *lower(llvm::MachineInstr *Code) const;
  void refuse(const llvm::Twine &Feature);

  // Questions.cpp
  bool answer(const Question &Q);
  bool expand(Member M, llvm::SmallVectorImpl<llvm::MachineInstr *> &Into);
  llvm::MachineInstr *sample(Member M);
  void dropSamples();

  llvm::MachineFunction &MF;
  const llvm::TargetInstrInfo &TII;
  const RegisterFile &File;
  Translation &T;
  bool IsActive;
  std::string Refused;

  Buffer<Bundle> List;
  /// How many of a block's terminators are in a bundle, and the number of that bundle.
  llvm::DenseMap<const llvm::MachineBasicBlock *, std::pair<unsigned, unsigned>> Endings;
  unsigned NumTaken = 0;
  /// The operands that read new results, by instruction and position.
  llvm::DenseSet<std::pair<const llvm::MachineInstr *, unsigned>> NewReads;

  std::unique_ptr<Bundler> Hooks;
  /// The most bytes of slots that the back end is told to expect.
  uint64_t SlotBytes = 256;
  /// The members that the back end may have changed in this attempt, each with its first opcode.
  llvm::DenseMap<llvm::MachineInstr *, const llvm::MCInstrDesc *> Changed;
  /// A block outside the function, and a slot, for samples of inserted code.
  llvm::MachineBasicBlock *Scratch = nullptr;
  int ScratchSlot = 0;
  llvm::DenseMap<std::pair<unsigned, uint32_t>, llvm::MachineInstr *> Samples;
};

} // namespace chordal
