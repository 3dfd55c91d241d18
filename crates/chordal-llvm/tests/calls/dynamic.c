// Callees that the dynamic linker or the running program puts in place. With -DLIBRARY this is a
// shared library, whose calls go through its lazily bound PLT.

#include "wreck.h"
#include <string.h>
#include <sys/mman.h>

#ifdef LIBRARY
OPAQUE uint64_t interposed(uint64_t x) { return x + 1; }
OPAQUE uint64_t lazy(uint64_t x) { return x + 2; }

CROWDED(of_interposed, sum += interposed(round))
CROWDED(of_lazy, sum += lazy(round))

void run_library(void) { of_interposed(), of_lazy(); }
#else
void run_library(void);

OPAQUE uint64_t interposed(uint64_t x) {
  WRECK();
  return x + 1;
}

OPAQUE static uint64_t tame(uint64_t x) { return x + 1; }
static void *choose(void) { return hide(1) ? interposed : tame; }
uint64_t chosen(uint64_t) __attribute__((ifunc("choose")));

__attribute__((patchable_function_entry(16))) OPAQUE uint64_t patched(uint64_t x) { return x + 3; }

// Clears ecx, edx, esi and r8d to r10d on the way in, and leaves the last byte to a `nop`.
static void patch(void) {
  mprotect((void *)((uintptr_t)patched & -4096), 8192, PROT_READ | PROT_WRITE | PROT_EXEC);
  memcpy(patched, "\x31\xc9\x31\xd2\x31\xf6\x45\x31\xc0\x45\x31\xc9\x45\x31\xd2\x90", 16);
}

CROWDED(of_ifunc, sum += chosen(round))
CROWDED(of_patched, sum += patched(round))

int main(void) {
  patch();
  run_library(), of_ifunc(), of_patched();
}
#endif
