// Each function loads a value exclusively that is best spilled, as a call follows.

void call(void);

#define AND_CALL(name, ...)                                                                        \
  long name(long *place, long old, long other) {                                                   \
    __VA_ARGS__;                                                                                   \
    call();                                                                                        \
    return old;                                                                                    \
  }

#define EXCHANGE(is_weak) __atomic_compare_exchange_n(place, &old, other, is_weak, 5, 5)

AND_CALL(nand, old = __atomic_fetch_nand(place, other, 5))
AND_CALL(strong, EXCHANGE(0))
AND_CALL(weak, EXCHANGE(1))
AND_CALL(again, while (!EXCHANGE(1)) call())
