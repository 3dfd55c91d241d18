// What uses the stack on one path only, without being a plain call or a spill.

#include "../programs/support.h"
#include <stdarg.h>

static __thread long per_thread;
static volatile long sink;

struct large {
  long words[40];
} large = {{1, 2, 3, 4}};

OPAQUE long work(long x) { return (sink = x) * 3 + 1; }

OPAQUE long thread_variable(long x) { return __builtin_expect(x & 1, 0) ? per_thread += x : x; }

OPAQUE long addresses(long x) {
  return x & 1 ? work(x) + (__builtin_frame_address(0) && __builtin_return_address(0)) : x;
}

OPAQUE long variadic(int count, ...) {
  if (!count)
    return 0;
  va_list arguments;
  va_start(arguments, count);
  long sum = 0;
  while (count--)
    sum += work(va_arg(arguments, long));
  va_end(arguments);
  return sum;
}

OPAQUE long stack_arguments(long x, long b, long c, long d, long e, long f, long g, long h) {
  return x & 1 ? g : x & 2 ? work(h) + g : x + f;
}

OPAQUE long passes_them_on(long x, long b, long c, long d, long e, long f, long g, long h) {
  return x & 4 ? x : stack_arguments(x, x & 1 ? work(b) : b, c, d, e, f, h, g);
}

OPAQUE long callee_on_stack(long x, long b, long c, long d, long e, long f, long (*g)(long)) {
  return g(x & 1 ? work(x) + b : x);
}

OPAQUE long jumps_from_assembly(long x, long y) {
  if (x & 4)
    return y;
  y += work(x);
  __asm__ goto("test $1, %b0; jnz %l1" : : "r"(x) : "cc" : odd);
  return y;
odd:
  return work(y) + y + x;
}

OPAQUE long computed_goto(long x) {
  static void *const labels[] = {&&calls, &&multiplies, &&returns};
  long sum = 1;
  goto *labels[x % 3];
calls:
  sum += work(sum) + x;
  goto *labels[++x % 3];
multiplies:
  sum *= 5;
  goto *labels[++x % 3];
returns:
  return sum;
}

OPAQUE long double extended(long x, long double real) {
  return x & 1 ? real * work(x) + real : x & 2 ? (long)real : real;
}

OPAQUE long fence(long x) {
  if (x & 1)
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
  return x;
}

OPAQUE long third(struct large copy) { return copy.words[3]; }
OPAQUE long by_value(long x) { return x & 1 ? third(large) + x : x; }

OPAQUE long never_returns(long x) {
  if (x == 99)
    __builtin_trap();
  if (x & 1) {
    x += work(x);
    if (x == 98)
      __builtin_trap();
    while (x == 77)
      work(x);
  }
  return x;
}

int main(void) {
  for (long i = 0; i < 8; i++) {
    long x = hide(i);
    show(thread_variable(x) + addresses(x) + variadic(x & 1, x));
    show(passes_them_on(x, 1, 2, 3, 4, 5, x + 6, x * 7) + callee_on_stack(x, 1, 2, 3, 4, 5, work));
    show(jumps_from_assembly(x, x * 9) + computed_goto(x) + (long)extended(x, 2.5L + x));
    show(fence(x) + by_value(x) + never_returns(x));
  }
}
