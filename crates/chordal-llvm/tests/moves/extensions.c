#include <stdint.h>
#include <stdio.h>

// `at` may come in with anything in its upper half, and is extended on every trip.
__attribute__((noinline)) uint32_t follow(const uint32_t *next, uint32_t at, uint32_t end) {
  uint32_t sum = 0;
  do {
    sum += at;
    at = next[at] ^ 1;
  } while (at != end);
  return sum;
}

#ifndef ALONE
// The index lives in a slot, whose neighbours are not zero.
__attribute__((noinline)) uint64_t spilled(const uint32_t *next, uint64_t start, int trips) {
  uint64_t sum = 0;
  for (uint32_t at = start; trips-- > 0; at = at * 3 & 7) {
    asm volatile("" ::
                     : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "r8", "r9", "r10", "r11",
                       "r12", "r13", "r14", "r15");
    sum += next[at] + (uint64_t)at;
  }
  return sum;
}

__attribute__((noinline)) void soil(void) {
  volatile uint64_t stack[64];
  for (int i = 0; i < 64; i++)
    stack[i] = -1;
}

int main(void) {
  static const uint32_t next[] = {3, 0, 5, 7, 2, 6, 4, 1};
  volatile uint64_t start = 0xdeadbeef00000000u;
  printf("%u\n", follow(next, start, 7));
  soil();
  printf("%llu\n", (unsigned long long)spilled(next, start | 1, 9));
}
#endif
