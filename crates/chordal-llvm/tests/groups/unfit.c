void unfit(long a, long double b) {
  asm volatile("# chordal.group= nameless" : : "r"(a));
  asm volatile("# chordal.group=stack" : : "f"(b));
  asm volatile("# chordal.group=either" : : "r,m"(a));
}
