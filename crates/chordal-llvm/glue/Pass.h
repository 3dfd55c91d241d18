#pragma once

#include <memory>

namespace llvm {
class Pass;
} // namespace llvm

namespace chordal {

struct WrappedFrames;

/// The pass that takes machine code from SSA form to physical registers. It expects undefined
/// values to be marked as such at their uses.
llvm::Pass *createAllocationPass(bool Optimize, std::shared_ptr<WrappedFrames>);

} // namespace chordal
