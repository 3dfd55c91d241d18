int printf(const char *, ...);

// Each handler ends in a rare branch and then in the same few instructions.
#define FIVE(X, a, b, c, d, e) X(a) X(b) X(c) X(d) X(e)
#define FIRST(X) FIVE(X, 0, 1, 2, 3, 4) FIVE(X, 5, 6, 7, 8, 9) FIVE(X, 10, 11, 12, 13, 14)
#define HANDLERS(X) FIRST(X) FIVE(X, 15, 16, 17, 18, 19) X(20) X(21) X(22)
#define ADDRESS(n) &&handler##n,
#define HANDLER(n)                                                                                 \
  handler##n : state[n % 4] = state[n % 4] * (n + 2) + n;                                          \
  if (__builtin_expect(state[4] == n, 0))                                                          \
    printf("trap %d\n", n);                                                                        \
  state[5]++;                                                                                      \
  goto *handlers[*code++];

__attribute__((noinline)) void run(const unsigned char *code, volatile unsigned *state) {
  static const void *const handlers[] = {HANDLERS(ADDRESS) && stop};
  goto *handlers[*code++];
  HANDLERS(HANDLER)
stop:;
}

int main(void) {
  unsigned state[] = {1, 2, 3, 4, 5, 0};
  run((const unsigned char[]){3, 5, 22, 0, 9, 9, 14, 23}, state);
  printf("%u %u %u %u %u\n", state[0], state[1], state[2], state[3], state[5]);
}
