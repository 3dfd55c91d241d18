// The function keeps every register but those of its arguments, whole or not.

#include "../programs/support.h"

OPAQUE __attribute__((weak, no_caller_saved_registers)) void soil(int first, int second) {
  __asm__ volatile("mov $-1, %%rdi; mov $-1, %%rsi" ::: "rdi", "rsi");
}

OPAQUE __attribute__((weak)) int around(int first, int second) {
  soil(first, second);
  return first * second;
}

int main(void) { show(around(6, 7)); }
