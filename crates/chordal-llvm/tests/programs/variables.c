// For a debugger: at each stop, its caller's variables are in registers or in slots.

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

OPAQUE static void stop_again(void) { scramble(); }

OPAQUE static void variable_length(int length) {
  uint64_t array[length];
  for (int i = 0; i < length; i++)
    array[i] = hide(i + 0x70);
  stop_again();
  show(array[hide(2)]);
}

int main(void) {
  uint64_t result = inspected(hide(1), hide(1));
  variable_length(hide(3));
  return result == 0;
}
