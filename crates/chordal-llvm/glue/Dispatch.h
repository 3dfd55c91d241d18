// Keeps a jump for each handler of a threaded interpreter, so that each is predicted by itself.
//
// Until after allocation a function has one computed goto. LLVM then merges blocks that end alike,
// and copies the goto into those that are left. So the fewer moves an allocator leaves at the ends
// of handlers, the fewer jumps they would have.

#pragma once

#include "Translation.h"

namespace chordal {

/// Stops the busy ways to each computed goto of `MF`, which has just been rewritten, from being
/// merged.
void keepHandlersApart(llvm::MachineFunction &MF, const Analyses &Known);

} // namespace chordal
