// Opus in floating point: encodes and decodes made-up music and speech.

#include "workload.h"
#include <opus.h>

enum { RATE = 48000, FRAME = RATE / 50, VOICES = 3, LARGEST_PACKET = 1500 };

// A sawtooth with some breath, through one resonance, fading as a note does.
struct Voice {
  float phase, step, level, resonance, last, before_last;
};

static float next_sample(struct Voice *voice) {
  if (voice->level < 0.004f) {
    voice->step = (90.0f + random_below(400)) / RATE;
    voice->resonance = 1.88f + random_below(70) / 1000.0f;
    voice->level = 0.01f + random_below(100) / 5000.0f;
  }
  voice->level *= 0.9999f;
  voice->phase += voice->step - (voice->phase > 0.5f);
  float source = voice->level * (voice->phase + random_below(100) / 1000.0f);
  float sample = source + voice->resonance * voice->last - 0.96f * voice->before_last;
  voice->before_last = voice->last;
  voice->last = sample;
  return sample / 4;
}

static void stream(int application, int channels, int bitrate, int frames) {
  OpusEncoder *encoder = opus_encoder_create(RATE, channels, application, NULL);
  OpusDecoder *decoder = opus_decoder_create(RATE, channels, NULL);
  REQUIRE(encoder && decoder);
  opus_encoder_ctl(encoder, OPUS_SET_BITRATE(bitrate));
  struct Voice voices[VOICES] = {0};
  int playing = application == OPUS_APPLICATION_VOIP ? 1 : VOICES;

  for (int frame = 0; frame < frames; frame++) {
    float samples[2 * FRAME] = {0};
    for (int i = 0; i < FRAME; i++)
      for (int voice = 0; voice < playing; voice++)
        samples[i * channels + voice % channels] += next_sample(&voices[voice]);

    unsigned char packet[LARGEST_PACKET];
    int size = opus_encode_float(encoder, samples, FRAME, packet, sizeof packet);
    REQUIRE(size > 0);
    sum_bytes(packet, size);
    // The decoder has to make up for a lost packet now and then.
    const unsigned char *received = frame % 25 == 24 ? NULL : packet;
    REQUIRE(opus_decode_float(decoder, received, size, samples, FRAME, 0) == FRAME);
    sum_bytes(samples, FRAME * channels * sizeof *samples);
  }
  opus_encoder_destroy(encoder);
  opus_decoder_destroy(decoder);
}

static void run_round(void) {
  stream(OPUS_APPLICATION_AUDIO, 2, 128000, 100);
  report("music");
  stream(OPUS_APPLICATION_VOIP, 1, 16000, 40);
  report("speech");
}
