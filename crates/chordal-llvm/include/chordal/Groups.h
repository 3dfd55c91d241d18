// How a back end makes machine instructions use the same registers. See docs/groups.md.
//
// This needs nothing of the plugin at link time.

#pragma once

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/Metadata.h"

namespace chordal {

/// The attribute of a function that has marks, and the first string of each mark. As the kind of an
/// IR instruction's metadata, `!{!"NAME", !"CONSTRAINTS"}`, it announces a member of module scope.
constexpr llvm::StringLiteral GroupKey = "chordal.group";

/// Makes `MI` a member of the group `Name`: its explicit operand N, if a register, is then the same
/// register in every member. The group has function scope unless the IR announces it.
///
/// Call this in a pass that runs just before register allocation: one that replaces the instruction
/// does not carry the mark over. The allocation pass removes it.
inline void joinGroup(llvm::MachineInstr &MI, llvm::StringRef Name) {
  llvm::Function &F = MI.getMF()->getFunction();
  llvm::LLVMContext &Context = F.getContext();
  F.addFnAttr(GroupKey);
  MI.addOperand(llvm::MachineOperand::CreateMetadata(llvm::MDNode::get(
      Context, {llvm::MDString::get(Context, GroupKey), llvm::MDString::get(Context, Name)})));
}

} // namespace chordal
