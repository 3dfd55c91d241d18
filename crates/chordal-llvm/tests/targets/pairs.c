// For a machine with no C library: values of two words, their halves, and many conditions at once.

#include "../programs/support.h"

OPAQUE static uint64_t join(uint32_t low, uint64_t both, uint32_t high) {
  return ((uint64_t)high << 32 | low) + both;
}

OPAQUE static uint64_t crowded(uint64_t seed) {
  MANY(DECLARE)
  for (int i = hide(7); i; i--) {
    MANY(STIR)
    v3 = v3 << 32 | v4 >> 32;
    v5 = (uint64_t)(uint32_t)v6 * (uint32_t)(v7 >> 32);
    if (i % 3 == 1)
      v8 = join(v9 >> 32, v8, v9);
  }
  MANY(FOLD)
  return seed;
}

#define COMPARE(n) _Bool p##n = (uint32_t)seed >> n > limits[n];
#define CHOOSE(n) sum = p##n ? sum * 3 : sum ^ limits[i];

OPAQUE static uint32_t conditions(uint64_t seed, const volatile uint32_t *limits) {
  uint32_t sum = seed >> 32;
  MANY(COMPARE)
  for (int i = hide(5); i--;) {
    MANY(CHOOSE)
  }
  return sum;
}

// The loop's variables trade places on its back edge.
OPAQUE static uint32_t rotate(uint32_t a, uint32_t b, uint32_t c, int rounds) {
#pragma nounroll
  for (int i = 0; i < rounds; i++) {
    uint32_t old = a;
    a = b, b = c, c = old;
  }
  return a * 100 + b * 10 + c;
}

int main(int argc, char **argv) {
  uint32_t limits[16];
  for (int i = 0; i < 16; i++)
    limits[i] = hide(0x9e3779b9u) >> (i + i % 3);
  uint64_t seed = crowded(hide(0x123456789));
  show(seed);
  show(conditions(seed, limits));
  show(rotate(hide(1), hide(2), hide(3), hide(8)));
  return 0;
}
