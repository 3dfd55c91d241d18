// Runs statements and blocks.

#include "interpreter.h"
#include <stdio.h>

static void skip_block(void) {
  if (cursor->kind != '{')
    fail("a block is missing");
  cursor += cursor->value + 1;
}

void block(void) {
  expect('{');
  while (!returning && !accept('}'))
    statement();
}

static void conditional(void) {
  int holds = expression() != 0;
  holds ? block() : skip_block();
  if (!returning && accept(ELSE))
    holds ? skip_block() : block();
}

static void loop(void) {
  const struct token *condition = cursor;
  while (expression()) {
    block();
    if (returning)
      return;
    cursor = condition;
  }
  skip_block();
}

static void definition(void) {
  long name = expect(NAME);
  functions[name] = cursor;
  while (accept(NAME))
    continue;
  skip_block();
}

static void assignment(void) {
  long *place;
  if (accept('[')) {
    place = &array[expression() & (CELLS - 1)];
    expect(']');
  } else {
    place = &frame[expect(NAME)];
  }
  expect('=');
  *place = expression();
  expect(';');
}

void statement(void) {
  statements++;
  if (accept(IF)) {
    conditional();
  } else if (accept(WHILE)) {
    loop();
  } else if (accept(FUNC)) {
    definition();
  } else if (accept(RETURN)) {
    result = expression();
    returning = 1;
  } else if (accept(PRINT)) {
    printf("%ld\n", expression());
    expect(';');
  } else {
    assignment();
  }
}
