// Functions that need their callee-saved registers and their frames on some paths only.
//
// -DREALIGNED and -DALLOCA give each of them such a frame.

#include "../programs/support.h"
#include <algorithm>
#include <execinfo.h>

#if defined(REALIGNED)
#define FRAME                                                                                      \
  alignas(64) volatile uint64_t local;                                                             \
  local = seed;
#elif defined(ALLOCA)
#define FRAME                                                                                      \
  volatile char *local = static_cast<char *>(__builtin_alloca(seed % 64 + 1));                     \
  escaped = local;
#else
#define FRAME
#endif

#define FEW(X) X(0) X(1) X(2) X(3) X(4)
#define CALL(n) v##n += work(seed);

static volatile char *volatile escaped;
static void *in_main;
static thread_local volatile uint64_t counter;

// Keeps several values across enough calls for each to earn a register.
#define BUSY(...)                                                                                  \
  {                                                                                                \
    FEW(DECLARE)                                                                                   \
    _Pragma("nounroll") for (uint64_t i = hide(2); i; i--) {                                       \
      FEW(CALL)                                                                                    \
      __VA_ARGS__;                                                                                 \
    }                                                                                              \
    FEW(FOLD)                                                                                      \
  }

OPAQUE static uint64_t work(uint64_t seed) { return hide(seed) * 3 + 1; }

OPAQUE uint64_t many(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f,
                     uint64_t g, uint64_t h) {
  return a & 1 ? a + b + c + d + e + f : work(g) + h;
}

[[noreturn]] OPAQUE static void give_up() { throw counter + 1; }

OPAQUE static uint64_t risky(uint64_t seed) {
  if (seed % 3 == 0)
    throw seed;
  return seed;
}

extern "C" OPAQUE uint64_t look_back(uint64_t seed) {
  void *frames[32];
  int depth = seed % 8 == 1 ? backtrace(frames, 32) : 0;
  return std::count(frames, frames + depth, in_main);
}

OPAQUE static uint64_t arms(uint64_t seed) {
  FRAME
  if (seed % 4 == 0)
    return seed;
  if (seed % 4 == 1)
    BUSY(v0 += look_back(seed))
  else if (seed % 4 == 2)
    seed += work(seed);
  return seed ^ 5;
}

// The frame goes up and down twice on one path.
OPAQUE static uint64_t twice(uint64_t seed) {
  FRAME
  if (__builtin_expect(seed & 1, 0))
    BUSY()
  seed = hide(seed * 5);
  if (__builtin_expect(seed & 2, 0))
    BUSY(counter = counter + 1)
  return seed;
}

OPAQUE static uint64_t rare_in_loop(uint64_t seed) {
  FRAME
  for (uint64_t round = hide(3); round; round--)
    if (__builtin_expect(hide(seed += round) % 8 == 0, 0))
      BUSY()
  return seed;
}

OPAQUE static uint64_t tail_calls(uint64_t seed) {
  FRAME
  if (seed & 1)
    return work(seed);
  if (seed & 2)
    BUSY(v1 += many(v0, v1, v2, v3, v4, seed, i, 7))
  return arms(seed + 1);
}

// The same code ends both arms, but an unwinder must look for r12 in different places.
OPAQUE static uint64_t two_throwing_arms(uint64_t seed) {
  FRAME
  seed = work(seed);
  if (seed % 4 == 0) {
#if defined __x86_64__
    __asm__ volatile("mov $-1, %%r12" : : : "r12");
#elif defined __aarch64__
    __asm__ volatile("mov x27, -1" : : : "x27");
#else
    __asm__ volatile("li s10, -1" : : : "s10");
#endif
    counter = 1, counter = 2, counter = 3, counter = 4;
    give_up();
  }
  if (hide(seed) % 4 == 1) {
    counter = 1, counter = 2, counter = 3, counter = 4;
    give_up();
  }
  return seed;
}

OPAQUE static uint64_t throws_through(uint64_t seed) {
  FRAME
  seed = work(seed);
  if (seed & 1)
    BUSY(v2 += risky(v2))
  return seed;
}

OPAQUE static uint64_t catches(uint64_t seed) {
  FRAME
  if (seed & 1)
    return seed;
  try {
    seed = many(risky(seed), 1, 2, 3, 4, 5, 6, 7);
    if (seed & 2)
      BUSY(v3 += risky(v3))
  } catch (uint64_t thrown) {
    return thrown + seed;
  }
  return seed;
}

// A leaf, whose slots are below the stack pointer.
OPAQUE static uint64_t crowded(uint64_t seed) {
  FRAME
  if (__builtin_expect(seed % 4 == 0, 0)) {
    MANY(DECLARE)
    MANY(STIR)
    MANY(FOLD)
  }
  return seed;
}

// Its callers' registers are all different, and are used after a return or a throw.
OPAQUE static uint64_t drive(uint64_t (*function)(uint64_t), uint64_t seed) {
  in_main = __builtin_return_address(0);
  FEW(DECLARE)
  for (uint64_t input = 0; input < hide(8); input++) {
    try {
      seed += function(input);
    } catch (uint64_t thrown) {
      seed ^= thrown;
    }
    FEW(STIR)
  }
  FEW(FOLD)
  return seed;
}

int main() {
  uint64_t (*const functions[])(uint64_t) = {
      arms, twice, rare_in_loop, tail_calls, catches, two_throwing_arms, throws_through, crowded};
  for (auto function : functions)
    show(drive(function, 0x1234567));
}
