// -chordal-bisect: all but a range of a module's functions are allocated in the plainest way.

#pragma once

#include "llvm/IR/Function.h"

namespace llvm {
class Pass;
} // namespace llvm

namespace chordal {

/// Null unless the option is given. It must run before anything asks `isPlain`.
llvm::Pass *createBisectionPass();

/// Whether a function keeps its convention, its instructions' forms, and its saves at the entry.
bool isPlain(const llvm::Function &);

} // namespace chordal
