// What chordal must know about a back end beyond LLVM's target-independent interfaces.
//
// A back end derives from `Backend`, overrides what it needs, and defines a static
// `RegisterBackend`. LLVM installs no target headers, so registers, classes and opcodes are
// recognised by their TableGen names. Pipelines may run on several threads, all with one `Backend`.

#pragma once

#include "chordal/Bundler.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/TargetParser/Triple.h"
#include <cstdint>
#include <memory>

namespace chordal {

/// What becomes of a pass that a target has between SSA form and physical registers.
enum class PassRole : uint8_t {
  /// The module is refused, with the pass's name.
  Unknown,
  /// It serves only LLVM's allocator, or only optimises, and is left out.
  Dropped,
  /// It runs just before allocation, on SSA form.
  Before,
  /// It runs after allocation, on physical registers.
  After,
  /// It is the first pass that follows allocation: from here on all are kept.
  Resumes,
};

/// How far from the entry a function's saves and its frame may be.
enum class Saves : uint8_t { OnEntry, Wrapped, WrappedWithFrame };

/// What allocation across calls may do with a register.
enum class AcrossCalls : uint8_t {
  /// Nothing: it is destroyed or kept as the convention says.
  Conventional,
  /// A call destroys it by convention, but nothing does between the call and the callee's own code:
  /// no veneer, and no pass after the machine outliner. So a callee may turn out to spare it.
  Integer,
  /// The same, for floating-point values and the vectors that overlap them.
  Float,
  /// It is callee-saved and never the frame pointer or the return address, so a function whose
  /// saves are wrapped may leave it to its callers.
  Waivable,
};

class Backend {
public:
  virtual ~Backend() = default;

  /// The target's name in dumps.
  virtual llvm::StringRef name() const = 0;
  virtual bool handles(const llvm::Triple &) const = 0;

  // Passes

  /// `Pass` is its command-line name, as -debug-pass=Arguments prints it.
  virtual PassRole roleOf(llvm::StringRef Pass) const { return PassRole::Unknown; }

  /// Whether the passes that run `Before` are to find live intervals for a function.
  virtual bool needsLiveIntervals(const llvm::MachineFunction &) const { return false; }

  /// Whether the target's instruction scheduler runs before allocation, unless an option says.
  virtual bool schedules() const { return false; }

  /// The feature for which a function is to be refused, if any.
  virtual llvm::StringRef unsupportedFeature(const llvm::MachineFunction &) const { return {}; }

  /// These may change a function just before it is read, and just after it is rewritten.
  virtual void prepare(llvm::MachineFunction &) const {}
  virtual void finish(llvm::MachineFunction &) const {}

  // Registers and classes

  /// In a loop, how many other values get registers before a free one is reused, if there are
  /// enough. A scheduler that runs after allocation then has fewer false dependencies.
  virtual uint8_t rest() const { return 0; }

  /// Whether no value is ever put in a register, although an allocatable class lists it.
  virtual bool neverHoldsValues(llvm::StringRef Register) const { return false; }

  /// The feature that a class belongs to, if a function with such values is to be refused.
  virtual llvm::StringRef unsupportedClass(llvm::StringRef Class) const { return {}; }

  /// The class to use in place of one that no value can be moved or spilled in, if any.
  virtual llvm::StringRef standIn(llvm::StringRef Class) const { return {}; }

  /// The class that values of this one may roam in between their uses. If null, that is the largest
  /// allocatable class of the same size that includes it.
  virtual const llvm::TargetRegisterClass *roomierClass(const llvm::TargetRegisterClass &,
                                                        const llvm::MachineFunction &) const {
    return nullptr;
  }

  /// Whether a class's size is a multiple of its spill size that is known only at run time.
  virtual bool isScalable(llvm::StringRef Class) const { return false; }

  /// Whether instructions are shorter if their registers are in a class.
  virtual bool isShort(llvm::StringRef Class) const { return false; }

  /// Whether a later pass maps a class onto a stack of at most eight registers.
  virtual bool isStack(llvm::StringRef Class) const { return false; }

  /// Whether a spill of a class stores exactly the register's low bytes, as many as its size says.
  virtual bool isBitwise(llvm::StringRef Class) const { return true; }

  /// The registers that take the first few arguments, or results, under the usual convention, in
  /// order and with spaces between them. They only guide the choice of registers for a module's
  /// groups.
  virtual llvm::StringRef passingOrder(bool Results) const { return {}; }

  // Instructions

  /// Whether a block may be put on an edge that `canSplitCriticalEdge` accepts.
  virtual bool canSplitEdge(const llvm::MachineBasicBlock &From,
                            const llvm::MachineBasicBlock &To) const {
    return true;
  }

  /// How the names of the exclusive loads, or stores, begin, with spaces between them. Spill code
  /// is kept out from between the two. Sequences that are expanded after allocation need no
  /// mention.
  virtual llvm::StringRef exclusiveAccesses(bool Stores) const { return {}; }

