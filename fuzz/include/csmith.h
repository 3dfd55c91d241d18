// What a Csmith program expects of its runtime. Unlike Csmith's own header, this needs nothing of a
// C library but `printf`, so that it serves every target and takes no time to compile.

#include <limits.h>
#include <stdint.h>

#define STATIC static
#define FUNC_NAME(name) (safe_##name)
#define LOG_INDEX
#define LOG_EXEC
#define UNDEFINED(value) (value)
#define UNSAFE_FLOAT
#include <safe_math.h>

int printf(const char *, ...);
#define strcmp(a, b) 1

static uint32_t crc32_context;

static void transparent_crc(uint64_t value, const char *name, int verbose) {
  crc32_context = (crc32_context * 16777619 ^ (uint32_t)value) * 16777619 ^ (uint32_t)(value >> 32);
}

static void crc32_gentab(void) {}
static void platform_main_begin(void) {}
static void platform_main_end(uint32_t sum, int verbose) { printf("%x\n", (unsigned)sum); }

// One program in eight never ends. The reference build finds that out by counting, which is quicker
// than a time limit and the same on every machine.
#ifdef REFERENCE
static long steps_left = 1000000;
#define STEP                                                                                       \
  if (!steps_left--)                                                                               \
    __builtin_trap();                                                                              \
  else
#define for(...)                                                                                   \
  for (__VA_ARGS__)                                                                                \
  STEP
#define goto STEP goto
#endif
