// wasi-libc has no setjmp. This lets Lua build; under WASI its workload neither
// raises an error nor yields, so nothing jumps.

typedef int jmp_buf[1];

#define setjmp(buffer) 0
#define longjmp(buffer, value) __builtin_trap()
