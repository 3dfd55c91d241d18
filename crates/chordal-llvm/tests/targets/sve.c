// SVE's vectors, predicates and tuples, under pressure and across both kinds of call.

#include "../programs/support.h"
#include <arm_sve.h>

static uint32_t words[4096];

OPAQUE static svuint32x2_t blend(svbool_t where, svuint32_t a, svuint32_t b) {
  scramble();
  return svcreate2(svsel(where, a, b), svadd_m(where, b, a));
}

#define DECLARE_VECTOR(n)                                                                          \
  svuint32x3_t t##n = svld3(all, data + 3 * n);                                                    \
  svbool_t p##n = svcmpgt(all, svget3(t##n, 0), svget3(t##n, 1));                                  \
  uint32_t __attribute__((vector_size(16))) q##n = {n, data[n], data[n + 9]};
#define STIR_VECTOR(n)                                                                             \
  sum = svmla_m(p##n, sum, svget3(t##n, 2), svget3(t##n, 0));                                      \
  t##n = svset3(t##n, 1, sveor_x(all, sum, svget3(t##n, 1)));                                      \
  p##n = sveor_z(all, p##n, svcmplt(all, sum, svget3(t##n, 1)));                                   \
  q##n = q##n * 3 + data[i];
#define STORE_VECTOR(n) svst3(p##n, data + 200 * n, t##n), data[n] += q##n[1] + q##n[2];

OPAQUE static uint64_t crowded(uint32_t *data, int rounds) {
  svbool_t all = svptrue_b32();
  svuint32_t sum = svindex_u32(1, 3);
  MANY(DECLARE_VECTOR)
  for (int i = 0; i < rounds; i++) {
    MANY(STIR_VECTOR)
    if (i % 4 == 1)
      sum = svtbl2(blend(p3, sum, svget3(t5, 1)), svindex_u32(0, 2));
    else if (i % 4 == 2)
      show(svaddv(all, sum));
  }
  MANY(STORE_VECTOR)
  return svaddv(all, sum);
}

int main(void) {
  for (int i = 0; i < 4096; i++)
    words[i] = hide(i * 2654435761u);
  uint64_t sum = crowded(words, hide(9));
  for (int i = 0; i < 4096; i++)
    sum = sum * 3 + words[i];
  show(sum);
}
