// A question that is asked of every function's attributes.

#pragma once

#include "llvm/IR/Function.h"

namespace chordal {

/// Whether `F` has any of these string attributes. A function has so few that comparing them all is
/// quicker than having LLVM hash each name.
inline bool hasAnyAttribute(const llvm::Function &F, llvm::ArrayRef<llvm::StringLiteral> Names) {
  // They are sorted, with the strings last.
  for (llvm::Attribute Own : reverse(F.getAttributes().getFnAttrs())) {
    if (!Own.isStringAttribute())
      break;
    if (is_contained(Names, Own.getKindAsString()))
      return true;
  }
  return false;
}

} // namespace chordal
