// Lets the library move instructions down within their blocks, where LLVM's semantics allow it.

#pragma once

#include "Translation.h"

namespace chordal {

/// What the library asks, about the function that `T` is the translation of.
Delaying offerDelays(Translation &T);

/// Numbers `T`'s instructions as the library now does: number `N` is the one that was `Order[N]`.
void renumber(Translation &T, Slice<InstId> Order);

} // namespace chordal
