// Calls that keep more registers than usual: but not through an unwinder, and not the whole of
// them.

#include "../programs/support.h"

#ifdef __x86_64__
#define KEEPS_MORE __attribute__((ms_abi))
#else
#define KEEPS_MORE __attribute__((aarch64_vector_pcs))
#endif

using Two = uint64_t __attribute__((vector_size(16)));
using Four = uint64_t __attribute__((vector_size(32)));

OPAQUE KEEPS_MORE __attribute__((weak)) void count_down(uint64_t left) {
  if (left)
    return;
#ifdef __x86_64__
  __asm__ volatile("pcmpeqd %%xmm6, %%xmm6" ::: "xmm6", "rdi", "rsi");
#else
  __asm__ volatile("movi v16.16b, 7; movi v8.16b, 7" ::: "v8", "v16");
#endif
  throw 0;
}

OPAQUE static void catches(Two pair, uint64_t sum) {
  try {
    for (uint64_t left = 5;; left--) {
      count_down(left);
      pair += pair + 1;
      sum += sum + left;
    }
  } catch (int) {
    show(pair[0] + pair[1]);
    show(sum);
  }
}

#ifdef __AVX__
// The convention lets it leave anything in the upper half.
OPAQUE KEEPS_MORE __attribute__((weak, naked)) void soil() {
  __asm__("vpcmpeqd %xmm0, %xmm0, %xmm0; vinsertf128 $1, %xmm0, %ymm6, %ymm6; ret");
}

OPAQUE __attribute__((weak)) void widens(Two a, Two b, Two *narrow, Four *wide) {
  Two low = *narrow = a + b;
  soil();
  soil();
  *wide += __builtin_shufflevector(low, Two{}, 0, 1, 2, 3);
}
#endif

int main() {
  catches(Two{hide(1), hide(2)}, hide(3));
#ifdef __AVX__
  Two narrow;
  Four wide{};
  widens(Two{1, 2}, Two{3, 4}, &narrow, &wide);
  show(wide[0] + wide[3]);
#endif
}
