// At -Oz these calls' arguments are discarded by pops, and a variable changes right after each.

#include <stdio.h>

__attribute__((noinline)) long many(long a, long b, long c, long d, long e, long f, long g,
                                    long h) {
  return printf("%ld\n", a + b + c + d + e + f + g + h);
}

__attribute__((noinline)) long result_is_named(long seed) {
  seed = many(seed, 1, 2, 3, 4, 5, 6, 7);
  return seed & 2 ? many(seed, 7, 6, 5, 4, 3, 2, 1) + 1 : 0;
}

int main(int count, char **arguments) {
  long stage = 0;
  many(count, 1, 2, 3, 4, 5, 6, stage);
  stage = 1;
  many(count, 1, 2, 3, 4, 5, 6, stage);
  stage = 2;
  printf("%ld\n", result_is_named(count + stage));
}
