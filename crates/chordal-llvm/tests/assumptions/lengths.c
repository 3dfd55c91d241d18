// Vector lengths that only a phi reads, once the vector instructions have stopped naming them.

#include "../programs/support.h"
#include <riscv_vector.h>

static void increment(int32_t *items, vint32m1_t old, size_t length) {
  __riscv_vse32_v_i32m1(items, __riscv_vadd_vx_i32m1(old, 1, length), length);
}

OPAQUE static size_t granted(int32_t *items, size_t count) {
  size_t length = 77;
  if (items) {
    length = __riscv_vsetvl_e32m1(count);
    increment(items, __riscv_vle32_v_i32m1(items, length), length);
  }
  return length;
}

OPAQUE static size_t loaded(int32_t *items, size_t count) {
  size_t length = 77;
  if (items) {
    vint32m1_t old = __riscv_vle32ff_v_i32m1(items, &length, count);
    increment(items, old, length);
  }
  return length;
}

int main(void) {
  static int32_t storage[64];
  int32_t *items = (int32_t *)hide((uintptr_t)storage);
  show(granted(items, hide(50)));
  show(loaded(items, hide(3)));
  show(storage[2]);
}
