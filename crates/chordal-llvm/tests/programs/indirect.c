// The arguments and their count take five registers, and the function's address a sixth.

int (*print)(const char *, ...);

int show(int a, int b, int c) { return print("%d %d %d", a, b, c); }
