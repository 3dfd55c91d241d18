// Helpers that keep the optimiser from seeing through a test, and that put registers under stress.

#pragma once

#include <stdint.h>
#include <stdio.h>

#define OPAQUE __attribute__((noinline))

// More long-lived values than there are registers.
#define MANY(X)                                                                                    \
  X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define DECLARE(n) uint64_t v##n = hide(seed + n);
#define STIR(n) v##n = v##n * 31 + (seed ^= v##n >> 3);
#define FOLD(n) seed = seed * 33 + v##n;

static inline uint64_t hide(uint64_t value) {
  __asm__ volatile("" : "+r"(value));
  return value;
}

#ifndef __x86_64__
// The C library may destroy any register that a call may.
OPAQUE static void scramble(void) { printf("%s", (const char *)(uintptr_t)hide((uintptr_t)"")); }
#else
// Destroys every register that a System V call may.
OPAQUE static void scramble(void) {
  __asm__ volatile(".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"
                   "mov $-1, %%\\r\n"
                   ".endr\n"
                   ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
                   "pcmpeqd %%xmm\\n, %%xmm\\n\n"
                   ".endr"
                   :
                   :
                   : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "xmm0", "xmm1",
                     "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10",
                     "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
}
#endif

static void show(uint64_t value) { printf("%llx\n", (unsigned long long)value); }
