// Internal functions that use every callee-saved register, and so would rather not save them.

#include "wreck.h"
#include <alloca.h>
#include <setjmp.h>

#define GREEDY(name, statement)                                                                    \
  OPAQUE static uint64_t name(uint64_t x) {                                                        \
    WRECK_SAVED();                                                                                 \
    statement;                                                                                     \
    return x * 3 + 1;                                                                              \
  }

static jmp_buf target;

GREEDY(waives, )
GREEDY(calls_further, x += waives(x) + waives(x + 1))
GREEDY(throws, if (x & 1) throw x)
GREEDY(leaps, if (x & 1) longjmp(target, 1))
GREEDY(jumped_to, )
GREEDY(jumped_to_by_all, )
GREEDY(under_base_pointer, )

// Each of these uses no callee-saved register itself.
OPAQUE static uint64_t passes_on(uint64_t x) { return throws(x) + throws(x + 2); }
OPAQUE static uint64_t leads_to_leap(uint64_t x) { return leaps(x) + leaps(x + 2); }
OPAQUE static uint64_t jumps(uint64_t x) { return jumped_to(x + 1); }
OPAQUE uint64_t exported_jump(uint64_t x) { return jumped_to_by_all(x + 1); }
OPAQUE uint64_t exported(uint64_t x) { return calls_further(x) + passes_on(x); }
static uint64_t (*volatile unknown[])(uint64_t) = {exported, exported_jump};

OPAQUE static uint64_t lands(uint64_t x) { return setjmp(target) ? 9 : leads_to_leap(x) + 1; }

OPAQUE static uint64_t realigned(uint64_t x) {
  alignas(64) volatile uint64_t aligned[2] = {x, 5};
  volatile char *bytes = (char *)alloca(x + 8);
  bytes[x] = 3;
  for (uint64_t i = 0; i < x + 2; i++)
    aligned[i & 1] += under_base_pointer(i);
  return aligned[0] + aligned[1] + bytes[x];
}

CROWDED(of_waiver, sum += waives(round) + calls_further(round))
CROWDED(of_exceptions, try { sum += passes_on(round); } catch (uint64_t x) { sum += x; })
CROWDED(of_outsider, try { sum += unknown[round / 2](round); } catch (uint64_t x) { sum += x; })
CROWDED(of_longjmp, sum += lands(round))
CROWDED(of_tail_calls, sum += jumps(round) + jumped_to(round) + jumped_to_by_all(round))
CROWDED(of_base_pointer, sum += realigned(round))

// Its callee has no frame pointer, and so many values that it takes that register for one.
OPAQUE static void with_frame_pointer() {
  alignas(64) volatile uint64_t rounds = 2;
  for (uint64_t round = 0; round < rounds; round++)
    of_waiver();
}

int main() {
  with_frame_pointer();
  of_waiver(), of_exceptions(), of_outsider(), of_longjmp(), of_tail_calls(), of_base_pointer();
}
