// Globals that stay in registers across calls, and all that may read or change them meanwhile.

#include <atomic>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define OPAQUE __attribute__((noinline))

static long counter;
static double scale = 1;

OPAQUE static void bump(long by) { counter += by + (scale > 9); }
OPAQUE static long peek(long x) { return counter * 3 + x + (long)scale; }
OPAQUE static void stretch() { scale = scale * 1.0001 + counter % 3; }

// Runs `statement` once in the middle of a loop that has every reason to hold the globals.
#define AROUND(name, statement)                                                                    \
  OPAQUE static void name(long rounds) {                                                           \
    long sum = 0;                                                                                  \
    for (long i = 0; i < rounds; i++) {                                                            \
      bump(i), stretch(), bump(1), stretch();                                                      \
      sum += peek(i) + counter;                                                                    \
      if (__builtin_expect(i == rounds / 2, 0)) {                                                  \
        statement;                                                                                 \
      }                                                                                            \
      sum += counter + peek(1);                                                                    \
    }                                                                                              \
    printf(#name " %ld %ld %.3f\n", sum, counter, scale);                                          \
  }

// Each of these both reads and writes.
static void meddle() { counter = counter % 1000 * 7 + 1; }

static int compare(const void *, const void *) { return meddle(), 0; }
static void (*volatile callback)() = meddle;
static void handle(int) { meddle(); }

static std::atomic<int> turn;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *other_thread(void *) {
  while (turn.load(std::memory_order_acquire) != 1)
    sched_yield();
  meddle();
  turn.store(2, std::memory_order_release);
  while (turn.load(std::memory_order_relaxed) != 3)
    sched_yield();
  std::atomic_thread_fence(std::memory_order_acquire);
  meddle();
  turn.store(4, std::memory_order_release);
  return nullptr;
}

static void *locker(void *) {
  pthread_mutex_lock(&lock);
  meddle();
  pthread_mutex_unlock(&lock);
  return nullptr;
}

// It has no call in it, so only its atomics say that the globals may have changed.
OPAQUE static void take_turns() {
  turn.store(1, std::memory_order_release);
  while (turn.load(std::memory_order_acquire) != 2)
    continue;
}

static volatile sig_atomic_t has_rung;
static void ring(int) { meddle(), has_rung = 1; }

static jmp_buf target;
OPAQUE static void leap(long x) {
  bump(x);
  if (peek(x))
    longjmp(target, 1);
}
OPAQUE static void land(long x) {
  if (!setjmp(target))
    leap(x);
  bump(peek(1) % 5);
}

OPAQUE static long toss(long x) {
  bump(x);
  if (peek(x))
    meddle(), throw x;
  return counter;
}

static long escaped;
static long *volatile alias = &escaped;
static volatile long watched;

AROUND(with_nothing, )
AROUND(with_callback, callback())
AROUND(with_library, int pair[2] = {}; qsort(pair, 2, sizeof *pair, compare))
AROUND(with_signal, raise(SIGUSR1))
AROUND(with_atomics, take_turns())
AROUND(with_fences, std::atomic_thread_fence(std::memory_order_release);
       turn.store(3, std::memory_order_relaxed);
       while (turn.load(std::memory_order_relaxed) != 4) continue;
       std::atomic_thread_fence(std::memory_order_acquire))
AROUND(with_mutex, pthread_t thread; pthread_create(&thread, 0, locker, 0); pthread_join(thread, 0))
AROUND(with_longjmp, land(i))
AROUND(with_exception, try { sum += toss(i); } catch (long) { sum += counter; })
AROUND(with_alias, escaped = i; *alias += 2; watched = watched + escaped; sum += escaped + watched)

// The signal comes while the loop waits, at no call.
OPAQUE static void with_alarm() {
  sigevent event = {};
  event.sigev_notify = SIGEV_SIGNAL, event.sigev_signo = SIGUSR2;
  timer_t timer;
  itimerspec soon = {{}, {0, 1000000}};
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  bump(2);
  std::atomic_signal_fence(std::memory_order_release);
  timer_settime(timer, 0, &soon, nullptr);
  while (!has_rung)
    continue;
  std::atomic_signal_fence(std::memory_order_acquire);
  printf("with_alarm %ld\n", peek(0) + counter);
}

// Ten million tail calls, which must stay jumps.
static void odd(long n);
OPAQUE static void even(long n) {
  counter += counter % 3 + 1;
  if (n)
    odd(n - 1);
}
OPAQUE static void odd(long n) {
  counter += counter % 5;
  if (n)
    even(n - 1);
}

int main(int argc, char **) {
  signal(SIGUSR1, handle);
  signal(SIGUSR2, ring);
  pthread_t thread;
  pthread_create(&thread, nullptr, other_thread, nullptr);
  for (auto *test :
       (void (*[])(long)){with_nothing, with_callback, with_library, with_signal, with_atomics,
                          with_fences, with_mutex, with_longjmp, with_exception, with_alias})
    test(argc * 50);
  pthread_join(thread, nullptr);
  with_alarm();
  even(argc * 10000000L);
  printf("%ld\n", counter);
}
