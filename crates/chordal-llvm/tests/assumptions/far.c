// A jump over more than a megabyte, on a path with no call and no register to spare.

#include "../programs/support.h"

#define FOURTEEN(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13)
#define ALL_LIVE()                                                                                 \
  __asm__ volatile(""                                                                              \
                   : "+r"(v0), "+r"(v1), "+r"(v2), "+r"(v3), "+r"(v4), "+r"(v5), "+r"(v6),         \
                     "+r"(v7), "+r"(v8), "+r"(v9), "+r"(v10), "+r"(v11), "+r"(v12), "+r"(v13),     \
                     "+r"(seed))

OPAQUE static uint64_t leap(uint64_t seed) {
  if (seed == 7) {
    scramble();
    return 0;
  }
  FOURTEEN(DECLARE)
  ALL_LIVE();
  if (__builtin_expect(seed == 0, 1))
    __asm__ volatile(".space 1100000");
  ALL_LIVE();
  return seed + v0 + v1 + v2 + v3 + v4 + v5 + v6 + v7 + v8 + v9 + v10 + v11 + v12 + v13;
}

int main(void) { show(leap(hide(5))); }
