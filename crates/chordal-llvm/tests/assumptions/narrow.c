// With APX these results clear the rest of their register, which a spill or a move would undo.

#include <stdint.h>

#define CLOBBER_ALL()                                                                              \
  __asm__ volatile("nop" ::                                                                        \
                       : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "r8", "r9", "r10",       \
                         "r11", "r12", "r13", "r14", "r15", "memory")

_Bool flag;

uint32_t less(int a, int b) {
  _Bool is_less = flag = a < b;
  CLOBBER_ALL();
  return is_less;
}

uint64_t product(uint16_t a) { return (uint16_t)(a * 1234); }
