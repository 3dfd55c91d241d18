// Where a register is written at one width and read at another.

#pragma once

namespace llvm {
class MachineFunction;
class Pass;
} // namespace llvm

namespace chordal {

/// For a function with a call that keeps only the low part of a vector register. A vector whose
/// upper part is known to be zero then has to be a whole one before the call, so each is made so
/// where its low part is defined.
void widenVectorsEarly(llvm::MachineFunction &MF);

/// Goes ahead of the machine outliner, which matches uses with definitions by the register's name,
/// and would else take one at another width to read what was there before the outlined code.
llvm::Pass *createViewNamingPass();

} // namespace chordal
