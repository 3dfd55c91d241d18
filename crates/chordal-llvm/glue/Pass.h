// The allocation pass and the small passes around it, for `Pipeline.cpp` to put in their places.

#pragma once

#include <memory>
#include <utility>

namespace llvm {
class Pass;
} // namespace llvm

namespace chordal {

class Calls;
struct WrappedFrames;

/// The pass that takes machine code from SSA form to physical registers. It expects undefined
/// values to be marked as such at their uses.
llvm::Pass *createAllocationPass(bool Optimize, std::shared_ptr<WrappedFrames>,
                                 std::shared_ptr<Calls>);

/// Runs the target's instruction scheduler on SSA form.
llvm::Pass *createInstructionSchedulingPass();

/// LLVM's live intervals, for the functions that the back end wants them for.
llvm::Pass *createIntervalsPass();

/// These two stand on either side of LLVM's prologue inserter, so that -g does not change its code.
std::pair<llvm::Pass *, llvm::Pass *> createDebugParkingPasses();

} // namespace chordal
