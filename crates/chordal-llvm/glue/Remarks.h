// Optimization remarks on what allocation has added to a function.

#pragma once

#include "Translation.h"

namespace chordal {

/// If remarks of `regalloc` are wanted, counts the spills, reloads and copies of `MF`, which has
/// just been rewritten, for each loop and for the whole.
void emitRemarks(llvm::MachineFunction &MF, const Analyses &Known, const WrappedFrame &Frame);

} // namespace chordal
