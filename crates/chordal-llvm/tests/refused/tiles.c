#include <immintrin.h>

__attribute__((target("amx-tile"))) void clear(void *memory) {
  __tile1024i tile = {16, 64};
  __tile_zero(&tile);
  __tile_stored(memory, 64, tile);
}
