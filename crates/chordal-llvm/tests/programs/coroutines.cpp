// Coroutines that hold many values over a suspension, hand over to one another, and throw.

#include "support.h"
#include <coroutine>

struct Generator {
  struct promise_type {
    uint64_t value = 0;
    std::coroutine_handle<> next = std::noop_coroutine();

    struct Handover : std::suspend_always {
      std::coroutine_handle<> to;
      std::coroutine_handle<> await_suspend(std::coroutine_handle<>) noexcept { return to; }
    };

    Generator get_return_object() { return {Handle::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    Handover final_suspend() noexcept { return {{}, next}; }
    Handover yield_value(uint64_t yielded) {
      value = yielded;
      return {{}, next};
    }
    void return_void() {}
    void unhandled_exception() { value = 7; }
  };
  using Handle = std::coroutine_handle<promise_type>;

  Handle handle;
};

OPAQUE static Generator stirring(uint64_t seed, double real, int rounds) {
  MANY(DECLARE)
  while (rounds--) {
    MANY(STIR)
    real = real * 1.5 + 1;
    co_yield seed + uint64_t(real);
    scramble();
  }
  MANY(FOLD)
  throw seed;
}

int main() {
  Generator first = stirring(hide(1), hide(2), 3), second = stirring(hide(3), hide(4), 5);
  first.handle.promise().next = second.handle;
  while (!first.handle.done()) {
    first.handle.resume();
    show(first.handle.promise().value ^ second.handle.promise().value);
  }
  first.handle.destroy();
  second.handle.destroy();
}
