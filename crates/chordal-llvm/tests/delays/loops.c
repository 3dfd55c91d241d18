#include <stdio.h>

#ifdef ADVANCE
char *append(char *to, const char *from) {
  while (*from)
    *to++ = *from++;
  return to;
}
#else
// Each trip loads the next `held` and then stores the last one in the same place.
__attribute__((noinline)) char shift(char *at, char held, char wanted) {
  while (held != wanted) {
    char next = *++at;
    *at = held;
    held = next;
  }
  return held;
}

int main(void) {
  char text[] = "abcdefgh";
  text[0] = shift(text, text[0], 'f');
  puts(text);
}
#endif
