int printf(const char *, ...);

// Each handler ends in a rare branch and then in the same few instructions.
#define HANDLERS(X)                                                                                \
  X(0)                                                                                             \
  X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) X(17)     \
      X(18) X(19) X(20) X(21) X(22)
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
