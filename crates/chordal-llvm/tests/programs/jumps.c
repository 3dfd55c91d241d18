// Edges that are hard to put code on: computed gotos, jump tables and setjmp.

#include "support.h"
#include <setjmp.h>

OPAQUE static uint64_t threaded(const uint8_t *code, uint64_t seed) {
  static const void *const handlers[] = {&&stop, &&swap, &&stir, &&call, &&rotate};
  uint64_t spare;
  MANY(DECLARE)
  goto *handlers[*code++];
swap:
  spare = v0, v0 = v1, v1 = spare;
  goto *handlers[*code++];
stir:
  MANY(STIR)
  goto *handlers[*code++];
call:
  scramble();
  v2 = 7;
  goto *handlers[*code++];
rotate:
  spare = v3, v3 = v4, v4 = v5, v5 = v0, v0 = spare;
  goto *handlers[*code++];
stop:
  MANY(FOLD)
  return seed;
}

OPAQUE static uint64_t switched(const uint8_t *code, uint64_t a, uint64_t b) {
  for (;;) {
    uint64_t spare = a;
    switch (*code++) {
    case 0:
      return a * 3 + b;
    case 1:
      a = b, b = spare;
    case 2:
      a += 5;
    case 3:
      scramble();
    case 4:
      b ^= a << 1;
    }
  }
}

static jmp_buf landing;
#ifdef __x86_64__
static void *builtin_landing[5];
#else
static jmp_buf builtin_landing;
#define __builtin_setjmp _setjmp
#define __builtin_longjmp _longjmp
#endif

OPAQUE static void leave(uint64_t unused, int builtin) {
  hide(unused);
  if (builtin)
    __builtin_longjmp(builtin_landing, 1);
  longjmp(landing, 1);
}

// The values that only the second return needs must outlive the slots that the first path fills.
#define TWICE(name, set, builtin)                                                                  \
  OPAQUE static uint64_t name(uint64_t seed) {                                                     \
    MANY(DECLARE)                                                                                  \
    if (!set) {                                                                                    \
      uint64_t seed = hide(99);                                                                    \
      MANY(DECLARE)                                                                                \
      scramble();                                                                                  \
      MANY(FOLD)                                                                                   \
      leave(seed, builtin);                                                                        \
      return 0;                                                                                    \
    }                                                                                              \
    seed = 0;                                                                                      \
    MANY(FOLD)                                                                                     \
    return seed;                                                                                   \
  }
TWICE(twice, setjmp(landing), 0)
TWICE(builtin_twice, __builtin_setjmp(builtin_landing), 1)

int main(void) {
  static const uint8_t code[] = {1, 2, 4, 3, 1, 4, 4, 2, 3, 2, 1, 0};
  const uint8_t *hidden = (const uint8_t *)hide((uint64_t)code);
  show(threaded(hidden, hide(1)));
  show(switched(hidden, hide(2), hide(3)));
  show(twice(hide(4)));
  show(builtin_twice(hide(5)));
}
