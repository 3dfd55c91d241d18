// zstd, with a level for each of its main match finders.

#include "compressor.h"
#include <zstd.h>

static size_t pack(char *out, size_t room, char *in, size_t size, int level) {
  size_t written = ZSTD_compress(out, room, in, size, level);
  REQUIRE(!ZSTD_isError(written));
  return written;
}

static size_t unpack(char *out, size_t room, char *in, size_t size) {
  return ZSTD_decompress(out, room, in, size);
}

static void run_round(void) {
  char *data = make_archive(1 << 20);
  round_trip(data, 1 << 20, 1);
  round_trip(data, 1 << 20, 3);
  round_trip(data, 1 << 19, 5);
  round_trip(data, 1 << 19, 9);
  round_trip(data, 1 << 16, 19);
  free(data);
}
