// Which instructions Hexagon can issue as one packet.

#pragma once

#include "chordal/Bundler.h"
#include <memory>

namespace chordal {

/// As `Backend::bundler`.
std::unique_ptr<Bundler> createHexagonPackets(llvm::MachineFunction &MF, uint64_t SlotBytes);

} // namespace chordal
