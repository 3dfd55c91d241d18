// A callee that really destroys every register it may, and a caller that really needs them all.

#pragma once

#include <stdint.h>
#include <stdio.h>

#define OPAQUE __attribute__((noinline))

// clang-format off
#if defined(__x86_64__)
#define FOR_SCRATCH(X) X(rax) X(rcx) X(rdx) X(rsi) X(rdi) X(r8) X(r9) X(r10) X(r11)
#define FOR_FLOATS(X) X(xmm0) X(xmm1) X(xmm2) X(xmm3) X(xmm4) X(xmm5) X(xmm6) X(xmm7) X(xmm8) X(xmm9) \
  X(xmm10) X(xmm11) X(xmm12) X(xmm13) X(xmm14) X(xmm15)
#define FOR_SAVED(X) X(rbx) X(r12) X(r13) X(r14) X(r15)
#define RUIN(r) __asm__ volatile("mov $-77, %%" #r ::: #r);
#define RUIN_FLOAT(r) __asm__ volatile("pcmpeqd %%" #r ", %%" #r ::: #r);
#elif defined(__aarch64__)
#define FOR_SCRATCH(X) X(x0) X(x1) X(x2) X(x3) X(x4) X(x5) X(x6) X(x7) X(x8) X(x9) X(x10) X(x11) X(x12) \
  X(x13) X(x14) X(x15) X(x16) X(x17) X(x18)
#define FOR_FLOATS(X) X(v0) X(v1) X(v2) X(v3) X(v4) X(v5) X(v6) X(v7) X(v16) X(v17) X(v18) X(v19) X(v20) \
  X(v21) X(v22) X(v23) X(v24) X(v25) X(v26) X(v27) X(v28) X(v29) X(v30) X(v31)
#define FOR_SAVED(X) X(x19) X(x20) X(x21) X(x22) X(x23) X(x24) X(x25) X(x26) X(x27) X(x28)
#define RUIN(r) __asm__ volatile("mov " #r ", -77" ::: #r);
#define RUIN_FLOAT(r) __asm__ volatile("movi " #r ".16b, 255" ::: #r);
#else
#define FOR_SCRATCH(X) X(a0) X(a1) X(a2) X(a3) X(a4) X(a5) X(a6) X(a7) X(t0) X(t1) X(t2) X(t3) X(t4) \
  X(t5) X(t6)
#define FOR_FLOATS(X) X(fa0) X(fa1) X(fa2) X(fa3) X(fa4) X(fa5) X(fa6) X(fa7) X(ft0) X(ft1) X(ft2) \
  X(ft3) X(ft4) X(ft5) X(ft6) X(ft7) X(ft8) X(ft9) X(ft10) X(ft11)
#define FOR_SAVED(X) X(s1) X(s2) X(s3) X(s4) X(s5) X(s6) X(s7) X(s8) X(s9) X(s10) X(s11)
#define RUIN(r) __asm__ volatile("li " #r ", -77" ::: #r);
#define RUIN_FLOAT(r) __asm__ volatile("fmv.d.x " #r ", zero" ::: #r);
#endif

#define WRECK() do { FOR_SCRATCH(RUIN) FOR_FLOATS(RUIN_FLOAT) } while (0)
// The compiler has to save these, or have the callers do without them.
#define WRECK_SAVED() do { FOR_SAVED(RUIN) } while (0)

#define FOR_VALUES(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) \
  X(15) X(16) X(17) X(18) X(19) X(20) X(21) X(22) X(23) X(24) X(25)
// clang-format on

static inline uint64_t hide(uint64_t value) {
  __asm__ volatile("" : "+r"(value));
  return value;
}

#define DECLARE(n) uint64_t v##n = hide(sum + n);
#define STIR(n) v##n = v##n * 5 + (sum ^= v##n >> 3);
#define DECLARE_FLOAT(n) double f##n = hide(n + 1);
#define STIR_FLOAT(n) f##n += (double)(sum & 15), sum += (int64_t)f##n;

// Defines a function that keeps more values than there are registers across `statement`, which may
// use `sum` and `round`, and prints what became of them.
#define CROWDED(name, statement)                                                                   \
  OPAQUE static void name(void) {                                                                  \
    uint64_t sum = hide(1);                                                                        \
    FOR_VALUES(DECLARE)                                                                            \
    DECLARE_FLOAT(0) DECLARE_FLOAT(1) DECLARE_FLOAT(2);                                            \
    for (uint64_t round = 0, rounds = hide(4); round < rounds; round++) {                          \
      statement;                                                                                   \
      FOR_VALUES(STIR)                                                                             \
      STIR_FLOAT(0) STIR_FLOAT(1) STIR_FLOAT(2);                                                   \
    }                                                                                              \
    printf(#name " %llx\n", (unsigned long long)sum);                                              \
  }
