// Moves that instruction selection leaves in x86-64 code because it sees one block at a time.

#pragma once

#include "llvm/CodeGen/MachineFunction.h"

namespace chordal {

/// Turns such moves into copies and phi operands, which allocation can usually do without.
void exposeMoves(llvm::MachineFunction &MF);

} // namespace chordal
