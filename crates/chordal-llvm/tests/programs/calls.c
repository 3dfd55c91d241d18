// Variable arguments, stack arguments, other conventions, tail calls and variable-length arrays.

#include "support.h"

#ifndef __x86_64__
#define ms_abi
#endif
#include <stdarg.h>

OPAQUE static double total(int count, ...) {
  va_list list;
  va_start(list, count);
  double sum = 0;
  while (count--) {
    sum = sum * 2 + va_arg(list, int);
    sum += va_arg(list, double);
  }
  va_end(list);
  return sum;
}

OPAQUE uint64_t ten(long a, long b, long c, long d, long e, long f, long g, long h, int i, char j) {
  scramble();
  return a ? ten(a - 1, c, b, e, d, g, f, j, h, i) * 3 + g + h
           : b + 2 * c + d * e + f - g + h * i + j;
}

// The callee may destroy registers that this convention preserves.
OPAQUE __attribute__((ms_abi)) double microsoft(long a, double b, long c, double d) {
  scramble();
  return a * b + c * d;
}

OPAQUE __attribute__((preserve_most)) void careful(void) { scramble(); }

OPAQUE __attribute__((preserve_none)) uint64_t careless(uint64_t a, uint64_t b, uint64_t c, int n) {
  if (n == 0)
    return a ^ b ^ c;
  __attribute__((musttail)) return careless(b, c + a, a * 3, n - 1);
}

OPAQUE static uint64_t conventions(uint64_t seed, double real) {
  uint64_t (*volatile pointer)(uint64_t) = hide;
  uint64_t (*indirect)(uint64_t) = pointer;
  MANY(DECLARE)
  for (int i = 0; i < 3; i++) {
    real = real / 2 + microsoft(i, real, 3, 0.5);
    MANY(STIR)
    careful();
    v3 += careless(v0, v1, v2, 5) + indirect(v4);
  }
  MANY(FOLD)
  return seed + (uint64_t)real;
}

OPAQUE static uint64_t variable_length(uint64_t seed, int length) {
  _Alignas(64) volatile uint64_t aligned = seed;
  MANY(DECLARE)
  for (int round = 1; round < 4; round++) {
    volatile uint64_t array[length * round];
    for (int i = 0; i < length * round; i++) {
      MANY(STIR)
      array[i] = seed;
    }
    v0 += ten(1, v1, v2, v3, v4, v5, v6, array[length - 1], 1, 2) + aligned;
  }
  MANY(FOLD)
  return seed;
}

int main(void) {
  printf("%a\n", total(7, 1, .5, 2, .25, 3, 1.5, 4, 2.5, 5, 3.5, 6, 4.5, 7, 5.5));
  show(ten(hide(4), 1, 2, 3, 4, 5, 6, 7, 8, 9));
  show(conventions(hide(3), hide(9)));
  show(variable_length(hide(8), hide(5)));
}
