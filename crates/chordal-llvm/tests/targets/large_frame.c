// Only its slots make this frame too large for RISC-V to set up without a scratch register.

#define FOUR(X, n) X(n##0) X(n##1) X(n##2) X(n##3)
#define SIXTEEN(X, n) FOUR(X, n##0) FOUR(X, n##1) FOUR(X, n##2) FOUR(X, n##3)
#define ALL(X) SIXTEEN(X, 0) SIXTEEN(X, 1) SIXTEEN(X, 2) SIXTEEN(X, 3) SIXTEEN(X, 4)
#define LOAD(n)                                                                                    \
  long a##n = *data, b##n = *data, c##n = *data, d##n = *data, e##n = *data, f##n = *data,         \
       g##n = *data;
#define STORE(n)                                                                                   \
  *data = a##n, *data = b##n, *data = c##n, *data = d##n, *data = e##n, *data = f##n, *data = g##n;

void spills(volatile long *data) {
  if (__builtin_expect(!data, 1))
    return;
  ALL(LOAD)
  ALL(STORE)
}
