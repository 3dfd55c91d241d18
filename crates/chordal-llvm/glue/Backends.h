// The back ends that have registered themselves.

#pragma once

#include "chordal/Backend.h"
#include "llvm/Target/TargetMachine.h"
#include <string>

namespace chordal {

/// Null if none handles the triple.
const Backend *findBackend(const llvm::Triple &);

/// Their names, for a message.
std::string backendNames();

/// For use in passes, which are in a pipeline only if there is one.
inline const Backend &backendOf(const llvm::MachineFunction &MF) {
  return *findBackend(MF.getTarget().getTargetTriple());
}

} // namespace chordal
