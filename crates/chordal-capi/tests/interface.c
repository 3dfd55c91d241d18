// Each part of the C interface does its job, and each misuse of it returns an error.

#include <chordal.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == CHORDAL_OK)
#define FAILS(call, status, text)                                                                  \
  EXPECT((call) == status && strstr(chordal_last_error().message, text))
#define MISUSE(call, text) FAILS(call, CHORDAL_MISUSE, text)
#define OPERANDS(...)                                                                              \
  (ChordalOperand[]){__VA_ARGS__}, sizeof((ChordalOperand[]){__VA_ARGS__}) / sizeof(ChordalOperand)
#define DEF(value) {value, CHORDAL_DEF}
#define USE(value) {value, CHORDAL_USE}

static const uint32_t numbers[] = {0, 1, 2, 3};
static const ChordalRegister registers[] = {
    {"a", numbers, 1}, {"b", numbers + 1, 1}, {"c", numbers + 2, 1}, {"d\xe9", numbers + 3, 1}};
static const ChordalClass word = {"word", numbers, 4, 8, 8};
static const ChordalInstruction ret = {CHORDAL_RETURN};

static ChordalTarget *target;
static ChordalFunction *f, *g;
static ChordalAllocator *allocator;
static ChordalAllocation result;
static uint32_t all;

static void expect(int holds, const char *condition, int line) {
  if (!holds) {
    fprintf(stderr, "line %d: %s\nlast error: %s\n", line, condition, chordal_last_error().message);
    exit(1);
  }
}

static void start(ChordalFunction *function, const char *name, uint32_t flags, int values) {
  OK(chordal_function_start(function, name, 0, 0, flags));
  while (values--)
    OK(chordal_add_value(function, 0, 0, NULL));
  OK(chordal_add_block(function, CHORDAL_ESTIMATE, NULL, 0, NULL));
}

static ChordalStatus allocate(void) {
  return chordal_allocate_function(allocator, target, f, CHORDAL_CHECK, &result);
}

static void targets(void) {
  ChordalClass empty = {"empty", NULL, 0, 8, 8};
  uint32_t id, huge = 70000, unknown = 9;
  MISUSE(chordal_target_new(NULL, registers, 4, &word, 1, NULL, &target), "`name` is null");
  MISUSE(chordal_target_new("toy", NULL, 4, &word, 1, NULL, &target), "`registers` is no array");
  MISUSE(chordal_target_new("toy", registers, (size_t)-1, &word, 1, NULL, &target), "no array");
  MISUSE(chordal_target_new("toy", registers, 4, &word, 1, NULL, NULL), "`target` is null");
  FAILS(chordal_target_new("toy", registers, 4, &empty, 1, NULL, &target), CHORDAL_BAD_TARGET,
        "no registers");
  FAILS(chordal_target_read("version 1\ntarget z80\n", &target), CHORDAL_BAD_TARGET, "z80");
  FAILS(chordal_target_read("# caf\xe9\nversion 1\n", &target), CHORDAL_BAD_TARGET, "not UTF-8");
  EXPECT(!target);

  OK(chordal_target_new("toy", registers, 4, &word, 1, NULL, &target));
  MISUSE(chordal_target_add_set(target, "s", &huge, 1, NULL, 0, &all), "70000 is out of range");
  FAILS(chordal_target_add_set(target, "s", &unknown, 1, NULL, 0, &all), CHORDAL_BAD_TARGET,
        "does not exist");
  OK(chordal_target_add_set(target, "all", numbers, 4, NULL, 0, &all));
  OK(chordal_target_find(target, CHORDAL_A_REGISTER, "d\xe9", &id));
  EXPECT(all == 1 && id == 3 && !strcmp(chordal_register_name(target, 1), "b"));
  EXPECT(!chordal_register_name(target, 4) && !chordal_register_name(NULL, 0));
  MISUSE(chordal_target_find(target, CHORDAL_A_CLASS, "all", &id), "there is no class `all`");
  MISUSE(chordal_target_find(target, 3, "all", &id), "`sort`");
}

