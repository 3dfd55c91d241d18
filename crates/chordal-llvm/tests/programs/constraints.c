// Each kind of x86-64 constraint that assembly.c lacks, under pressure.

#include "support.h"

typedef float Floats __attribute__((vector_size(16)));

static uint64_t table[4] = {3, 5, 7, 11};

OPAQUE static uint64_t general(uint64_t seed) {
  MANY(DECLARE)
  __asm__("add %1, %0" : "+q"(v0) : "R"(v1) : "cc");
  __asm__("add %1, %0" : "+l"(v2) : "g"(v3) : "cc");
  __asm__("add %2, %0" : "=r"(v4) : "%0"(v5), "b"(v6) : "cc");
  __asm__("add %1, %0" : "+r,m"(v7) : "m,r"(v8) : "cc");
  __asm__("add %1, %0" : "+r"(v9) : "X"(v10) : "cc");
  __asm__("lea %1, %0" : "=r"(v11) : "p"(v12 + 8));
  __asm__("add %1, %0; add %2, %0" : "+&r"(v13) : "o"(table[v0 & 3]), "m"(table[v2 & 3]) : "cc");
  __asm__("mov %1, %0" : "=m"(table[v4 & 3]) : "r"(v14));
  __asm__("add %1, %0; shl %2, %0; rol %3, %0; add %4, %0; and %5, %0; add %6, %0"
          : "+r"(v15)
          : "i"(9), "I"(3), "J"(40), "K"(-5), "e"(-2), "n"(1)
          : "cc");
  uint32_t both = v0;
  __asm__("not %0" : "+A"(both));
  MANY(FOLD)
  return seed + both + table[0] + table[1] + table[2] + table[3];
}

OPAQUE static double reals(Floats a, Floats b, Floats mask, long double x, long double y) {
  __asm__("blendvps %2, %1, %0" : "+x"(a) : "v"(b), "Yz"(mask));
  long double sum, scaled;
  __asm__("fadd %2, %0" : "=&t"(sum) : "0"(x), "f"(y));
  __asm__("fscale" : "=t"(scaled) : "0"(x), "u"(y));
  scramble();
  return a[0] + a[1] * 2 + b[2] + sum + scaled + x + y;
}

OPAQUE static uint64_t multimedia(uint64_t a, uint64_t b) {
  __asm__("paddw %1, %0" : "+y"(a) : "y"(b));
  __asm__ volatile("emms" : "+r"(a));
  return a;
}

#ifdef __AVX512F__
OPAQUE static uint64_t masks(uint16_t a, uint16_t b) {
  __asm__("kxorw %1, %0, %0" : "+k"(a) : "Yk"(b));
  scramble();
  __asm__("kandnw %1, %0, %0" : "+Yk"(b) : "k"(a));
  return a * 65536ull + b;
}
#endif

// Every register but the stack pointer and the frame pointer is an operand.
#define THIRTEEN(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12)
#define BUMP(n) "add $" #n ", %" #n "\n"
#define UPDATED(n) "+r"(v##n),

OPAQUE static uint64_t full(uint64_t seed) {
  MANY(DECLARE)
  __asm__(THIRTEEN(BUMP) BUMP(13) : THIRTEEN(UPDATED) "+r"(v13) : : "cc");
  MANY(FOLD)
  return seed;
}

int main(void) {
  show(general(hide(0x4321)));
  printf("%a\n", reals((Floats){1, 2, 3, 4}, (Floats){5, 6, 7, 8}, (Floats){-1, 1, 1, 1}, hide(3),
                       hide(2)));
  show(multimedia(hide(0x1000200030004), hide(0x5000600070008)));
#ifdef __AVX512F__
  show(masks(hide(0x1234), hide(0xff0)));
#endif
  show(full(hide(6)));
}
