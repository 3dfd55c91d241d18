// With -ffixed-x24, LLVM also reserves the pair of x24 and x25.

void neighbour(void) { __asm__ volatile("" ::: "x25"); }
