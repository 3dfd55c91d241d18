// More addresses are live across the calls than there are callee-saved registers, and all have one
// base.

#include <stdio.h>

void bump(long *field);

__attribute__((noinline)) long visit(long *record) {
#pragma clang loop unroll(disable)
  while (record[0] < 100) {
    bump(record + 1);
    bump(record + 2);
    bump(record + 3);
    bump(record + 4);
    bump(record + 5);
    bump(record + 6);
    bump(record + 7);
    bump(record + 8);
    bump(record + 9);
    bump(record + 10);
    bump(record);
  }
  return record[0];
}

#ifndef ONLY_VISIT
__attribute__((noinline)) void bump(long *field) {
  static long step;
  *field += ++step;
}

int main(void) {
  long record[11] = {0};
  visit(record);
  for (int i = 0; i < 11; ++i)
    printf("%ld\n", record[i]);
}
#endif
