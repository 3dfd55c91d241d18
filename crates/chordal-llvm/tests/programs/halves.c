// Half and single precision share registers and the size of their slots, but not their spills.

#include "support.h"

#define DECLARE_REAL(n)                                                                            \
  _Float16 h##n = start + n;                                                                       \
  float f##n = start / (n + 3);
#define STIR_REAL(n) h##n = h##n / 2, f##n = f##n * 0.75f + h##n;
#define FOLD_REAL(n) sum += f##n, sum -= h##n;

OPAQUE static float mixed(float start, int rounds) {
  float sum = 0;
  MANY(DECLARE_REAL)
  for (int i = 0; i < rounds; i++) {
    MANY(STIR_REAL)
    scramble();
  }
  MANY(FOLD_REAL)
  return sum;
}

int main(void) { printf("%a\n", mixed(hide(7), hide(3))); }
