// Finds a word in standard input even where it is misspelt, and prints the
// offset at which each match ends:
//
//   $ echo 'a regster alocator' | ./typo register
//   9
//
// This is Myers' bit-parallel edit distance. A column of the usual table is
// kept as two words, of the rows where it goes up by one and down by one. More
// values live across the call in the loop than x86-64 has callee-saved
// registers.
//
// typo.ra is what `chordal cc -O2 -mllvm -chordal-dump=DIR typo.c` writes.

#include <err.h>
#include <stdint.h>
#include <stdio.h>

enum { MAX_TYPOS = 1 };

// Where each letter is in the word, a bit for each position.
static uint64_t positions[256];

int main(int argc, char **argv) {
  const char *word = argc == 2 ? argv[1] : "";
  uint64_t last = 0, next = 1;
  int distance = 0;
  for (; *word && next; word++, distance++, next <<= 1)
    positions[(unsigned char)*word] |= last = next;
  if (*word || !last)
    errx(2, "give one word of 1 to 64 bytes");

  uint64_t up = ~0ull, down = 0;
  long offset = 0;
  for (int letter; (letter = getchar()) != EOF;) {
    uint64_t match = positions[letter] | down;
    uint64_t same = (((match & up) + up) ^ up) | match;
    uint64_t rise = down | ~(same | up), fall = same & up;
    distance += !!(rise & last) - !!(fall & last);
    up = fall << 1 | ~(same | rise << 1);
    down = same & rise << 1;
    offset++;
    if (distance <= MAX_TYPOS)
      printf("%ld\n", offset);
  }
}
