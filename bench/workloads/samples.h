// Made-up data with the statistics of prose, server logs and binary tables.

#pragma once

#include "workload.h"

enum { WORDS = 4096, LONGEST_LINE = 256 };

static inline const char *random_word(void) {
  static char words[WORDS][16];
  uint32_t rank = random_skewed(1 + random_below(WORDS));
  char *word = words[rank];
  if (!*word) {
    int length = 2 + random_below(rank < 64 ? 3 : 9);
    for (int i = 0; i < length; i++)
      word[i] = i % 2 ? "eaoiuy"[random_skewed(6)] : "tnshrdlcmwfgpbvkjxqz"[random_skewed(20)];
  }
  return word;
}

// Each `write_` function writes under LONGEST_LINE bytes and returns their end.

static inline char *write_sentence(char *out) {
  char *start = out;
  for (int left = 4 + random_below(14); left >= 0; left--) {
    for (const char *letter = random_word(); *letter;)
      *out++ = *letter++;
    if (left == 0 || random_below(9) == 0)
      *out++ = left ? ',' : '.';
    *out++ = left ? ' ' : '\n';
  }
  *start += 'A' - 'a';
  return out;
}

static inline char *write_log_line(char *out) {
  static const int statuses[] = {200, 304, 404, 302, 500};
  static unsigned now;
  now = (now + random_below(3)) % 86400;
  unsigned client = random_skewed(2000);
  const char *folder = random_word(), *page = random_word();
  int status = statuses[random_skewed(COUNT(statuses))];
  return out + sprintf(out,
                       "10.0.%u.%u [2024-03-09T%02u:%02u:%02u] "
                       "\"%s /%s/%s.html\" %d %u %s@example.org\n",
                       client / 250, client % 250, now / 3600, now / 60 % 60, now % 60,
                       client % 7 ? "GET" : "POST", folder, page, status, random_skewed(90000),
                       folder);
}

static inline char *write_record(char *out) {
  static uint32_t fields[6];
  fields[0]++;
  fields[1] += random_below(1000);
  fields[2] = random_skewed(40);
  fields[3 + random_below(3)] = random_skewed(1 << 20);
  memcpy(out, fields, sizeof fields);
  return out + sizeof fields;
}

// `size` bytes, as in an archive of small files of the three kinds.
static inline char *make_archive(size_t size) {
  char *(*const writers[])(char *) = {write_sentence, write_log_line, write_sentence, write_record};
  char *data = malloc(size + LONGEST_LINE);
  REQUIRE(data);
  for (char *out = data; out < data + size;)
    out = writers[(out - data) / 16384 % COUNT(writers)](out);
  return data;
}
