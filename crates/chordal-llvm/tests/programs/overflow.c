// With an argument, this writes past an array on the stack, in a function that saves and spills.

#include "support.h"

OPAQUE static void fill(char *bytes, int count) {
  while (count--)
    ((volatile char *)bytes)[count] = count;
}

OPAQUE static uint64_t guarded(uint64_t seed, int count) {
  if (seed == 0)
    return 0;
  char bytes[24];
  MANY(DECLARE)
  fill(bytes, count);
  MANY(FOLD)
  return seed + bytes[3];
}

int main(int argc, char **argv) {
  show(guarded(hide(0), 24));
  show(guarded(hide(1), argc > 1 ? 48 : 24));
}
