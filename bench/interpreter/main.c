// The script, and the program that runs it.

#include "interpreter.h"
#include <stdio.h>
#include <stdlib.h>

const struct token *cursor;
long *frame, *top;
int returning;
long result;
long statements;
long array[CELLS];
const struct token *functions[LETTERS];

static const char script[] =
    "func fib n { if n < 2 { return n; } return fib(n - 1) + fib(n - 2); }"
    "func gcd a b { while b != 0 { t = a % b; a = b; b = t; } return a; }"
    "func primes n { c = 0; i = 2;"
    "  while i < n {"
    "    if [i] == 0 { c = c + 1; j = i * i; while j < n { [j] = 1; j = j + i; } }"
    "    i = i + 1; }"
    "  return c; }"
    "func sort l h { if h - l < 1 { return 0; }"
    "  p = [h]; i = l; j = l;"
    "  while j < h { if [j] < p { t = [i]; [i] = [j]; [j] = t; i = i + 1; } j = j + 1; }"
    "  [h] = [i]; [i] = p;"
    "  return 1 + sort(l, i - 1) + sort(i + 1, h); }"
    "print fib(22);"
    "print primes(30000);"
    "s = 0; i = 1; while i < 5000 { s = s + gcd(i * 7919, 104729 - i); i = i + 1; } print s;"
    "x = 1; i = 0; while i < 4000 { x = (x * 75 + 74) % 65537; [i] = x; i = i + 1; }"
    "print sort(0, 3999); print [0] + [2000] * 3 + [3999];";

void fail(const char *why) {
  fprintf(stderr, "error: %s\n", why);
  exit(1);
}

int main(void) {
  frame = calloc(CELLS, sizeof *frame);
  top = frame + LETTERS;
  cursor = scan(script);
  while (cursor->kind != END)
    statement();
  printf("%ld statements\n", statements);
}
