#include "Backends.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace chordal {
namespace {

/// Filled by static constructors, which run in no known order.
SmallVectorImpl<const Backend *> &backends() {
  static SmallVector<const Backend *, 8> All;
  return All;
}

} // namespace

/// Only Rust's functions are exported, so `chordal_register_backend` is one that calls this.
extern "C" void chordal_add_backend(const Backend *New) { backends().push_back(New); }

const Backend *findBackend(const Triple &T) {
  for (const Backend *Known : reverse(backends()))
    if (Known->handles(T))
      return Known;
  return nullptr;
}

std::string backendNames() {
  return join(map_range(backends(), [](const Backend *Known) { return Known->name(); }), ", ");
}

} // namespace chordal
