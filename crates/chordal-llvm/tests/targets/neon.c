// NEON's tuples: loaded, stored, carried round loops, used as tables and spilled.

#include "../programs/support.h"
#include <arm_neon.h>

static uint8_t bytes[1024];

// Needs no move: each result can be made in its lane.
OPAQUE void in_place(uint8_t *data, int rounds) {
#pragma nounroll
  for (int i = 0; i < rounds; i++, data += 48) {
    uint8x16x3_t in = vld3q_u8(data);
    uint8x16_t sum = vaddq_u8(vaddq_u8(in.val[0], in.val[1]), in.val[2]);
    uint8x16x3_t out = {{vmvnq_u8(sum), vshrq_n_u8(sum, 1), vcntq_u8(sum)}};
    vst3q_u8(data, out);
  }
}

// The same lane of a tuple that goes round the loop is loaded on each trip.
OPAQUE static uint32_t carried(const uint32_t *data, int rounds) {
  uint32x4x2_t pair = vld2q_u32(data);
  uint32x2x4_t narrow = vld4_u32(data);
  for (int i = 0; i < rounds; i++) {
    pair = vld2q_lane_u32(data + i, pair, 1);
    pair.val[0] += pair.val[1];
    narrow = vld4_lane_u32(data + i, narrow, 0);
    narrow = (uint32x2x4_t){
        {narrow.val[3], narrow.val[0] + narrow.val[1], narrow.val[1], narrow.val[1]}};
    if (i % 3 == 1)
      scramble();
  }
  return vaddvq_u32(pair.val[0] * pair.val[1]) +
         vaddv_u32(narrow.val[0] * narrow.val[1] + narrow.val[3]);
}

#define TABLE(n) uint8x16x4_t t##n = vld4q_u8(data + 16 * n);
#define LOOK_UP(n)                                                                                 \
  sum += vqtbl4q_u8(t##n, sum & 63) + vqtbx2q_u8(sum, (uint8x16x2_t){{t##n.val[3], sum}}, sum >> 3);

OPAQUE static uint32_t crowded(const uint8_t *data, int rounds) {
  uint8x16_t sum = vld1q_u8(data);
  MANY(TABLE)
  for (int i = 0; i < rounds; i++) {
    MANY(LOOK_UP)
  }
  return vaddlvq_u8(sum);
}

OPAQUE static uint8x16x2_t exchanged(uint8x16x2_t pair) {
  return (uint8x16x2_t){{pair.val[1], pair.val[0] + 1}};
}

// The upper half is zero, although the call may leave anything there.
OPAQUE static uint32_t widened(const uint8_t *data) {
  uint8x8_t low = vcnt_u8(vld1_u8(data));
  uint8x16x2_t pair = exchanged(vld2q_u8(data));
  return vaddlvq_u8(vcombine_u8(low, vdup_n_u8(0)) * pair.val[0] + pair.val[1]);
}

int main(void) {
  for (int i = 0; i < sizeof bytes; i++)
    bytes[i] = hide(i * i / 3);
  in_place(bytes, hide(9));
  show(carried((uint32_t *)bytes, hide(20)));
  show(crowded(bytes, hide(5)));
  show(widened(bytes + hide(100)));
}
