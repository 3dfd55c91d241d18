// Values that are live into landing pads, which several calls share.

#include "support.h"

struct Noisy {
  uint64_t &log;
  ~Noisy() { log = log * 7 + 1; }
};

OPAQUE static uint64_t risky(uint64_t value) {
  scramble();
  if (value % 5 == 0)
    throw value;
  if (value % 7 == 0)
    throw 1.5;
  return value * 3 + 1;
}

OPAQUE static uint64_t nested(uint64_t seed, uint64_t &log) {
  Noisy outer{log};
  uint64_t stage = 0;
  try {
    Noisy inner{log};
    stage = risky(seed);
    stage += risky(stage >> 1);
    stage = 3;
    return risky(seed + 1);
  } catch (double real) {
    if (stage & 1)
      throw;
    return stage + real;
  }
}

OPAQUE static uint64_t pressure(uint64_t seed, double real) {
  uint64_t log = 0;
  MANY(DECLARE)
  for (int i = 0; i < 60; i++) {
    try {
      v0 = risky(v1 + i);
      MANY(STIR)
      real += 0.25;
      v2 = nested(v3, log);
      v4 = risky(v2) + v0;
    } catch (uint64_t thrown) {
      v5 += thrown + v0;
    } catch (...) {
      real *= 1.5;
    }
  }
  MANY(FOLD)
  return seed + log + uint64_t(real);
}

int main() { show(pressure(hide(1), hide(2))); }
