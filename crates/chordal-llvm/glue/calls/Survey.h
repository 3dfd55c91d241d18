// A module's IR as the library's summary: who calls whom and uses which globals, and how often.

#pragma once

#include "ProgramBridge.h"
#include "chordal/Backend.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include <memory>

namespace chordal {

struct Survey {
  /// With `IsShared`, the summary is one of several, and has the globals that others can name too.
  Survey(llvm::Module &, const llvm::TargetMachine &, const Backend &, bool IsShared);

  std::unique_ptr<Program, void (*)(Program *)> Library;
  /// By their numbers in the summary.
  std::vector<llvm::Function *> Procedures;
  std::vector<llvm::GlobalVariable *> Globals;
  std::vector<Linkage> Linkages;
  /// The functions that have inline assembly.
  llvm::SmallPtrSet<const llvm::Function *, 4> WithAssembly;
};

/// The function that a call is sure to name in the machine code, with its own type and convention.
llvm::Function *directCallee(const llvm::CallBase &);

/// Whether a call has nothing after it that would keep it from becoming a jump.
bool mayBecomeJump(const llvm::CallBase &);

/// Whether an instruction moves the stack pointer by an amount that is known only as it runs.
bool movesStack(const llvm::Instruction &);

/// Whether a global whose address does not escape may have changed after an instruction that does
/// not name it.
enum class Effect { None, Call, Barrier };
Effect effectOf(const llvm::Instruction &);

/// The type that a global of this shape has.
llvm::Type *typeOfShape(llvm::StringRef Shape, llvm::LLVMContext &);

} // namespace chordal
