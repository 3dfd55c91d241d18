// Callees that gain code after allocation: a veneer on the way to one that is far off, and calls to
// what the machine outliner takes out of those that look alike.

#include "wreck.h"

__attribute__((section("far"))) OPAQUE static uint64_t far_off(uint64_t x) { return x + 1; }

static volatile uint64_t memory[8];

#define ALIKE(name, n)                                                                             \
  __attribute__((minsize)) OPAQUE static uint64_t name(uint64_t x) {                               \
    volatile uint64_t *cells = (uint64_t *)hide((uintptr_t)memory);                                \
    cells[0] = cells[1] + 1, cells[2] = cells[3] + 2, cells[4] = cells[5] + 3;                     \
    cells[1] = cells[2] + 4, cells[3] = cells[4] + 5, cells[5] = cells[0] + 6;                     \
    cells[n] = x;                                                                                  \
    return x * n + cells[0];                                                                       \
  }

ALIKE(first, 3)
ALIKE(second, 5)
ALIKE(third, 7)

CROWDED(of_veneer, sum += far_off(round))
CROWDED(of_outlined, sum += first(round); sum += second(sum); sum += third(sum))

int main(void) { of_veneer(), of_outlined(); }
