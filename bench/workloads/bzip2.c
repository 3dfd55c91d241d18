// bzip2, with small and large blocks.

#include "compressor.h"
#include <bzlib.h>

// Built without stdio, the library leaves its failed assertions to us.
void bz_internal_error(int code) {
  fprintf(stderr, "bzip2: internal error %d\n", code);
  exit(1);
}

static size_t pack(char *out, size_t room, char *in, size_t size, int level) {
  unsigned written = room;
  REQUIRE(BZ2_bzBuffToBuffCompress(out, &written, in, size, level, 0, 0) == BZ_OK);
  return written;
}

static size_t unpack(char *out, size_t room, char *in, size_t size) {
  unsigned written = room;
  REQUIRE(BZ2_bzBuffToBuffDecompress(out, &written, in, size, 0, 0) == BZ_OK);
  return written;
}

static void run_round(void) {
  char *data = make_archive(400000);
  round_trip(data, 200000, 1);
  round_trip(data, 400000, 9);
  // A block this small is sorted by the other algorithm.
  round_trip(data, 9000, 9);
  free(data);
}
