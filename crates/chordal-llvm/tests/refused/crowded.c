// Each statement wants more of `a`, `b`, `c` and `d` than there are.

void first(long *p) {
  __asm__ volatile("" : : "Q"(p[0]), "Q"(p[1]), "Q"(p[2]), "Q"(p[3]), "Q"(p[4]));
}

void second(long *p) {
  for (; *p; p++)
    __asm__ volatile("" : "=Q"(p[0]), "=Q"(p[1]) : : "rax", "rbx", "rcx");
}
