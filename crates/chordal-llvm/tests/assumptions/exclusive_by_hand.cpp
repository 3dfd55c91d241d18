// Exclusive stores that share their blocks with a call that throws, and with the next exclusive
// load.

void call();

struct Guard {
  ~Guard();
};

long before_a_throw(long *place) {
  Guard guard;
  long old;
  int failed;
  do {
    old = __builtin_arm_ldrex(place);
    failed = __builtin_arm_strex(old + 1, place);
    call();
    asm volatile("" ::
                     : "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11",
                       "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22",
                       "x23", "x24", "x25", "x26", "x27", "x28", "x30");
  } while (failed);
  return old;
}

long in_a_row(long *first, long *second, long amount) {
  for (;; call()) {
    long a = __builtin_arm_ldrex(first);
    int failed = __builtin_arm_strex(a + amount, first);
    long b = __builtin_arm_ldrex(second);
    if (b == 7) {
      __builtin_arm_clrex();
      call();
      return a + b;
    }
    if (!(__builtin_arm_strex(b + 1, second) | failed)) {
      call();
      return a * b;
    }
  }
}
