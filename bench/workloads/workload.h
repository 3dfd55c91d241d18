// What every workload shares: `main`, random numbers and checksums.
//
// A workload defines `run_round`. It reads no file and no clock, and uses the
// same random numbers on every machine.

#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define REQUIRE(condition)                                                                         \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition);                    \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

static uint64_t random_state = 1;
static uint64_t checksum;

static inline uint32_t random_below(uint32_t limit) {
  random_state = random_state * 6364136223846793005u + 1442695040888963407u;
  return (random_state >> 32) * limit >> 32;
}

// Small numbers are far more likely, as common words are in text.
static inline uint32_t random_skewed(uint32_t limit) {
  return random_below(1 + random_below(1 + random_below(limit)));
}

static inline void sum_number(uint64_t number) {
  checksum = (checksum ^ number) * 0x9e3779b97f4a7c15u + 1;
  checksum ^= checksum >> 29;
}

static inline void sum_bytes(const void *start, size_t size) {
  const unsigned char *bytes = (const unsigned char *)start;
  uint64_t word;
  sum_number(size);
  for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
    memcpy(&word, bytes, sizeof word);
    sum_number(word);
  }
  while (size--)
    sum_number(*bytes++);
}

// Prints the checksum of everything summed since the last report.
static inline void report(const char *label) {
  printf("%s %016" PRIx64 "\n", label, checksum);
  checksum = 0;
}

static void run_round(void);

int main(int argc, char **argv) {
  int rounds = argc > 1 ? atoi(argv[1]) : 1;
  if (argc > 2 || rounds < 1) {
    fprintf(stderr, "usage: %s [ROUNDS], with ROUNDS at least 1\n", argv[0]);
    return 2;
  }
  while (rounds--)
    run_round();
  return 0;
}
