extern "C" int twice(int number) {
  try {
    throw number;
  } catch (int caught) {
    return 2 * caught;
  }
}