static void misuse_changes_nothing(void) {
  ChordalInstruction odd = {.kind = 6}, flagged = {.flags = 64},
                     bundled = {.flags = CHORDAL_BUNDLED};
  FAILS(allocate(), CHORDAL_BAD_FUNCTION, "there are no blocks");
  MISUSE(chordal_add_inst(f, NULL, NULL, 0, NULL), "add a block first");
  MISUSE(chordal_add_edge(f, (ChordalEdge){0}, NULL, 0, NULL), "add a block first");
  start(f, "f", 0, 1);
  MISUSE(chordal_function_start(f, "f", 0, 0, 8), "`flags`");
  MISUSE(chordal_add_value(NULL, 0, 0, NULL), "`function` is null");
  MISUSE(chordal_add_value(f, CHORDAL_NONE, 0, NULL), "`class_id`");
  MISUSE(chordal_add_block(f, 1, NULL, 2, NULL), "`params`");
  MISUSE(chordal_add_inst(f, NULL, OPERANDS(DEF(0), {0, 4}), NULL), "`role`");
  MISUSE(chordal_add_inst(f, NULL, OPERANDS({0, CHORDAL_DEF, 7}), NULL), "`constraint`");
  MISUSE(chordal_add_inst(f, NULL, OPERANDS({0, CHORDAL_DEF, CHORDAL_FIXED, 65536}), NULL),
         "`argument`");
  MISUSE(chordal_add_inst(f, &odd, OPERANDS(DEF(0)), NULL), "`kind`");
  MISUSE(chordal_add_inst(f, &flagged, NULL, 0, NULL), "`flags`");
  MISUSE(chordal_add_inst(f, &bundled, NULL, 0, NULL), "none before it");
  MISUSE(chordal_add_edge(f, (ChordalEdge){.kind = 3}, NULL, 0, NULL), "`kind`");
  MISUSE(chordal_set_linkage(f, 3, 0), "`linkage`");
  MISUSE(chordal_add_group(f, "g", 0, &(ChordalBinding){0, 0, CHORDAL_NONE}, 1, NULL, 0),
         "`variable`");
  OK(chordal_add_inst(f, &ret, NULL, 0, NULL));
  MISUSE(chordal_allocate_function(NULL, target, f, 0, &result), "`allocator` is null");
  MISUSE(chordal_allocate_function(allocator, target, f, 0, NULL), "`allocation` is null");
  MISUSE(chordal_allocate_function(allocator, target, f, 8, &result), "`flags`");
  MISUSE(
      chordal_allocate_module(allocator, target, (const ChordalFunction *[]){NULL}, 1, 0, &result),
      "is null");
  OK(allocate());
  EXPECT(result.form_count == 1 && result.place_count == 0);
}

static void bad_functions_are_located(void) {
  const char *text;
  start(f, "f", 0, 1);
  OK(chordal_add_inst(f, NULL, NULL, 0, NULL));
  OK(chordal_add_inst(f, &ret, OPERANDS(USE(0), USE(77)), NULL));
  FAILS(allocate(), CHORDAL_BAD_FUNCTION, "a value that does not exist");
  EXPECT(chordal_last_error().inst == 1 && chordal_last_error().operand == 1);
  EXPECT(chordal_last_error().block == CHORDAL_NONE);
  OK(chordal_function_dump(f, target, &text));
  EXPECT(strstr(text, "function f\n") != NULL);

  start(f, "f", CHORDAL_VARIABLES, 0);
  OK(chordal_add_inst(f, NULL, NULL, 0, NULL));
  OK(chordal_add_edge(f, (ChordalEdge){1, NAN}, NULL, 0, NULL));
  FAILS(allocate(), CHORDAL_BAD_FUNCTION, "a block that does not exist");
  OK(chordal_add_block(f, CHORDAL_ESTIMATE, NULL, 0, NULL));
  OK(chordal_add_inst(f, &ret, NULL, 0, NULL));
  FAILS(allocate(), CHORDAL_BAD_FUNCTION, "must be finite");
  EXPECT(chordal_last_error().edge == 0);
}

