// zlib, at its fastest, default and best levels.

#include "compressor.h"
#include <zlib.h>

static size_t pack(char *out, size_t room, char *in, size_t size, int level) {
  uLongf written = room;
  REQUIRE(compress2((Bytef *)out, &written, (Bytef *)in, size, level) == Z_OK);
  sum_number(crc32(0, (Bytef *)in, size));
  return written;
}

static size_t unpack(char *out, size_t room, char *in, size_t size) {
  uLongf written = room;
  REQUIRE(uncompress((Bytef *)out, &written, (Bytef *)in, size) == Z_OK);
  return written;
}

static void run_round(void) {
  char *data = make_archive(1 << 20);
  round_trip(data, 1 << 20, 1);
  round_trip(data, 1 << 19, 6);
  round_trip(data, 1 << 17, 9);
  free(data);
}
