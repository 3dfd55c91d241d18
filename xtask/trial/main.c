// With twice.cpp, the program that `cargo xtask dist --try` builds in every way. It prints 42.

#include <stdio.h>

int twice(int);

int main(void) { return printf("%d\n", twice(21)) < 0; }
