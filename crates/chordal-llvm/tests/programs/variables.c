// For a debugger: at each call of `stop`, its caller's variables are in registers or in slots.

#include "support.h"

OPAQUE static void stop(void) { scramble(); }

OPAQUE static uint64_t inspected(uint64_t seed, int rounds) {
  MANY(DECLARE)
  for (int i = 0; i < rounds; i++) {
    MANY(STIR)
    stop();
  }
#define SHOW(n) show(v##n);
  MANY(SHOW)
  return seed;
}

int main(void) { return inspected(hide(1), hide(1)) == 0; }
