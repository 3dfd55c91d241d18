// Linked into a program, this single-steps it. At each of the program's own instructions it unwinds
// the stack, and compares every caller's registers with those that it had when it made its call.
// It reports the addresses that it stepped over on the standard error, a line each.

#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

enum { SAVED = 6, DEPTH = 1000, TRAP_FLAG = 0x100, LONGEST_INSTRUCTION = 15 };
static const int in_context[SAVED] = {REG_RBX, REG_RBP, REG_R12, REG_R13, REG_R14, REG_R15};
static const int in_dwarf[SAVED] = {3, 6, 12, 13, 14, 15};

extern char __executable_start[], etext[];

static struct caller {
  uintptr_t resumes_at, stack, saved[SAVED];
} callers[DEPTH];
static int depth;
static uintptr_t pc, sp;

static void expect(int holds, const char *what, int frame) {
  if (holds)
    return;
  fprintf(stderr, "wrong %s for caller %d, unwinding from %lx\n", what, frame, pc);
  _exit(1);
}

// `*left` is negative until the walk has come to the interrupted frame.
static _Unwind_Reason_Code compare(struct _Unwind_Context *context, void *state) {
  int *left = state;
  if (*left < 0) {
    *left = _Unwind_GetIP(context) == pc ? depth : -1;
  } else {
    const struct caller *caller = &callers[--*left];
    expect(_Unwind_GetIP(context) == caller->resumes_at, "return address", *left);
    expect(_Unwind_GetCFA(context) == caller->stack, "stack pointer", *left);
#ifdef WAIVERS
    // Only the outermost function is sure to keep the convention.
    if (*left)
      return _URC_NO_REASON;
#endif
    for (int i = 0; i < SAVED; i++)
      expect(_Unwind_GetGR(context, in_dwarf[i]) == caller->saved[i], "register", *left);
  }
  return *left ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void step(int signal, siginfo_t *info, void *context) {
  const greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
  uintptr_t last_pc = pc, last_sp = sp;
  pc = regs[REG_RIP];
  sp = regs[REG_RSP];
  while (depth && callers[depth - 1].stack <= sp)
    depth--;

  uintptr_t top = *(uintptr_t *)sp;
  if (sp == last_sp - 8 && top != pc && top - last_pc - 1 < LONGEST_INSTRUCTION) {
    expect(depth < DEPTH, "depth", depth);
    callers[depth] = (struct caller){top, last_sp};
    for (int i = 0; i < SAVED; i++)
      callers[depth].saved[i] = regs[in_context[i]];
    depth++;
  }

  if (pc < (uintptr_t)__executable_start || pc >= (uintptr_t)etext)
    return;
  int left = -1;
  _Unwind_Backtrace(compare, &left);
  expect(left == 0, "end of the stack", left);
  char line[20];
  write(STDERR_FILENO, line, snprintf(line, sizeof line, "%lx\n", pc));
}

static void set_trap_flag(int signal, siginfo_t *info, void *context) {
  ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

int __real_main(int, char **);

// The start-up and exit code has no unwind info, so only `main` is stepped.
int __wrap_main(int argc, char **argv) {
  sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = step, .sa_flags = SA_SIGINFO}, NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = set_trap_flag, .sa_flags = SA_SIGINFO},
            NULL);
  raise(SIGUSR1);
  int status = __real_main(argc, argv);
  fflush(stdout);
  _exit(status);
}
