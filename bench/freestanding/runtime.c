// The functions of runtime.h, and what the compiler itself calls, on Linux's system calls.

#include <runtime.h>
#include <stdarg.h>

enum { WRITE = 64, EXIT = 93 };

#if defined __hexagon__
#define IN(hexagon, loongarch) __asm__(hexagon)
#define TRAP "trap0(#1)"
#elif defined __loongarch__
#define IN(hexagon, loongarch) __asm__(loongarch)
#define TRAP "syscall 0"
#endif

static void system_call(long number, long a, long b, long c) {
  register long which IN("r6", "$a7") = number, first IN("r0", "$a0") = a;
  register long second IN("r1", "$a1") = b, third IN("r2", "$a2") = c;
  __asm__ volatile(TRAP : "+r"(first) : "r"(which), "r"(second), "r"(third) : "memory");
}

void exit(int status) {
  for (;;)
    system_call(EXIT, status, 0, 0);
}

int main(int argc, char **argv);

void _start(void) { exit(main(1, (char *[]){"program", NULL})); }

int atoi(const char *digits) {
  int number = 0;
  while (*digits >= '0' && *digits <= '9')
    number = number * 10 + *digits++ - '0';
  return number;
}

// A round of any workload fits without reuse.
static _Alignas(16) char heap[1 << 26];
static size_t heap_used;

void *malloc(size_t size) {
  if (size > sizeof heap - heap_used)
    return NULL;
  void *block = heap + heap_used;
  heap_used += (size + 15) / 16 * 16;
  return block;
}

void *calloc(size_t count, size_t size) { return malloc(count * size); }
void free(void *block) {}

void *memmove(void *to, const void *from, size_t size) {
  for (size_t i = 0; i < size; i++) {
    size_t at = to < from ? i : size - 1 - i;
    ((char *)to)[at] = ((const char *)from)[at];
  }
  return to;
}

void *memcpy(void *to, const void *from, size_t size) { return memmove(to, from, size); }

void *memset(void *to, int byte, size_t size) {
  while (size--)
    ((char *)to)[size] = byte;
  return to;
}

int memcmp(const void *a, const void *b, size_t size) {
  int difference = 0;
  for (size_t i = 0; i < size && !difference; i++)
    difference = ((const unsigned char *)a)[i] - ((const unsigned char *)b)[i];
  return difference;
}

size_t strlen(const char *text) {
  size_t size = 0;
  while (text[size])
    size++;
  return size;
}

static char *write_digits(char *out, unsigned long long number, unsigned base, int width) {
  if (number >= base || width > 1)
    out = write_digits(out, number / base, base, width - 1);
  *out = "0123456789abcdef"[number % base];
  return out + 1;
}

static int write_formatted(char *start, const char *format, va_list arguments) {
  char *out = start;
  for (; *format; format++) {
    if (*format != '%') {
      *out++ = *format;
      continue;
    }
    int width = atoi(++format), longs = 0;
    while (*format >= '0' && *format <= '9')
      format++;
    for (; *format == 'l' || *format == 'z'; format++)
      longs++;
    if (*format == 's') {
      for (const char *text = va_arg(arguments, char *); *text;)
        *out++ = *text++;
    } else if (*format == 'c') {
      *out++ = va_arg(arguments, int);
    } else if (*format == 'd') {
      long long number = longs == 2   ? va_arg(arguments, long long)
                         : longs == 1 ? va_arg(arguments, long)
                                      : va_arg(arguments, int);
      if (number < 0)
        *out++ = '-';
      out = write_digits(out, number < 0 ? -(unsigned long long)number : number, 10, width);
    } else {
      unsigned long long number = longs == 2   ? va_arg(arguments, unsigned long long)
                                  : longs == 1 ? va_arg(arguments, unsigned long)
                                               : va_arg(arguments, unsigned);
      out = write_digits(out, number, *format == 'x' ? 16 : 10, width);
    }
  }
  *out = 0;
  return out - start;
}

#define FORMAT(out)                                                                                \
  va_list arguments;                                                                               \
  va_start(arguments, format);                                                                     \
  int size = write_formatted(out, format, arguments);                                              \
  va_end(arguments)

static char line[1024];

int sprintf(char *out, const char *format, ...) {
  FORMAT(out);
  return size;
}

int fprintf(FILE *file, const char *format, ...) {
  FORMAT(line);
  system_call(WRITE, (long)file, (long)line, size);
  return size;
}

int printf(const char *format, ...) {
  FORMAT(line);
  system_call(WRITE, 1, (long)line, size);
  return size;
}

#ifdef __hexagon__

void *__hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *to, void *from, size_t size) {
  return memcpy(to, from, size);
}

#define DIVISIONS(mode, Unsigned, Signed)                                                          \
  Unsigned __hexagon_udiv##mode##3(Unsigned a, Unsigned b) {                                       \
    Unsigned quotient = 0;                                                                         \
    for (int bit = 8 * sizeof a; bit--;)                                                           \
      if (a >> bit >= b)                                                                           \
        a -= b << bit, quotient |= (Unsigned)1 << bit;                                             \
    return quotient;                                                                               \
  }                                                                                                \
  Signed __hexagon_div##mode##3(Signed a, Signed b) {                                              \
    Unsigned quotient =                                                                            \
        __hexagon_udiv##mode##3(a < 0 ? -(Unsigned)a : a, b < 0 ? -(Unsigned)b : b);               \
    return (a < 0) != (b < 0) ? -quotient : quotient;                                              \
  }                                                                                                \
  Unsigned __hexagon_umod##mode##3(Unsigned a, Unsigned b) {                                       \
    return a - __hexagon_udiv##mode##3(a, b) * b;                                                  \
  }                                                                                                \
  Signed __hexagon_mod##mode##3(Signed a, Signed b) { return a - __hexagon_div##mode##3(a, b) * b; }

DIVISIONS(si, uint32_t, int32_t)
DIVISIONS(di, uint64_t, int64_t)

// Where size matters, functions share the code that saves and restores registers. Each entry deals
// with the highest pair that it names, and goes on into the next.
#define PAIRS(X) X(27, 26, 48) X(25, 24, 40) X(23, 22, 32) X(21, 20, 24) X(19, 18, 16) X(17, 16, 8)
#define ENTRY(name) ".globl " name "\n" name ":\n"
#define SAVE(high, low, depth)                                                                     \
  ENTRY("__save_r16_through_r" #high) "memd(fp + #-" #depth ") = r" #high ":" #low "\n"
#define RESTORE(high, low, depth, suffix)                                                          \
  ENTRY("__restore_r16_through_r" #high "_and_deallocframe" suffix)                                \
  "r" #high ":" #low " = memd(fp + #-" #depth ")\n"
#define TO_RETURN(...) RESTORE(__VA_ARGS__, "")
#define TO_JUMP(...) RESTORE(__VA_ARGS__, "_before_tailcall")

__asm__(".text\n" PAIRS(SAVE) "jumpr r31");
__asm__(PAIRS(TO_RETURN) "dealloc_return");
__asm__(PAIRS(TO_JUMP) "{ deallocframe; jumpr r31 }");

#endif
