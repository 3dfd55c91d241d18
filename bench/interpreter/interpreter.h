// A small interpreter in the old style: it runs a script straight from its tokens, by recursive
// descent, and keeps all its state in globals.

#pragma once

enum kind { END = 128, NUMBER, NAME, IF, ELSE, WHILE, FUNC, RETURN, PRINT, EQUAL, UNEQUAL };

struct token {
  int kind;
  // A number's value, a name's letter, or how far a brace is from its partner.
  long value;
};

enum { LETTERS = 26, CELLS = 1 << 16 };

// The next token.
extern const struct token *cursor;
// The variables of the running function, and the first cell above them.
extern long *frame, *top;
// Set from a `return` until its call ends.
extern int returning;
extern long result;
extern long statements;
extern long array[CELLS];
extern const struct token *functions[LETTERS];

const struct token *scan(const char *text);
_Noreturn void fail(const char *why);
long expression(void);
void block(void);
void statement(void);

static inline int accept(int kind) {
  if (cursor->kind != kind)
    return 0;
  cursor++;
  return 1;
}

static inline long expect(int kind) {
  if (cursor->kind != kind)
    fail("unexpected token");
  return cursor++->value;
}
