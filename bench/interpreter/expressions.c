// Evaluates expressions, calls included.

#include "interpreter.h"

static long call(long name) {
  const struct token *definition = functions[name];
  if (!definition)
    fail("no such function");
  long *callee = top;
  top += LETTERS;
  while (definition->kind == NAME) {
    callee[definition++->value] = expression();
    accept(',');
  }
  expect(')');

  const struct token *resume = cursor;
  long *caller = frame;
  cursor = definition;
  frame = callee;
  block();
  returning = 0;
  top = callee;
  frame = caller;
  cursor = resume;
  return result;
}

static long factor(void) {
  if (cursor->kind == NUMBER)
    return expect(NUMBER);
  if (cursor->kind == NAME) {
    long name = expect(NAME);
    return accept('(') ? call(name) : frame[name];
  }
  if (accept('-'))
    return -factor();
  int is_element = accept('[');
  if (!is_element)
    expect('(');
  long value = expression();
  expect(is_element ? ']' : ')');
  return is_element ? array[value & (CELLS - 1)] : value;
}

static long divisor(void) {
  long value = factor();
  if (!value)
    fail("division by zero");
  return value;
}

static long term(void) {
  long value = factor();
  for (;;)
    if (accept('*'))
      value *= factor();
    else if (accept('/'))
      value /= divisor();
    else if (accept('%'))
      value %= divisor();
    else
      return value;
}

static long sum(void) {
  long value = term();
  for (;;)
    if (accept('+'))
      value += term();
    else if (accept('-'))
      value -= term();
    else
      return value;
}

long expression(void) {
  long value = sum();
  if (accept('<'))
    return value < sum();
  if (accept('>'))
    return value > sum();
  if (accept(EQUAL))
    return value == sum();
  if (accept(UNEQUAL))
    return value != sum();
  return value;
}
