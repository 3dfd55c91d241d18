// Vectors of several widths under pressure. It is built for SSE2, AVX2 and AVX-512.

#include "support.h"

typedef uint32_t Wide __attribute__((vector_size(64)));
typedef uint32_t Narrow __attribute__((vector_size(16)));
typedef float Reals __attribute__((vector_size(32)));

#define DECLARE_VECTOR(n) Wide w##n = *input + n, x##n = *input * n;
#define STIR_VECTOR(n)                                                                             \
  w##n = (w##n * 5 + sum) ^ (x##n >> 3), x##n += (w##n > sum) & w##n, sum += x##n;
#define FOLD_VECTOR(n) sum = sum * 3 + w##n + x##n;

OPAQUE static uint64_t integers(const Wide *input, int rounds) {
  Wide sum = *input;
  Narrow low = {1, 2, 3, 4};
  MANY(DECLARE_VECTOR)
  for (int i = 0; i < rounds; i++) {
    MANY(STIR_VECTOR)
    low += __builtin_shufflevector(sum, w3, 0, 1, 2, 3);
    if (i % 4 == 1)
      scramble();
    sum +=
        __builtin_shufflevector(low, (Narrow){0}, 0, 1, 2, 3, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4);
  }
  MANY(FOLD_VECTOR)
  return __builtin_reduce_add(sum);
}

#define DECLARE_REALS(n) Reals r##n = *input + n, s##n = *input * n;
#define STIR_REALS(n) r##n = r##n * 0.5f + s##n, s##n = sum * 0.01f - r##n * 0.25f, sum += s##n;
#define FOLD_REALS(n) sum += r##n * s##n;

OPAQUE static float reals(const Reals *input, int rounds) {
  Reals sum = *input;
  MANY(DECLARE_REALS)
  for (int i = 0; i < rounds; i++) {
    MANY(STIR_REALS)
  }
  MANY(FOLD_REALS)
  return sum[0] + sum[5];
}

#ifdef __AVX512F__
#include <immintrin.h>

#define DECLARE_MASK(n) __mmask16 k##n = _mm512_test_epi32_mask(sum, _mm512_set1_epi32(n + 1));
#define STIR_MASK(n)                                                                               \
  sum = _mm512_mask_add_epi32(sum, k##n, sum, sum),                                                \
  k##n = _mm512_mask_test_epi32_mask(~k##n, sum, sum + n);

// More masks than registers for them, around a call.
OPAQUE static uint64_t masks(const Wide *input, int rounds) {
  __m512i sum = *input;
  MANY(DECLARE_MASK)
  for (int i = 0; i < rounds; i++) {
    MANY(STIR_MASK)
    if (i % 2)
      scramble();
    sum += (__m512i)*input;
  }
  return _mm512_reduce_add_epi64(sum);
}
#endif

int main(void) {
  Wide wide;
  Reals real;
  for (int i = 0; i < 16; i++)
    real[i % 8] = wide[i] = hide(i * 7 + 1);
  show(integers(&wide, hide(11)));
  printf("%a\n", reals(&real, hide(5)));
#ifdef __AVX512F__
  show(masks(&wide, hide(7)));
#endif
}
