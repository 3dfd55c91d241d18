#pragma once

namespace llvm {
class Pass;
} // namespace llvm

namespace chordal {

/// The pass that takes machine code from SSA form to physical registers. It expects undefined
/// values to be marked as such at their uses.
llvm::Pass *createAllocationPass(bool Optimize);

} // namespace chordal
