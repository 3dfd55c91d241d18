// In a shared library, finding the variable is a call of the C library.

__thread int counter;

__attribute__((noinline)) static int count(void) { return counter++; }

double around(double a) { return a * count() + a; }
