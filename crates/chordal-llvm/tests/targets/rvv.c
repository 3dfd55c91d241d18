// RISC-V's vector register groups of every size together, with masks and segments.

#include "../programs/support.h"
#include <riscv_vector.h>

static uint32_t words[4096];

#define FEW(X) X(1) X(2) X(4) X(8)
#define DECLARE_GROUPS(m)                                                                          \
  vuint32m##m##_t a##m = __riscv_vle32_v_u32m##m(data + m, 4 * m),                                 \
                  b##m = __riscv_vadd(a##m, 7, 4 * m), c##m = __riscv_vmul(b##m, a##m, 4 * m);
#define STIR_GROUPS(m)                                                                             \
  a##m = __riscv_vadd_mu(__riscv_vmsltu(b##m, c##m, 4 * m), a##m, b##m, c##m, 4 * m);              \
  b##m = __riscv_vmacc(b##m, a##m, c##m, 4 * m);                                                   \
  c##m = __riscv_vrgather(a##m, __riscv_vand(b##m, 3, 4 * m), 4 * m);
#define STORE_GROUPS(m)                                                                            \
  __riscv_vse32(data + 100 * m, __riscv_vmadd(a##m, b##m, c##m, 4 * m), 4 * m);

OPAQUE static void groups(uint32_t *data, int rounds) {
  FEW(DECLARE_GROUPS)
  for (int i = 0; i < rounds; i++) {
    FEW(STIR_GROUPS)
    a1 = __riscv_vxor(a1, __riscv_vget_u32m1(b4, 0), 4);
    a2 = __riscv_vxor(a2, __riscv_vnsrl(__riscv_vwmulu(b2, c2, 8), 9, 8), 8);
    b8 = __riscv_vset(b8, 1, __riscv_vadd_tu(__riscv_vget_u32m4(b8, 1), a4, a4, 16));
    if (i % 4 == 1)
      show(__riscv_vmv_x(a1));
  }
  FEW(STORE_GROUPS)
}

// Needs no move: each result can be made in its segment.
OPAQUE void in_place(uint32_t *data, size_t left) {
  for (size_t size; left; left -= size, data += 3 * size) {
    size = __riscv_vsetvl_e32m2(left);
    vuint32m2x3_t in = __riscv_vlseg3e32_v_u32m2x3(data, size);
    vuint32m2_t sum = __riscv_vadd(__riscv_vget_u32m2(in, 0), __riscv_vget_u32m2(in, 1), size);
    sum = __riscv_vxor(sum, __riscv_vget_u32m2(in, 2), size);
    __riscv_vsseg3e32(data,
                      __riscv_vcreate_v_u32m2x3(__riscv_vnot(sum, size), __riscv_vsrl(sum, 1, size),
                                                __riscv_vadd(sum, 5, size)),
                      size);
  }
}

OPAQUE vuint32m2_t first(vuint32m2_t a, vuint32m2_t b) { return a; }

// Its first vector instruction is a move.
OPAQUE vuint32m2_t exchanged(vuint32m2_t a, vuint32m2_t b) { return first(b, a); }

int main(void) {
  for (int i = 0; i < 4096; i++)
    words[i] = hide(i * 2654435761u);
  groups(words, hide(9));
  in_place(words, hide(101));
  __riscv_vse32(
      words, exchanged(__riscv_vle32_v_u32m2(words + 8, 8), __riscv_vle32_v_u32m2(words + 30, 8)),
      8);
  uint64_t sum = 0;
  for (int i = 0; i < 4096; i++)
    sum = sum * 3 + words[i];
  show(sum);
}
