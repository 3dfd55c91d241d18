// Allocates a loop for x86-64, and prints it with its registers.
//
//   cc sum.c $(pkg-config --cflags --libs chordal)

#include <chordal.h>
#include <stdio.h>
#include <stdlib.h>

static ChordalTarget *target;
static ChordalFunction *function;

// What chordal does not need to know of each instruction.
static struct {
  const char *label, *mnemonic;
  size_t operands;
} code[16];
static const char *label;

static void must(ChordalStatus status) {
  if (status != CHORDAL_OK) {
    fprintf(stderr, "%s\n", chordal_last_error().message);
    exit(1);
  }
}

static uint32_t find(ChordalSort sort, const char *name) {
  uint32_t id;
  must(chordal_target_find(target, sort, name, &id));
  return id;
}

static ChordalOperand fixed(uint32_t value, ChordalRole role, const char *reg) {
  return (ChordalOperand){value, role, CHORDAL_FIXED, find(CHORDAL_A_REGISTER, reg)};
}

static void block(const char *name) {
  label = name;
  must(chordal_add_block(function, CHORDAL_ESTIMATE, NULL, 0, NULL));
}

static void add(const char *mnemonic, const ChordalInstruction *instruction, size_t count,
                const ChordalOperand *operands) {
  uint32_t inst;
  must(chordal_add_inst(function, instruction, operands, count, &inst));
  code[inst].label = label, code[inst].mnemonic = mnemonic, code[inst].operands = count;
  label = NULL;
}

static void edge(uint32_t to) {
  must(chordal_add_edge(function, (ChordalEdge){to, CHORDAL_ESTIMATE}, NULL, 0, NULL));
}

// long sum(long n) { long total = 0; do total += f(n); while (--n); return total; }
static void build(void) {
  uint32_t gpr = find(CHORDAL_A_CLASS, "gpr64"), n, total, term;
  ChordalInstruction call = {CHORDAL_CALL, .clobbers = find(CHORDAL_A_SET, "call")};
  ChordalInstruction ret = {CHORDAL_RETURN};

  must(chordal_function_start(function, "sum", 0, find(CHORDAL_A_SET, "saved"),
                              CHORDAL_VARIABLES | CHORDAL_WRAP_SAVES));
  must(chordal_add_value(function, gpr, 0, &n));
  must(chordal_add_value(function, gpr, 0, &total));
  must(chordal_add_value(function, gpr, 0, &term));

  block("entry");
  add("arg", NULL, 1, (ChordalOperand[]){fixed(n, CHORDAL_DEF, "rdi")});
  add("zero", NULL, 1, (ChordalOperand[]){{total, CHORDAL_DEF, CHORDAL_CLASS, gpr}});
  add("jump", NULL, 0, NULL);
  edge(1);

  block("loop");
  add("call", &call, 2,
      (ChordalOperand[]){fixed(term, CHORDAL_DEF, "rax"), fixed(n, CHORDAL_USE, "rdi")});
  add("add", NULL, 3,
      (ChordalOperand[]){{total, CHORDAL_DEF, CHORDAL_TIED, 1},
                         {total, CHORDAL_USE, CHORDAL_CLASS, gpr},
                         {term, CHORDAL_USE, CHORDAL_FOLDABLE, gpr}});
  add("dec", NULL, 2,
      (ChordalOperand[]){{n, CHORDAL_DEF, CHORDAL_TIED, 1}, {n, CHORDAL_USE, CHORDAL_CLASS, gpr}});
  add("jnz", NULL, 0, NULL);
  edge(1);
  edge(2);

  block("done");
  add("ret", &ret, 1, (ChordalOperand[]){fixed(total, CHORDAL_USE, "rax")});
}

static void print_place(ChordalPlace place) {
  if (place.kind == CHORDAL_IN_REGISTER)
    printf(" %s", chordal_register_name(target, place.id));
  else if (place.kind == CHORDAL_IN_SLOT)
    printf(" [%u]", place.id);
}

static void print_edit(const ChordalEdit *edit) {
  static const char *const verbs[] = {"move", "spill",   "reload",     "remat",
                                      "save", "restore", "open_frame", "close_frame"};
  printf("  + %s", verbs[edit->action]);
  print_place(edit->to);
  print_place(edit->from);
  if (edit->at.edge != CHORDAL_NONE)
    printf(" on edge %u", edit->at.edge);
  printf("\n");
}

static void print(const ChordalAllocation *result) {
  const ChordalEdit *edit = result->edits, *end = edit + result->edit_count;
  const ChordalPlace *place = result->places;
  for (size_t i = 0; i < result->frame_save_count; i++)
    printf("the prologue saves %s\n", chordal_register_name(target, result->frame_saves[i]));
  for (uint32_t inst = 0; inst < result->form_count; inst++) {
    if (code[inst].label)
      printf("%s:\n", code[inst].label);
    for (; edit != end && edit->at.inst == inst; edit++)
      print_edit(edit);
    printf("  %c %s", result->forms[inst] == CHORDAL_DELETED ? '-' : ' ', code[inst].mnemonic);
    for (size_t i = 0; i < code[inst].operands; i++)
      print_place(*place++);
    printf("\n");
  }
  for (; edit != end; edit++)
    print_edit(edit);
}

int main(void) {
  ChordalAllocator *allocator = chordal_allocator_new();
  ChordalAllocation result;
  function = chordal_function_new();
  must(chordal_target_read("version 1\ntarget x86-64\n", &target));

  build();
  must(chordal_allocate_function(allocator, target, function, CHORDAL_CHECK, &result));
  print(&result);

  chordal_allocator_free(allocator);
  chordal_function_free(function);
  chordal_target_free(target);
  return 0;
}
