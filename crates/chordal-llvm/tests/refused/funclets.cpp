void risky();

void guarded() {
  try {
    risky();
  } catch (...) {
  }
}
