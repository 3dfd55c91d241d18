// Calls whose callees look as if they spared most registers, and do not.
//
// With -DOTHER this is a second object, which comes first in the link and has the code that runs.

#include "wreck.h"
#include <setjmp.h>

#ifdef OTHER
#define MAYBE_WRECK() WRECK()
#define MAYBE_WEAK
#else
#define MAYBE_WRECK()
#define MAYBE_WEAK __attribute__((weak))
#endif

MAYBE_WEAK OPAQUE uint64_t weak(uint64_t x) {
  MAYBE_WRECK();
  return x + 1;
}

__attribute__((used)) OPAQUE inline uint64_t copied(uint64_t x) {
  MAYBE_WRECK();
  return x + 2;
}

uint64_t unknown(uint64_t x);

#ifdef OTHER
uint64_t unknown(uint64_t x) {
  WRECK();
  return x;
}

extern "C" uint64_t __wrap_wrapped(uint64_t x) {
  WRECK();
  return x + 3;
}
#else
extern "C" OPAQUE uint64_t wrapped(uint64_t x) { return x + 3; }

OPAQUE static uint64_t tame(uint64_t x) { return x + 4; }

OPAQUE static uint64_t wild(uint64_t x) {
  WRECK();
  return x + 4;
}

OPAQUE static uint64_t jumps_on(uint64_t x) { return x & 1 ? wild(x) : tame(x); }

static uint64_t ping(uint64_t x);
OPAQUE static uint64_t pong(uint64_t x) { return x ? ping(x - 1) * 3 % 1001 : 1; }
OPAQUE static uint64_t ping(uint64_t x) {
  uint64_t result = pong(x) + x;
  WRECK();
  return result;
}

static uint64_t (*volatile pointers[])(uint64_t) = {tame, wild};

// The way to the throw cannot return, so what it destroys is not among the function's clobbers.
OPAQUE static uint64_t throws(uint64_t x) {
  if (x & 1) {
    WRECK();
    throw x;
  }
  return x + 5;
}

OPAQUE static uint64_t catches(uint64_t x) {
  try {
    return throws(x);
  } catch (...) {
    return 6;
  }
}

static jmp_buf target;

OPAQUE static uint64_t leaps(uint64_t x) {
  if (x & 1) {
    WRECK();
    WRECK_SAVED();
    longjmp(target, 1);
  }
  return x;
}

OPAQUE static uint64_t lands(uint64_t x) {
  uint64_t before = hide(x * 7);
  if (setjmp(target))
    return before + 1;
  return leaps(x) + before;
}

OPAQUE static long double extended(long double x) {
#ifdef __x86_64__
  __asm__ volatile(".rept 8\n fldpi\n .endr\n .rept 8\n fstp %%st\n .endr" ::
                       : "st", "st(1)", "st(2)", "st(3)", "st(4)", "st(5)", "st(6)", "st(7)");
#endif
  return x * 3 + 1;
}

CROWDED(of_tame, sum += tame(round))
CROWDED(of_unknown, sum += unknown(round))
CROWDED(of_weak, sum += weak(round))
CROWDED(of_copied, sum += copied(round))
CROWDED(of_wrapped, sum += wrapped(round))
CROWDED(of_tail_calls, sum += jumps_on(round))
CROWDED(of_recursion, sum += pong(round))
CROWDED(of_pointers, sum += pointers[round & 1](round))
CROWDED(of_exceptions, try { sum += throws(round); } catch (uint64_t thrown) { sum += thrown; })
CROWDED(of_catcher, sum += catches(round))
CROWDED(of_longjmp, sum += lands(round))
CROWDED(of_x87, long double kept = sum & 255; sum += kept * extended(round) + tame(round) * kept)

#ifndef __riscv
__attribute__((preserve_none)) OPAQUE static uint64_t careless(uint64_t x) {
  WRECK();
  WRECK_SAVED();
  return x + 7;
}

__attribute__((preserve_most)) OPAQUE static uint64_t careful(uint64_t x) { return wild(x) + 1; }

CROWDED(of_conventions, sum += careless(round) + careful(round))
#endif

int main() {
  of_tame(), of_weak(), of_copied(), of_wrapped(), of_tail_calls(), of_recursion(), of_pointers();
  of_exceptions(), of_catcher(), of_unknown(), of_longjmp(), of_x87();
#ifndef __riscv
  of_conventions();
#endif
}
#endif
