// SSE scalars and x87 values across calls, loops and conversions.

#include "support.h"

#define DECLARE_REAL(n) double d##n = start + n, e##n = start * n;
#define STIR_REAL(n) d##n = d##n * 0.5 + e##n, e##n = sum - (float)d##n, sum += e##n / 64;
#define FOLD_REAL(n) sum += d##n - e##n;

OPAQUE static double pressure(double start, int rounds) {
  double sum = 0;
  MANY(DECLARE_REAL)
  for (int i = 0; i < rounds; i++) {
    MANY(STIR_REAL)
    sum = __builtin_fabs(sum) > 100 ? -sum / 100 : sum + i;
    if (i % 3 == 0)
      scramble();
  }
  MANY(FOLD_REAL)
  return sum;
}

OPAQUE static long double halve(long double x) { return x / 2; }

OPAQUE static _Complex long double pair(long double x) { return __builtin_complex(x, x + 1); }

#define DECLARE_LONG(n) long double l##n = start + n;
#define STIR_LONG(n) l##n = l##n * 0.25L + sum, sum = l##n > 3 ? sum - 1 : sum + narrow;
#define FOLD_LONG(n) sum += l##n;

OPAQUE static long double extended(long double start, float narrow, int rounds) {
  long double sum = 0;
  MANY(DECLARE_LONG)
  for (int i = 0; i < rounds; i++) {
    MANY(STIR_LONG)
    if (i & 1)
      sum = halve(sum) + __imag__ pair(l3) + (long)l4;
  }
  MANY(FOLD_LONG)
  return sum;
}

int main(void) {
  printf("%a\n", pressure(hide(3), hide(20)));
  printf("%La\n", extended(hide(2), hide(5), hide(9)));
}
