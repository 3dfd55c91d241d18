#ifdef __riscv
typedef int Vector __attribute__((vector_size(16)));

// A vector of fixed length is longer than the least that a scalable register holds.
void grouped(Vector *vector) {
  __asm__ volatile("vmv1r.v %0, %1 # chordal.group=g" : "=&vr"(*vector) : "vr"(*vector));
}
#else
// Only on RISC-V is `x2` the stack pointer, which would have `x19` reserved as a base pointer.
long grouped(long a, long b) {
  register long base __asm__("x19") = a, third __asm__("x2") = b;
  __asm__ volatile("nop" ::"r"(third));
  __asm__ volatile("add %0, %0, 1 // chordal.group=g" : "+r"(base));
  return base;
}
#endif