static void a_variable_keeps_its_home_and_its_name(void) {
  ChordalInstruction call = {CHORDAL_CALL, CHORDAL_SAFEPOINT, all};
  start(f, "f", CHORDAL_VARIABLES, 0);
  OK(chordal_add_value(f, 0, CHORDAL_REFERENCE | CHORDAL_WATCHED, NULL));
  OK(chordal_add_home(f, (ChordalShape){8, 8}, numbers, 1, NULL));
  OK(chordal_add_inst(f, NULL, OPERANDS({0, CHORDAL_DEF, CHORDAL_STACK}), NULL));
  OK(chordal_add_inst(f, NULL, OPERANDS(USE(0)), NULL));
  OK(chordal_add_inst(f, NULL, OPERANDS(DEF(0)), NULL));
  OK(chordal_add_inst(f, &call, NULL, 0, NULL));
  OK(chordal_add_inst(f, &ret, OPERANDS(USE(0)), NULL));
  OK(allocate());
  EXPECT(result.slot_count == 1 && result.root_count == 1 && result.location_count > 0);
  EXPECT(result.roots->inst == 3 && result.roots->value == 0 &&
         result.roots->place.kind == CHORDAL_IN_SLOT);
}

static void bundles_and_groups(void) {
  ChordalInstruction bundled = {.flags = CHORDAL_BUNDLED};
  ChordalBinding bindings[] = {{0, 0, 0}, {2, 0, 0}};
  start(f, "f", 0, 3);
  OK(chordal_add_inst(f, NULL, OPERANDS(DEF(0)), NULL));
  OK(chordal_add_inst(f, &bundled, OPERANDS(DEF(1)), NULL));
  OK(chordal_add_inst(f, NULL, OPERANDS(DEF(2), USE(0), USE(1)), NULL));
  OK(chordal_add_inst(f, &ret, OPERANDS(USE(2)), NULL));
  OK(chordal_add_group(f, "g", 0, bindings, 2, numbers + 2, 1));
  OK(allocate());
  EXPECT(result.packet_count == 1 && result.packets->first_inst == 0 &&
         result.packets->last_inst == 1);
  EXPECT(result.places[0].id == 2 && result.places[2].id == 2);
}

static void a_caller_guards_only_against_what_its_callee_destroys(void) {
  ChordalInstruction call = {CHORDAL_CALL, .clobbers = all, .callee = "g"};
  const ChordalFunction *module[] = {f, g};
  ChordalAllocation results[2];
  start(f, "f", 0, 1);
  OK(chordal_add_inst(f, NULL, OPERANDS(DEF(0)), NULL));
  OK(chordal_add_inst(f, &call, NULL, 0, NULL));
  OK(chordal_add_inst(f, &ret, OPERANDS(USE(0)), NULL));
  start(g, "g", 0, 0);
  OK(chordal_add_inst(g, &ret, NULL, 0, NULL));
  OK(chordal_allocate_module(allocator, target, module, 2, CHORDAL_CHECK, results));
  EXPECT(results[0].edit_count == 2 && results[0].edits->action == CHORDAL_SPILL);
  OK(chordal_set_linkage(g, CHORDAL_EXACT, 0));
  OK(chordal_allocate_module(allocator, target, module, 2, CHORDAL_CHECK, results));
  EXPECT(results[0].edit_count == 0 && results[1].form_count == 1);
}

int main(void) {
  f = chordal_function_new(), g = chordal_function_new(), allocator = chordal_allocator_new();
  targets();
  misuse_changes_nothing();
  bad_functions_are_located();
  a_variable_keeps_its_home_and_its_name();
  bundles_and_groups();
  a_caller_guards_only_against_what_its_callee_destroys();
  chordal_function_free(f), chordal_function_free(g), chordal_function_free(NULL);
  chordal_allocator_free(allocator), chordal_target_free(target);
  return 0;
}
