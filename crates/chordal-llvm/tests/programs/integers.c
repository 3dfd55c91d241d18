// Sub-registers, fixed registers, two-address forms and folded slots, under pressure.

#include "support.h"
#include <stdatomic.h>

OPAQUE static uint64_t pressure(uint64_t seed, int rounds) {
  MANY(DECLARE)
  for (int i = 0; i < rounds; i++) {
    MANY(STIR)
    v0 += v1 / (v2 | 1) + v3 % (v4 | 1);
    v5 ^= v6 << (v7 & 63);
    v8 += (uint32_t)v9 + (int16_t)v10 + (uint8_t)(v11 >> 8);
    v12 = v13 < v14 ? v15 : v12 + (v0 == 0);
    if (i % 7 == 3)
      scramble();
  }
  MANY(FOLD)
  return seed;
}

OPAQUE static unsigned bytes(uint8_t a, uint8_t b, int8_t c, int8_t d) {
  uint8_t product;
  unsigned overflows = __builtin_mul_overflow(a, b, &product);
  return (uint8_t)(a / b) + (uint8_t)(a % b) * 3 + (int8_t)(c % d) * 5 + product + overflows;
}

OPAQUE static unsigned __int128 wide(unsigned __int128 a, unsigned __int128 b, int shift) {
  for (int i = 0; i < 9; i++) {
    a = a * b + (a >> shift) + (b << (i * 13));
    b += a / (b | 1);
  }
  return a ^ b;
}

static _Thread_local uint64_t per_thread = 5;

OPAQUE static uint64_t atomics(_Atomic uint64_t *cell, uint64_t seed) {
  uint64_t expected = atomic_fetch_or(cell, seed);
  while (!atomic_compare_exchange_strong(cell, &expected, expected * 3 + per_thread++))
    seed++;
  return seed + atomic_exchange(cell, 1);
}

int main(void) {
  show(pressure(hide(1), 50));
  show(bytes(hide(200), hide(7), hide(-100), hide(9)));
  unsigned __int128 result = wide(hide(0x123456789abcdef), hide(77), hide(70));
  show(result);
  show(result >> 64);
  _Atomic uint64_t cell = 9;
  show(atomics(&cell, hide(6)));
}
