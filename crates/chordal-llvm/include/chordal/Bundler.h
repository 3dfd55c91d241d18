// A back end's say in how the bundles of one function change. `Backend::bundler` makes it.
//
// chordal answers for physical registers and stack slots. The back end answers for all else: issue
// slots, encodings, the order of memory accesses, and what it takes to read a new result. By
// default every answer is no.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/CodeGen/MachineInstr.h"

namespace chordal {

/// Where a member goes that leaves its bundle.
enum class Exit : uint8_t {
  /// Just ahead of the rest. It is the first member.
  Before,
  /// Just behind the rest. It is the last member.
  After,
  /// Nowhere, since nothing reads its result.
  Deleted,
};

/// Each method gets the bundle as it is before the change, which may be a single instruction. The
/// function's own instructions are in SSA form. Inserted code is shown by a sample of its kind,
/// whose registers and slot mean nothing, or by the instruction that is to run again.
///
/// `leave` and `append` may change the opcodes of members with `setDesc`, and nothing else.
class Bundler {
public:
  using Members = llvm::ArrayRef<llvm::MachineInstr *>;

  virtual ~Bundler() = default;

  virtual bool canLeave(Members Bundle, const llvm::MachineInstr &Member, Exit To) { return false; }

  /// Reads of a new result that this parts from its definition become ordinary reads.
  virtual void leave(Members Bundle, llvm::MachineInstr &Member, Exit To) {}

  /// Whether the instruction just behind a bundle can issue with it. It would then read the virtual
  /// registers that members define as new results.
  virtual bool canAppend(Members Bundle, const llvm::MachineInstr &Next) { return false; }
  virtual void append(Members Bundle, llvm::MachineInstr &Next) {}

  /// Whether inserted code can issue with a bundle. It reads no new result, and touches no memory
  /// that the function can change.
  virtual bool canInsert(Members Bundle, const llvm::MachineInstr &Code) { return false; }
};

} // namespace chordal
