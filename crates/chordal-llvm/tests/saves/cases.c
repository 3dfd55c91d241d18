// Takes one path, named by the argument, through the functions of the three cases.

#include <stdlib.h>
#include <string.h>

struct vec {
  long *data;
  unsigned long len, cap;
};

void push(struct vec *, long);
long pick(int, long, long, long, long, long);
long scan(const long *, long, long, long, long, long);

static long data[100], seen;

long *grow(long *old, unsigned long cap) { return old + cap; }
void note(struct vec *v, unsigned long cap) { seen = v->len + cap; }
long f(long x) { return x * 3; }
void rare(long x) { seen = x; }

int main(int argc, char **argv) {
  int number = atoi(argv[2]);
  if (!strcmp(argv[1], "push")) {
    struct vec v = {data, 1, number};
    push(&v, 9);
    return number == 1 ? data[7] != 9 || seen != 7 : data[1] != 9;
  }
  if (!strcmp(argv[1], "pick"))
    return pick(number, 1, 2, 3, 4, 5) != (number == 1 ? 5 : number == 7 ? 28 : -1);
  data[50] = number;
  return scan(data, 100, 0, 0, 0, 0) != 3 || seen != (number < 0 ? number : 0);
}
