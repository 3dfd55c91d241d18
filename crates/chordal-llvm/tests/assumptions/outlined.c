// The repeated code is outlined. In it, 32-bit loads and 64-bit arguments are the same registers.

void take(unsigned long, unsigned long, unsigned long);

#define PASS take(bytes[0], bytes[1], bytes[2]);

void pass(unsigned char *bytes) { PASS PASS PASS PASS PASS }