  /// Whether the later passes accept an `ANNOTATION_LABEL`, which keeps an interpreter's handlers
  /// from being merged.
  virtual bool takesLabels() const { return false; }

  /// Whether commuting, three-address forms and folded slots are offered. If one instruction has
  /// such a form, then all must have it that have the same opcode and, unless it is a folded slot,
  /// the same last immediate.
  virtual bool hasOtherForms() const { return false; }

  /// Whether an instruction that ties nothing is shorter if its result replaces its first source,
  /// or either if it is commutable.
  virtual bool prefersTwoAddresses(llvm::StringRef Opcode,
                                   const llvm::TargetSubtargetInfo &) const {
    return false;
  }

  /// Whether an instruction with a three-address form has it for every immediate.
  virtual bool untiesWithAnyImmediate(llvm::StringRef Opcode) const { return false; }

  /// Whether an instruction can read a high part that never holds values.
  virtual bool readsHighParts(llvm::StringRef Opcode) const { return false; }

  /// The class of the registers that can be copied to or from such a part, if not all can.
  virtual llvm::StringRef highPartPartners() const { return {}; }

  /// The instruction, if any, that writes a low part and keeps the rest of the register, and whose
  /// result is usually inserted into a register cleared just before.
  virtual llvm::StringRef lowPartWriter() const { return {}; }

  // Bundles

  /// Whether the back end's own passes form bundles before allocation. If not, and no option asks
  /// for them, a function that has one is refused.
  virtual bool formsBundles() const { return false; }

  /// Whether a pass after allocation cannot cope with bundles. It is left out where they are
  /// formed.
  virtual bool spoilsBundles(llvm::StringRef Pass) const { return false; }

  /// Who says how a function's bundles may change. With nobody, they stay as they are. Allocation
  /// will add at most `SlotBytes` to the frame.
  virtual std::unique_ptr<Bundler> bundler(llvm::MachineFunction &, uint64_t SlotBytes) const {
    return nullptr;
  }

  // Allocation across calls. With the defaults every call keeps the convention.

  /// Asked of each register. Only one view of a register should have an answer, and at most 64 in
  /// all be `Integer` or `Float`.
  virtual AcrossCalls acrossCalls(llvm::StringRef Register) const {
    return AcrossCalls::Conventional;
  }

  /// How many scalars the C convention passes in registers, and how many of a structure it returns
  /// so.
  virtual unsigned argumentRegisters(bool Floats) const { return 0; }
  virtual unsigned resultRegisters(bool Floats) const { return 0; }

  // Shrink wrapping. With the defaults it is left to LLVM.

  /// Whether the unwind info can say where a register is saved, at any instruction.
  virtual bool canWrap(const llvm::Triple &) const { return false; }

  /// Asked only if `canWrap`. What no target can wrap is ruled out besides.
  virtual Saves permittedSaves(const llvm::MachineFunction &) const { return Saves::OnEntry; }

  /// The most bytes that a prologue can make room for without a scratch register.
  virtual uint64_t largestMovingFrame() const { return 1 << 30; }

  /// Whether registers with saves of their own go below `endOfPushes`, which keeps them within an
  /// unwinder's reach in a realigned frame. If not, they have ordinary slots.
  virtual bool savesBelowPushes() const { return false; }

  /// The lowest address that the prologue will push to, as an offset from the caller's frame.
  virtual int64_t endOfPushes(llvm::MachineFunction &) const { return 0; }

  /// The register, if any, that a prologue or an epilogue destroys unless it is live.
  virtual llvm::StringRef flags() const { return {}; }
};

// These search the target's tables, so keep their results. The name must exist.

inline unsigned opcodeNamed(const llvm::MachineFunction &MF, llvm::StringRef Name) {
  unsigned Opcode = 0;
  while (MF.getSubtarget().getInstrInfo()->getName(Opcode) != Name)
    ++Opcode;
  return Opcode;
}

inline llvm::MCRegister registerNamed(const llvm::MachineFunction &MF, llvm::StringRef Name) {
  unsigned Reg = 1;
  while (MF.getSubtarget().getRegisterInfo()->getName(Reg) != Name)
    ++Reg;
  return Reg;
}

inline const llvm::TargetRegisterClass *classNamed(const llvm::MachineFunction &MF,
                                                   llvm::StringRef Name) {
  const llvm::TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  return *llvm::find_if(TRI.regclasses(),
                        [&](auto *RC) { return TRI.getRegClassName(RC) == Name; });
}

/// Makes a back end known for the rest of the process. Of two that handle a triple, the later wins.
extern "C" void chordal_register_backend(const Backend *);

template <typename T> struct RegisterBackend {
  RegisterBackend() { chordal_register_backend(&Instance); }

  T Instance;
};

} // namespace chordal
