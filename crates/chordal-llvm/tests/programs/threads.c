// Atomics, whose instructions have fixed registers or become loops, and each model of thread-local
// storage, of which two hide a call.

#include "support.h"
#include <pthread.h>

#define LOCAL(model) __attribute__((tls_model(model))) _Thread_local uint64_t
LOCAL("global-dynamic") general = 1;
static LOCAL("local-dynamic") first = 2, second = 3;
LOCAL("initial-exec") initial = 4;
LOCAL("local-exec") own = 5;

static uint64_t sum, bits = ~0ull, most;
static uint8_t byte;
static _Atomic double real;
static unsigned __int128 wide;

#ifdef __x86_64__
__attribute__((target("cx16")))
#endif
OPAQUE static void *work(void *start) {
  uint64_t seed = (uintptr_t)start;
  MANY(DECLARE)
  for (int i = 0; i < 2000; i++) {
    MANY(STIR)
    general += v0, first ^= v1, second += first, initial -= v2, own = own * 3 + v3;
    __atomic_fetch_add(&sum, v4, __ATOMIC_RELAXED);
    hide(__atomic_fetch_xor(&bits, v5, __ATOMIC_ACQ_REL));
    hide(__atomic_fetch_max(&most, v6, __ATOMIC_SEQ_CST));
    hide(__atomic_fetch_sub(&byte, v7, __ATOMIC_SEQ_CST));
    real += v8 & 15;
#ifndef __riscv
    unsigned __int128 seen = 0, old;
    do
      old = seen;
    while ((seen = __sync_val_compare_and_swap(&wide, old, old + ((unsigned __int128)v9 << 40))) !=
           old);
#endif
  }
  MANY(FOLD)
  return (void *)(seed + general + first + second + initial + own);
}

int main(void) {
  pthread_t threads[3];
  for (uintptr_t i = 0; i < 3; i++)
    pthread_create(&threads[i], NULL, work, (void *)i);
  for (int i = 0; i < 3; i++) {
    void *result;
    pthread_join(threads[i], &result);
    show((uintptr_t)result);
  }
  show(sum), show(bits), show(most), show(byte), show(real), show(wide), show(wide >> 64),
      show(own);
}
