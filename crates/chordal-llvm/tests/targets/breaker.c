// Linked into a program for AArch64 or RISC-V, this puts a breakpoint on each instruction of the
// section `stepped`. When one is first reached it unwinds the stack as far as `enter`, whose
// callee-saved registers have known values. It reports how many were reached.

#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

// `enter` sets each register to its number in DWARF, calls the program and never returns.
#if defined __aarch64__
static const int saved[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28,
                            29, 72, 73, 74, 75, 76, 77, 78, 79};
#define SIZE(code) 4
#define SET_AND_CALL                                                                               \
  ".irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29\n mov x\\n, \\n\n .endr\n"                   \
  ".irp n, 8, 9, 10, 11, 12, 13, 14, 15\n mov x9, \\n + 64\n fmov d\\n, x9\n .endr\n"              \
  "bl __real_main\n resume: bl leave\n"
#else
static const int saved[] = {8,  9,  18, 19, 20, 21, 22, 23, 24, 25, 26, 27,
                            40, 41, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59};
#define SIZE(code) ((*(code) & 3) == 3 ? 4 : 2)
#define SET_AND_CALL                                                                               \
  ".irp n, 8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27\n"                                         \
  "li x\\n, \\n\n li t0, \\n + 32\n fmv.d.x f\\n, t0\n .endr\n"                                    \
  "call __real_main\n resume: call leave\n"
#endif

__asm__(".text\n .p2align 2\n enter: .cfi_startproc\n" SET_AND_CALL ".cfi_endproc");

extern unsigned char __start_stepped[], __stop_stepped[], resume[];
_Noreturn void enter(void);

static unsigned char *original, *pc;
static int reached;

static void fail(const char *what) {
  fprintf(stderr, "wrong %s, unwinding from %p\n", what, pc);
  _exit(1);
}

static _Unwind_Reason_Code compare(struct _Unwind_Context *context, void *found) {
  if (_Unwind_GetIP(context) != (uintptr_t)resume)
    return _URC_NO_REASON;
  for (int i = 0; i < sizeof saved / sizeof *saved; i++)
    if (_Unwind_GetGR(context, saved[i]) != saved[i])
      fail("register");
  *(int *)found = 1;
  return _URC_END_OF_STACK;
}

static void stop(int signal, siginfo_t *info, void *context) {
  pc = info->si_addr;
  const unsigned char *code = original + (pc - __start_stepped);
  memcpy(pc, code, SIZE(code));
  __builtin___clear_cache((char *)pc, (char *)pc + 4);
  int found = 0;
  _Unwind_Backtrace(compare, &found);
  if (!found)
    fail("return address");
  reached++;
}

void leave(void) {
  fprintf(stderr, "%d\n", reached);
  exit(0);
}

int __wrap_main(void) {
  size_t size = __stop_stepped - __start_stepped,
         before = (uintptr_t)__start_stepped % getpagesize();
  original = memcpy(malloc(size), __start_stepped, size);
  mprotect(__start_stepped - before, size + before, PROT_READ | PROT_WRITE | PROT_EXEC);
  // Zeros are an illegal instruction on both machines.
  memset(__start_stepped, 0, size);
  __builtin___clear_cache((char *)__start_stepped, (char *)__stop_stepped);
  sigaction(SIGILL, &(struct sigaction){.sa_sigaction = stop, .sa_flags = SA_SIGINFO}, NULL);
  enter();
}
