// The workload of a compressor: round trips at several levels.

#pragma once

#include "samples.h"

// Both return the size of what they wrote.
static size_t pack(char *out, size_t room, char *in, size_t size, int level);
static size_t unpack(char *out, size_t room, char *in, size_t size);

// Data is read more often than it is written.
enum { READS = 3 };

static void round_trip(char *data, size_t size, int level) {
  size_t room = 2 * size + 1024;
  char *packed = malloc(room), *unpacked = malloc(size);
  REQUIRE(packed && unpacked);
  size_t packed_size = pack(packed, room, data, size, level);
  for (int i = 0; i < READS; i++) {
    REQUIRE(unpack(unpacked, size, packed, packed_size) == size);
    REQUIRE(memcmp(unpacked, data, size) == 0);
  }
  sum_bytes(packed, packed_size);
  printf("level %d: %zu to %zu bytes, ", level, size, packed_size);
  report("checksum");
  free(packed);
  free(unpacked);
}
