// For a machine with no C library: wide, regular code, which fills bundles.

#include "../programs/support.h"

#define LOAD(n) uint32_t w##n = words[n];
#define MIX(n) words[n] = (w##n ^ words[(n + 5) % 16]) + w##n * round;

OPAQUE static void wide(uint32_t *words, uint32_t round){MANY(LOAD) MANY(MIX)}

// Eight inputs in one bundle are too many once the registers are cut down.
OPAQUE static void sums(uint32_t *restrict out, const uint32_t *restrict in, int count) {
  uint32_t a = in[0], b = in[1], c = in[2], d = in[3], e = in[4], f = in[5], g = in[6], h = in[7];
#pragma nounroll
  for (int i = 0; i < count; i++) {
    uint32_t ab = a + b, cd = c ^ d, ef = e - f, gh = g | h;
    out[i] = ab;
    a = b ^ cd, b = c + ef, c = d - gh, d = e + 1, e = f ^ ab, f = g + cd, g = h - ef, h = gh * 3;
  }
}

// Beyond 4 kB an offset into the frame takes a slot of its own.
OPAQUE static uint32_t deep(uint32_t seed) {
  volatile uint32_t low[1500];
  uint32_t words[16];
  for (int i = 0; i < 1500; i++)
    low[i] = seed * i;
  for (int i = 0; i < 16; i++)
    words[i] = low[i * 93];
  MANY(LOAD)
  wide(words, seed);
#define ADD(n) seed = seed * 31 + (w##n ^ words[n]);
  MANY(ADD)
  return seed;
}

int main(int argc, char **argv) {
  uint32_t words[16], out[16];
  for (int i = 0; i < 16; i++)
    words[i] = hide(0x9e3779b9u) >> i;
  wide(words, hide(3));
  sums(out, words, hide(16));
  for (int i = 0; i < 16; i++)
    show(out[i]);
  show(deep(out[15]));
  return 0;
}
