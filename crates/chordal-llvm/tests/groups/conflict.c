long first(long a) {
  asm("# chordal.group=torn" : "+a"(a));
  return a;
}

long bystander(long a) {
  asm("# chordal.group=torn" : "+r"(a));
  return a;
}

long second(long a) {
  asm("# chordal.group=torn" : "+r"(a) : : "rax");
  return a;
}
