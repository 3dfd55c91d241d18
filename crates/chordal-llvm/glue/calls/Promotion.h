// Carries out a module's part of a plan in its IR.

#pragma once

#include "Survey.h"

namespace chordal {

/// The function that has each procedure's body, or that its calls now name, with its terms.
using Bound = std::vector<std::pair<llvm::Function *, const Terms *>>;

/// Keeps globals in registers as `Plan` says. With a `Suffix` the plan spans several modules, and
/// every symbol that it has terms for is used under a name with that suffix. `Summary` is void
/// afterwards.
Bound followPlan(llvm::Module &, const Survey &Summary, const Duties &Plan, llvm::StringRef Suffix);

} // namespace chordal
