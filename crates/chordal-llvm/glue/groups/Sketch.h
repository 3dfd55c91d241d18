// An IR function as the library's input: enough of the code to come to choose its groups'
// registers.
//
// Each IR instruction is one instruction, with its values in the classes that their types will
// have. Calls have their convention's registers, and members their own constraints.

#pragma once

#include "../RegisterFile.h"
#include "llvm/ADT/DenseMap.h"

namespace llvm {
class Instruction;
class Type;
class Value;
} // namespace llvm

namespace chordal {

/// An IR instruction that is, or will become, a member of some groups.
struct Statement {
  /// An operand that will be in a register.
  struct Register {
    /// Its number in the statement, as `%N` has it.
    unsigned Position;
    Role Access;
    /// Null for an output.
    const llvm::Value *Input = nullptr;
    ClassId Class;
    /// The register, if its constraint names one.
    llvm::MCRegister Fixed = {};
    /// For an input, the output that it is tied to, in `Registers`.
    std::optional<unsigned> Tie = {};
  };

  llvm::Instruction *At;
  llvm::SmallVector<llvm::StringRef, 1> Groups;
  llvm::StringRef Constraints;
  /// Outputs come first.
  llvm::SmallVector<Register> Registers = {};
  llvm::SmallVector<llvm::MCPhysReg> Clobbers = {};
  /// Its instruction in the sketch.
  InstId Sketched = NoIndex;
};

/// Hands the library a sketch of the function of `MF`, which `File` has entered and which has these
/// statements, in order.
void sketch(Engine &Library, RegisterFile &File, llvm::MachineFunction &MF,
            llvm::MutableArrayRef<Statement> Statements);

} // namespace chordal
