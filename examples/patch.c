// A program that rewrites its own code: every `combine` starts as an addition, and one pattern of
// bytes turns them all into subtractions. That is right only if all of them use the same registers.
//
//     chordal cc -O2 examples/patch.c -o patch && ./patch

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#define MEMBER(op) op " %1, %0 # chordal.group=combine\n"
enum { LENGTH = 3 };
#elif defined(__aarch64__)
#define MEMBER(op) op " %0, %0, %1 // chordal.group=combine\n"
enum { LENGTH = 4 };
#endif

// The linker gathers the address of every site, however often it is inlined or unrolled.
extern char *__start_sites[], *__stop_sites[];
extern const char pattern[LENGTH];

static inline long combine(long a, long b) {
  asm volatile("1: " MEMBER("add") ".pushsection sites, \"aw\"\n.quad 1b\n.popsection"
               : "+r"(a)
               : "r"(b)
               : "cc");
  return a;
}

// The pattern is a member too, so it has the group's registers. It is never run.
__attribute__((used)) static void assemble_pattern(long a, long b) {
  asm volatile(".pushsection .rodata\npattern: " MEMBER("sub") ".popsection" : "+r"(a) : "r"(b));
}

static int patch(void) {
  uintptr_t page = sysconf(_SC_PAGESIZE);
  for (char **site = __start_sites; site < __stop_sites; ++site) {
    char *start = (char *)((uintptr_t)*site & -page), *end = *site + LENGTH;
    if (mprotect(start, end - start, PROT_READ | PROT_WRITE | PROT_EXEC))
      return -1;
    memcpy(*site, pattern, LENGTH);
    __builtin___clear_cache(*site, end);
  }
  return 0;
}

__attribute__((noinline)) long total(const long *items, int count) {
  long sum = 0;
  for (int i = 0; i < count; ++i)
    sum = combine(sum, items[i]);
  return sum;
}

// Members feed one another, and one has the same value in both positions.
__attribute__((noinline)) long nested(long a, long b, long c, long d) {
  return combine(combine(d, c), combine(b, a)) * 100 + combine(a, a);
}

__attribute__((noinline)) long around_calls(const long *items, long a, long b) {
  long first = combine(total(items, 2), a);
  return combine(b, total(items, 4)) * 1000 + first;
}

static void show(const char *when) {
  static const long items[] = {1, 2, 3, 4, 5};
  printf("%s: %ld %ld %ld\n", when, total(items, 5), nested(1, 2, 4, 8), around_calls(items, 7, 9));
}

int main(void) {
  show("added");
  if (patch()) {
    perror("mprotect");
    return 1;
  }
  show("subtracted");
}
