// Turns a script into tokens.

#include "interpreter.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char *const words[] = {"if", "else", "while", "func", "return", "print"};

static struct token word(const char *start, size_t length) {
  for (size_t i = 0; i < sizeof words / sizeof *words; i++)
    if (strlen(words[i]) == length && !memcmp(words[i], start, length))
      return (struct token){IF + i};
  return (struct token){NAME, *start - 'a'};
}

const struct token *scan(const char *text) {
  struct token *tokens = calloc(strlen(text) + 1, sizeof *tokens), *next = tokens;
  struct token *open[64];
  int depth = 0;
  while (*text) {
    const char *start = text++;
    if (isdigit(*start)) {
      *next++ = (struct token){NUMBER, strtol(start, (char **)&text, 10)};
    } else if (islower(*start)) {
      while (islower(*text))
        text++;
      *next++ = word(start, text - start);
    } else if (*text == '=' && (*start == '=' || *start == '!')) {
      *next++ = (struct token){*start == '=' ? EQUAL : UNEQUAL};
      text++;
    } else if (!isspace(*start)) {
      if (*start == '{')
        open[depth++] = next;
      if (*start == '}' && depth--)
        open[depth]->value = next - open[depth];
      *next++ = (struct token){*start};
    }
  }
  next->kind = END;
  return tokens;
}
