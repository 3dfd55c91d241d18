// Eight values live across a call in the inner loop, which is more than any call spares.

void visit(long);

long crowded(const long *p, long n) {
  long a = p[0], b = p[1], c = p[2], d = p[3], e = p[4], f = p[5], g = p[6], h = p[7];
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++) {
      visit(j);
      a += b * j, b ^= c, c += d, d ^= e * i, e += f, f ^= g, g += h, h ^= a;
    }
  }
  return a + b + c + d + e + f + g + h;
}

void idle(void) {}
