// Inline assembly: ties, fixed registers, early clobbers, clobber lists, x87 and `asm goto`.

#include "support.h"

OPAQUE static uint64_t constraints(uint64_t seed) {
  MANY(DECLARE)
  uint64_t early;
  __asm__("mov %1, %0; add %2, %0; add %1, %0" : "=&r"(early) : "r"(v0), "r"(v1));
  __asm__("mulq %2" : "+a"(v2), "=d"(v3) : "rm"(v4) : "cc");
  __asm__("inc %0; add %1, %0" : "+&c"(v5) : "r"(v5) : "cc");
  __asm__("xchg %0, %1" : "=S"(v6), "=D"(v7) : "0"(v8), "1"(v8 + 1));
  __asm__("xor %%ebx, %%ebx; xor %%r12d, %%r12d; add %1, %0" : "+r"(v9) : "r"(v10) : "rbx", "r12");
  __asm__("movb %h0, %b0" : "+Q"(v11));
  _Bool below;
  __asm__("cmp %2, %1" : "=@ccb"(below) : "r"(v12), "r"(v13));
  register uint64_t pinned __asm__("r10") = v14;
  __asm__("not %0" : "+r"(pinned));
  MANY(FOLD)
  return seed + early + below + pinned;
}

// The inputs and clobbers leave no register over.
OPAQUE static uint64_t crowded(uint64_t seed) {
  MANY(DECLARE)
  __asm__("add %1, %0; add %2, %0; add %3, %0"
          : "+&r"(v0)
          : "r"(v1), "r"(v2), "r"(v3)
          : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
  MANY(FOLD)
  return seed;
}

OPAQUE static uint8_t high_byte(uint8_t value) {
  register uint8_t high __asm__("ah") = value;
  __asm__("incb %0" : "+r"(high));
  return high;
}

OPAQUE static double reals(double x, long double y) {
  long double root;
  __asm__("addsd %1, %0" : "+x"(x) : "x"(x * 3));
  __asm__("fsqrt" : "=t"(root) : "0"(y));
  return x + root + y;
}

OPAQUE static uint64_t jumping(uint64_t seed) {
  MANY(DECLARE)
  for (int i = 0; i < 9; i++) {
    uint64_t any, fixed;
    __asm__ goto("lea 1(%2), %0; lea 2(%2), %1; test $1, %2; jnz %l3; test $2, %2; jnz %l4"
                 : "=&r"(any), "=&a"(fixed)
                 : "r"(seed)
                 : "cc"
                 : odd, join);
    MANY(STIR)
    v0 += any * fixed;
    goto join;
  odd:
    scramble();
    v1 += any - 3 * fixed;
    seed = seed / 2 + i;
  join:
    seed += any;
    __asm__ goto("test $4, %0; jnz %l1" : : "r"(seed) : "cc" : same);
  same:
    v2 ^= seed;
  }
  MANY(FOLD)
  return seed;
}

int main(void) {
  show(constraints(hide(0x1234)));
  show(crowded(hide(2)));
  show(high_byte(hide(9)));
  printf("%a\n", reals(hide(3), hide(16)));
  show(jumping(hide(5)));
}
