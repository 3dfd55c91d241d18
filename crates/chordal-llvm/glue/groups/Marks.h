// Groups of machine instructions, and the pass that settles a module's groups ahead of them.

#pragma once

#include "../Translation.h"
#include <string>

namespace llvm {
class Pass;
} // namespace llvm

namespace chordal {

class Calls;

/// The module's metadata that lists, for each group of module scope, its name and its registers.
constexpr llvm::StringLiteral ChosenRegisters = "chordal.registers";

/// Chooses the registers of the groups of module scope, and writes them into the IR.
llvm::Pass *createGroupChoicePass(std::shared_ptr<Calls>, llvm::TargetMachine &);

/// The instructions of one function that `joinGroup` has marked.
class Marks {
public:
  /// Takes the marks off, before `MF` is translated.
  Marks(llvm::MachineFunction &MF, Engine &Library);
  ~Marks();

  bool empty() const { return Members.empty(); }

  /// Tells the library of the groups. Returns what is wrong, if anything.
  std::string bind(const RegisterFile &File, const Translation &T) const;

  /// Names the members that the library's last failure speaks of, if any.
  std::string culprits(const Translation &T) const;

  /// Keeps later passes from changing the members' registers.
  void seal() const;

private:
  struct Member {
    llvm::MachineInstr *MI;
    llvm::StringRef Group;
  };

  llvm::MachineFunction &MF;
  Engine &Library;
  llvm::SmallVector<Member, 0> Members;
  std::string Problem;
};

} // namespace chordal
