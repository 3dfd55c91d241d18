// What a program from `xtask/src/fuzz/tangle.rs` is made of. Nothing here is undefined, and
// floating-point values stay small, so every build must print the same.

#include <setjmp.h>
#include <stdint.h>

extern "C" int printf(const char *, ...);

#define OPAQUE __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using u128 = unsigned __int128;
using f32 = float;
using f64 = double;
using f80 = long double;
using v64 = u32 __attribute__((vector_size(8)));
using v128 = u32 __attribute__((vector_size(16)));
using v256 = u32 __attribute__((vector_size(32)));
using v512 = u32 __attribute__((vector_size(64)));

static u64 sum, dice;

INLINE u32 roll(u32 sides) {
  dice = dice * 6364136223846793005 + 1442695040888963407;
  return u32(dice >> 40) % sides;
}

template <class T> constexpr bool is_vector = requires(T x) { x[0]; };

template <class T> INLINE T make(u64 n) {
  if constexpr (is_vector<T>)
    return T{1, u32(n >> 9)} + u32(n);
  else if constexpr (__is_floating_point(T))
    return int(n & 0xfff);
  else
    return n * (u128(3) << 64 | 1);
}

template <class T> INLINE u64 bits(T x) {
  if constexpr (is_vector<T>)
    return __builtin_reduce_xor(x) + u64(x[1]);
  else if constexpr (__is_floating_point(T))
    return int64_t(x * 256);
  else
    return u64(x) + u64(u128(x) >> 64);
}

// Puts zeros above the low lanes of `x`, which many instructions do by themselves.
template <class T> INLINE T widen(v64 x) {
  T wide{};
  wide[0] = x[0], wide[1] = x[1];
  return wide;
}

#define SINK(x) sum = sum * 31 + bits(x)

template <class T> struct Guard {
  T &watched;
  __attribute__((always_inline)) ~Guard() { SINK(watched); }
};

#if defined __x86_64__
#define JUMP_IF_ZERO(to) "test %[flag], %[flag]; jz %l[" #to "]"
#define MOVE "mov %[from], %[to];"
#define WRECK(reg) __asm__ volatile("mov $-1, %%" reg ::: reg)
#define WRECK_0                                                                                    \
  WRECK("rax");                                                                                    \
  WRECK("rcx");                                                                                    \
  WRECK("rdx")
#define WRECK_1                                                                                    \
  WRECK("r12");                                                                                    \
  WRECK("r14");                                                                                    \
  WRECK("rsi")
#define WRECK_2                                                                                    \
  __asm__ volatile("pcmpeqd %%xmm1, %%xmm1; pcmpeqd %%xmm6, %%xmm6" ::: "xmm1", "xmm6")
#define KEEPS_MORE __attribute__((ms_abi))
#elif defined __aarch64__
#define JUMP_IF_ZERO(to) "cbz %[flag], %l[" #to "]"
#define MOVE "mov %[to], %[from];"
#define WRECK(reg) __asm__ volatile("mov " reg ", -1" ::: reg)
#define WRECK_0                                                                                    \
  WRECK("x0");                                                                                     \
  WRECK("x8");                                                                                     \
  WRECK("x9")
#define WRECK_1                                                                                    \
  WRECK("x20");                                                                                    \
  WRECK("x21");                                                                                    \
  WRECK("x30")
#define WRECK_2 __asm__ volatile("movi v8.16b, 7; movi v16.16b, 7" ::: "v8", "v16")
#define KEEPS_MORE __attribute__((aarch64_vector_pcs))
#else
#define JUMP_IF_ZERO(to) "bnez %[flag], 1f; j %l[" #to "]; 1:"
#define MOVE "mv %[to], %[from];"
#define WRECK(reg) __asm__ volatile("li " reg ", -1" ::: reg)
#define WRECK_0                                                                                    \
  WRECK("a0");                                                                                     \
  WRECK("a2");                                                                                     \
  WRECK("t1")
#define WRECK_1                                                                                    \
  WRECK("s2");                                                                                     \
  WRECK("s3");                                                                                     \
  WRECK("ra")
#define WRECK_2 __asm__ volatile("fmv.d.x fs0, sp; fmv.d.x fa5, sp" ::: "fs0", "fa5")
#define KEEPS_MORE
#endif

// Copies `y` to `x`, and then may jump.
#define LEAVE(x, y, label)                                                                         \
  __asm__ goto(MOVE JUMP_IF_ZERO(label)                                                            \
               : [to] "=&r"(x)                                                                     \
               : [from] "r"(bits(y)), [flag] "r"(u64(roll(2)))                                     \
               :                                                                                   \
               : label)

OPAQUE static void fail() {
  WRECK_0;
  WRECK_2;
  // Debian 12's unwinder cannot step over a frame whose size depends on the length of vectors.
#ifndef __riscv_vector
  throw 1;
#endif
}

// Callees that may throw: one whose code is known, one that the linker could replace, and one that
// keeps more registers than an unwinder restores.
#define CALLEE(name, ...)                                                                          \
  template <class T> OPAQUE __VA_ARGS__ T name(T x, u64 y) {                                       \
    if (!roll(6))                                                                                  \
      fail();                                                                                      \
    return make<T>(bits(x) + y);                                                                   \
  }
CALLEE(known, static)
CALLEE(unknown)
CALLEE(careful, KEEPS_MORE)

OPAQUE static void fill(u64 *array, u64 count) {
  while (count--)
    array[count] = dice + count;
}

OPAQUE static void jump_back(jmp_buf to) { _longjmp(to, 1); }
