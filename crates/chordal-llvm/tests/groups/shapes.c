// Each member notes its group and the registers that it was given. This prints them, and results
// that depend on the right values being in those registers.

#include <stdio.h>

extern const char __start_members[], __stop_members[];

#if defined(__x86_64__)
#define ADD "add %1, %0"
#define SUM "mov %1, %0\nadd %2, %0"
#define FADD "addsd %1, %0"
#define FLOAT "x"
#define WHOLE "%q0 %q1"
#define ADD_ONE_AND_JUMP "add $1, %0\njmp %l[away]"
#define CLOBBERS "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10"
#else
#define ADD "add %x0, %x0, %x1"
#define SUM "mov %0, %1\nadd %0, %0, %2"
#define FADD "fadd %d0, %d0, %d1"
#define FLOAT "w"
#define WHOLE "%x0 %x1"
#define ADD_ONE_AND_JUMP "add %0, %0, 1\nb %l[away]"
#define CLOBBERS "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9"
#endif

#define MEMBER(group, registers)                                                                   \
  "\n.pushsection members, \"a\"\n.ascii \"" group " " registers "\\n\"\n.popsection\n"            \
  "/* chordal.group=" group " */"

#define NOINLINE __attribute__((noinline))

NOINLINE long opaque(long a) {
  asm volatile("" : "+r"(a));
  return a;
}

NOINLINE long early(long a, long b, long c) {
  long first, second, twice;
  asm(SUM MEMBER("early", "%0 %1 %2") : "=&r"(first) : "r"(c), "r"(a) : "cc");
  asm(SUM MEMBER("early", "%0 %1 %2") : "=&r"(second) : "r"(opaque(b)), "r"(first) : "cc");
  asm(SUM MEMBER("early", "%0 %1 %2") : "=&r"(twice) : "r"(second), "r"(second) : "cc");
  return first + second * 10 + twice * 100;
}

// What may be in a register is, even a constant or what is in memory.
NOINLINE long loose(long *a, long b) {
  asm(ADD MEMBER("tied", WHOLE) : "+r"(b) : "g"(5L) : "cc");
  asm(ADD MEMBER("tied", WHOLE) : "+rm"(*a) : "rm"(b) : "cc");
  return *a;
}

NOINLINE int narrow(int a, int b) {
  asm(ADD MEMBER("tied", WHOLE) : "+r"(b) : "r"(a) : "cc");
  return b;
}

// One member's clobbers bind the whole group.
NOINLINE long clobbering(long a, long b) {
  asm(ADD MEMBER("tied", WHOLE) : "+r"(a) : "r"(b) : "cc", CLOBBERS);
  return a + b;
}

NOINLINE double floats(double a, double b, int count) {
  while (count--)
    asm(FADD MEMBER("float", "%0 %1") : "+" FLOAT(b) : FLOAT(a));
  asm(FADD MEMBER("float", "%0 %1") : "+" FLOAT(a) : FLOAT(b));
  return a;
}

// This frame takes a frame pointer and a base pointer.
NOINLINE long growing(int count) {
  _Alignas(64) volatile long aligned = 3;
  volatile long items[count];
  long sum = 0;
  for (int i = 0; i < count; ++i) {
    items[i] = opaque(i);
    asm(ADD MEMBER("tied", WHOLE) : "+r"(sum) : "r"(items[i] + aligned) : "cc");
  }
  return sum;
}

NOINLINE long jumping(long a, long b) {
  if (opaque(a))
    asm goto(ADD_ONE_AND_JUMP MEMBER("goto", "%0") : "+r"(a) : : "cc" : away);
  else
    asm goto(ADD_ONE_AND_JUMP MEMBER("goto", "%0") : "+r"(b) : : "cc" : away);
  return -1;
away:
  return a * 10 + b;
}

// One member's register binds the whole group.
NOINLINE long named(long a, long b) {
#if defined(__x86_64__)
  register long own asm("r14") = a;
#else
  register long own asm("x24") = a;
#endif
  asm(ADD MEMBER("named", "%0 %1") : "+r"(own) : "r"(b) : "cc");
  long sum = own;
  asm(ADD MEMBER("named", "%0 %1") : "+r"(b) : "r"(sum) : "cc");
  return b;
}

int main(void) {
  long cell = 4;
  printf("%ld %ld %d %ld %g %ld %ld %ld %ld\n", early(1, 2, 3), loose(&cell, 1), narrow(2, 3),
         clobbering(4, 5), floats(0.5, 1, 3), growing(4), jumping(1, 5), jumping(0, 5),
         named(1, 2));
  fwrite(__start_members, 1, __stop_members - __start_members, stdout);
}
